//! The error for a fault in a rule file, with the line that it is on.

use glovebox_toml::Lookalike;
use serde::{Deserialize, Serialize};

/// A fault in a rule file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct RuleError {
    pub file: String,
    pub line: u32,
    pub message: String,
}

impl RuleError {
    pub(super) fn at(path: &str, text: &str, offset: usize, message: String) -> Self {
        let (line, message) = match Lookalike::blame(text, &message, Some(offset)) {
            Some(found) => (
                u32::try_from(found.line).unwrap_or(u32::MAX),
                found.message(),
            ),
            None => (line_at(text, offset), message),
        };
        Self {
            file: path.to_owned(),
            line,
            message,
        }
    }
}

pub fn line_at(text: &str, offset: usize) -> u32 {
    let breaks = text.bytes().take(offset).filter(|byte| *byte == b'\n');
    u32::try_from(breaks.count() + 1).unwrap_or(u32::MAX)
}
