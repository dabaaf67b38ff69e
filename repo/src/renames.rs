//! Pairs added files with the deleted files that they came from.
//!
//! Git would compare working files only through the repository's filters, and takes a re-indented
//! file for a new one. Here two files are alike if they share half their lines, spacing aside.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
};

/// A line that more deleted files than this have says nothing about which one was meant, and
/// following it would make the pairing quadratic.
const MAX_FILES_FOR_A_LINE: usize = 50;
const MAX_LINES_COMPARED: usize = 5_000;

#[derive(Default)]
pub struct Renames {
    hasher: RandomState,
    /// Each deleted file, with its number of distinct lines.
    deleted: Vec<(String, usize)>,
    by_line: HashMap<u64, Vec<usize>>,
    candidates: Vec<Candidate>,
}

struct Candidate {
    percent_alike: usize,
    same_name: bool,
    new: String,
    old: usize,
}

impl Renames {
    /// Call this for every deleted file before the first call of [`Self::added`].
    pub fn deleted(&mut self, path: &str, content: &[u8]) {
        let lines = self.lines(content);
        for line in &lines {
            self.by_line
                .entry(*line)
                .or_default()
                .push(self.deleted.len());
        }
        self.deleted.push((path.to_owned(), lines.len()));
    }

    pub fn added(&mut self, path: &str, content: &[u8]) {
        if self.deleted.is_empty() {
            return;
        }
        let lines = self.lines(content);
        let owners = lines.iter().filter_map(|line| self.by_line.get(line));
        let (telling, common): (Vec<_>, Vec<_>) =
            owners.partition(|files| files.len() <= MAX_FILES_FOR_A_LINE);
        let mut shared = BTreeMap::<usize, usize>::new();
        for old in telling.into_iter().flatten() {
            *shared.entry(*old).or_default() += 1;
        }
        for (old, count) in shared {
            let count = count
                + common
                    .iter()
                    .filter(|it| it.binary_search(&old).is_ok())
                    .count();
            let (old_path, old_lines) = &self.deleted[old];
            let percent_alike = 100 * count / lines.len().max(*old_lines);
            if percent_alike >= 50 {
                let same_name = old_path.rsplit('/').next() == path.rsplit('/').next();
                let new = path.to_owned();
                self.candidates.push(Candidate {
                    percent_alike,
                    same_name,
                    new,
                    old,
                });
            }
        }
    }

    /// From new path to old path. A deleted file has one successor; a second copy is new.
    pub fn finish(mut self) -> BTreeMap<String, String> {
        self.candidates
            .sort_by_key(|it| Reverse((it.percent_alike, it.same_name)));
        let (mut renames, mut taken) = (BTreeMap::new(), HashSet::new());
        for Candidate { new, old, .. } in self.candidates {
            if !renames.contains_key(&new) && taken.insert(old) {
                renames.insert(new, self.deleted[old].0.clone());
            }
        }
        renames
    }

    fn lines(&self, content: &[u8]) -> HashSet<u64> {
        let lines = content
            .split(|byte| b"\r\n".contains(byte))
            .map(<[u8]>::trim_ascii);
        let lines = lines
            .filter(|line| !line.is_empty())
            .take(MAX_LINES_COMPARED);
        lines.map(|line| self.hasher.hash_one(line)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(deleted: &[(&str, &str)], added: &[(&str, &str)]) -> Vec<String> {
        let mut renames = Renames::default();
        for (path, content) in deleted {
            renames.deleted(path, content.as_bytes());
        }
        for (path, content) in added {
            renames.added(path, content.as_bytes());
        }
        renames
            .finish()
            .iter()
            .map(|(new, old)| format!("{old} > {new}"))
            .collect()
    }

    #[test]
    fn spacing_and_small_edits_do_not_hide_a_rename() {
        let added = [
            ("b", "  one\r\n\ttwo\r\n\r\nfour\r\n"),
            ("c", "one\nx\ny\n"),
        ];
        assert_eq!(pairs(&[("a", "one\ntwo\nthree\n")], &added), ["a > b"]);
    }

    #[test]
    fn of_two_copies_the_one_that_kept_its_name_is_the_rename() {
        let added = [("a/copy", "one"), ("b/file", "one")];
        assert_eq!(pairs(&[("old/file", "one")], &added), ["old/file > b/file"]);
    }

    #[test]
    fn a_header_that_every_file_has_still_counts() {
        let files = |folder: &str| -> Vec<(String, String)> {
            (0..60)
                .map(|n| (format!("{folder}/{n}"), format!("a\nb\nc\n{n}")))
                .collect()
        };
        let (old, new) = (files("old"), files("new"));
        let [old, new] = [&old, &new].map(|files| {
            files
                .iter()
                .map(|(a, b)| (a.as_str(), b.as_str()))
                .collect::<Vec<_>>()
        });
        let found = pairs(&old, &new);
        assert_eq!((found.len(), found[0].as_str()), (60, "old/0 > new/0"));
    }
}
