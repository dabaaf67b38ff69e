//! Names the invisible and look-alike characters that break a TOML file (internal: no stable API).
//!
//! Text pasted from a web page or a word processor has no-break spaces and curly quotes, and the
//! parser's own message then describes a line that looks right. Every reader of a settings file
//! calls this crate only after parsing has failed, so it never decides whether a file opens or
//! what it means.

use std::fmt;

use toml_parser::{Source, lexer::TokenKind};

/// A character that cannot be seen, or that passes for ASCII.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lookalike {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    character: char,
    kind: Kind,
    /// Why the key or value that holds it was refused, which may have other faults too.
    refusal: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    NoBreakSpace,
    Space,
    Invisible,
    Quote,
    Dash,
}

impl Lookalike {
    /// The character that is to blame for `text` being refused with `message`, if one is.
    /// `at` is the offset of the key or value that was refused, where that is known.
    pub fn blame(text: &str, message: &str, at: Option<usize>) -> Option<Self> {
        let (offset, refusal) = match text.parse::<toml::Table>() {
            Err(error) => (in_syntax(text, error.span()?.end)?, None),
            Ok(_) => (
                in_refused_string(text, message, at)?,
                Some(message.to_owned()),
            ),
        };
        let character = text[offset..].chars().next()?;
        let before = &text[..offset];
        Some(Self {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            character,
            kind: Kind::of(character)?,
            refusal,
        })
    }

    /// The column, the character and the remedy, for errors that name their line themselves.
    pub fn message(&self) -> String {
        let (name, remedy) = match self.kind {
            Kind::NoBreakSpace => ("a no-break space", "type an ordinary space, or delete it"),
            Kind::Space => ("a Unicode space", "type an ordinary space, or delete it"),
            Kind::Invisible => ("an invisible character", "delete it"),
            Kind::Quote => ("a curly quote", "type a straight one, \" or '"),
            Kind::Dash => ("a typographic dash", "type a hyphen, -"),
        };
        let (column, code) = (self.column, u32::from(self.character));
        let found = format!("column {column} has {name} (U+{code:04X})");
        match &self.refusal {
            Some(refusal) => format!("{found}: {refusal}"),
            None => format!("{found}; {remedy}"),
        }
    }
}

impl fmt::Display for Lookalike {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.message())
    }
}

impl Kind {
    fn of(character: char) -> Option<Self> {
        match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => Some(Self::NoBreakSpace),
            '«'
            | '»'
            | '\u{2018}'..='\u{201f}'
            | '\u{2032}'
            | '\u{2033}'
            | '\u{ff02}'
            | '\u{ff07}' => Some(Self::Quote),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => Some(Self::Dash),
            _ if character.is_ascii() => None,
            _ if character.is_whitespace() => Some(Self::Space),
            _ if glovebox_text::is_hidden(character) => Some(Self::Invisible),
            _ => None,
        }
    }
}

/// Finds one that stands outside strings and comments, or in place of a closing quote. Lines after
/// that of the syntax error cannot have caused it.
fn in_syntax(text: &str, error_offset: usize) -> Option<usize> {
    let after = text.get(error_offset..)?;
    let line_end = error_offset + after.find('\n').unwrap_or(after.len());
    let is_quote = |character| Kind::of(character) == Some(Kind::Quote);
    let mut read = tokens(text).take_while(|(_, start, _)| *start < line_end);
    read.find_map(|(kind, start, token)| {
        let is_unclosed = |quotes: &str| !token[quotes.len()..].ends_with(quotes);
        let found = match kind {
            TokenKind::Atom => token.find(|character| Kind::of(character).is_some()),
            TokenKind::BasicString if is_unclosed("\"") => token.rfind(is_quote),
            TokenKind::LiteralString if is_unclosed("'") => token.rfind(is_quote),
            _ => None,
        };
        Some(start + found?)
    })
}

/// Finds one in a key or a value that begins `at` the fault, or that `message` repeats. Any other
/// string may hold what it likes.
fn in_refused_string(text: &str, message: &str, at: Option<usize>) -> Option<usize> {
    let mut strings = tokens(text)
        .filter(|(kind, ..)| matches!(kind, TokenKind::BasicString | TokenKind::LiteralString));
    strings.find_map(|(_, start, token)| {
        let found = token.find(|character| Kind::of(character).is_some())?;
        let content = token.get(1..token.len() - 1)?;
        let is_repeated = message.contains(content) || message.contains(&format!("{content:?}"));
        (is_repeated || at == Some(start)).then_some(start + found)
    })
}

/// Each token's kind, offset and text.
fn tokens(text: &str) -> impl Iterator<Item = (TokenKind, usize, &str)> {
    Source::new(text).lex().filter_map(|token| {
        let span = token.span();
        Some((
            token.kind(),
            span.start(),
            text.get(span.start()..span.end())?,
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(text: &str, message: &str) -> Option<(usize, usize, char)> {
        Lookalike::blame(text, message, None).map(|it| (it.line, it.column, it.character))
    }

    #[test]
    fn one_that_breaks_the_syntax_is_found() {
        for (text, expected) in [
            ("[a]\nb =\u{a0}\"c\"", (2, 4, '\u{a0}')),
            ("b\u{2009}= 1", (1, 2, '\u{2009}')),
            ("b = 1\n\u{3000}\nc = 1", (2, 1, '\u{3000}')),
            ("b = 'é’'\u{200b} # “c”", (1, 9, '\u{200b}')),
            ("b = 1\n\u{feff}[c]", (2, 1, '\u{feff}')),
            ("b = [\n  'c',\n\u{a0} 'd',\n]", (3, 1, '\u{a0}')),
            ("b = “c d”", (1, 5, '“')),
            ("b = \"it’s”\nc = 1", (1, 10, '”')),
            ("b = –1", (1, 5, '–')),
        ] {
            assert_eq!(blamed(text, ""), Some(expected), "{text}");
        }
    }

    #[test]
    fn one_in_a_value_is_found_if_the_value_was_refused() {
        let text = "a = 'x\u{a0}y'\nb = 'low\u{a0}'";
        for message in ["unknown variant `low\u{a0}`", r#""low\u{a0}" is no size"#] {
            assert_eq!(blamed(text, message), Some((2, 9, '\u{a0}')));
        }
        assert_eq!(blamed(text, "unknown field `a`"), None);
        let at = |offset| Lookalike::blame(text, "no address", Some(offset)).map(|it| it.line);
        assert_eq!((at(0), at(4)), (None, Some(1)));
    }

    #[test]
    fn a_harmless_one_is_not_blamed_for_another_mistake() {
        for text in [
            "a = \"“b”\" c",
            "a = b # c\u{a0}d",
            "a = '''\n“b”\u{a0}\n'''\nc =",
            "a = \nb =\u{a0}1",
            "é = 1",
            "a = \"",
        ] {
            assert_eq!(blamed(text, ""), None, "{text}");
        }
    }
}
