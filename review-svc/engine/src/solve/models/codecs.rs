//! Decodes Base64, hex and other encodings, as leniently as the libraries that malicious code
//! calls.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use miniz_oxide::inflate;
use miniz_oxide::inflate::TINFLStatus;

use crate::rules::model::Encoding;

/// The most that one compressed constant may expand to.
pub const MAXIMUM_DECODED_BYTES: usize = 16 << 20;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireNone),
);

/// The digits of RFC 1924, which Python's `b85decode` reads.
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

#[derive(Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The data is not in this encoding, or the encoding cannot be decoded.
    Unreadable,
    TooLarge,
}

pub fn decode(encoding: Encoding, input: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let dense = || input.iter().copied().filter(|it| !it.is_ascii_whitespace());
    let decoded = match encoding {
        Encoding::Base64 => base64(input),
        Encoding::Base32 => {
            let digits = dense().filter(|it| *it != b'=');
            let digits: Vec<_> = digits.map(|it| it.to_ascii_uppercase()).collect();
            data_encoding::BASE32_NOPAD.decode(&digits).ok()
        }
        Encoding::Hex => {
            (data_encoding::HEXLOWER_PERMISSIVE.decode(&dense().collect::<Vec<_>>())).ok()
        }
        Encoding::Base85 => {
            let digit = |it| u8::try_from(BASE85.iter().position(|known| *known == it)?).ok();
            base85(dense().map(digit))
        }
        Encoding::Ascii85 => {
            let dense: Vec<_> = dense().collect();
            let framed = dense.strip_suffix(b"~>");
            let digits = framed.map_or(&dense[..], |it| it.strip_prefix(b"<~").unwrap_or(it));
            base85(digits.iter().flat_map(|digit| match digit {
                b'z' => std::iter::repeat_n(Some(0), 5),
                _ => std::iter::repeat_n(digit.checked_sub(b'!').filter(|it| *it < 85), 1),
            }))
        }
        Encoding::Deflate => return expand(input),
        Encoding::Rot13 => Some(input.iter().copied().map(rot13).collect()),
        Encoding::Percent => Some(percent_encoding::percent_decode(input).collect()),
        Encoding::Escapes => Some(input.to_vec()),
        Encoding::Opaque => None,
    };
    decoded.ok_or(DecodeError::Unreadable)
}

/// The encoding that a call such as `Buffer.from(text, "base64")` names.
pub fn named(name: &str) -> Option<Encoding> {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    Some(match name.trim_end_matches("codec") {
        "base64" | "base64url" | "m" | "m*" | "m0" => Encoding::Base64,
        "hex" | "h*" => Encoding::Hex,
        "rot13" => Encoding::Rot13,
        "zlib" | "zip" => Encoding::Deflate,
        "bz2" | "uu" => Encoding::Opaque,
        _ => return None,
    })
}

/// Either alphabet, with or without padding. Like Python and Node, it skips other characters.
fn base64(input: &[u8]) -> Option<Vec<u8>> {
    let digits = input.iter().filter_map(|byte| match byte {
        b'-' | b'+' => Some(b'+'),
        b'_' | b'/' => Some(b'/'),
        _ => byte.is_ascii_alphanumeric().then_some(*byte),
    });
    BASE64.decode(digits.collect::<Vec<_>>()).ok()
}

fn base85(digits: impl Iterator<Item = Option<u8>>) -> Option<Vec<u8>> {
    let digits: Vec<u8> = digits.collect::<Option<_>>()?;
    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        let mut padded = group.iter().copied().chain([84; 4]).take(5);
        let word = padded.try_fold(0_u32, |word, it| {
            word.checked_mul(85)?.checked_add(it.into())
        })?;
        bytes.extend(&word.to_be_bytes()[..group.len() - 1]);
    }
    Some(bytes)
}

fn rot13(byte: u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => byte,
    }
}

