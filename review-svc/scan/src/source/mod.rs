//! A decoded file together with its templates, which only the engine can read.

pub mod unanalysed;

use std::borrow::Cow;
use std::cell::OnceCell;

use glovebox_engine::{Language, Template};
use glovebox_source::{DecodedFile, Positions, Unit, Unreadable, detect};

/// One file, ready to be analysed.
#[derive(Debug)]
pub struct Source<'a> {
    path: String,
    file: DecodedFile<'a>,
    /// Read when it is first asked for, since locating a finding does not need it.
    template: OnceCell<Option<Template>>,
}

impl<'a> Source<'a> {
    pub fn read(path: &str, bytes: &'a [u8]) -> Result<Self, Unreadable> {
        Ok(Self {
            path: path.to_owned(),
            file: DecodedFile::read(path, bytes)?,
            template: match detect::is_notebook(path) {
                true => OnceCell::from(None),
                false => OnceCell::new(),
            },
        })
    }

    /// Text that is already decoded, and is only searched.
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self {
            path: String::new(),
            file: DecodedFile::plain(bytes),
            template: OnceCell::from(None),
        }
    }

    pub fn text(&self) -> &str {
        self.file.text()
    }

    pub fn is_notebook(&self) -> bool {
        self.file.is_notebook()
    }

    /// Whether the file as a whole is in a language that is parsed.
    pub fn is_code(&self) -> bool {
        // A Blade template has PHP's extension, but is not PHP.
        let is_blade = self.path.ends_with(".blade.php") && self.is_template();
        !self.file.languages().is_empty() && !is_blade
    }

    /// The template or the page that the file is or holds.
    pub fn template(&self) -> Option<&Template> {
        let read = || Template::read(&self.path, self.text());
        self.template.get_or_init(read).as_ref()
    }

    /// Whether it has markup that a known template engine renders.
    pub fn is_template(&self) -> bool {
        self.template().is_some_and(|it| it.language().is_some())
    }

    /// Whether its language is only guessed, so that it counts as code only if it parses.
    pub fn is_guess(&self) -> bool {
        !self.file.guesses().is_empty()
    }

    /// The code in this file: all of it, a notebook's cells, and a page's scripts.
    pub fn units(&self) -> Vec<Unit<'_>> {
        if self.is_notebook() {
            return self.file.notebook_units();
        }
        let whole = (self.is_code() || self.is_guess()).then(|| Unit {
            languages: [self.file.languages(), self.file.guesses()].concat(),
            text: Cow::Borrowed(self.text()),
        });
        let scripts = self.template().and_then(Template::scripts).map(|it| Unit {
            languages: vec![Language::JavaScript, Language::TypeScript],
            text: Cow::Borrowed(it),
        });
        whole.into_iter().chain(scripts).collect()
    }

    pub fn positions(&self) -> Positions<'_> {
        self.file.positions()
    }
}

/// Whether a file at this path, of which `text` is a part, would be analysed if it were smaller.
pub fn may_hold_code(path: &str, text: &str) -> bool {
    detect::is_notebook(path)
        || !detect::languages(path, text).is_empty()
        || !detect::guesses(&detect::extension(path), text).is_empty()
        || glovebox_engine::is_auxiliary(path)
        || Template::read(path, text).is_some()
}
