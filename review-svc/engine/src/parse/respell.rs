//! Parsing again, with the constructs that a grammar lacks spelt in a way that it knows.
//!
//! Only the parser sees the new spelling. An edit is kept if the new tree has it in the expected
//! kind of node, and the new tree is kept if it has fewer errors.

use tree_sitter::{Node, Tree};

use super::edit::Edit;
use super::error::ParseError;
use super::gaps;
use super::workaround::Gap;
use crate::Language;

// Past any of these limits the errors stay in the tree, and are reported as syntax errors.
const MAXIMUM_BYTES: usize = 1 << 20;
/// One error can hide the next from the parser.
const ROUNDS: usize = 3;
/// How often a round parses, each time without the edits that proved to be out of place.
const ATTEMPTS: usize = 3;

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
