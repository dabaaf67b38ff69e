//! Text as people save it, and other people's text made safe to show.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The most characters of a caller's text that a message repeats.
const MAX_QUOTED_CHARS: usize = 120;

/// Why bytes are not text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not valid {encoding}; save the file as UTF-8")]
pub struct DecodeError {
    pub encoding: &'static str,
}

/// Decodes UTF-8, or the UTF-16 or UTF-32 that a byte-order mark announces, and drops the mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    // UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
    if let Some(rest) = bytes.strip_prefix(b"\xff\xfe\0\0") {
        return decode_utf32(rest, u32::from_le_bytes);
    }
    if let Some(rest) = bytes.strip_prefix(b"\0\0\xfe\xff") {
        return decode_utf32(rest, u32::from_be_bytes);
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    encoding
        .decode_without_bom_handling_and_without_replacement(&bytes[mark..])
        .ok_or(DecodeError {
            encoding: encoding.name(),
        })
}

/// Whether `bytes` begin with a Unicode byte-order mark.
pub fn has_byte_order_mark(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some() || bytes.starts_with(b"\0\0\xfe\xff")
}

/// Decodes a file of settings: as [`decode`], and as Windows-1252 where it has no mark and is not
/// UTF-8, which is how older Windows editors save a comment with an accent.
pub fn decode_settings(bytes: &[u8]) -> Result<String, DecodeError> {
    let text = match decode(bytes) {
        Err(_) if !has_byte_order_mark(bytes) => encoding_rs::WINDOWS_1252.decode(bytes).0,
        decoded => decoded?,
    };
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_utf32(bytes: &[u8], read: fn([u8; 4]) -> u32) -> Result<Cow<'static, str>, DecodeError> {
    let (units, rest) = bytes.as_chunks::<4>();
    let text: Option<String> = units
        .iter()
        .map(|unit| char::from_u32(read(*unit)))
        .collect();
    text.filter(|_| rest.is_empty())
        .map(Cow::Owned)
        .ok_or(DecodeError { encoding: "UTF-32" })
}

/// Quotes a caller's text for a message: escaped, on one line, and cut to a short length.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Escapes whatever a terminal would act on, line breaks and direction overrides included.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// An error and its causes on one line, without the repeats that wrappers add.
pub fn error_chain(error: &dyn std::error::Error) -> String {
    let mut line = error.to_string();
    let mut cause = error.source();
    while let Some(error) = cause {
        let text = error.to_string();
        if !line.contains(&text) {
            line = format!("{line}: {text}");
        }
        cause = error.source();
    }
    line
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
        assert_eq!(decode_settings(b"# caf\xe9\r\n").unwrap(), "# café\n");
    }

    #[test]
    fn shown_text_cannot_drive_a_terminal() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
        assert_eq!(quote(&"x".repeat(999)).len(), MAX_QUOTED_CHARS + 5);
    }
}
