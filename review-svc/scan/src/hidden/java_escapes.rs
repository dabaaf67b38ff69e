//! Unicode escapes that end a Java comment for the compiler alone.

use glovebox_project::Alert;

use crate::outline::Outline;
use crate::rules::CODE_IN_COMMENT;

pub(super) fn find(text: &str, outline: &Outline) -> impl Iterator<Item = Alert> {
    outline.comments.iter().filter_map(|span| {
        let comment = text.get(span.range()).filter(|it| it.contains("\\u"))?;
        let end = true_end(comment)?;
        let has_code = comment[end..].contains(['(', '=']);
        let range = span.start as usize + end..span.end as usize;
        has_code.then(|| CODE_IN_COMMENT.alert(range, "This looks like a comment but is compiled."))
    })
}

/// Where the comment ends once its escapes are replaced.
fn true_end(comment: &str) -> Option<usize> {
    let is_block = comment.starts_with("/*");
    let (mut offset, mut previous) = (2, ' ');
    loop {
        let (c, length) = next_character(comment.get(offset..)?)?;
        offset += length;
        if (is_block && (previous, c) == ('*', '/')) || (!is_block && matches!(c, '\n' | '\r')) {
            return Some(offset);
        }
        previous = c;
    }
}

/// The first character as the compiler reads it, and how many bytes spell it.
fn next_character(text: &str) -> Option<(char, usize)> {
    if text.starts_with("\\\\") {
        return Some(('\\', 2));
    }
    let escape = text.strip_prefix("\\u").and_then(|rest| {
        let digits = rest.trim_start_matches('u');
        let value = u32::from_str_radix(digits.get(..4)?, 16).ok()?;
        Some((char::from_u32(value)?, text.len() - digits.len() + 4))
    });
    escape.or_else(|| text.chars().next().map(|c| (c, c.len_utf8())))
}
