//! The comments with which a project has silenced other scanners.

use std::ops::Range;
use std::sync::LazyLock;

use glovebox_engine::{Category, Span};
use regex::Regex;

use super::scope::{comment_around, covered, line_around};
use super::suppression::{MAX_SUPPRESSIONS, Suppression};
use crate::outline::Outline;

/// The reason is the marker with what follows it.
static MARKERS: LazyLock<Regex> = LazyLock::new(|| {
    let markers = r"(?:#|//)[ \t]*(nosec\b)|(\bnosem(?:grep)?\b)|(gitleaks:allow\b)";
    Regex::new(&format!("(?-u){markers}")).expect("a valid pattern")
});

pub(super) fn find(text: &str, outline: Option<&Outline>) -> Vec<Suppression> {
    let read = |found: regex::Captures| {
        let marker = found.iter().skip(1).flatten().next()?.range();
        let comment = comment_around(text, marker.start, outline)?;
        let line = line_around(text, marker.start);
        // On a line of its own, a comment that does not start with the marker is prose.
        let has_own_line = text[line.start..comment.start.max(line.start)]
            .trim()
            .is_empty();
        if has_own_line && text[line.start..marker.start].contains(char::is_alphanumeric) {
            return None;
        }
        let (categories, covers) = match found.get(3) {
            Some(_) => (vec![Category::Secret], line.clone()),
            None => (
                vec![Category::Vulnerability, Category::Secret],
                without_body(covered(text, comment.clone(), outline), text, outline),
            ),
        };
        Some(Suppression {
            rule_ids: Vec::new(),
            categories,
            reason: Span::new(marker.start..comment.end.clamp(marker.end, line.end)),
            marker: Span::new(marker),
            covers: Span::new(covers),
        })
    };
    let found = MARKERS.captures_iter(text).take(MAX_SUPPRESSIONS);
    found.filter_map(read).collect()
}

/// Another scanner's comment on an `if` or a function covers its header, and not its body.
fn without_body(statement: Range<usize>, text: &str, outline: Option<&Outline>) -> Range<usize> {
    let statements = outline.map_or(&[][..], |outline| &outline.statements);
    let first_line = line_around(text, statement.start);
    let later = statements.partition_point(|it| it.start as usize <= first_line.end);
    let body = statements.get(later).map(|it| it.start as usize);
    statement.start..body.map_or(statement.end, |start| start.min(statement.end))
}
