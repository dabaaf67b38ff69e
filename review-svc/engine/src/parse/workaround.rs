//! A workaround for one construct that a grammar lacks: how to find it, and what to put there.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use tree_sitter::{Node, Tree};

use super::edit::{Edit, node_around};

/// How many matches of one workaround's pattern are examined in one round.
const MAXIMUM_MATCHES: usize = 5000;

/// Rewrites one valid construct that a grammar lacks.
pub(super) struct Workaround {
    pattern: &'static str,
    compiled: OnceLock<Regex>,
    replacement: Replacement,
    /// The pattern also matches ordinary code, so it applies only in a node that has an error.
    needs_error: bool,
    /// Afterwards, the named node around the edit or that node's parent must be of one of these
    /// kinds. If there are none, it must be code and not a string or comment.
    within: &'static [&'static str],
}

/// What replaces the pattern's first group.
#[derive(Clone, Copy)]
pub(super) enum Replacement {
    /// Spaces. Line breaks stay.
    Blank,
    /// Underscores, which are a name in code and plain text elsewhere.
    Name,
    /// Text as long as the group.
    Text(&'static str),
    /// The edits that a function finds, starting from the group.
    Found(fn(&[u8], &Tree, Range<usize>) -> Vec<Edit>),
}

impl Workaround {
    pub(super) const fn new(
        pattern: &'static str,
        replacement: Replacement,
        within: &'static [&'static str],
    ) -> Self {
        Self {
            pattern,
            compiled: OnceLock::new(),
            replacement,
            needs_error: false,
            within,
        }
    }

    /// A workaround that applies only inside a node that has a syntax error.
    pub(super) const fn at_error(
        pattern: &'static str,
        replacement: Replacement,
        within: &'static [&'static str],
    ) -> Self {
        let mut workaround = Self::new(pattern, replacement, within);
        workaround.needs_error = true;
        workaround
    }

    pub(super) fn edits(&self, text: &[u8], tree: &Tree) -> impl Iterator<Item = Edit> {
        let regex = self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(self.pattern);
            let built = builder.unicode(false).multi_line(true).build();
            built.expect("a built-in pattern")
        });
        let matches = regex.captures_iter(text).take(MAXIMUM_MATCHES);
        let groups = matches.filter_map(move |found| {
            let applies = !self.needs_error || node_around(tree, found.get(0)?.range()).has_error();
            found.iter().skip(1).flatten().next().filter(|_| applies)
        });
        groups.flat_map(move |group| match self.replacement {
            Replacement::Blank => vec![Edit::blank(text, group.range())],
            Replacement::Name => vec![Edit::name(text, group.range())],
            Replacement::Text(replacement) => vec![Edit::text(group.start(), replacement)],
            Replacement::Found(find) => find(text, tree, group.range()),
        })
    }

    pub(super) fn is_in_place(&self, edit: &Edit, tree: &Tree) -> bool {
        let node = node_around(tree, edit.start..edit.start + 1);
        let is_listed = |node: Node| self.within.contains(&node.kind());
        match self.within {
            _ if node.is_error() => false,
            [] => !is_string_or_comment(node),
            _ => is_listed(node) || node.parent().is_some_and(is_listed),
        }
    }
}

fn is_string_or_comment(node: Node) -> bool {
    let words = ["string", "comment", "heredoc", "text"];
    words.iter().any(|word| node.kind().contains(word))
}
