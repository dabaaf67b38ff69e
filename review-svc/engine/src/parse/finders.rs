//! Finds the edits for constructs whose end a regular expression cannot find.

use std::ops::Range;

use tree_sitter::Tree;

use super::edit::{Edit, node_around};

/// How far one construct is followed. A longer one stays a syntax error.
const LONGEST_CONSTRUCT: usize = 4096;

/// Blanks the type arguments that end with the `>` at `close`.
pub(super) fn type_arguments(text: &[u8], tree: &Tree, close: Range<usize>) -> Vec<Edit> {
    let node = node_around(tree, close);
    let is_wanted = node.kind() == "type_arguments" && node.byte_range().len() <= LONGEST_CONSTRUCT;
    Vec::from_iter(is_wanted.then(|| Edit::blank(text, node.byte_range())))
}

/// Python's `[T = int]` becomes `[T , int]`.
pub(super) fn type_defaults(text: &[u8], _: &Tree, open: Range<usize>) -> Vec<Edit> {
    let signs = outside_brackets(text, open.end).filter(|at| text[*at] == b'=');
    signs.map(|at| Edit::text(at, ",")).collect()
}

/// PHP's `<?= a, b ?>` becomes `<?= a; b ?>`. The lowering sees the comma, and echoes `b` too.
pub(super) fn echoed_list(text: &[u8], _: &Tree, tag: Range<usize>) -> Vec<Edit> {
    let is_end = |at: &usize| text[*at] == b';' || text[*at..].starts_with(b"?>");
    let list = outside_brackets(text, tag.end).take_while(|at| !is_end(at));
    let commas = list.filter(|at| text[*at] == b',');
    commas.map(|at| Edit::text(at, ";")).collect()
}

/// The offsets from `start` that are outside all brackets and quotes, including those of the
/// opening characters. It stops at a bracket that closes one from before `start`.
fn outside_brackets(text: &[u8], start: usize) -> impl Iterator<Item = usize> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    let offsets = (start..text.len()).take(LONGEST_CONSTRUCT);
    let marked = offsets.map_while(move |at| {
        let is_outside = depth == 0 && quote.is_none();
        match (quote, text[at]) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), byte) if byte == open => quote = None,
            (None, byte @ (b'"' | b'\'')) => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
            _ => {}
        }
        Some(is_outside.then_some(at))
    });
    marked.flatten()
}
