//! Inline suppressions: a comment with the marker, a rule and a reason.

mod foreign;

use std::ops::Range;

use glovebox_engine::{Category, Span};
use serde::{Deserialize, Serialize};

use crate::outline::{Outline, containing};
use crate::rules::{Alert, INVALID_SUPPRESSION};

const MARKER: &str = "glovebox:ignore";
/// Markers past this many in one file silence nothing.
pub const MAX_SUPPRESSIONS: usize = 1_000;
const MAX_REASON_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    pub rule_ids: Vec<String>,
    /// Another scanner's comment names none of our rules, and stands for these categories.
    pub categories: Vec<Category>,
    pub marker: Span,
    pub reason: Span,
    /// Findings that start in here, or whose data enters here, are silenced.
    pub covers: Span,
}

impl Suppression {
    pub fn is_foreign(&self) -> bool {
        !self.categories.is_empty()
    }

    /// Whoever hides malicious code would add the comment too.
    pub fn applies_to(&self, rule_id: &str, category: Category) -> bool {
        category != Category::Malicious
            && (self.categories.contains(&category) || self.rule_ids.iter().any(|it| it == rule_id))
    }
}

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

fn comment_around(text: &str, marker: usize, outline: Option<&Outline>) -> Option<Range<usize>> {
    let comment = match outline {
        Some(outline) => containing(&outline.comments, marker).map(Span::range),
        None => Some(plain_comment(text, marker, &line_around(text, marker))),
    };
    // In backticks, it is being written about.
    comment.filter(|_| !text[..marker].ends_with('`'))
}

/// The marker with the punctuation before it, to the end of its line.
fn plain_comment(text: &str, marker: usize, line: &Range<usize>) -> Range<usize> {
    let before = &text[line.start..marker];
    let code = before.trim_end_matches([' ', '\t', '#', '/', '*', ';', '-', '<', '!', '%']);
    line.start + code.len()..line.end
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

/// The statement that a comment follows on its line, or else the one that it comes before.
fn covered(text: &str, comment: Range<usize>, outline: Option<&Outline>) -> Range<usize> {
    let line = line_around(text, comment.start);
    let code_before = text[line.start..comment.start].trim_end();
    let is_trailing = !code_before.trim_start().is_empty();
    let target = match is_trailing {
        true => text.floor_char_boundary(line.start + code_before.len() - 1),
        false => next_code(text, comment.end, outline),
    };
    let own_line = line;
    let line = line_around(text, target);
    let statements = outline.map_or(&[][..], |outline| &outline.statements);
    let begun = &statements[..statements.partition_point(|it| it.start as usize <= target)];
    // Of those that start at the target the outermost comes first; of those around it the
    // innermost comes last.
    let starting = begun
        .iter()
        .rev()
        .take_while(|it| it.start as usize == target);
    let around = || begun.iter().rev().find(|it| target < it.end as usize);
    let next = starting.last();
    // Where indentation makes blocks, a comment at the end of one is not about what follows it.
    let previous = line_around(text, text[..own_line.start].trim_end().len());
    let is_deeper = |it: &Range<usize>| indentation(text, it) > indentation(text, &line);
    if next.is_some() && is_deeper(&own_line) && is_deeper(&previous) {
        return own_line;
    }
    match next.or_else(around) {
        Some(found) => line.start.min(found.start as usize)..line.end.max(found.end as usize),
        None => line,
    }
}

fn indentation(text: &str, line: &Range<usize>) -> usize {
    let line = &text[line.clone()];
    line.len() - line.trim_start().len()
}

fn next_code(text: &str, mut offset: usize, outline: Option<&Outline>) -> usize {
    loop {
        offset = text.len() - text[offset..].trim_start().len();
        match outline.and_then(|outline| containing(&outline.comments, offset)) {
            Some(comment) => offset = comment.end as usize,
            None => return offset,
        }
    }
}

/// The line that holds this offset, without its ending. Of a very long line only the nearby
/// part, which keeps the search short and a suppression in minified code local.
pub fn line_around(text: &str, offset: usize) -> Range<usize> {
    const REACH: usize = 4096;
    let from = text.floor_char_boundary(offset.saturating_sub(REACH));
    let to = text.floor_char_boundary(offset + REACH);
    let start = text[from..offset]
        .rfind('\n')
        .map_or(from, |at| from + at + 1);
    start..text[offset..to].find('\n').map_or(to, |at| offset + at)
}
