//! From files as people save them to the text that is analysed.

mod detect;
mod edits;
mod embedded;
mod encoding;
mod excerpts;
mod newlines;
mod notebook;
mod positions;
pub mod unanalysed;

use std::borrow::Cow;
use std::cell::OnceCell;

pub use edits::{Edit, EditError, apply_edits};
pub use encoding::is_binary;
pub use excerpts::{Excerpt, Excerpts};
use glovebox_engine::{Language, Template};
pub use positions::{Position, Positions};

pub use crate::secrets::redact;

/// One file, decoded, with `\n` as its only line ending.
#[derive(Debug)]
pub struct Source<'a> {
    path: String,
    text: Cow<'a, str>,
    /// The likeliest first.
    languages: Vec<Language>,
    /// Empty unless the file is a notebook.
    cells: Vec<notebook::Cell>,
    /// Read when it is first asked for, since showing a file does not need it.
    template: OnceCell<Option<Template>>,
    /// What it might be, if nothing says so.
    guesses: Vec<Language>,
}

/// A stretch of code to parse. Its text has the same offsets as the whole file's: whatever is in
/// another language has been replaced by spaces.
#[derive(Debug)]
pub struct Unit<'a> {
    /// What the code may be written in, the likeliest first. Never empty.
    pub languages: Vec<Language>,
    pub text: Cow<'a, str>,
}

/// Why a file has no text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("binary file")]
    Binary,
    #[error("declares the encoding `{0}`, which is not supported; save it as UTF-8")]
    UnknownEncoding(String),
    #[error("starts as UTF-16 or UTF-32 but goes on as single-byte text; save it as UTF-8")]
    MixedEncodings,
    #[error("not a valid Jupyter notebook: {0}")]
    Notebook(String),
}

impl<'a> Source<'a> {
    pub fn read(path: &str, bytes: &'a [u8]) -> Result<Self, Unreadable> {
        let (saved, _) = encoding::decode(path, bytes)?;
        let extension = detect::extension(path);
        if extension == "ipynb" {
            let notebook = notebook::read(&saved)?;
            return Ok(Self {
                text: notebook.text.into(),
                languages: notebook.language.into_iter().collect(),
                cells: notebook.cells,
                path: path.to_owned(),
                template: OnceCell::from(None),
                guesses: Vec::new(),
            });
        }
        let languages = detect::languages(path, &saved);
        Ok(Self {
            guesses: match languages.is_empty() {
                true => detect::guesses(&extension, &saved),
                false => Vec::new(),
            },
            text: newlines::normalise(saved, languages.first().copied()),
            path: path.to_owned(),
            template: OnceCell::new(),
            languages,
            cells: Vec::new(),
        })
    }

    /// Text that is already decoded, and is only searched.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self {
            path: String::new(),
            text: newlines::normalise(String::from_utf8_lossy(bytes), None),
            languages: Vec::new(),
            cells: Vec::new(),
            template: OnceCell::from(None),
            guesses: Vec::new(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_notebook(&self) -> bool {
        !self.cells.is_empty()
    }

    /// Whether the file as a whole is in a language that is parsed.
    pub fn is_code(&self) -> bool {
        // Blade is named as PHP, and is not.
        let is_blade = self.path.ends_with(".blade.php") && self.is_template();
        !self.languages.is_empty() && !is_blade
    }

    /// The template or the page that the file is or holds.
    pub fn template(&self) -> Option<&Template> {
        let read = || Template::read(&self.path, &self.text);
        self.template.get_or_init(read).as_ref()
    }

    /// Whether it has markup that a known engine renders.
    pub fn is_template(&self) -> bool {
        self.template().is_some_and(|it| it.language().is_some())
    }

    /// Whether its unit is code only if it turns out to parse.
    pub fn is_guess(&self) -> bool {
        !self.guesses.is_empty()
    }

    /// The code in this file: all of it, a notebook's cells, and a page's scripts.
    pub fn units(&self) -> Vec<Unit<'_>> {
        if self.is_notebook() {
            return notebook::units(&self.text, &self.cells, self.languages.first().copied());
        }
        let whole = (self.is_code() || self.is_guess()).then(|| Unit {
            languages: [&self.languages[..], &self.guesses].concat(),
            text: Cow::Borrowed(&self.text),
        });
        let scripts = self.template().and_then(Template::scripts).map(|it| Unit {
            languages: vec![Language::JavaScript, Language::TypeScript],
            text: Cow::Borrowed(it),
        });
        whole.into_iter().chain(scripts).collect()
    }

    pub fn positions(&self) -> Positions<'_> {
        let cell_starts = self.cells.iter().map(|cell| cell.whole.start).collect();
        Positions::new(&self.text, cell_starts)
    }
}

/// Whether a file at this path, of which `text` is a part, would be analysed if it were smaller.
pub fn may_hold_code(path: &str, text: &str) -> bool {
    let extension = detect::extension(path);
    extension == "ipynb"
        || !detect::languages(path, text).is_empty()
        || !detect::guesses(&extension, text).is_empty()
        || glovebox_engine::is_auxiliary(path)
        || Template::read(path, text).is_some()
}

/// Decodes one of Glovebox's own files, such as its configuration or a rule file.
pub fn decode_text(bytes: &[u8]) -> Result<String, Unreadable> {
    let (saved, _) = encoding::decode("", bytes)?;
    Ok(newlines::normalise(saved, None).into_owned())
}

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
    let source = Source::read(path, bytes).ok()?;
    let hidden = crate::secrets::occurrences(path, &source.text);
    let section = |cell, range| Section {
        cell,
        text: crate::secrets::mask(&source.text, range, &hidden),
    };
    if !source.is_notebook() {
        return Some(vec![section(None, 0..source.text.len())]);
    }
    let cells = (1..).zip(&source.cells);
    Some(
        cells
            .map(|(number, cell)| section(Some(number), cell.whole.clone()))
            .collect(),
    )
}
