//! The reviewed text, looked up by line and column.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    ops::{Range, RangeInclusive},
    rc::Rc,
};

use aho_corasick::AhoCorasick;
use glovebox_common::pb::{FileReport, Location};

/// A secret of these lengths is masked wherever its file repeats it.
const REPEATED_SECRET_BYTES: RangeInclusive<usize> = 8..=256;

/// Supplies the text that reports quote.
pub trait Sources {
    /// The text of a file, or of one cell of a notebook: decoded, and with each secret masked
    /// character for character, so that columns still hold. `None` leaves the quotation out.
    fn text(&self, path: &str, cell: Option<u32>) -> Option<String>;

    /// The file as it is stored. It is never shown; SARIF takes the hashes of its lines.
    fn bytes(&self, _path: &str) -> Option<Vec<u8>> {
        None
    }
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

/// Asks [`Sources`] once for each text, and masks what only the reviewer knows to be secret.
pub struct Texts<'a> {
    sources: &'a dyn Sources,
    /// The files that are too large to quote, or have further secrets to mask.
    guarded: HashMap<&'a str, &'a FileReport>,
    seen: RefCell<HashMap<PathAndCell, Option<Rc<Text>>>>,
}

impl<'a> Texts<'a> {
    pub fn new(sources: &'a dyn Sources, files: &'a [FileReport]) -> Self {
        let guarded = (files.iter()).filter(|it| it.too_large || !it.custom_secrets.is_empty());
        Self {
            sources,
            guarded: guarded.map(|file| (file.path.as_str(), file)).collect(),
            seen: RefCell::default(),
        }
    }

    /// The text in which `location` counts its lines.
    pub fn around(&self, location: &Location) -> Option<Rc<Text>> {
        self.seen
            .borrow_mut()
            .entry((location.path.clone(), location.cell))
            .or_insert_with(|| self.load(location).map(Rc::new))
            .clone()
    }

    /// Whether a secret that only the reviewer knows of touches `lines` of the file at `path`.
    pub fn has_secret_to_mask(&self, path: &str, lines: RangeInclusive<u32>) -> bool {
        let mut secrets = self
            .guarded
            .get(path)
            .into_iter()
            .flat_map(|it| &it.custom_secrets);
        secrets.any(|it| it.start_line <= *lines.end() && *lines.start() <= it.end_line)
    }

    pub fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        self.sources.bytes(path)
    }

    fn load(&self, location: &Location) -> Option<Text> {
        let (path, cell) = (location.path.as_str(), location.cell);
        let secrets = match self.guarded.get(path) {
            Some(file) if file.too_large => return None,
            Some(file) => file.custom_secrets.as_slice(),
            None => &[],
        };
        let text = self.sources.text(path, cell)?;
        let secrets = Vec::from_iter(secrets.iter().filter(|secret| secret.cell == cell));
        Some(Text::new(match secrets.is_empty() {
            true => text,
            false => masked(&text, &secrets)?,
        }))
    }
}

/// `text` with a `*` for each character of the secrets and of their repeats.
fn masked(text: &str, secrets: &[&Location]) -> Option<String> {
    let mut hidden = byte_ranges(text, secrets);
    let values = hidden.iter().map(|range| &text[range.clone()]);
    let values = values.filter(|value| REPEATED_SECRET_BYTES.contains(&value.len()));
    let repeats = AhoCorasick::new(values).ok()?;
    hidden.extend(repeats.find_iter(text).map(|repeat| repeat.range()));
    hidden.sort_by_key(|range| range.start);

    let (mut hidden, mut end) = (hidden.into_iter().peekable(), 0);
    let characters = text.char_indices().map(|(offset, character)| {
        while let Some(range) = hidden.next_if(|range| range.start <= offset) {
            end = end.max(range.end);
        }
        let is_hidden = offset < end && !matches!(character, '\n' | '\r');
        if is_hidden { '*' } else { character }
    });
    Some(characters.collect())
}

/// Where `spans` are in `text`, found in one pass, since a minified line may hold thousands.
fn byte_ranges(text: &str, spans: &[&Location]) -> Vec<Range<usize>> {
    let ends = |it: &Location| {
        [
            (it.start_line, it.start_column),
            (it.end_line, it.end_column),
        ]
    };
    let mut offsets: BTreeMap<(u32, u32), usize> = (spans.iter())
        .flat_map(|span| ends(span))
        .map(|position| (position, text.len()))
        .collect();
    let mut wanted = offsets.iter_mut().peekable();
    let mut here = (1, 1);
    for (offset, character) in text.char_indices() {
        while let Some((_, found)) = wanted.next_if(|(position, _)| **position <= here) {
            *found = offset;
        }
        here = match character {
            '\n' => (here.0 + 1, 1),
            _ => (here.0, here.1 + 1),
        };
    }
    let range = |span: &&Location| {
        let [start, end] = ends(span).map(|position| offsets[&position]);
        start..end.max(start)
    };
    spans.iter().map(range).collect()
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

    pub fn content(&self) -> &str {
        &self.content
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
