//! Character encodings, and telling text from binary data.

use std::borrow::Cow;
use std::sync::LazyLock;

use glovebox_engine::Language;
use regex::bytes::Regex;

use super::{Unreadable, detect};

/// How much of a file decides whether it is binary, or UTF-16 without a byte order mark.
const SAMPLE_BYTES: usize = 64 * 1024;
const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

/// How a file was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Encoding {
    form: Form,
    /// The length of the byte order mark.
    mark: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// UTF-8 wherever that is valid and Windows-1252 elsewhere. Deciding byte by byte reads
    /// Latin-1 files, and keeps one stray byte from disguising the UTF-8 around it.
    Utf8OrLatin1,
    /// UTF-16 or UTF-32, by the bytes in a code unit.
    Wide { width: usize, big_endian: bool },
    /// Named by a Python or Ruby coding line.
    Declared(&'static encoding_rs::Encoding),
}

pub(super) fn decode<'a>(
    path: &str,
    bytes: &'a [u8],
) -> Result<(Cow<'a, str>, Encoding), Unreadable> {
    if is_binary(path, bytes) {
        return Err(Unreadable::Binary);
    }
    let mut encoding = sniff(bytes);
    let body = &bytes[encoding.mark..];
    let text = match encoding.form {
        Form::Wide { .. }
            if has_single_byte_text(body) && detect::is_named_as_code(path, bytes) =>
        {
            return Err(Unreadable::MixedEncodings);
        }
        Form::Wide { width, big_endian } => decode_wide(body, width, big_endian).into(),
        _ => match declared(path, body)? {
            Some(declared) if encoding.mark == 0 => {
                encoding.form = Form::Declared(declared);
                declared.decode_without_bom_handling(body).0
            }
            _ => decode_utf8_or_latin1(body),
        },
    };
    Ok((text, encoding))
}

/// Whether a file is not text. The first bytes of a large file are enough.
pub fn is_binary(path: &str, bytes: &[u8]) -> bool {
    if detect::is_named_as_code(path, bytes) {
        return false;
    }
    let encoding = sniff(bytes);
    let sample = &bytes[encoding.mark..bytes.len().min(SAMPLE_BYTES)];
    match encoding.form {
        Form::Wide { width, big_endian } => {
            is_full_of_controls(decode_wide(sample, width, big_endian).as_bytes())
        }
        _ => is_full_of_controls(sample),
    }
}

fn sniff(bytes: &[u8]) -> Encoding {
    let wide = |width, big_endian, mark| Encoding {
        form: Form::Wide { width, big_endian },
        mark,
    };
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] => wide(4, false, 4),
        [0, 0, 0xFE, 0xFF, ..] => wide(4, true, 4),
        [0xFF, 0xFE, ..] => wide(2, false, 2),
        [0xFE, 0xFF, ..] => wide(2, true, 2),
        _ if is_unmarked_utf16(bytes, 1) => wide(2, false, 0),
        _ if is_unmarked_utf16(bytes, 0) => wide(2, true, 0),
        _ => Encoding {
            form: Form::Utf8OrLatin1,
            mark: if bytes.starts_with(UTF8_MARK) { 3 } else { 0 },
        },
    }
}

/// Whether most code units are ASCII, given which of a unit's two bytes is the high one.
fn is_unmarked_utf16(bytes: &[u8], high: usize) -> bool {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    if sample.len() < 4 || memchr::memchr(0, sample).is_none() {
        return false;
    }
    let is_ascii = |unit: &&[u8]| unit[high] == 0 && is_plain(unit[1 - high]);
    sample.chunks_exact(2).filter(is_ascii).count() * 3 > sample.len()
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}

