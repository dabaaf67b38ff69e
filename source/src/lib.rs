//! Reads source files as their interpreters do (internal: no stable API).
//!
//! The executor, the reviewer and the command line all use this crate, so they agree on a file's
//! language, encoding and line endings. [`DecodedFile`] is the text that the reviewer analyses,
//! and [`runnable`] gives the bytes that the executor runs. Everything here takes time linear in
//! its input, and nothing parses code.

mod coding_line;
pub mod detect;
mod edits;
mod encoding;
mod excerpts;
mod file;
mod language;
mod newlines;
mod notebook;
mod positions;
pub mod runnable;
pub mod shebang;
mod span;
mod unit;
mod unreadable;

pub use edits::{Edit, EditError, apply_edits};
pub use encoding::is_binary;
pub use excerpts::{Excerpt, Excerpts};
pub use file::{DecodedFile, MAX_FILE_BYTES, decode_text};
pub use language::Language;
pub use positions::{Position, Positions};
pub use span::{Span, narrow};
pub use unit::Unit;
pub use unreadable::Unreadable;
