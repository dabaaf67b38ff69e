//! Turns source as people save it into what the toolchains read: no mark, UTF-8, and LF.

use std::sync::LazyLock;

use bytes::Bytes;
use glovebox_common::text;
use regex::bytes::{NoExpand, Regex};
use serde::Deserialize;

/// A comment in the first two lines that names the file's encoding, as Python and Ruby have it.
static CODING_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\A(?:[ \t\f]*(?:#[^\n]*)?\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
        .expect("the pattern is valid")
});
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
    /// Cleans a source file.
    pub(crate) fn clean_file(self, saved: Bytes) -> Result<Bytes, SourceError> {
        if text::has_byte_order_mark(&saved) {
            return Ok(self.clean_text(&text::decode(&saved)?));
        }
        if saved.iter().take(2).any(|byte| *byte == 0) {
            return Err(SourceError::Unmarked);
        }
        // A script with an archive appended is not text throughout, and must not be altered.
        if self == Self::Any && saved.contains(&0) {
            return Ok(saved);
        }
        let source = with_line_feeds(saved);
        let tolerated =
            self == Self::Any || (self == Self::Declared && CODING_LINE.is_match(&source));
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

    /// Cleans source that is already decoded, so that a coding line in it is no longer true.
    pub(crate) fn clean_text(self, text: &str) -> Bytes {
        let source = with_line_feeds(Bytes::from(text.trim_start_matches('\u{feff}').to_owned()));
        let declared = CODING_LINE.captures(&source).and_then(|line| line.get(1));
        match declared.filter(|_| self == Self::Declared) {
            Some(name) => [&source[..name.start()], b"utf-8", &source[name.end()..]]
                .concat()
                .into(),
            None => source,
        }
    }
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
        encoding.clean_file(saved.to_vec().into()).map(Vec::from)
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
            Encoding::Declared.clean_text("# coding=cp1252\n'é'"),
            "# coding=utf-8\n'é'"
        );
        assert_eq!(
            Encoding::Declared.clean_text("x\n# coding=a\n"),
            "x\n# coding=a\n"
        );
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_its_place() {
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
