//! Literals that spell ordinary letters as escapes, such as `"\x65\x76\x61\x6c"`.

use crate::LoweredFile;
use crate::ir::{Argument, Identifier, Node, NodeId, Op};

/// The longest spelling of one character, `\U00000065`.
const LONGEST_ESCAPE: usize = 10;

/// Presents each such literal to the rules as the call `<escaped>(literal)`.
pub fn wrap_in_calls(file: &mut LoweredFile, source: &str) {
    let mut callee = None;
    for index in 0..file.nodes.len() {
        let Node {
            op: Op::Text(text),
            span,
        } = &file.nodes[index]
        else {
            continue;
        };
        let (spelling, span) = (source.get(span.range()).unwrap_or_default(), *span);
        if !is_escaped(spelling, text) {
            continue;
        }
        let name = *callee.get_or_insert_with(|| {
            file.identifiers.push("<escaped>".into());
            Identifier::new(file.identifiers.len() - 1)
        });
        let [function, literal] = [0, 1].map(|at| NodeId::new(file.nodes.len() + at));
        let call = Op::Call(function, [Argument::positional(literal)].into());
        let moved = std::mem::replace(&mut file.nodes[index].op, call);
        file.nodes
            .extend([Op::Global(name), moved].map(|op| Node { op, span }));
    }
}

/// Whether the text is printable, and at least half of its letters are numeric escapes.
fn is_escaped(spelling: &str, text: &str) -> bool {
    if !(text.len() + 6..=LONGEST_ESCAPE * (text.len() + 1)).contains(&spelling.len())
        || !spelling.contains('\\')
    {
        return false;
    }
    let letters = text.bytes().filter(u8::is_ascii_alphabetic).count();
    let is_letter = |escape: &&str| {
        let hex = escape.strip_prefix(['x', 'u', 'U']);
        match hex.map(|it| it.trim_start_matches(['{', '0'])) {
            Some(digits) => digits.starts_with(['4', '5', '6', '7']),
            None => escape.starts_with('1') && escape[1..].starts_with(|it: char| it.is_digit(8)),
        }
    };
    let escapes = spelling.split('\\').skip(1).filter(is_letter).count();
    text.bytes()
        .all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace())
        && escapes >= 2.max(letters / 2)
        && !text.contains('\\')
}
