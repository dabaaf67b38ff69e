//! Parses a file again after rewriting the constructs that its grammar lacks.
//!
//! Only the parser sees the rewritten text. An edit is kept if it lands in the expected kind of
//! node, and the new tree is kept if it has fewer errors.

use tree_sitter::{Node, Tree};

use super::edit::Edit;
use super::error::ParseError;
use super::gaps;
use super::workaround::Workaround;
use crate::Language;

// Past any of these limits the errors stay in the tree, and are reported as syntax errors.
const MAXIMUM_BYTES: usize = 1 << 20;
/// One error can hide the next from the parser.
const ROUNDS: usize = 3;
/// How often a round parses. Each attempt drops the edits that landed in the wrong kind of node.
const ATTEMPTS: usize = 3;

/// An edit, and the workaround that made it.
type Repair = (Edit, &'static Workaround);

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
        for workaround in gaps::of(language) {
            repairs.extend(
                workaround
                    .edits(&current, &tree)
                    .map(|edit| (edit, workaround)),
            );
        }
        match keep_valid_repairs(text, &mut repairs, kept, &mut parse)? {
            Some(better) if errors(&better) < errors(&tree) => tree = better,
            _ => break,
        }
        if !tree.root_node().has_error() {
            break;
        }
    }
    Ok(tree)
}

/// Drops repairs until each lands in the right kind of node, and returns that tree. `None` unless
/// more than `kept` remain.
fn keep_valid_repairs(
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
        repairs.retain(|(edit, workaround)| workaround.is_in_place(edit, &tree));
        if repairs.len() == tried {
            return Ok(Some(tree));
        }
    }
    Ok(None)
}

fn apply(text: &[u8], repairs: &[Repair]) -> Vec<u8> {
    let mut rewritten = text.to_vec();
    for (edit, _) in repairs {
        rewritten[edit.start..][..edit.bytes.len()].copy_from_slice(&edit.bytes);
    }
    rewritten
}

/// A score of how broken a tree is: the bytes in error nodes, plus one for each node that contains
/// an error.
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
