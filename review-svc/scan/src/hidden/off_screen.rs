//! Code that whitespace pushes past the edge of the screen.

use super::{lines, runs_of};
use crate::outline::Outline;
use crate::rules::{Alert, OFF_SCREEN_CODE};

/// A gap this wide, in columns, is more than any alignment needs.
const WIDE_GAP: usize = 150;
/// So much of what follows a gap is examined and underlined.
const SHOWN_BYTES: usize = 1024;
const TAB_COLUMNS: usize = 4;

/// At most one alert a line.
pub(super) fn find(text: &str, outline: &Outline) -> impl Iterator<Item = Alert> {
    let (mut previous_line, has_tabs) = ("", text.contains('\t'));
    lines(text).filter_map(move |(start, line)| {
        let above = previous_line;
        if !line.trim_end().is_empty() {
            previous_line = line;
        }
        let is_short = line.len() < WIDE_GAP / TAB_COLUMNS
            || line.len() < WIDE_GAP && !(has_tabs && line.contains('\t'));
        if is_short {
            return None;
        }
        runs_of(line, char::is_whitespace).find_map(|(offset, gap)| {
            let columns = width(gap);
            let rest = &line[offset + gap.len()..];
            if columns < WIDE_GAP || rest.is_empty() {
                return None;
            }
            let code = rest[..rest.floor_char_boundary(SHOWN_BYTES)].trim_end();
            let code_start = start + offset + gap.len();
            // Lined up under something on the line above.
            let is_aligned = offset == 0 && width(above.trim_end()) + 16 >= columns;
            // Not just a cell in a table of constants.
            let acts = code.contains(['(', '=', '|', '`'])
                || code.starts_with([';', '&'])
                || code.contains(" -");
            let is_prose = outline.prose_at(code_start).is_some()
                || outline.prose_at(start + offset).is_some();
            (acts && !is_aligned && !is_prose).then(|| {
                let message =
                    format!("This code comes after {columns} columns of whitespace, out of sight.");
                OFF_SCREEN_CODE.alert(code_start..code_start + code.len(), message)
            })
        })
    })
}

fn width(text: &str) -> usize {
    let columns = |c| if c == '\t' { TAB_COLUMNS } else { 1 };
    text.chars().map(columns).sum()
}
