//! Unicode direction controls that reorder code on the screen.

use std::ops::Range;

use glovebox_engine::{Confidence, Severity};
use glovebox_project::Alert;

use super::characters::{code_point, lines, runs_of};
use crate::outline::{Outline, containing};
use crate::rules::BIDIRECTIONAL_TEXT;

/// A control this many bytes into a line is harmless: it reorders only what follows it, and nobody
/// reads that far.
const UNREAD_FROM: usize = 2000;
/// Nobody reads a minified line either. It has at most `MINIFIED_SPACES` spaces in its first
/// `MINIFIED_BYTES` bytes.
const MINIFIED_SPACES: usize = 20;
const MINIFIED_BYTES: usize = 400;
/// A run with this many letters and no ASCII is a table of characters.
const TABLE_LETTERS: usize = 24;
/// A character class that lists controls has at least this many characters in a row that are not ASCII.
const CLASS_MEMBERS: usize = 3;
const LONGEST_CLASS: usize = 400;

/// At most one alert a line. A control that is data still reorders its line, so it is reported, at
/// a severity that passes the default gate.
pub(super) fn find(text: &str, outline: &Outline) -> impl Iterator<Item = Alert> {
    let candidates = lines(text).filter(|(_, line)| !line.is_ascii());
    candidates.filter_map(|(start, line)| {
        let first = misleading_control(line, &[])?;
        let is_in_string = |offset| containing(&outline.strings, start + offset).is_some();
        let misleading = misleading_control(line, &data_in(line, is_in_string));
        let (offset, control) = misleading.unwrap_or(first);
        let message = format!(
            "The direction control {} makes this line look different from how it is compiled.",
            code_point(control)
        );
        let at = start + offset;
        let mut alert = BIDIRECTIONAL_TEXT.alert(at..at + control.len_utf8(), message);
        if misleading.is_none() {
            (alert.severity, alert.confidence) = (Severity::Medium, Confidence::Low);
        }
        Some(alert)
    })
}

/// The stretches of a line in which controls are data, in order: in strings, a table of characters,
/// a character class, minified code, or right-to-left words whose embedding is left open.
fn data_in(line: &str, is_in_string: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let spaces = |head: &[u8]| head.iter().filter(|it| it.is_ascii_whitespace()).count();
    let head = line.as_bytes().get(..MINIFIED_BYTES);
    let is_minified = head.is_some_and(|it| spaces(it) <= MINIFIED_SPACES && is_dense(it));
    let is_data = |(offset, run): &(usize, &str)| {
        let letters = run.chars().filter(|c| c.is_alphabetic());
        let words = run.trim_start_matches(['\u{202B}', '\u{2067}', '\u{200F}']);
        let is_embedding = words.starts_with(is_right_to_left) && !words.contains(reverses);
        is_in_string(*offset)
            && (is_minified
                || *offset >= UNREAD_FROM
                || is_embedding
                || letters.filter(|c| !is_right_to_left(*c)).count() >= TABLE_LETTERS
                || run.chars().count() >= CLASS_MEMBERS && is_in_class(line, *offset))
    };
    let runs = runs_of(line, |c| !c.is_ascii()).filter(is_data);
    runs.map(|(offset, run)| offset..offset + run.len())
        .collect()
}

/// Whether every stretch is full of punctuation, unlike a short statement that is padded out.
fn is_dense(code: &[u8]) -> bool {
    let signs = |stretch: &[u8]| {
        stretch
            .iter()
            .filter(|it| it.is_ascii_punctuation())
            .count()
    };
    code.chunks(100).all(|it| signs(it) * 10 >= it.len())
}

/// Whether the offset is between square brackets, with nothing there that could pass for code.
fn is_in_class(line: &str, offset: usize) -> bool {
    let is_edge = |byte: &u8| b"[] \"'`/#;(".contains(byte);
    let (before, after) = line.as_bytes().split_at(offset);
    let opening = before
        .iter()
        .copied()
        .rev()
        .take(LONGEST_CLASS)
        .find(is_edge);
    let closing = after.iter().copied().take(LONGEST_CLASS).find(is_edge);
    (opening, closing) == (Some(b'['), Some(b']'))
}

/// Legitimate controls wrap right-to-left words. One misleads if it turns Latin text around where
/// there are no such words, or if it is still open where code goes on after a string or comment.
fn misleading_control(line: &str, ignored: &[Range<usize>]) -> Option<(usize, char)> {
    let has_right_to_left = line.chars().any(is_right_to_left);
    let mut open: Vec<(usize, char)> = Vec::new();
    let (mut reversing, mut left_prose) = (0, false);
    let is_ignored = |offset| {
        let next = ignored.get(ignored.partition_point(|it| it.end <= offset));
        next.is_some_and(|it| it.start <= offset)
    };
    for (offset, c) in line.char_indices() {
        // An ignored control counts as its left-to-right twin, which the same control closes.
        let c = match c {
            '\u{202B}' | '\u{202E}' if is_ignored(offset) => '\u{202A}',
            '\u{2067}' if is_ignored(offset) => '\u{2066}',
            _ => c,
        };
        match c {
            _ if is_range_end(line, offset, c) => {}
            '\u{202A}' | '\u{202B}' | '\u{202D}' | '\u{202E}' | '\u{2066}'..='\u{2068}' => {
                reversing += usize::from(reverses(c));
                open.push((offset, c));
            }
            '\u{202C}' | '\u{2069}' => {
                // An isolate is not closed by U+202C, nor is an override by U+2069.
                let closes =
                    |(_, opener): &mut (usize, char)| (*opener >= '\u{2066}') == (c == '\u{2069}');
                reversing -= open
                    .pop_if(closes)
                    .map_or(0, |(_, it)| usize::from(reverses(it)));
                left_prose &= !open.is_empty();
            }
            '"' | '\'' | '`' | '/' if !open.is_empty() => left_prose = true,
            _ if c.is_ascii_alphanumeric() && reversing > 0 => {
                let is_overridden = open.last().is_some_and(|(_, it)| *it == '\u{202E}');
                if !has_right_to_left || (left_prose && is_overridden) {
                    return open.into_iter().find(|(_, it)| reverses(*it));
                }
            }
            _ => {}
        }
    }
    let (offset, control) = open.into_iter().find(|(_, it)| reverses(*it))?;
    let (_, after_prose) = line[offset..].split_once(['"', '\'', '`', '/'])?;
    after_prose
        .contains(|c: char| c.is_ascii_alphabetic())
        .then_some((offset, control))
}

/// Minified tables of characters spell ranges such as U+202A to U+202E literally. Nobody reads
/// such a line, so nothing is gained by reordering it.
fn is_range_end(line: &str, offset: usize, c: char) -> bool {
    let is_punctuation = |c: char| ('\u{2000}'..='\u{206F}').contains(&c);
    line.len() > UNREAD_FROM && is_punctuation(c) && {
        let before = line[..offset]
            .strip_suffix('-')
            .is_some_and(|it| it.ends_with(is_punctuation));
        let after = line[offset + c.len_utf8()..]
            .strip_prefix('-')
            .is_some_and(|it| it.starts_with(is_punctuation));
        before || after
    }
}

fn reverses(control: char) -> bool {
    matches!(control, '\u{202B}' | '\u{202E}' | '\u{2067}')
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{0590}'..='\u{08FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' | '\u{1E900}'..='\u{1E95F}')
}
