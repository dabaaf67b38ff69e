//! A string that is built from constant text and values, however the code builds it.

use std::ops::Range;

use tree_sitter::Node as Syntax;

use super::code::{Code, field, unbracketed};
use super::{formats, literals};
use crate::Language;
use crate::lower::walk::children;

/// Stands for a value in [`Built::text`].
pub const HOLE: char = '\u{1}';

/// While a string is read, stands where the code goes on in the next line.
pub const BREAK: char = '\u{2}';

/// A longer expression gets no fix.
const MAXIMUM_BYTES: usize = 4096;

/// Nor does one with more nodes. This bounds the depth of recursion.
const MAXIMUM_NODES: usize = 1024;

/// Each value is looked for in its function, so a string with more gets no fix.
const MAXIMUM_VALUES: usize = 32;

#[derive(Default)]
pub struct Built<'a> {
    pub text: String,
    pub holes: Vec<Hole<'a>>,
    /// Offsets in `text` at which the code goes on in the next line, and the code that does so.
    breaks: Vec<(usize, &'a str)>,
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
    /// `None` unless the expression has constant text, and all of it is understood.
    pub fn read(code: Code<'a>, node: Syntax<'a>) -> Option<Self> {
        let written = code.of(node);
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

    pub fn append(&mut self, code: Code<'a>, node: Syntax<'a>) -> Option<()> {
        let node = unbracketed(node);
        let operator = field(node, &["operator"]).map(|it| code.of(it));
        let operands = match node.kind() {
            "subshell" if !self.text.is_empty() => return None,
            _ if literals::is_literal(node) => return literals::read(code, node, self),
            "concatenated_string" | "chained_string" => children(node),
            "binary" | "binary_operator" | "binary_expression"
                if operator == Some(concatenation(code.language)) && has_literal(code, node) =>
            {
                vec![field(node, &["left"])?, field(node, &["right"])?]
            }
            _ if let Some(format) = formats::find(code, node) => return format.append(code, self),
            _ => {
                let mut hole = Hole::formatted(node);
                if matches!(
                    code.language,
                    Language::Python | Language::Ruby | Language::Go
                ) {
                    hole.kind = Kind::Text;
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

    /// The holes within a range of the text.
    pub fn holes_in(&self, range: &Range<usize>) -> &[Hole<'a>] {
        let count = |end| self.text[..end].matches(HOLE).count();
        &self.holes[count(range.start)..count(range.end)]
    }

    /// An expression for a part of the text, whose value is a string.
    pub fn part(&self, code: Code<'a>, range: &Range<usize>) -> String {
        let (text, holes) = (&self.text[range.clone()], self.holes_in(range));
        if let ([hole], 1) = (holes, text.len()) {
            return hole.as_text(code);
        }
        let mut pieces = Vec::new();
        for (number, constant) in text.split(HOLE).enumerate() {
            pieces.push(Piece::Text(constant.to_owned()));
            pieces.extend(holes.get(number).map(|hole| {
                Piece::Code(match code.language {
                    Language::Python | Language::Go => hole.as_text(code),
                    Language::Ruby => code.of(hole.value).to_owned(),
                    _ if number == 0 && text.starts_with("\u{1}\u{1}") => hole.as_text(code),
                    _ => code.tight(hole.value),
                })
            }));
        }
        self.line(code.language, pieces)
    }

    /// The whole string with some ranges replaced, on as many lines as before. The ranges are in
    /// order, and cover every hole.
    pub fn rewrite(&self, language: Language, changes: Vec<(Range<usize>, Vec<Piece>)>) -> String {
        let (mut written, mut line, mut at) = (String::new(), Vec::new(), 0);
        let end = (self.text.len()..self.text.len(), Vec::new());
        for (range, pieces) in changes.into_iter().chain([end]) {
            for &(offset, gap) in &self.breaks {
                if at < offset && offset <= range.start && offset < self.text.len() {
                    line.push(Piece::Text(self.text[at..offset].to_owned()));
                    written += &self.line(language, std::mem::take(&mut line));
                    written += &explicit(language, gap);
                    at = offset;
                }
            }
            line.push(Piece::Text(self.text[at..range.start].to_owned()));
            line.extend(pieces);
            at = range.end;
        }
        written + &self.line(language, line)
    }

    fn line(&self, language: Language, pieces: Vec<Piece>) -> String {
        let mut merged = Vec::new();
        for piece in pieces {
            match (merged.last_mut(), piece) {
                (_, Piece::Text(text)) if text.is_empty() => {}
                (Some(Piece::Text(last)), Piece::Text(text)) => last.push_str(&text),
                (_, piece) => merged.push(piece),
            }
        }
        let interpolates = language == Language::Ruby && !matches!(merged[..], [Piece::Text(_)]);
        let written = merged.into_iter().map(|piece| match (piece, interpolates) {
            (Piece::Text(text), true) => literals::escape(language, &text, self.spans_lines),
            (Piece::Text(text), false) => literals::write(language, &text, self),
            (Piece::Code(code), true) => format!("#{{{code}}}"),
            (Piece::Code(code), false) => code,
        });
        match interpolates {
            true => format!("\"{}\"", written.collect::<String>()),
            false => (written.collect::<Vec<_>>()).join(&format!(" {} ", concatenation(language))),
        }
    }
}

fn concatenation(language: Language) -> &'static str {
    if language == Language::Php { "." } else { "+" }
}

/// Python joins neighbouring literals without an operator, but a line may now end with a call.
fn explicit(language: Language, gap: &str) -> String {
    let has_operator = gap.lines().any(|it| it.trim_start().starts_with('+'));
    match language == Language::Python && !has_operator {
        true => format!(" +{gap}"),
        false => gap.to_owned(),
    }
}

/// Whether a sum has a string literal, and so is not one of numbers.
fn has_literal(code: Code, node: Syntax) -> bool {
    let node = unbracketed(node);
    let is_sum =
        field(node, &["operator"]).map(|it| code.of(it)) == Some(concatenation(code.language));
    let mut operands = ["right", "left"]
        .into_iter()
        .filter_map(|it| field(node, &[it]));
    literals::is_literal(node)
        || node.kind().ends_with("_string")
        || formats::find(code, node).is_some()
        || (is_sum && operands.any(|it| has_literal(code, it)))
}
