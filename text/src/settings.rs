//! An operator's files: configuration, policy, certificates, keys and tokens.

use crate::unicode::{DecodeError, decode, has_byte_order_mark};

/// Decodes an operator's file, with `\n` as its only line ending.
///
/// `encoding_rs::UTF_8.decode` would do for a new program. But a file that one release opened must
/// open in every later one, with the same values, and the first release also read UTF-32, lone
/// CRs, and Windows-1252 in a file that has no mark and is not UTF-8. Add nothing to that list.
pub fn decode_settings(bytes: &[u8]) -> Result<String, DecodeError> {
    let text = match decode(bytes) {
        Err(_) if !has_byte_order_mark(bytes) => encoding_rs::WINDOWS_1252.decode(bytes).0,
        decoded => decoded?,
    };
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_utf8_is_windows_1252_throughout() {
        // The first two bytes alone would be valid UTF-8.
        assert_eq!(decode_settings(b"\xdf\xa7\xe9\r\n").unwrap(), "ß§é\n");
    }

    #[test]
    fn a_file_that_contradicts_its_mark_is_refused() {
        let refusal = decode_settings(b"\xef\xbb\xbfcaf\xe9").unwrap_err();
        assert_eq!(refusal.encoding, "UTF-8");
    }
}
