//! An edit to the text that the parser sees. It keeps every offset as it is.

use std::ops::Range;

use tree_sitter::{Node, Tree};

/// Bytes that overwrite the same number of bytes at `start`.
pub struct Edit {
    pub start: usize,
    pub bytes: Vec<u8>,
}

impl Edit {
    pub fn blank(text: &[u8], range: Range<usize>) -> Self {
        let blank = |byte: &u8| if *byte == b'\n' { b'\n' } else { b' ' };
        Self {
            start: range.start,
            bytes: text[range].iter().map(blank).collect(),
        }
    }

    /// Underscores up to the end of the first line, and spaces after that.
    pub fn name(text: &[u8], range: Range<usize>) -> Self {
        let mut edit = Self::blank(text, range);
        let first_line = edit.bytes.iter_mut().take_while(|byte| **byte != b'\n');
        first_line.for_each(|byte| *byte = b'_');
        edit
    }

    pub fn text(start: usize, text: &str) -> Self {
        let bytes = text.into();
        Self { start, bytes }
    }
}

/// The smallest named node around some bytes.
pub fn node_around(tree: &Tree, range: Range<usize>) -> Node<'_> {
    let root = tree.root_node();
    let around = root.named_descendant_for_byte_range(range.start, range.end);
    around.unwrap_or(root)
}
