//! The tokens that the engines' own expression languages share.

use super::slices::{consumed, leading};
use crate::lower::words::is_word;

/// The most tokens in one tag. Translating recurses and copies in proportion to them.
const MAXIMUM_TOKENS: usize = 2000;

const OPERATORS: [&str; 24] = [
    "===", "!==", "<=>", "...", "..<", "==", "!=", "<=", ">=", "&&", "||", "??", "?:", "?.", "=>",
    "->", "//", "**", "..", ":=", "+=", "${", "#{", "*{",
];

/// Each token is a slice: a word, a number, a string with its quotes, or a sign.
pub struct Tokens<'a> {
    all: Vec<&'a str>,
    next: usize,
}

impl<'a> Tokens<'a> {
    /// `None` if a string is not closed, or the code is too long.
    pub fn new(code: &'a str, is_in_word: fn(char) -> bool) -> Option<Self> {
        let (mut all, mut rest) = (Vec::new(), code.trim_start());
        while let Some(first) = rest.chars().next() {
            let after = match first {
                '"' | '\'' | '`' => after_string(&rest[1..], first)?,
                _ if is_in_word(first) => leading(rest, is_in_word).1,
                _ => {
                    let sign = OPERATORS.iter().find(|it| rest.starts_with(**it));
                    &rest[sign.map_or(first.len_utf8(), |it| it.len())..]
                }
            };
            all.push(consumed(rest, after));
            rest = after.trim_start();
            (all.len() <= MAXIMUM_TOKENS).then_some(())?;
        }
        Some(Self { all, next: 0 })
    }

    /// The token this far ahead, or "" past the end.
    pub fn ahead(&self, distance: usize) -> &'a str {
        self.all.get(self.next + distance).unwrap_or(&"")
    }

    pub fn peek(&self) -> &'a str {
        self.ahead(0)
    }

    pub fn is_done(&self) -> bool {
        self.next >= self.all.len()
    }

    /// Whether the next token follows the last with no space between.
    pub fn is_attached(&self) -> bool {
        let last = self.next.checked_sub(1).and_then(|it| self.all.get(it));
        last.is_some_and(|it| it.as_bytes().as_ptr_range().end == self.peek().as_ptr())
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.next += 1;
        token
    }

    pub fn skip(&mut self, count: usize) {
        self.next += count;
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.next += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.peek().starts_with(is_word).then(|| self.take())
    }
}

/// What follows a string, from after its opening quote.
pub fn after_string(inside: &str, quote: char) -> Option<&str> {
    let mut characters = inside.chars();
    loop {
        match characters.next()? {
            '\\' if quote != '`' => drop(characters.next()),
            found if found == quote => return Some(characters.as_str()),
            _ => {}
        }
    }
}

/// The inside of a string token.
pub fn string(token: &str) -> Option<&str> {
    let is_string = token.starts_with(['"', '\'', '`']);
    is_string.then(|| &token[1..token.len() - 1])
}
