//! Finds the name in the project that a custom rule most likely meant.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::rules::custom_names::CustomName;
use crate::rules::name_pattern::NamePattern;
use crate::rules::uses::{Uses, applies_to};
use crate::solve::domain::{Name, Names};

/// Longer names are not compared, since that takes quadratic time.
const MAXIMUM_COMPARED_BYTES: usize = 200;
/// The [`likeness`] of equal words, and the least at which one may be taken for the other.
const EQUAL: usize = 1000;
const ALIKE: usize = 600;

/// A name to suggest. The greater of two suggestions is the closer match.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Suggestion {
    /// The likeness of the name's end (as many words as the pattern has), of its last word, and of
    /// the whole name.
    likeness: [usize; 3],
    /// Of equally near names the shortest is taken, and then the first in the alphabet.
    spelling: Reverse<(usize, String)>,
}

impl std::fmt::Display for Suggestion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.spelling.0.1)
    }
}

/// Finds the closest used name that has a similar last word, or the same word before that. If the
/// project defines the custom name, it is not misspelt, so the last word must be equal.
pub fn find(
    own: &CustomName,
    is_defined: bool,
    names: &Names,
    used: &FxHashMap<Name, Uses>,
) -> Option<Suggestion> {
    let (pattern, role) = own.patterns.last()?;
    let owner = pattern.segments.iter().rev().nth(1).map(|it| &*it.text);
    let mut of_words = FxHashMap::default();
    let candidates = used.iter().filter_map(|(name, how)| {
        let entry = names.entry(*name);
        let of_word = *(of_words.entry(entry.symbol))
            .or_insert_with(|| likeness(&pattern.last().text, names.word(entry.symbol)));
        let is_near = match is_defined {
            true => of_word == EQUAL,
            false => of_word >= ALIKE || owner == Some(names.last_word(entry.parent)),
        };
        (is_near && how & applies_to(*role, entry.resolved) != 0)
            .then(|| suggest(pattern, names, *name, of_word))?
    });
    candidates.max()
}

/// A suggestion for `name`, spelt as a rule file would write it.
fn suggest(pattern: &NamePattern, names: &Names, name: Name, of_word: usize) -> Option<Suggestion> {
    let segments = names.segments(name);
    let words = segments.iter().enumerate().map(|(at, entry)| {
        let word = names.word(entry.symbol);
        let is_result =
            entry.called && at + 1 < segments.len() && !word.starts_with(char::is_uppercase);
        [&**word, if is_result { "()" } else { "" }].concat()
    });
    let words: Vec<_> = words.collect();
    let meant: Vec<_> = pattern.segments.iter().map(|it| &*it.text).collect();
    let end = words[words.len().saturating_sub(meant.len())..].join(".");
    let (meant, whole) = (meant.join("."), words.join("."));
    let call = if pattern.last().called { "()" } else { "" };
    let spelling = match names.entry(name).resolved {
        true => format!("{whole}{call}"),
        false => format!("*.{end}{call}"),
    };
    // Code may use any text as a key, and that must not get into a report.
    let is_plain = |it: char| it.is_alphanumeric() || "_$.*()[]\\@-?!".contains(it);
    (spelling.len() <= MAXIMUM_COMPARED_BYTES && spelling.chars().all(is_plain)).then(|| {
        Suggestion {
            likeness: [likeness(&meant, &end), of_word, likeness(&meant, &whole)],
            spelling: Reverse((spelling.len(), spelling)),
        }
    })
}

/// The share of characters that need no edit, whatever their case.
fn likeness(left: &str, right: &str) -> usize {
    let length = left.len().max(right.len());
    if !(1..=MAXIMUM_COMPARED_BYTES).contains(&length) {
        return 0;
    }
    let edits = strsim::osa_distance(&left.to_lowercase(), &right.to_lowercase());
    EQUAL * length.saturating_sub(edits) / length
}
