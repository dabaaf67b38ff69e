//! Makes untrusted text safe to print, and short enough to show.

use glovebox_common::text::printable_json;
pub use glovebox_common::text::{is_hidden, visible};
use serde::Serialize;

/// Indented JSON that is safe to print in a terminal or a CI log.
pub fn json(value: &impl Serialize) -> String {
    let plain = serde_json::to_string_pretty(value).expect("reports have only string keys");
    printable_json(plain) + "\n"
}

/// At most `limit` characters of `text`, the last being `…` if any were dropped.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    let kept = text.chars().take(limit.saturating_sub(1));
    kept.chain(['…']).collect()
}
