//! Inline suppressions: a comment with the marker, a rule and a reason.

mod foreign;
mod scope;
mod suppression;

use std::ops::Range;

use glovebox_engine::Span;
use glovebox_project::Alert;
use scope::{comment_around, covered, line_around};
pub use suppression::{MAX_SUPPRESSIONS, Suppression};

use crate::outline::Outline;
use crate::rules::INVALID_SUPPRESSION;

const MARKER: &str = "glovebox:ignore";
const MAX_REASON_CHARS: usize = 300;

/// The suppressions in a file, and an alert for each that is incomplete. Without an outline the
/// file is plain text, where any marker counts and a line stands for a statement.
pub fn find(text: &str, outline: Option<&Outline>) -> (Vec<Suppression>, Vec<Alert>) {
    let (mut suppressions, mut alerts) = (Vec::new(), Vec::new());
    for (at, _) in text.match_indices(MARKER).take(MAX_SUPPRESSIONS) {
        let line = line_around(text, at);
        let Some(comment) = comment_around(text, at, outline) else {
            continue;
        };
        let words_end = comment.end.min(line.end).max(at + MARKER.len());
        let Some((rule_ids, reason)) = parse(text, at + MARKER.len()..words_end) else {
            if outline.is_some() {
                let message = format!("This silences nothing: write `{MARKER} RULE reason`.");
                alerts.push(INVALID_SUPPRESSION.alert(at..at + MARKER.len(), message));
            }
            continue;
        };
        let covers = Span::new(covered(text, comment, outline));
        suppressions.push(Suppression {
            rule_ids,
            categories: Vec::new(),
            marker: Span::new(at..at + MARKER.len()),
            reason: Span::new(reason),
            covers,
        });
    }
    suppressions.extend(foreign::find(text, outline));
    (suppressions, alerts)
}

fn parse(text: &str, words: Range<usize>) -> Option<(Vec<String>, Range<usize>)> {
    let rest = text[words.clone()].strip_prefix([' ', '\t'])?.trim_start();
    let (rules, reason) = rest.split_once([' ', '\t'])?;
    let reason = reason.trim_start_matches([' ', '\t', '-', ':']);
    let start = words.end - reason.len();
    let reason = reason
        .trim_end()
        .trim_end_matches("*/")
        .trim_end_matches("-->");
    let length = reason
        .trim_end()
        .chars()
        .take(MAX_REASON_CHARS)
        .map(char::len_utf8)
        .sum::<usize>();
    let rule_ids = rules.trim_end_matches(':').split(',').take(16);
    let rule_ids = rule_ids.map(|id| id.chars().take(128).collect()).collect();
    (length > 0).then_some((rule_ids, start..start + length))
}
