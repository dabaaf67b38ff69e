//! Code inside other files.

use std::borrow::Cow;
use std::ops::Range;

use glovebox_engine::Language;

use super::Unit;

/// A copy of a text in which only chosen stretches are kept, at their own offsets.
pub(super) struct Stencil<'a> {
    text: &'a str,
    copy: Vec<u8>,
    is_empty: bool,
}

impl<'a> Stencil<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let blank = |byte| if byte == b'\n' { b'\n' } else { b' ' };
        Self {
            text,
            copy: text.bytes().map(blank).collect(),
            is_empty: true,
        }
    }

    pub(super) fn keep(&mut self, range: Range<usize>) {
        self.is_empty &= self.text[range.clone()].trim().is_empty();
        self.copy[range.clone()].copy_from_slice(self.text[range].as_bytes());
    }

    /// Puts an ASCII character in a place that was not kept.
    pub(super) fn put(&mut self, offset: usize, byte: u8) {
        self.copy[offset] = byte;
    }

    /// `None` if nothing was kept.
    pub(super) fn into_unit(self, languages: Vec<Language>) -> Option<Unit<'static>> {
        let text = String::from_utf8(self.copy).ok()?;
        (!self.is_empty).then_some(Unit {
            languages,
            text: Cow::Owned(text),
        })
    }
}
