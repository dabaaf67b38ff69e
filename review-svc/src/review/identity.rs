//! What makes a finding the same finding after its file has changed.
//!
//! Code is compared as a list of words and symbols, so that spacing, line breaks, the kind of
//! quote and a trailing comment make no difference.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use glovebox_engine::Span;
use glovebox_scan::secrets;

use crate::worker::digest;

/// So much of a line on either side of a finding, and of the finding itself, identifies it.
const CONTEXT_BYTES: usize = 160;
const CODE_BYTES: usize = 1024;

/// Hashes of one place in a file. They cover secrets too, so they never leave the service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark {
    /// The place with the rest of its lines.
    pub line: u64,
    /// The same, whatever its variables are called.
    pub shape: u64,
    /// The place alone.
    pub code: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub sink: Mark,
    /// Where the data comes from, if the finding follows data.
    pub source: Option<Mark>,
    /// The line of each step of the trace.
    pub steps: Vec<u64>,
}

impl Identity {
    /// All the lines that the data passes, if the finding follows data.
    pub fn way(&self) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.steps.hash(&mut hasher);
        self.source.map(|_| hasher.finish())
    }
}

impl Mark {
    pub fn of(text: &str, span: Range<usize>) -> Self {
        let (code, lines) = extent(text, span);
        let line: Vec<&str> = words(&text[lines]).collect();
        let is_variable = |index: usize| {
            line[index].starts_with(|c: char| c.is_alphabetic() || c == '_')
                && line.get(index + 1) != Some(&"(")
                && (index == 0 || line[index - 1] != ".")
        };
        let shape = (0..line.len()).map(|index| if is_variable(index) { "" } else { line[index] });
        Self {
            line: hash(line.iter().copied()),
            shape: hash(shape),
            code: hash(words(&text[code])),
        }
    }
}

/// The hash that [`Mark::line`] would be for a place within this one line.
pub(super) fn hash_line(text: &str, offset: usize) -> u64 {
    let (_, lines) = extent(text, offset..offset);
    hash(words(&text[lines]))
}

/// The public name of a finding: its rule, its file and its lines, with secrets masked. Findings
/// that agree in all that are numbered by the caller.
pub(super) fn fingerprint(
    rule_id: &str,
    path: &str,
    text: &str,
    span: Range<usize>,
    hidden: &[Span],
) -> String {
    let (_, lines) = extent(text, span);
    let masked = secrets::mask(text, lines, hidden);
    // Without its stars, a mask does not give away even the secret's length.
    let code = words(&masked).filter(|word| *word != "*");
    let digest = digest([rule_id, path].into_iter().chain(code).map(str::as_bytes));
    digest[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The span, cut to length, and that with the code before and after it on its lines.
fn extent(text: &str, span: Range<usize>) -> (Range<usize>, Range<usize>) {
    let end = text.floor_char_boundary(span.end.min(span.start + CODE_BYTES));
    let before =
        &text[text.floor_char_boundary(span.start.saturating_sub(CONTEXT_BYTES))..span.start];
    let after = &text[end..text.floor_char_boundary(end + CONTEXT_BYTES)];
    let before = before.rsplit('\n').next().unwrap_or_default();
    let after = after.split('\n').next().unwrap_or_default();
    let comments = [" #", "\t#", " //", "\t//", " /*"]
        .iter()
        .filter_map(|it| after.find(it));
    let after = comments.min().unwrap_or(after.len());
    (span.start..end, span.start - before.len()..end + after)
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    let mut rest = code;
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let tokens = std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let length = match is_word(first) {
            true => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            false => first.len_utf8(),
        };
        let word;
        (word, rest) = rest.split_at(length);
        Some(word)
    });
    // Formatters add and remove these.
    tokens.filter(|word| !matches!(*word, "'" | "\"" | ";" | ","))
}

fn hash<'a>(words: impl Iterator<Item = &'a str>) -> u64 {
    let mut hasher = DefaultHasher::new();
    words.for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}
