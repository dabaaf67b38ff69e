//! Parsing again, with the constructs that a grammar lacks spelt in a way that it knows.
//!
//! Only the parser sees the new spelling. An edit is kept if the new tree has it in the expected
//! kind of node, and the new tree is kept if it has fewer errors.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use tree_sitter::{Node, Tree};

use super::{ParseError, gaps};
use crate::Language;

// Past any of these limits the errors stay in the tree, and are reported as syntax errors.
const MAXIMUM_BYTES: usize = 1 << 20;
/// How many places are examined for one gap in one round.
const MAXIMUM_PLACES: usize = 5000;
/// One error can hide the next from the parser.
const ROUNDS: usize = 3;
/// How often a round parses, each time without the edits that proved to be out of place.
const ATTEMPTS: usize = 3;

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

/// Bytes that replace as many others.
pub(super) struct Edit {
    start: usize,
    bytes: Vec<u8>,
}

/// An edit, and the gap that it is for.
type Repair = (Edit, &'static Gap);

/// The best tree for a text, given the tree of the text as it is written.
pub(super) fn repair(
    language: Language,
    text: &[u8],
    mut tree: Tree,
    mut parse: impl FnMut(&[u8]) -> Result<Tree, ParseError>,
) -> Result<Tree, ParseError> {
    if !tree.root_node().has_error() || text.len() > MAXIMUM_BYTES {
        return Ok(tree);
    }
    let mut repairs: Vec<Repair> = Vec::new();
    for _ in 0..ROUNDS {
        let (kept, current) = (repairs.len(), apply(text, &repairs));
        for gap in gaps::of(language) {
            repairs.extend(gap.edits(&current, &tree).map(|edit| (edit, gap)));
        }
        match settle(text, &mut repairs, kept, &mut parse)? {
            Some(better) if errors(&better) < errors(&tree) => tree = better,
            _ => break,
        }
        if !tree.root_node().has_error() {
            break;
        }
    }
    Ok(tree)
}

/// Drops repairs until all are in place, and gives their tree. More than `kept` must be left.
fn settle(
    text: &[u8],
    repairs: &mut Vec<Repair>,
    kept: usize,
    parse: &mut impl FnMut(&[u8]) -> Result<Tree, ParseError>,
) -> Result<Option<Tree>, ParseError> {
    for _ in 0..ATTEMPTS {
        let tried = repairs.len();
        if tried <= kept {
            break;
        }
        let tree = parse(&apply(text, repairs))?;
        repairs.retain(|(edit, gap)| gap.is_in_place(edit, &tree));
        if repairs.len() == tried {
            return Ok(Some(tree));
        }
    }
    Ok(None)
}

fn apply(text: &[u8], repairs: &[Repair]) -> Vec<u8> {
    let mut respelt = text.to_vec();
    for (edit, _) in repairs {
        respelt[edit.start..][..edit.bytes.len()].copy_from_slice(&edit.bytes);
    }
    respelt
}

/// The bytes that the parser could not place, and one for each node that has an error in it.
fn errors(tree: &Tree) -> usize {
    let mut errors = 0;
    let mut pending = Vec::from_iter(Some(tree.root_node()).filter(Node::has_error));
    while let Some(node) = pending.pop() {
        errors += 1;
        if node.is_error() {
            errors += node.byte_range().len();
        }
        pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
    }
    errors
}

/// The smallest named node around some bytes.
pub(super) fn node_around(tree: &Tree, range: Range<usize>) -> Node<'_> {
    let root = tree.root_node();
    let around = root.named_descendant_for_byte_range(range.start, range.end);
    around.unwrap_or(root)
}

fn is_prose(node: Node) -> bool {
    let words = ["string", "comment", "heredoc", "text"];
    words.iter().any(|word| node.kind().contains(word))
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

    fn edits(&self, text: &[u8], tree: &Tree) -> impl Iterator<Item = Edit> {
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

    fn is_in_place(&self, edit: &Edit, tree: &Tree) -> bool {
        let node = node_around(tree, edit.start..edit.start + 1);
        let is_listed = |node: Node| self.within.contains(&node.kind());
        match self.within {
            _ if node.is_error() => false,
            [] => !is_prose(node),
            _ => is_listed(node) || node.parent().is_some_and(is_listed),
        }
    }
}

impl Edit {
    pub(super) fn blank(text: &[u8], range: Range<usize>) -> Self {
        let blank = |byte: &u8| if *byte == b'\n' { b'\n' } else { b' ' };
        Self {
            start: range.start,
            bytes: text[range].iter().map(blank).collect(),
        }
    }

    /// The name ends with its first line.
    fn name(text: &[u8], range: Range<usize>) -> Self {
        let mut edit = Self::blank(text, range);
        let first_line = edit.bytes.iter_mut().take_while(|byte| **byte != b'\n');
        first_line.for_each(|byte| *byte = b'_');
        edit
    }

    pub(super) fn text(start: usize, text: &str) -> Self {
        let bytes = text.into();
        Self { start, bytes }
    }
}
