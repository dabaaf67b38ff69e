//! Finds secrets in any text, and masks them in whatever is shown.

mod assignments;
mod checksums;
mod display;
mod keys;
mod plausible;
mod providers;
mod redact;
pub mod rules;
mod runs;
mod search;
mod secret;
mod urls;

pub use display::{Section, display};
pub use providers::{PROVIDERS, Provider};
pub use redact::{Redactor, join, mask, occurrences, redact};
pub use search::find;
pub use secret::Secret;
