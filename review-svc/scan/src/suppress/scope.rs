//! Which comment a marker is in, and which code that comment covers.

use std::ops::Range;

use glovebox_engine::Span;

use crate::outline::{Outline, containing};

pub(super) fn comment_around(
    text: &str,
    marker: usize,
    outline: Option<&Outline>,
) -> Option<Range<usize>> {
    let comment = match outline {
        Some(outline) => containing(&outline.comments, marker).map(Span::range),
        None => Some(plain_comment(text, marker, &line_around(text, marker))),
    };
    // A marker in backticks is documentation.
    comment.filter(|_| !text[..marker].ends_with('`'))
}

/// The marker with the punctuation before it, to the end of its line.
fn plain_comment(text: &str, marker: usize, line: &Range<usize>) -> Range<usize> {
    let before = &text[line.start..marker];
    let code = before.trim_end_matches([' ', '\t', '#', '/', '*', ';', '-', '<', '!', '%']);
    line.start + code.len()..line.end
}

/// The statement that a comment follows on its line, or else the one that it comes before.
pub(super) fn covered(
    text: &str,
    comment: Range<usize>,
    outline: Option<&Outline>,
) -> Range<usize> {
    let line = line_around(text, comment.start);
    let code_before = text[line.start..comment.start].trim_end();
    let is_trailing = !code_before.trim_start().is_empty();
    let target = match is_trailing {
        true => text.floor_char_boundary(line.start + code_before.len() - 1),
        false => next_code(text, comment.end, outline),
    };
    let own_line = line;
    let line = line_around(text, target);
    let statements = outline.map_or(&[][..], |outline| &outline.statements);
    let begun = &statements[..statements.partition_point(|it| it.start as usize <= target)];
    // Of those that start at the target the outermost comes first; of those around it the
    // innermost comes last.
    let starting = begun
        .iter()
        .rev()
        .take_while(|it| it.start as usize == target);
    let around = || begun.iter().rev().find(|it| target < it.end as usize);
    let next = starting.last();
    // Where indentation makes blocks, a comment at the end of one is not about what follows it.
    let previous = line_around(text, text[..own_line.start].trim_end().len());
    let is_deeper = |it: &Range<usize>| indentation(text, it) > indentation(text, &line);
    if next.is_some() && is_deeper(&own_line) && is_deeper(&previous) {
        return own_line;
    }
    match next.or_else(around) {
        Some(found) => line.start.min(found.start as usize)..line.end.max(found.end as usize),
        None => line,
    }
}

fn indentation(text: &str, line: &Range<usize>) -> usize {
    let line = &text[line.clone()];
    line.len() - line.trim_start().len()
}

fn next_code(text: &str, mut offset: usize, outline: Option<&Outline>) -> usize {
    loop {
        offset = text.len() - text[offset..].trim_start().len();
        match outline.and_then(|outline| containing(&outline.comments, offset)) {
            Some(comment) => offset = comment.end as usize,
            None => return offset,
        }
    }
}

/// The line that holds this offset, without its ending. Of a very long line only the nearby
/// part, which keeps the search short and a suppression in minified code local.
pub(super) fn line_around(text: &str, offset: usize) -> Range<usize> {
    const REACH: usize = 4096;
    let from = text.floor_char_boundary(offset.saturating_sub(REACH));
    let to = text.floor_char_boundary(offset + REACH);
    let start = text[from..offset]
        .rfind('\n')
        .map_or(from, |at| from + at + 1);
    start..text[offset..to].find('\n').map_or(to, |at| offset + at)
}
