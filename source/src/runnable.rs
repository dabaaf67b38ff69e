//! Turns source as people save it into what toolchains read: UTF-8 and LF, with no byte-order mark.

use std::sync::LazyLock;

use bytes::Bytes;
use glovebox_text::{self as text, Unicode};
use regex::bytes::{NoExpand, Regex};
use serde::Deserialize;

use crate::coding_line;
use crate::language::Language;
use crate::newlines::lone_return_ends_line;

const BYTE_ORDER_MARK: char = '\u{feff}';

static LINE_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\r+\n").expect("the pattern is valid"));

/// What a language accepts besides Unicode with a byte-order mark.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    #[default]
    #[serde(rename = "utf-8")]
    Utf8,
    /// UTF-8, or what a coding line names.
    Declared,
    /// Any bytes.
    Any,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Undecodable(#[from] text::DecodeError),
    #[error("line {0} is not valid UTF-8; save the file as UTF-8")]
    NotUtf8(usize),
    #[error("it looks like UTF-16 without a byte-order mark; save the file as UTF-8")]
    Unmarked,
}

impl Encoding {
    /// The bytes to run for a source file. `language` is the built-in language whose syntax the
    /// file has, if any.
    pub fn clean_file(
        self,
        saved: Bytes,
        language: Option<Language>,
    ) -> Result<Bytes, SourceError> {
        if text::has_byte_order_mark(&saved) {
            return Ok(self.clean_text(&text::decode(&saved)?, language));
        }
        if saved.iter().take(2).any(|byte| *byte == 0) {
            return Err(SourceError::Unmarked);
        }
        // A script with an archive appended is not text throughout, and must not be altered.
        if self == Self::Any && saved.contains(&0) {
            return Ok(saved);
        }
        let source = with_line_feeds(saved);
        let is_declared = || coding_line::find(&source, language).is_some();
        let tolerated = self == Self::Any || (self == Self::Declared && is_declared());
        match std::str::from_utf8(&source) {
            Err(error) if !tolerated => {
                let lines = source[..error.valid_up_to()]
                    .split(|byte| *byte == b'\n')
                    .count();
                Err(SourceError::NotUtf8(lines))
            }
            _ => Ok(source),
        }
    }

    /// The bytes to run for decoded text. They are UTF-8, so a coding line is changed to say so.
    pub fn clean_text(self, text: &str, language: Option<Language>) -> Bytes {
        let source = with_line_feeds(Bytes::from(
            text.trim_start_matches(BYTE_ORDER_MARK).to_owned(),
        ));
        let declared = coding_line::find(&source, language);
        match declared.filter(|_| self == Self::Declared) {
            Some(name) => [&source[..name.start], b"utf-8", &source[name.end..]]
                .concat()
                .into(),
            None => source,
        }
    }
}

/// Why [`crate::DecodedFile`] may not be the text that the executor runs for this file, if so.
///
/// Reports count lines and columns in the file as it was saved, so the reviewer cannot follow
/// the executor in these cases.
pub fn ambiguity(saved: &[u8], language: Language) -> Option<&'static str> {
    let (form, mark) = Unicode::for_mark(saved).unwrap_or((Unicode::Utf8, 0));
    // The reviewer may take these for UTF-16, while a shell runs the bytes between the NULs.
    if form == Unicode::Utf8 && saved.contains(&0) {
        return Some("it has NUL bytes and no byte-order mark");
    }
    let (text, _) = form.decode_lossy(&saved[mark..]);
    // The executor drops every leading mark. To the reviewer, the later ones are part of a word.
    if mark > 0 && text.starts_with(BYTE_ORDER_MARK) {
        return Some("it starts with more than one byte-order mark");
    }
    // The executor makes one line ending of CR CR LF, so the backslash joins the next line.
    let mut after_backslash = text.split("\\\r\r").skip(1);
    let joins_lines = after_backslash.any(|rest| rest.trim_start_matches('\r').starts_with('\n'));
    (joins_lines && lone_return_ends_line(text.as_bytes(), Some(language)))
        .then_some("a line ends in a backslash and two carriage returns")
}

fn with_line_feeds(source: Bytes) -> Bytes {
    if !source.contains(&b'\r') {
        source
    } else if source.contains(&b'\n') {
        LINE_END
            .replace_all(&source, NoExpand(b"\n"))
            .into_owned()
            .into()
    } else {
        source
            .iter()
            .map(|byte| if *byte == b'\r' { b'\n' } else { *byte })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean(encoding: Encoding, saved: &[u8]) -> Result<Vec<u8>, SourceError> {
        encoding
            .clean_file(saved.to_vec().into(), None)
            .map(Vec::from)
    }

    #[test]
    fn marks_and_line_ends_go() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb\r\n"
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect();
        for saved in [
            &utf16,
            "\u{feff}é\nb\r\n".as_bytes(),
            "é\rb\r".as_bytes(),
            "é\r\r\nb\n".as_bytes(),
        ] {
            assert_eq!(clean(Encoding::Utf8, saved).unwrap(), "é\nb\n".as_bytes());
        }
    }

    #[test]
    fn a_coding_line_is_believed_until_the_text_is_decoded() {
        let latin = b"#!/bin/x\n# -*- coding: latin-1 -*-\n'\xe9'";
        assert_eq!(clean(Encoding::Declared, latin).unwrap(), latin);
        assert_eq!(
            Encoding::Declared.clean_text("# coding=cp1252\n'é'", None),
            "# coding=utf-8\n'é'"
        );
        assert_eq!(
            Encoding::Declared.clean_text("x\n# coding=a\n", None),
            "x\n# coding=a\n"
        );
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_its_line() {
        assert_eq!(
            clean(Encoding::Declared, b"a\r\n\xe9"),
            Err(SourceError::NotUtf8(2))
        );
        assert_eq!(clean(Encoding::Any, b"a\0b\0"), Err(SourceError::Unmarked));
        assert_eq!(
            clean(Encoding::Any, b"exit\n\0\r\n\xe9").unwrap(),
            b"exit\n\0\r\n\xe9"
        );
    }
}
