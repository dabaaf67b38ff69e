//! Keeping secrets out of everything that is shown.

use std::ops::{Range, RangeInclusive};

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::HashSet;
use glovebox_source::Span;

/// A stretch of a known secret this long is hidden wherever it appears, so that a message which
/// quotes only the start of one gives nothing away.
const FRAGMENT_BYTES: usize = 8;
/// A shorter secret, such as `password`, is likely to be an ordinary word in another file.
const DISTINCT_BYTES: RangeInclusive<usize> = 12..=256;

/// The text with each character of every secret in it replaced by `*`.
pub fn redact(text: &str) -> String {
    mask(text, 0..text.len(), &occurrences("", text))
}

/// Every place where a secret of this file stands, including repeats under a harmless name.
/// In order, without overlaps.
pub fn occurrences(path: &str, text: &str) -> Vec<Span> {
    let mut spans: Vec<Span> = super::search::find(path, text)
        .iter()
        .map(|it| it.value)
        .collect();
    let values: HashSet<&str> = (spans.iter().map(|span| &text[span.range()]))
        .filter(|value| (FRAGMENT_BYTES..=256).contains(&value.len()))
        .take(10_000)
        .collect();
    if !values.is_empty()
        && let Ok(automaton) = AhoCorasick::new(values)
    {
        spans.extend(automaton.find_iter(text).map(|hit| Span::new(hit.range())));
    }
    join(spans)
}

/// Sorts the spans, and merges those that overlap or touch.
pub fn join(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// A part of the text with the `hidden` spans (in order, without overlaps) starred out. Lines
/// and columns stay as they were.
pub fn mask(text: &str, part: Range<usize>, hidden: &[Span]) -> String {
    let first = hidden.partition_point(|span| span.end as usize <= part.start);
    let mut hidden = hidden[first..].iter().peekable();
    if hidden.peek().is_none_or(|it| it.start as usize >= part.end) {
        return text[part].to_owned();
    }
    let characters = text[part.clone()].char_indices().map(|(offset, c)| {
        let offset = part.start + offset;
        while hidden.next_if(|span| span.end as usize <= offset).is_some() {}
        let is_hidden = hidden.peek().is_some_and(|it| it.start as usize <= offset);
        if is_hidden && c != '\n' { '*' } else { c }
    });
    characters.collect()
}

/// Redacts text that quotes reviewed code. A quotation lacks the name that marked a value as
/// secret and may be cut short, so this also remembers the secrets that were found.
#[derive(Default)]
pub struct Redactor {
    fragments: HashSet<[u8; FRAGMENT_BYTES]>,
    short: HashSet<Vec<u8>>,
    /// The secrets that are long enough to search other files for.
    distinct: HashSet<String>,
}

impl Redactor {
    pub fn remember(&mut self, secret: &str) {
        // Indentation inside a key is no part of it.
        for line in secret.split_whitespace() {
            self.fragments.extend(line.as_bytes().array_windows());
        }
        if secret.len() < FRAGMENT_BYTES {
            self.short.insert(secret.into());
        } else if DISTINCT_BYTES.contains(&secret.len()) {
            self.distinct.insert(secret.into());
        }
    }

    /// Gives a function that finds whole secrets in a text, or `None` if there are none to find.
    pub fn repeat_finder(&self) -> Option<impl Fn(&str) -> Vec<Span> + use<>> {
        let mut builder = AhoCorasick::builder();
        let automaton = builder
            .match_kind(MatchKind::LeftmostLongest)
            .build(&self.distinct);
        let automaton = automaton.ok().filter(|_| !self.distinct.is_empty())?;
        Some(move |text: &str| {
            automaton
                .find_iter(text)
                .map(|it| Span::new(it.range()))
                .collect()
        })
    }

    pub fn redact(&self, text: &str) -> String {
        let mut spans = occurrences("", text);
        let bytes = text.as_bytes();
        for (start, window) in bytes.array_windows().enumerate() {
            if self.fragments.contains(window) {
                spans.push(Span::new(start..start + FRAGMENT_BYTES));
            }
        }
        for length in (1..FRAGMENT_BYTES).filter(|_| !self.short.is_empty()) {
            let windows = bytes.windows(length).enumerate();
            let known = windows.filter(|(_, window)| self.short.contains(*window));
            spans.extend(known.map(|(start, _)| Span::new(start..start + length)));
        }
        mask(text, 0..text.len(), &join(spans))
    }
}
