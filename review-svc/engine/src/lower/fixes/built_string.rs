//! A string that is built from constant text and values, however the code builds it.

use std::ops::Range;

use tree_sitter::Node as Syntax;

use super::code::{Code, unparenthesized};
use crate::Language;

/// Marks the position of a value in [`BuiltString::text`].
pub const HOLE: char = '\u{1}';

#[derive(Default)]
pub struct BuiltString<'a> {
    pub text: String,
    pub holes: Vec<Hole<'a>>,
    /// Each line break between two operands: its offset in `text`, and the source code between
    /// them.
    pub breaks: Vec<(usize, &'a str)>,
    pub prefers_single_quotes: bool,
    /// Whether one literal has several lines.
    pub spans_lines: bool,
}

#[derive(Clone, Copy)]
pub struct Hole<'a> {
    pub value: Syntax<'a>,
    pub kind: HoleKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HoleKind {
    /// The value is certainly a string, as `name` is in Python's `"a" + name`.
    Text,
    /// It is formatted with `%d`.
    Number,
    Any,
}

/// What is written in place of a part of the text.
pub enum Piece {
    Text(String),
    Code(String),
}

impl<'a> Hole<'a> {
    pub fn formatted(value: Syntax<'a>) -> Self {
        Self {
            value: unparenthesized(value),
            kind: HoleKind::Any,
        }
    }

    /// An expression that converts the value to text, as the string did. A database driver would
    /// treat a list, a map or a null differently.
    pub fn as_text(self, code: Code<'a>) -> String {
        let value = code.text_of(self.value);
        match code.language {
            _ if self.kind == HoleKind::Text => value.to_owned(),
            Language::Python => format!("str({value})"),
            Language::Ruby => format!("{}.to_s", code.as_operand(self.value)),
            Language::Php => format!("(string) {}", code.as_operand(self.value)),
            Language::Go => format!("fmt.Sprint({value})"),
            Language::Java => format!("String.valueOf({value})"),
            Language::CSharp => format!("\"\" + {}", code.as_operand(self.value)),
            _ => format!("String({value})"),
        }
    }
}

impl<'a> BuiltString<'a> {
    /// The holes within a range of the text.
    pub fn holes_in(&self, range: &Range<usize>) -> &[Hole<'a>] {
        let count = |end| self.text[..end].matches(HOLE).count();
        &self.holes[count(range.start)..count(range.end)]
    }
}

pub fn concatenation(language: Language) -> &'static str {
    if language == Language::Php { "." } else { "+" }
}
