//! The text of a file as a report may quote it.

use glovebox_source::DecodedFile;

use super::redact::{mask, occurrences};

/// A file, or one cell of a notebook, ready to be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// The notebook cell, from 1.
    pub cell: Option<u32>,
    pub text: String,
}

/// The text that reports may show: the lines and columns that locations count, with each
/// character of a secret replaced by `*`. `None` if the file has no text.
pub fn display(path: &str, bytes: &[u8]) -> Option<Vec<Section>> {
    let file = DecodedFile::read(path, bytes).ok()?;
    let hidden = occurrences(path, file.text());
    let section = |cell, range| Section {
        cell,
        text: mask(file.text(), range, &hidden),
    };
    if !file.is_notebook() {
        return Some(vec![section(None, 0..file.text().len())]);
    }
    let cells = (1..).zip(file.cells());
    Some(
        cells
            .map(|(number, range)| section(Some(number), range))
            .collect(),
    )
}
