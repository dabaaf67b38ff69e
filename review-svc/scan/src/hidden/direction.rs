//! Unicode direction controls that reorder code on the screen.

use super::{code_point, lines};
use crate::rules::{Alert, BIDIRECTIONAL_TEXT};

/// At most one alert a line.
pub(super) fn find(text: &str) -> impl Iterator<Item = Alert> {
    let candidates = lines(text).filter(|(_, line)| !line.is_ascii());
    candidates.filter_map(|(start, line)| {
        let (offset, control) = misleading_control(line)?;
        let message = format!(
            "The direction control {} makes this line look different from how it is compiled.",
            code_point(control)
        );
        Some(BIDIRECTIONAL_TEXT.alert(start + offset..start + offset + control.len_utf8(), message))
    })
}

/// Honest controls wrap right-to-left words. One misleads if it turns Latin text around where
/// there are no such words, or if it is still open where code goes on after a string or comment.
fn misleading_control(line: &str) -> Option<(usize, char)> {
    let has_right_to_left = line.chars().any(is_right_to_left);
    let mut open: Vec<(usize, char)> = Vec::new();
    let (mut reversing, mut left_prose) = (0, false);
    for (offset, c) in line.char_indices() {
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
    line.len() > 2000 && is_punctuation(c) && {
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
