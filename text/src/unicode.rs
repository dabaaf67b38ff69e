//! The Unicode encodings, and the byte-order marks that announce them.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unicode {
    Utf8,
    Utf16Le,
    Utf16Be,
    Utf32Le,
    Utf32Be,
}

/// Why bytes are not text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not valid {encoding}; save the file as UTF-8")]
pub struct DecodeError {
    pub encoding: &'static str,
}

/// Decodes UTF-8, or the UTF-16 or UTF-32 that a byte-order mark announces, and drops the mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let (form, mark) = Unicode::for_mark(bytes).unwrap_or((Unicode::Utf8, 0));
    let (text, had_errors) = form.decode_lossy(&bytes[mark..]);
    let encoding = form.name();
    (!had_errors)
        .then_some(text)
        .ok_or(DecodeError { encoding })
}

/// Whether `bytes` begin with a Unicode byte-order mark.
pub fn has_byte_order_mark(bytes: &[u8]) -> bool {
    Unicode::for_mark(bytes).is_some()
}

impl Unicode {
    /// The encoding that the byte-order mark of `bytes` announces, and the length of the mark.
    pub fn for_mark(bytes: &[u8]) -> Option<(Self, usize)> {
        match bytes {
            [0xEF, 0xBB, 0xBF, ..] => Some((Self::Utf8, 3)),
            // UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
            [0xFF, 0xFE, 0, 0, ..] => Some((Self::Utf32Le, 4)),
            [0, 0, 0xFE, 0xFF, ..] => Some((Self::Utf32Be, 4)),
            [0xFF, 0xFE, ..] => Some((Self::Utf16Le, 2)),
            [0xFE, 0xFF, ..] => Some((Self::Utf16Be, 2)),
            _ => None,
        }
    }

    /// Decodes the bytes after the mark, with U+FFFD for each invalid character. Also tells
    /// whether anything was invalid.
    pub fn decode_lossy(self, body: &[u8]) -> (Cow<'_, str>, bool) {
        match self {
            Self::Utf8 => UTF_8.decode_without_bom_handling(body),
            Self::Utf16Le => UTF_16LE.decode_without_bom_handling(body),
            Self::Utf16Be => UTF_16BE.decode_without_bom_handling(body),
            Self::Utf32Le => decode_utf32(body, u32::from_le_bytes),
            Self::Utf32Be => decode_utf32(body, u32::from_be_bytes),
        }
    }

    /// Encodes `text` without a mark.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let (utf16, utf32) = (text.encode_utf16(), text.chars().map(u32::from));
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => utf16.flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => utf16.flat_map(u16::to_be_bytes).collect(),
            Self::Utf32Le => utf32.flat_map(u32::to_le_bytes).collect(),
            Self::Utf32Be => utf32.flat_map(u32::to_be_bytes).collect(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Utf16Le => "UTF-16LE",
            Self::Utf16Be => "UTF-16BE",
            Self::Utf32Le | Self::Utf32Be => "UTF-32",
        }
    }
}

/// `encoding_rs` has no UTF-32.
fn decode_utf32(body: &[u8], read: fn([u8; 4]) -> u32) -> (Cow<'static, str>, bool) {
    let (units, rest) = body.as_chunks::<4>();
    let mut had_errors = !rest.is_empty();
    let characters = units.iter().map(|unit| {
        let character = char::from_u32(read(*unit));
        had_errors |= character.is_none();
        character.unwrap_or(char::REPLACEMENT_CHARACTER)
    });
    (characters.collect(), had_errors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_marked_encoding_gives_the_same_text() {
        let marked = "\u{feff}é = '😀'";
        let encodings: [Vec<u8>; 5] = [
            marked.into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked
                .chars()
                .flat_map(|c| u32::from(c).to_le_bytes())
                .collect(),
            marked
                .chars()
                .flat_map(|c| u32::from(c).to_be_bytes())
                .collect(),
        ];
        for bytes in encodings {
            assert_eq!(decode(&bytes).unwrap(), "é = '😀'");
        }
    }

    #[test]
    fn broken_text_names_its_encoding() {
        assert_eq!(decode(b"\xff\xfea").unwrap_err().encoding, "UTF-16LE");
        assert_eq!(decode(b"caf\xe9").unwrap_err().encoding, "UTF-8");
        for broken in [&b"\xff\xfe\0\0a"[..], b"\0\0\xfe\xff\0\x11\0\0"] {
            assert_eq!(decode(broken).unwrap_err().encoding, "UTF-32");
        }
    }
}
