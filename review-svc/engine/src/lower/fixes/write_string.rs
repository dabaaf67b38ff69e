//! Writes a [`BuiltString`] back as source code, with some of its parts replaced.

use std::ops::Range;

use super::built_string::{BuiltString, HOLE, Piece, concatenation};
use super::code::Code;
use super::literals;
use crate::Language;

impl<'a> BuiltString<'a> {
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
                    Language::Ruby => code.text_of(hole.value).to_owned(),
                    _ if number == 0 && text.starts_with("\u{1}\u{1}") => hole.as_text(code),
                    _ => code.as_operand(hole.value),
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

/// Adds a `+` between adjacent Python literals, since the rewritten line may end with a call.
fn explicit(language: Language, gap: &str) -> String {
    let has_operator = gap.lines().any(|it| it.trim_start().starts_with('+'));
    match language == Language::Python && !has_operator {
        true => format!(" +{gap}"),
        false => gap.to_owned(),
    }
}
