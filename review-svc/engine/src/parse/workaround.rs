//! A workaround for one construct that a grammar lacks: how to find it, and what to put there.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use tree_sitter::{Node, Tree};

use super::edit::{Edit, node_around};

/// How many places are examined for one gap in one round.
const MAXIMUM_PLACES: usize = 5000;

/// A valid construct that a grammar lacks.
pub(super) struct Gap {
    pattern: &'static str,
    compiled: OnceLock<Regex>,
    spelling: Spelling,
    /// The pattern also matches ordinary code, so it applies only in a node that has an error.
    needs_error: bool,
    /// Afterwards, the named node around the edit or that node's parent must be of one of these
    /// kinds. If there are none, it must be code and not a string or comment.
    within: &'static [&'static str],
}

/// What becomes of the pattern's first group.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    /// Spaces. Line breaks stay.
    Blank,
    /// Underscores, which are a name in code and plain text elsewhere.
    Name,
    /// Text as long as the group.
    Text(&'static str),
    /// The edits that a function finds from there.
    Found(fn(&[u8], &Tree, Range<usize>) -> Vec<Edit>),
}

impl Gap {
    pub(super) const fn new(
        pattern: &'static str,
        spelling: Spelling,
        within: &'static [&'static str],
    ) -> Self {
        Self {
            pattern,
            compiled: OnceLock::new(),
            spelling,
            needs_error: false,
            within,
        }
    }

    /// A gap whose pattern applies only where the parser stumbled.
    pub(super) const fn at_error(
        pattern: &'static str,
        spelling: Spelling,
        within: &'static [&'static str],
    ) -> Self {
        let mut gap = Self::new(pattern, spelling, within);
        gap.needs_error = true;
        gap
    }

    pub(super) fn edits(&self, text: &[u8], tree: &Tree) -> impl Iterator<Item = Edit> {
        let regex = self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(self.pattern);
            let built = builder.unicode(false).multi_line(true).build();
            built.expect("a built-in pattern")
        });
        let places = regex.captures_iter(text).take(MAXIMUM_PLACES);
        let groups = places.filter_map(move |place| {
            let applies = !self.needs_error || node_around(tree, place.get(0)?.range()).has_error();
            place.iter().skip(1).flatten().next().filter(|_| applies)
        });
        groups.flat_map(move |group| match self.spelling {
            Spelling::Blank => vec![Edit::blank(text, group.range())],
            Spelling::Name => vec![Edit::name(text, group.range())],
            Spelling::Text(spelling) => vec![Edit::text(group.start(), spelling)],
            Spelling::Found(find) => find(text, tree, group.range()),
        })
    }

    pub(super) fn is_in_place(&self, edit: &Edit, tree: &Tree) -> bool {
        let node = node_around(tree, edit.start..edit.start + 1);
        let is_listed = |node: Node| self.within.contains(&node.kind());
        match self.within {
            _ if node.is_error() => false,
            [] => !is_prose(node),
            _ => is_listed(node) || node.parent().is_some_and(is_listed),
        }
    }
}

fn is_prose(node: Node) -> bool {
    let words = ["string", "comment", "heredoc", "text"];
    words.iter().any(|word| node.kind().contains(word))
}
