//! Text that a person reads differently from a compiler.

mod characters;
mod direction;
mod invisible;
mod java_escapes;
mod look_alike;
mod off_screen;

use std::cmp::Reverse;

use glovebox_engine::Language;
use glovebox_project::Alert;

use crate::outline::Outline;

/// The most alerts of one kind for one file.
const MAX_ALERTS: usize = 20;

/// What is hidden in any text, be it code, data or prose.
pub fn in_text(text: &str) -> Vec<Alert> {
    if text.is_ascii() {
        return Vec::new();
    }
    invisible::runs(text).take(MAX_ALERTS).collect()
}

/// What is hidden in code. Prose in many languages needs these characters, so it is not searched.
///
/// `text` is the unit that was parsed, and `file` the text that it was taken from.
pub fn in_code(file: &str, text: &str, outline: &Outline) -> Vec<Alert> {
    let mut alerts: Vec<Alert> = off_screen::find(file, text, outline)
        .take(MAX_ALERTS)
        .collect();
    if outline.language == Language::Java {
        alerts.extend(java_escapes::find(text, outline).take(MAX_ALERTS));
    }
    if !text.is_ascii() {
        // The most severe come first, so that harmless controls cannot use up the limit.
        let mut controls: Vec<Alert> = direction::find(text, outline).collect();
        controls.sort_by_key(|alert| Reverse(alert.severity));
        alerts.extend(controls.into_iter().take(MAX_ALERTS));
        alerts.extend(invisible::in_words(text, outline).take(MAX_ALERTS));
        alerts.extend(look_alike::find(text, outline).into_iter().take(MAX_ALERTS));
    }
    alerts
}
