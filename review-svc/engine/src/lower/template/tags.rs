//! Reads HTML tags and their attributes, for the engines whose syntax is tags.

use super::slices::{consumed, find_outside, leading};

pub struct Tag<'a> {
    pub whole: &'a str,
    /// An end tag's name starts with `/`.
    pub name: &'a str,
    /// Names, and values without their quotes.
    pub attributes: Vec<(&'a str, &'a str)>,
}

/// Gives the length of the template code at the start of a text, if there is any. A quote inside
/// that code does not end an attribute's value.
pub type CodeLength = fn(&str) -> Option<usize>;

impl<'a> Tag<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.attributes
            .iter()
            .find(|it| it.0 == name)
            .map(|it| it.1)
    }

    pub fn is_empty(&self) -> bool {
        self.whole.ends_with("/>")
    }
}

/// The tag that `text` starts with, and the text after it. `None` if it never ends.
pub fn read(text: &str) -> Option<(Tag<'_>, &str)> {
    read_with(text, |_| None)
}

pub fn read_with(text: &str, code: CodeLength) -> Option<(Tag<'_>, &str)> {
    let start = text.get(1..)?;
    let (_, mut rest) = leading(start.strip_prefix('/').unwrap_or(start), |it| {
        !ends_name(it)
    });
    let (name, mut attributes) = (consumed(start, rest), Vec::new());
    loop {
        rest = rest.trim_start_matches(|it: char| it.is_ascii_whitespace() || it == '/');
        if let Some(after) = rest.strip_prefix('>') {
            let whole = consumed(text, after);
            let tag = Tag {
                whole,
                name,
                attributes,
            };
            return Some((tag, after));
        }
        let (attribute, mut value);
        (attribute, rest) = until(rest, code, |it| it == '=' || ends_name(it))?;
        value = &rest[..0];
        if let Some(after) = rest.trim_ascii_start().strip_prefix('=') {
            let after = after.trim_ascii_start();
            (value, rest) = match after.chars().next()? {
                quote @ ('"' | '\'') => {
                    let (value, rest) = until(&after[1..], code, |it| it == quote)?;
                    (value, &rest[1..])
                }
                _ => until(after, code, |it| it != '/' && ends_name(it))?,
            };
        }
        attributes.push((attribute, value));
    }
}

fn ends_name(character: char) -> bool {
    character.is_ascii_whitespace() || matches!(character, '>' | '/')
}

fn until(text: &str, code: CodeLength, ends: impl Fn(char) -> bool) -> Option<(&str, &str)> {
    let mut at = 0;
    loop {
        let character = text[at..].chars().next()?;
        if ends(character) {
            return Some(text.split_at(at));
        }
        at += code(&text[at..]).unwrap_or(character.len_utf8());
    }
}

/// For a [`CodeLength`]: code in braces. If they are never closed, it is all the rest.
pub fn braced(text: &str, opener: &str) -> Option<usize> {
    let inside = text.strip_prefix(opener)?;
    Some(find_outside(inside, "}").map_or(text.len(), |at| opener.len() + at + 1))
}

/// Whether the text starts with a tag that is not an end tag.
pub fn starts(text: &str) -> bool {
    let name = text.strip_prefix('<');
    name.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_alphabetic()))
}

/// `user-card` as `UserCard`.
pub fn pascal_case(name: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars().filter(char::is_ascii_alphanumeric);
        let first = letters.next().map(|it| it.to_ascii_uppercase());
        first.into_iter().chain(letters).collect::<String>()
    };
    name.split(['-', '.']).map(capitalised).collect()
}

/// `user-name` as `userName`.
pub fn camel_case(name: &str) -> String {
    let (first, rest) = name.split_once('-').unwrap_or((name, ""));
    let first = first
        .chars()
        .filter(|it| it.is_ascii_alphanumeric() || *it == '_');
    first.chain(pascal_case(rest).chars()).collect()
}
