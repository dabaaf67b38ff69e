//! A string that is built from constant text and values, however the code builds it.

use std::ops::Range;

use tree_sitter::Node as Syntax;

use super::code::{Code, unbracketed};
use crate::Language;

/// Stands for a value in [`Built::text`].
pub const HOLE: char = '\u{1}';

#[derive(Default)]
pub struct Built<'a> {
    pub text: String,
    pub holes: Vec<Hole<'a>>,
    /// Offsets in `text` at which the code goes on in the next line, and the code that does so.
    pub breaks: Vec<(usize, &'a str)>,
    pub prefers_single_quotes: bool,
    /// Whether one literal has several lines.
    pub spans_lines: bool,
}

#[derive(Clone, Copy)]
pub struct Hole<'a> {
    pub value: Syntax<'a>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The language would refuse anything but a string here.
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
            value: unbracketed(value),
            kind: Kind::Any,
        }
    }

    /// An expression for the text that the value gave in the string. A driver would take a list, a
    /// map or a null for something else.
    pub fn as_text(self, code: Code<'a>) -> String {
        let value = code.of(self.value);
        match code.language {
            _ if self.kind == Kind::Text => value.to_owned(),
            Language::Python => format!("str({value})"),
            Language::Ruby => format!("{}.to_s", code.tight(self.value)),
            Language::Php => format!("(string) {}", code.tight(self.value)),
            Language::Go => format!("fmt.Sprint({value})"),
            Language::Java => format!("String.valueOf({value})"),
            Language::CSharp => format!("\"\" + {}", code.tight(self.value)),
            _ => format!("String({value})"),
        }
    }
}

impl<'a> Built<'a> {
    /// The holes within a range of the text.
    pub fn holes_in(&self, range: &Range<usize>) -> &[Hole<'a>] {
        let count = |end| self.text[..end].matches(HOLE).count();
        &self.holes[count(range.start)..count(range.end)]
    }
}

pub fn concatenation(language: Language) -> &'static str {
    if language == Language::Php { "." } else { "+" }
}
