//! Lines of code, and blocks of them that appear twice.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};
use glovebox_engine::Span;
use serde::{Deserialize, Serialize};

use crate::outline::{Outline, containing};

/// Shorter lines, such as `}` and `else:`, say nothing about what was copied.
const SHORTEST_LINE: usize = 6;

/// A line inside a function, without its spacing and comments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    hash: u32,
    pub span: Span,
}

/// How many lines hold more than comments, and those of them that take part in the comparison.
pub fn lines(text: &str, outline: &Outline) -> (u32, Vec<Line>) {
    let (mut count, mut lines) = (0, Vec::new());
    let mut comments = outline.comments.iter().peekable();
    let mut functions = outline.functions.iter().peekable();
    let mut function_end = 0;
    let mut code = Vec::new();
    let (text, mut at) = (text.as_bytes(), 0);
    for line_end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        let mut span = 0..0;
        code.clear();
        while at < line_end {
            while comments.next_if(|it| it.end as usize <= at).is_some() {}
            let comment = comments.peek().map_or(line_end..line_end, |it| it.range());
            let end = comment.start.clamp(at, line_end);
            let rest = text[at..end].trim_ascii_start();
            if !rest.is_empty() {
                let (start, part) = (end - rest.len(), rest.trim_ascii_end());
                span = if code.is_empty() { start } else { span.start }..start + part.len();
                append_without_spaces(&mut code, part);
            }
            at = comment.end.min(line_end);
        }
        count += u32::from(!code.is_empty());
        while let Some(function) = functions.next_if(|it| it.span.start as usize <= span.start) {
            function_end = function_end.max(function.span.end as usize);
        }
        if code.len() >= SHORTEST_LINE
            && span.start < function_end
            && containing(&outline.strings, span.start).is_none()
        {
            lines.push(Line {
                hash: crc32fast::hash(&code),
                span: Span::new(span),
            });
        }
    }
    (count, lines)
}

/// It has no branch for each byte, since spaces fall where the processor cannot predict them.
fn append_without_spaces(code: &mut Vec<u8>, part: &[u8]) {
    let mut length = code.len();
    code.resize(length + part.len(), 0);
    for byte in part {
        code[length] = *byte;
        length += usize::from(!byte.is_ascii_whitespace());
    }
    code.truncate(length);
}

/// A run of lines that also appears earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duplicate {
    /// The index of the file, and the span in it.
    pub copy: (usize, Span),
    pub original: (usize, Span),
    pub lines: usize,
}

/// The runs of at least `shortest` lines that appear earlier in the same file or in an earlier one.
pub fn find(files: &[&[Line]], shortest: usize) -> Vec<Duplicate> {
    let windows = |lines: &&[Line]| (lines.len() + 1).saturating_sub(shortest);
    let mut first_seen: HashMap<u64, (u32, u32)> =
        HashMap::with_capacity(files.iter().map(windows).sum());
    let mut duplicates = Vec::new();
    for (file, lines) in files.iter().enumerate() {
        let mut start = 0;
        while let Some(window) = lines.get(start..start + shortest.max(1)) {
            let mix = |hash: u64, line: &Line| {
                hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ u64::from(line.hash)
            };
            let (earlier_file, earlier_start) = match first_seen.entry(window.iter().fold(0, mix)) {
                Entry::Occupied(seen) => (seen.get().0 as usize, seen.get().1 as usize),
                Entry::Vacant(unseen) => {
                    unseen.insert((
                        glovebox_source::narrow(file),
                        glovebox_source::narrow(start),
                    ));
                    start += 1;
                    continue;
                }
            };
            let earlier = match earlier_file == file {
                true => &lines[earlier_start..start],
                false => &files[earlier_file][earlier_start..],
            };
            let pairs = earlier.iter().zip(&lines[start..]);
            let length = pairs.take_while(|(a, b)| a.hash == b.hash).count();
            if length < window.len() {
                start += 1;
                continue;
            }
            let cover = |lines: &[Line]| Span {
                start: lines[0].span.start,
                end: lines[length - 1].span.end,
            };
            duplicates.push(Duplicate {
                copy: (file, cover(&lines[start..])),
                original: (earlier_file, cover(earlier)),
                lines: length,
            });
            start += length;
        }
    }
    duplicates
}