/// Shells and PHP run whatever bytes follow a byte order mark, which a wide decoding would turn
/// into harmless-looking ideographs. Real ideographs do not give so long a run of ASCII bytes.
fn has_single_byte_text(body: &[u8]) -> bool {
    body.split(|byte| !is_plain(*byte)).any(|run| {
        run.len() >= 16 && run.iter().any(|byte| b" (".contains(byte)) && {
            // Kana and CJK punctuation have 0x30, the digit zero, as their high byte.
            run.iter().filter(|byte| **byte == b'0').count() * 8 < run.len()
        }
    })
}

/// Text has few control bytes, whatever its encoding; compressed data has one in ten. A
/// library may go on with nothing but names, after a header that is mostly zeros.
fn is_full_of_controls(sample: &[u8]) -> bool {
    let is_control = |byte: &u8| *byte < 0x20 && !matches!(*byte, 0x08..=0x0D | 0x1B);
    // Sums that fit a byte compile to vector instructions.
    let in_chunk = |chunk: &[u8]| chunk.iter().map(|it| u8::from(is_control(it))).sum::<u8>();
    let controls = |bytes: &[u8]| {
        bytes
            .chunks(128)
            .map(in_chunk)
            .map(usize::from)
            .sum::<usize>()
    };
    let header = &sample[..sample.len().min(64)];
    controls(header) >= 16 || controls(sample) > (sample.len() / 32).max(4)
}

fn decode_wide(body: &[u8], width: usize, big_endian: bool) -> String {
    if width == 2 {
        let utf16 = match big_endian {
            true => encoding_rs::UTF_16BE,
            false => encoding_rs::UTF_16LE,
        };
        return utf16.decode_without_bom_handling(body).0.into_owned();
    }
    let (units, _) = body.as_chunks::<4>();
    let value = |unit: &[u8; 4]| match big_endian {
        true => u32::from_be_bytes(*unit),
        false => u32::from_le_bytes(*unit),
    };
    units
        .iter()
        .map(|unit| char::from_u32(value(unit)).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

fn decode_utf8_or_latin1(body: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(body) {
        return text.into();
    }
    let mut text = String::with_capacity(body.len() + 16);
    for chunk in body.utf8_chunks() {
        text.push_str(chunk.valid());
        let (latin1, _) = encoding_rs::WINDOWS_1252.decode_without_bom_handling(chunk.invalid());
        text.push_str(&latin1);
    }
    text.into()
}

/// The encoding that a coding line names, where the default reading would not do. The
/// interpreter obeys that line, so one that we cannot obey (`utf-7`, `unicode_escape`) could
/// turn a comment into code.
fn declared(path: &str, body: &[u8]) -> Result<Option<&'static encoding_rs::Encoding>, Unreadable> {
    static CODING_LINE: LazyLock<Regex> = LazyLock::new(|| {
        let line = r"[ \t\x0C]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)";
        let blank_or_comment = r"[ \t\x0C]*(?:#[^\r\n]*)?(?:\r\n?|\n)";
        Regex::new(&format!(r"(?-u)\A(?:{blank_or_comment})??{line}")).expect("a valid pattern")
    });
    let mut first_lines = body.split(|byte| *byte == b'\n').take(2);
    if !first_lines.any(|line| line.windows(6).any(|word| word == b"coding")) {
        return Ok(None);
    }
    let head = String::from_utf8_lossy(&body[..body.len().min(256)]);
    let obeys = |language: &Language| matches!(language, Language::Python | Language::Ruby);
    if !detect::languages(path, &head).iter().any(obeys) {
        return Ok(None);
    }
    let Some(found) = CODING_LINE.captures(body) else {
        return Ok(None);
    };
    let name: String = String::from_utf8_lossy(&found[1])
        .chars()
        .take(40)
        .collect();
    let label = name.to_ascii_lowercase().replace('_', "-");
    let plain = ["utf-8", "utf8", "latin-1", "latin1", "iso-latin-1", "ascii"];
    // These must match whole: `utf-7` can hide code.
    let aliases = ["binary", "utf", "u8", "cp65001", "us-ascii", "latin", "l1"];
    if plain.iter().any(|prefix| label.starts_with(prefix)) || aliases.contains(&label.as_str()) {
        return Ok(None);
    }
    let label = match label.as_str() {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" | "euckr" => "euc-kr",
        "cp950" => "big5",
        "eucjp" => "euc-jp",
        "mac-roman" | "macroman" => "macintosh",
        other => other,
    };
    [label.to_owned(), label.replace("latin-", "latin")]
        .iter()
        .find_map(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()))
        .map(|found| {
            // A file whose coding line could be read byte by byte is not UTF-16, whatever it says.
            let found = found.output_encoding();
            (found != encoding_rs::UTF_8 && found != encoding_rs::WINDOWS_1252).then_some(found)
        })
        .ok_or(Unreadable::UnknownEncoding(name))
}

