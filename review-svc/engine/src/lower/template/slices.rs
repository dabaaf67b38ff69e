//! Splits template text into slices. A slice's address tells its offset in the template.

use std::ops::Range;

use crate::lower::words::is_word;

/// Where `part` lies in `whole`, if it is a slice of it.
pub fn range_in(whole: &str, part: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (start < whole.len() && part.len() <= whole.len() - start).then(|| start..start + part.len())
}

/// The part of `rest` before its suffix `after`.
pub fn consumed<'a>(rest: &'a str, after: &str) -> &'a str {
    &rest[..rest.len() - after.len()]
}

/// Splits off the longest prefix whose characters all satisfy `fits`.
pub fn leading(text: &str, fits: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|it| !fits(it)).unwrap_or(text.len()))
}

/// The first word, and the rest without the spaces round it.
pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = leading(text.trim_start(), is_word);
    (word, rest.trim())
}

/// The text before the first of `openers`, which are ASCII, and the rest.
pub fn before_any<'a>(text: &'a str, openers: &[&str]) -> (&'a str, &'a str) {
    let bytes = text.as_bytes();
    let opens =
        |at: usize, opener: &[u8]| bytes[at] == opener[0] && bytes[at..].starts_with(opener);
    let found = (0..bytes.len()).find(|at| openers.iter().any(|it| opens(*at, it.as_bytes())));
    text.split_at(found.unwrap_or(text.len()))
}

/// What lies between the quotes, if the text is one string.
pub fn unquoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|it| "'\"`".contains(*it))?;
    let inside = text[1..].strip_suffix(quote)?;
    (!inside.contains(quote)).then_some(inside)
}

/// The offset of the first `sign` in code that is outside quotes, brackets and comments.
pub fn find_outside(code: &str, sign: &str) -> Option<usize> {
    let (bytes, mut depth, mut at) = (code.as_bytes(), 0_usize, 0);
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        if depth == 0 && rest.starts_with(sign.as_bytes()) {
            return Some(at);
        }
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'\\' => at += 1,
            b'"' | b'\'' | b'`' => {
                at += 1;
                while *bytes.get(at)? != byte {
                    at += 1 + usize::from(bytes[at] == b'\\');
                }
            }
            b'/' if rest.starts_with(b"/*") => at += code[at..].find("*/")? + 1,
            b'/' if rest.starts_with(b"// ") => at += code[at..].find('\n')?,
            _ => {}
        }
        at += 1;
    }
    None
}

pub fn split_outside<'a>(code: &'a str, sign: &str) -> Option<(&'a str, &'a str)> {
    find_outside(code, sign).map(|at| (&code[..at], &code[at + sign.len()..]))
}

/// The parts of a list that commas separate, without the spaces round them.
pub fn items(code: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(code);
    let parts = std::iter::from_fn(move || {
        let all = rest.take()?;
        let split = split_outside(all, ",");
        rest = split.map(|it| it.1);
        Some(split.map_or(all, |it| it.0).trim())
    });
    parts.filter(|it| !it.is_empty())
}

pub fn has_any(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}