fn expand(input: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let bare = |it| inflate::decompress_to_vec_with_limit(it, MAXIMUM_DECODED_BYTES);
    let expanded = match gzip_body(input) {
        Some(body) => bare(body),
        None => match inflate::decompress_to_vec_zlib_with_limit(input, MAXIMUM_DECODED_BYTES) {
            Err(error) if error.status != TINFLStatus::HasMoreOutput => bare(input),
            outcome => outcome,
        },
    };
    expanded.map_err(|error| match error.status {
        TINFLStatus::HasMoreOutput => DecodeError::TooLarge,
        _ => DecodeError::Unreadable,
    })
}

/// What follows the header of RFC 1952.
fn gzip_body(input: &[u8]) -> Option<&[u8]> {
    let [0x1f, 0x8b, 8, flags, _, _, _, _, _, _, rest @ ..] = input else {
        return None;
    };
    let [checksum, extra, name, comment] = [2, 4, 8, 16].map(|bit| flags & bit != 0);
    let mut rest = rest;
    if extra {
        let (length, after) = rest.split_first_chunk()?;
        rest = after.get(usize::from(u16::from_le_bytes(*length))..)?;
    }
    for _ in 0..u8::from(name) + u8::from(comment) {
        rest = &rest[rest.iter().position(|byte| *byte == 0)? + 1..];
    }
    rest.get(if checksum { 2 } else { 0 }..)
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use miniz_oxide::deflate::{compress_to_vec, compress_to_vec_zlib};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Encoding::*;
    use super::*;

    #[test]
    fn reads_what_python_writes() {
        for (encoding, encoded) in [
            (Base85, "aB^vGbSNiiX(uT"),
            (Ascii85, r#"E,oZ1F=8MMBdY>"#),
            (Ascii85, r#"<~E,oZ1F=8MMBdY>~>"#),
            (Rot13, "cevag('uv')"),
            (Percent, "print%28%27hi%27%29"),
        ] {
            let decoded = decode(encoding, encoded.as_bytes());
            assert_eq!(decoded.as_deref(), Ok(&b"print('hi')"[..]), "{encoding:?}");
        }
    }

    #[test]
    fn stops_at_the_size_limit() {
        let bomb = compress_to_vec_zlib(&vec![0; MAXIMUM_DECODED_BYTES + 1], 1);
        assert_eq!(decode(Deflate, &bomb), Err(DecodeError::TooLarge));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), cases: 64, ..Config::default() })]

        #[test]
        fn undoes_each_encoding(bytes: Vec<u8>, name in "[a-z]{0,9}") {
            let header = [b"\x1f\x8b\x08\x08\0\0\0\0\0\x03", name.as_bytes(), b"\0"].concat();
            for (encoding, encoded) in [
                (Base64, STANDARD.encode(&bytes).replace('A', "\nA").into_bytes()),
                (Base64, URL_SAFE_NO_PAD.encode(&bytes).into()),
                (Base32, data_encoding::BASE32.encode(&bytes).into()),
                (Hex, data_encoding::HEXUPPER.encode(&bytes).into()),
                (Deflate, compress_to_vec_zlib(&bytes, 6)),
                (Deflate, compress_to_vec(&bytes, 6)),
                (Deflate, [header, compress_to_vec(&bytes, 6), vec![0; 8]].concat()),
                (Rot13, decode(Rot13, &bytes).unwrap()),
            ] {
                prop_assert_eq!(decode(encoding, &encoded), Ok(bytes.clone()), "{:?}", encoding);
            }
        }

        #[test]
        fn any_input_gives_a_bounded_answer(text in "[!-~]{0,40}", bytes: Vec<u8>) {
            for input in [text.into_bytes(), [&b"\x1f\x8b\x08"[..], &bytes].concat(), bytes] {
                for encoding in [Base64, Base32, Base85, Ascii85, Hex, Deflate, Rot13, Percent] {
                    let length = decode(encoding, &input).map_or(0, |it| it.len());
                    let growth = if encoding == Deflate { 1032 } else { 4 };
                    prop_assert!(length <= input.len() * growth);
                }
            }
        }
    }
}
