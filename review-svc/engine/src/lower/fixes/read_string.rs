//! Reads an expression that builds a string: a literal, a concatenation or a format.

use tree_sitter::Node as Syntax;

use super::built_string::{BuiltString, HOLE, Hole, HoleKind, concatenation};
use super::code::{Code, field, unparenthesized};
use super::{formats, literals};
use crate::Language;
use crate::lower::walk::children;

/// Marks a line break between two operands while a string is being read.
const BREAK: char = '\u{2}';

/// A longer expression gets no fix.
const MAXIMUM_BYTES: usize = 4096;

/// An expression with more nodes gets no fix. This bounds the depth of recursion.
const MAXIMUM_NODES: usize = 1024;

/// A string with more values gets no fix, since each value costs a search of the function.
const MAXIMUM_VALUES: usize = 32;

impl<'a> BuiltString<'a> {
    /// `None` unless the expression contains constant text and every part of it is understood.
    pub fn read(code: Code<'a>, node: Syntax<'a>) -> Option<Self> {
        let written = code.text_of(node);
        let is_large = written.len() > MAXIMUM_BYTES || node.descendant_count() > MAXIMUM_NODES;
        if is_large || written.contains([HOLE, BREAK]) {
            return None;
        }
        let mut built = Self::default();
        built.append(code, node)?;
        let marked = std::mem::take(&mut built.text);
        for (number, piece) in marked.split(BREAK).enumerate() {
            built.text.push_str(piece);
            if let Some(next) = built.breaks.get_mut(number) {
                next.0 = built.text.len();
            }
        }
        (built.holes.len() <= MAXIMUM_VALUES && built.text.contains(|it| it != HOLE))
            .then_some(built)
    }

    fn append(&mut self, code: Code<'a>, node: Syntax<'a>) -> Option<()> {
        let node = unparenthesized(node);
        let operator = field(node, &["operator"]).map(|it| code.text_of(it));
        let operands = match node.kind() {
            "subshell" if !self.text.is_empty() => return None,
            _ if literals::is_literal(node) => return literals::read(code, node, self),
            "concatenated_string" | "chained_string" => children(node),
            "binary" | "binary_operator" | "binary_expression"
                if operator == Some(concatenation(code.language)) && has_literal(code, node) =>
            {
                vec![field(node, &["left"])?, field(node, &["right"])?]
            }
            _ if let Some(format) = formats::find(code, node) => {
                let (start, holes) = (self.text.len(), self.holes.len());
                self.append(code, format.text)?;
                // The format itself must be constant.
                (self.holes.len() == holes).then_some(())?;
                return format.substitute(code, self, start);
            }
            _ => {
                let mut hole = Hole::formatted(node);
                if matches!(
                    code.language,
                    Language::Python | Language::Ruby | Language::Go
                ) {
                    hole.kind = HoleKind::Text;
                }
                self.text.push(HOLE);
                self.holes.push(hole);
                return Some(());
            }
        };
        for (number, operand) in operands.iter().enumerate() {
            let last = operands[number.saturating_sub(1)];
            let gap = code.text.get(last.end_byte()..operand.start_byte());
            if let Some(gap) = gap.filter(|it| it.contains('\n')) {
                self.text.push(BREAK);
                self.breaks.push((0, gap));
            }
            self.append(code, *operand)?;
        }
        Some(())
    }
}

/// Whether a `+` expression contains a string literal, and so is a concatenation.
fn has_literal(code: Code, node: Syntax) -> bool {
    let node = unparenthesized(node);
    let is_sum =
        field(node, &["operator"]).map(|it| code.text_of(it)) == Some(concatenation(code.language));
    let mut operands = ["right", "left"]
        .into_iter()
        .filter_map(|it| field(node, &[it]));
    literals::is_literal(node)
        || node.kind().ends_with("_string")
        || formats::find(code, node).is_some()
        || (is_sum && operands.any(|it| has_literal(code, it)))
}
