//! The few lines around a location, cut to size and safe to show.

use glovebox_common::pb::{Location, Step};

use crate::{
    escape::{clip, visible},
    finding::located,
    source::{Texts, column_offset},
};

/// Lines of a longer span are left out.
const MAX_MARKED_LINES: u32 = 5;
/// Characters kept of the marked part of a line, and on each side of it. Minified code has lines
/// of megabytes.
const MAX_MARKED_WIDTH: usize = 160;
const MAX_SIDE_WIDTH: usize = 100;

/// One line of an excerpt, split around the part that the location covers.
pub struct Line {
    pub number: u32,
    pub before: String,
    pub marked: String,
    pub after: String,
}

impl Line {
    pub fn whole(&self) -> String {
        [self.before.as_str(), &self.marked, &self.after].concat()
    }
}

/// The lines of `location` with `context` more on each side; empty if the text is not at hand.
pub fn excerpt(texts: &Texts, location: &Location, context: u32) -> Vec<Line> {
    let Some(text) = texts.around(location) else {
        return Vec::new();
    };
    if text.line(location.start_line).is_none() {
        return Vec::new();
    }
    let first = location.start_line;
    let end = location.end_line.max(first);
    let last = end.min(first.saturating_add(MAX_MARKED_LINES - 1));
    let shown = first.saturating_sub(context).max(1)..=last.saturating_add(context);
    let mut lines: Vec<Line> = shown
        .map_while(|number| {
            let line = text.line(number)?;
            if !(first..=last).contains(&number) {
                return Some(split(number, line, 0, 0));
            }
            let start = if number == first {
                column_offset(line, location.start_column)
            } else {
                line.len() - line.trim_start().len()
            };
            let stop = if number == end {
                column_offset(line, location.end_column)
            } else {
                line.len()
            };
            Some(split(number, line, start, stop.max(start)))
        })
        .collect();
    lines.pop_if(|line| line.number > first && line.whole().is_empty());
    lines
}

/// The line on which step `index` starts, without its indentation; `None` if the step before it
/// has shown that line.
pub fn step_line(texts: &Texts, trace: &[Step], index: usize) -> Option<String> {
    let line_of = |index: usize| {
        let line = excerpt(texts, located(&trace[index].location), 0)
            .first()?
            .whole();
        Some(line.trim().to_owned()).filter(|line| !line.is_empty())
    };
    let earlier = index.checked_sub(1).and_then(line_of);
    line_of(index).filter(|line| Some(line) != earlier.as_ref())
}

fn split(number: u32, line: &str, start: usize, end: usize) -> Line {
    let before = match line[..start].char_indices().nth_back(MAX_SIDE_WIDTH) {
        Some((offset, _)) => format!("…{}", &line[offset..start]),
        None => line[..start].to_owned(),
    };
    let mut parts = [
        visible(&before),
        visible(&clip(&line[start..end], MAX_MARKED_WIDTH)),
        visible(&clip(&line[end..], MAX_SIDE_WIDTH)),
    ];
    // Parts that are safe one by one might still join into a log command.
    if visible(&parts.concat()) != parts.concat() {
        parts = parts.map(|part| part.replace('#', "\\u{23}"));
    }
    let [before, marked, after] = parts;
    Line {
        number,
        before,
        marked,
        after,
    }
}
