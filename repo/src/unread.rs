//! Files that a review leaves out. Their earlier findings must not count as fixed, and a change to
//! them must not pass unmentioned.

use std::{collections::HashSet, path::Path};

use glovebox_common::text::quote;

use crate::{Policy, Tree, tree::SPARSE};

impl Policy {
    /// Warns if a change has added or altered files that are `absent` from a sparse checkout.
    pub fn warn_of_unread_changes(&mut self, base: &Tree, absent: &Tree) {
        let is_changed =
            |it: &&str| !base.shares_blob(absent, it) && !self.settings.is_excluded(it);
        let changed: Vec<&str> = absent.paths().filter(is_changed).collect();
        if let Some(first) = changed.first() {
            self.warnings.push(format!(
                "Files that this change adds or alters lie outside the sparse checkout, and were not reviewed: {}, such as {}.",
                changed.len(),
                quote(first)
            ));
        }
    }
}

impl Tree {
    /// Whether `path` is, or lies in, something that this tree has and does not send.
    pub(crate) fn leaves_out(&self, path: &str) -> bool {
        let mut ancestors = Path::new(path).ancestors().filter_map(Path::to_str);
        !self.contains(path) && ancestors.any(|it| self.left_out().contains_key(it))
    }

    pub fn is_outside_sparse_checkout(&self, path: &str) -> bool {
        self.left_out().get(path) == Some(&SPARSE)
    }

    /// Drops from this earlier tree the files that `head` leaves out. Of a sparse checkout, those
    /// are also the files that were deleted outside it, or moved there.
    pub(crate) fn forget_unread(&mut self, head: &Self) {
        let outside = head.left_out().iter().filter(|(_, why)| **why == SPARSE);
        let outside: Vec<&Path> = outside.map(|(path, _)| Path::new(path)).collect();
        let mut absent: HashSet<&Path> = outside.iter().flat_map(|it| it.ancestors()).collect();
        if !absent.is_empty() {
            for directory in head.paths().flat_map(|it| Path::new(it).ancestors()) {
                absent.remove(directory);
            }
        }
        let arrived = outside
            .iter()
            .filter(|it| it.to_str().is_some_and(|it| !self.contains(it)));
        let arrived: HashSet<_> = arrived.filter_map(|it| it.file_name()).collect();
        self.narrow(|path| {
            let file = Path::new(path);
            head.contains(path)
                || !(head.leaves_out(path)
                    || file.ancestors().any(|it| absent.contains(it))
                    || file.file_name().is_some_and(|it| arrived.contains(it)))
        });
    }
}
