//! Code that whitespace pushes past the edge of the screen.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::Range;

use glovebox_engine::Language;
use glovebox_project::Alert;

use super::characters::{lines, runs_of};
use crate::outline::Outline;
use crate::rules::OFF_SCREEN_CODE;

/// A gap this wide, in columns, is more than any alignment needs.
const WIDE_GAP: usize = 150;
/// So much of what follows a gap is examined and underlined.
const SHOWN_BYTES: usize = 1024;
const TAB_COLUMNS: usize = 4;

/// At most one alert a line. `text` has spaces wherever `file` has text in another language.
pub(super) fn find(file: &str, text: &str, outline: &Outline) -> impl Iterator<Item = Alert> {
    let (mut previous_line, has_tabs) = ("", text.contains('\t'));
    let equals_signs = LazyCell::new(|| equals_signs(text));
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
            let (before, rest) = line.split_at(offset + gap.len());
            let code_start = start + before.len();
            let columns = width(real_gap(file, code_start - gap.len()..code_start));
            if columns < WIDE_GAP || rest.is_empty() {
                return None;
            }
            let code = rest[..rest.floor_char_boundary(SHOWN_BYTES)].trim_end();
            // Lined up under something on the line above.
            let is_aligned = offset == 0 && width(above.trim_end()) + 16 >= columns;
            // A formatter lines up `=` and `=>`, and the missing `;` shows that the line goes on.
            let is_formatted = || {
                needs_semicolons(outline.language)
                    && code.starts_with('=')
                    && (1..SHOWN_BYTES).contains(&offset)
                    && equals_signs.get(&width(before)).is_some_and(|it| *it > 1)
            };
            // Not just a cell in a table of constants.
            let acts = code.contains(['(', '=', '|', '`'])
                || code.starts_with([';', '&'])
                || code.contains(" -");
            let is_prose = outline.prose_at(code_start).is_some()
                || outline.prose_at(start + offset).is_some();
            (acts && !is_aligned && !is_prose && !is_formatted()).then(|| {
                let message =
                    format!("This code comes after {columns} columns of whitespace, out of sight.");
                OFF_SCREEN_CODE.alert(code_start..code_start + code.len(), message)
            })
        })
    })
}

/// The whitespace with which these bytes of the file end.
fn real_gap(file: &str, gap: Range<usize>) -> &str {
    let from = file.ceil_char_boundary(gap.start);
    let bytes = file.get(from..gap.end).unwrap_or_default();
    &bytes[bytes.trim_end().len()..]
}

/// How many long lines have an `=` after a space, by its column.
fn equals_signs(text: &str) -> HashMap<usize, usize> {
    let mut counts = HashMap::new();
    for line in text.lines().filter(|line| line.len() > WIDE_GAP) {
        let mut column = 0;
        for piece in line.split_inclusive(" =") {
            column += width(piece);
            if piece.ends_with(" =") {
                *counts.entry(column - 1).or_default() += 1;
            }
        }
    }
    counts
}

fn needs_semicolons(language: Language) -> bool {
    use Language::*;
    matches!(language, Php | Java | CSharp | C | Cpp | Rust)
}

fn width(text: &str) -> usize {
    let columns = |c| if c == '\t' { TAB_COLUMNS } else { 1 };
    text.chars().map(columns).sum()
}
