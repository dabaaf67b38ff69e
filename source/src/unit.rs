//! The code of one language within a file.

use std::borrow::Cow;
use std::ops::Range;

use crate::language::Language;

/// A stretch of code to parse. Its text has the same offsets as the whole file's: whatever is in
/// another language has been replaced by spaces.
#[derive(Debug)]
pub struct Unit<'a> {
    /// What the code may be written in, the likeliest first. Never empty.
    pub languages: Vec<Language>,
    pub text: Cow<'a, str>,
}

/// Builds a [`Unit`]. It starts as a blank copy of the text, and restores the ranges that are kept.
pub(crate) struct UnitBuilder<'a> {
    text: &'a str,
    copy: Vec<u8>,
    is_empty: bool,
}

impl<'a> UnitBuilder<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let blank = |byte| if byte == b'\n' { b'\n' } else { b' ' };
        Self {
            text,
            copy: text.bytes().map(blank).collect(),
            is_empty: true,
        }
    }

    pub(crate) fn keep(&mut self, range: Range<usize>) {
        self.is_empty &= self.text[range.clone()].trim().is_empty();
        self.copy[range.clone()].copy_from_slice(self.text[range].as_bytes());
    }

    /// Writes an ASCII character at an offset that was not kept.
    pub(crate) fn put(&mut self, offset: usize, byte: u8) {
        self.copy[offset] = byte;
    }

    /// `None` if nothing was kept.
    pub(crate) fn into_unit(self, languages: Vec<Language>) -> Option<Unit<'static>> {
        let text = String::from_utf8(self.copy).ok()?;
        (!self.is_empty).then_some(Unit {
            languages,
            text: Cow::Owned(text),
        })
    }
}
