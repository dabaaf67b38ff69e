//! Decodes Unicode, and escapes text for terminals and logs (internal: no stable API).
//!
//! Clients link this crate, and know it as `glovebox_common::text`.

mod escape;
mod message;
mod settings;
mod unicode;

pub use escape::{is_hidden, printable, printable_json, visible};
pub use message::{error_chain, quote};
pub use settings::decode_settings;
pub use unicode::{DecodeError, Unicode, decode, has_byte_order_mark};
