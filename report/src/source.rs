//! The reviewed text, looked up by line and column.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use glovebox_common::pb::Location;

/// Supplies the text that reports quote.
pub trait Sources {
    /// The text of a file, or of one cell of a notebook: decoded, and with each secret masked
    /// character for character, so that columns still hold. `None` leaves the quotation out.
    fn text(&self, path: &str, cell: Option<u32>) -> Option<String>;
}

impl<F: Fn(&str, Option<u32>) -> Option<String>> Sources for F {
    fn text(&self, path: &str, cell: Option<u32>) -> Option<String> {
        self(path, cell)
    }
}

/// For a report that quotes nothing.
pub struct NoSources;

impl Sources for NoSources {
    fn text(&self, _: &str, _: Option<u32>) -> Option<String> {
        None
    }
}

type PathAndCell = (String, Option<u32>);

/// Asks [`Sources`] once for each text.
pub struct Texts<'a> {
    sources: &'a dyn Sources,
    seen: RefCell<HashMap<PathAndCell, Option<Rc<Text>>>>,
}

impl<'a> Texts<'a> {
    pub fn new(sources: &'a dyn Sources) -> Self {
        Self {
            sources,
            seen: RefCell::default(),
        }
    }

    /// The text in which `location` counts its lines.
    pub fn around(&self, location: &Location) -> Option<Rc<Text>> {
        let load = || self.sources.text(&location.path, location.cell);
        self.seen
            .borrow_mut()
            .entry((location.path.clone(), location.cell))
            .or_insert_with(|| load().map(|text| Rc::new(Text::new(text))))
            .clone()
    }
}

/// A text with its lines indexed.
pub struct Text {
    content: String,
    line_starts: Vec<usize>,
}

impl Text {
    fn new(content: String) -> Self {
        let breaks = content.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = [0].into_iter().chain(breaks).collect();
        Self {
            content,
            line_starts,
        }
    }

    /// Line `number`, counted from 1, without its line end.
    pub fn line(&self, number: u32) -> Option<&str> {
        let index = (number as usize).checked_sub(1)?;
        let start = *self.line_starts.get(index)?;
        let end = self.line_starts.get(index + 1);
        let line = &self.content[start..end.map_or(self.content.len(), |next| next - 1)];
        Some(line.strip_suffix('\r').unwrap_or(line))
    }
}

/// The byte offset of `column` in `line`, or the line's length if it is shorter.
pub fn column_offset(line: &str, column: u32) -> usize {
    let mut rest = line.chars();
    if let Some(skipped) = (column as usize).checked_sub(2) {
        rest.nth(skipped);
    }
    line.len() - rest.as_str().len()
}
