//! Text that a person reads differently from a compiler.

mod direction;
mod invisible;
mod java_escapes;
mod look_alike;
mod off_screen;

use std::cmp::Reverse;

use glovebox_engine::Language;

use crate::outline::Outline;
use crate::rules::Alert;

/// One file that hides things does not need more alerts of a kind than this to say so.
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
        // Marks that are data must not crowd out one that misleads.
        let mut controls: Vec<Alert> = direction::find(text, outline).collect();
        controls.sort_by_key(|alert| Reverse(alert.severity));
        alerts.extend(controls.into_iter().take(MAX_ALERTS));
        alerts.extend(invisible::strays(text, outline).take(MAX_ALERTS));
        alerts.extend(look_alike::find(text, outline).into_iter().take(MAX_ALERTS));
    }
    alerts
}

/// The lines of a text, each with its offset.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |next, end| {
        let start = std::mem::replace(next, end + 1);
        Some((start, &text[start..end]))
    })
}

/// The maximal runs of characters that `belongs` accepts, each with its offset.
fn runs_of(text: &str, belongs: fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(belongs)?;
        let length = text[start..].find(|c| !belongs(c));
        from = length.map_or(text.len(), |length| start + length);
        Some((start, &text[start..from]))
    })
}

fn code_point(c: char) -> String {
    format!("U+{:04X}", u32::from(c))
}
