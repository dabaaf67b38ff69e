//! Reads a project's review settings, and finds and masks its secrets (internal: no stable API).
//!
//! The reviewer needs this, and so does whoever sends it a project: the settings say which files
//! to send, and a report must not quote a secret. Nothing here parses code.

mod entropy;
mod rating;
mod rule;
mod rule_files;
pub mod secrets;
pub mod settings;

pub use entropy::entropy;
pub use rating::{Category, Confidence, Severity};
pub use rule::{Alert, Rule};
pub use rule_files::{is_yaml, rule_files};
