//! A whole file, decoded.

use std::borrow::Cow;
use std::ops::Range;

use crate::language::Language;
use crate::positions::Positions;
use crate::unit::Unit;
use crate::unreadable::Unreadable;
use crate::{detect, encoding, newlines, notebook};

/// A larger file is read only in excerpts. Its first bytes still tell whether it is binary.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// The text of one file, with `\n` as its only line ending.
#[derive(Debug)]
pub struct DecodedFile<'a> {
    text: Cow<'a, str>,
    /// The likeliest first.
    languages: Vec<Language>,
    /// Empty unless the file is a notebook.
    cells: Vec<notebook::Cell>,
    guesses: Vec<Language>,
}

impl<'a> DecodedFile<'a> {
    pub fn read(path: &str, bytes: &'a [u8]) -> Result<Self, Unreadable> {
        let (saved, _) = encoding::decode(path, bytes)?;
        if detect::is_notebook(path) {
            let notebook = notebook::read(&saved)?;
            return Ok(Self {
                text: notebook.text.into(),
                languages: notebook.language.into_iter().collect(),
                cells: notebook.cells,
                guesses: Vec::new(),
            });
        }
        let languages = detect::languages(path, &saved);
        Ok(Self {
            guesses: match languages.is_empty() {
                true => detect::guesses(&detect::extension(path), &saved),
                false => Vec::new(),
            },
            text: newlines::normalise(saved, languages.first().copied()),
            languages,
            cells: Vec::new(),
        })
    }

    /// UTF-8 text that is only searched, and has no language.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self {
            text: newlines::normalise(String::from_utf8_lossy(bytes), None),
            languages: Vec::new(),
            cells: Vec::new(),
            guesses: Vec::new(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What the file may be written in, by its name, `#!` line or kernel. The likeliest is first.
    pub fn languages(&self) -> &[Language] {
        &self.languages
    }

    /// What the file might be written in, by its content, if it has no [`Self::languages`].
    pub fn guesses(&self) -> &[Language] {
        &self.guesses
    }

    pub fn is_notebook(&self) -> bool {
        !self.cells.is_empty()
    }

    /// Where each cell of a notebook is in the text, with what it printed.
    pub fn cells(&self) -> impl Iterator<Item = Range<usize>> {
        self.cells.iter().map(|cell| cell.whole.clone())
    }

    /// The code in a notebook's cells, with one unit for each language.
    pub fn notebook_units(&self) -> Vec<Unit<'static>> {
        notebook::units(&self.text, &self.cells, self.languages.first().copied())
    }

    pub fn positions(&self) -> Positions<'_> {
        Positions::new(&self.text, self.cells().map(|cell| cell.start).collect())
    }
}

/// Decodes a project's settings, rule or baseline file.
///
/// They are read like the project's other files. A stricter reader would refuse files that the
/// first release opened, such as UTF-16 without a mark, or UTF-8 with a Windows-1252 comment.
pub fn decode_text(bytes: &[u8]) -> Result<String, Unreadable> {
    let (saved, _) = encoding::decode("", bytes)?;
    Ok(newlines::normalise(saved, None).into_owned())
}
