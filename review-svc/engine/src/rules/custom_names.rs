//! The names in custom rule files. Unlike built-in names, they can refer to the project's own
//! definitions, and one that matches nothing gets a warning.

use rustc_hash::{FxHashMap, FxHashSet};

use super::name_pattern::NamePattern;
use super::role::Role;
use crate::Language;

/// A name as a custom rule file spells it, with its line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WrittenName {
    pub file: String,
    pub line: u32,
    pub spelling: String,
}

#[derive(Debug)]
pub struct CustomName {
    pub written: WrittenName,
    /// Whether to warn if it matches nothing.
    pub is_checked: bool,
    pub languages: Vec<Language>,
    pub patterns: Vec<(NamePattern, Role)>,
}

#[derive(Debug, Default)]
pub struct CustomNames {
    pub all: Vec<CustomName>,
    /// The positions in `all` of the names with this last segment, or with a glob there.
    by_last: FxHashMap<Box<str>, Vec<usize>>,
    globs: Vec<usize>,
    /// The second-to-last segments, such as `Cart` in `Cart.add`.
    owners: FxHashSet<Box<str>>,
    /// The [`ends`] of the last segments. A word with one typo keeps at least one of its ends.
    ends: FxHashSet<(bool, [u8; 2])>,
}

impl CustomNames {
    pub fn add(&mut self, name: CustomName) {
        let position = self.all.len();
        for (pattern, _) in &name.patterns {
            let last = pattern.last();
            let list = match last.is_glob() {
                true => &mut self.globs,
                false => self.by_last.entry(last.text.clone()).or_default(),
            };
            if list.last() != Some(&position) {
                list.push(position);
            }
            self.ends.extend(ends(&last.text));
            if let [.., owner, _] = &pattern.segments[..] {
                self.owners.insert(owner.text.clone());
            }
        }
        self.all.push(name);
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    fn ending_in<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a NamePattern> {
        let names = self
            .by_last
            .get(word)
            .into_iter()
            .flatten()
            .chain(&self.globs);
        let patterns = names.flat_map(|it| &self.all[*it].patterns);
        patterns
            .map(|it| &it.0)
            .filter(move |it| it.last().matches(word))
    }

    /// Whether an anchored name (one without a leading `*.`) matches exactly these words.
    pub fn has(&self, words: &[&str]) -> bool {
        let is_all = |pattern: &NamePattern| {
            pattern.anchored
                && pattern.segments.len() == words.len()
                && pattern
                    .segments
                    .iter()
                    .zip(words)
                    .all(|it| it.0.matches(it.1))
        };
        words
            .last()
            .is_some_and(|last| self.ending_in(last).any(is_all))
    }

    /// Whether a name that ends in `owner.word` may match a custom name, or be the one that a
    /// misspelt custom name meant.
    pub fn is_like(&self, owner: &str, word: &str) -> bool {
        ends(word).any(|it| self.ends.contains(&it))
            || self.owners.contains(owner)
            || self.ending_in(word).next().is_some()
    }
}

/// A word's first two bytes (with `true`) and its last two (with `false`), in lower case.
fn ends(word: &str) -> impl Iterator<Item = (bool, [u8; 2])> {
    let bytes = word.as_bytes();
    let ends = [(true, bytes.first_chunk()), (false, bytes.last_chunk())].into_iter();
    ends.filter_map(|(is_first, pair)| {
        Some((is_first, pair?.map(|it: u8| it.to_ascii_lowercase())))
    })
}