impl Encoding {
    /// The encoding of a file that starts with these bytes, which lose their byte order mark.
    pub(super) fn take_mark(start: &mut Vec<u8>) -> Self {
        let encoding = sniff(start);
        start.drain(..encoding.mark);
        encoding
    }

    /// How many of these bytes can be decoded without those that follow them.
    pub(super) fn whole_characters(self, bytes: &[u8]) -> usize {
        let mut ending = bytes.iter().rev().take(4);
        match (self.form, ending.position(|byte| *byte >= 0xC0)) {
            (Form::Utf8OrLatin1, Some(back)) => bytes.len() - back - 1,
            (
                Form::Wide {
                    width: 2,
                    big_endian,
                },
                _,
            ) => {
                let high = bytes.iter().rev().nth(usize::from(big_endian));
                let opens_pair = high.is_some_and(|byte| (0xD8..0xDC).contains(byte));
                bytes.len() - 2 * usize::from(opens_pair)
            }
            _ => bytes.len(),
        }
    }

    pub(super) fn decode_part(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.form {
            Form::Wide { width, big_endian } => decode_wide(bytes, width, big_endian).into(),
            _ => decode_utf8_or_latin1(bytes),
        }
    }

    /// How many of the saved `bytes` gave `prefix`, a prefix of their decoded text.
    pub(super) fn length_of(self, prefix: &str, bytes: &[u8]) -> Option<usize> {
        let body = &bytes[self.mark..];
        if self.form != Form::Utf8OrLatin1 {
            let encoded = self.encode(prefix, bytes)?;
            return body
                .starts_with(&encoded)
                .then_some(self.mark + encoded.len());
        }
        let widths = body.utf8_chunks().flat_map(|chunk| {
            let stray = std::iter::repeat_n(1, chunk.invalid().len());
            chunk.valid().chars().map(char::len_utf8).chain(stray)
        });
        Some(self.mark + widths.take(prefix.chars().count()).sum::<usize>())
    }

    /// `text` as the file of these `bytes` would hold it, if it can.
    pub(super) fn encode(self, text: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let legacy = match self.form {
            Form::Wide { width, big_endian } => return Some(encode_wide(text, width, big_endian)),
            Form::Utf8OrLatin1 if std::str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
            Form::Utf8OrLatin1 => encoding_rs::WINDOWS_1252,
            Form::Declared(declared) => declared,
        };
        let (encoded, _, lossy) = legacy.encode(text);
        (!lossy).then(|| encoded.into_owned())
    }
}

fn encode_wide(text: &str, width: usize, big_endian: bool) -> Vec<u8> {
    let units: Vec<u32> = match width {
        2 => text.encode_utf16().map(u32::from).collect(),
        _ => text.chars().map(u32::from).collect(),
    };
    let mut bytes = Vec::with_capacity(units.len() * width);
    for unit in units {
        match big_endian {
            true => bytes.extend(&unit.to_be_bytes()[4 - width..]),
            false => bytes.extend(&unit.to_le_bytes()[..width]),
        }
    }
    bytes
}
