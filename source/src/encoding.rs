//! Character encodings, and telling text from binary data.

use std::borrow::Cow;

use glovebox_text::Unicode;

use crate::language::Language;
use crate::unreadable::Unreadable;
use crate::{coding_line, detect};

/// How much of a file decides whether it is binary, or UTF-16 without a byte order mark.
const SAMPLE_BYTES: usize = 64 * 1024;

/// How a file was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    form: Form,
    /// The length of the byte order mark.
    mark: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// UTF-8 wherever that is valid and Windows-1252 elsewhere. Deciding byte by byte reads
    /// Latin-1 files, and keeps one stray byte from disguising the UTF-8 around it.
    Utf8OrLatin1,
    /// UTF-16 or UTF-32.
    Wide(Unicode),
    /// Named by a Python or Ruby coding line.
    Declared(&'static encoding_rs::Encoding),
}

pub(crate) fn decode<'a>(
    path: &str,
    bytes: &'a [u8],
) -> Result<(Cow<'a, str>, Encoding), Unreadable> {
    if is_binary(path, bytes) {
        return Err(Unreadable::Binary);
    }
    let mut encoding = sniff(bytes);
    let body = &bytes[encoding.mark..];
    let text = match encoding.form {
        Form::Wide(_) if has_single_byte_text(body) && detect::is_named_as_code(path, bytes) => {
            return Err(Unreadable::MixedEncodings);
        }
        Form::Wide(wide) => wide.decode_lossy(body).0,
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
        Form::Wide(wide) => is_full_of_controls(wide.decode_lossy(sample).0.as_bytes()),
        _ => is_full_of_controls(sample),
    }
}

fn sniff(bytes: &[u8]) -> Encoding {
    let (form, mark) = match Unicode::for_mark(bytes).unwrap_or((Unicode::Utf8, 0)) {
        (wide, mark) if wide != Unicode::Utf8 => (Form::Wide(wide), mark),
        _ if is_unmarked_utf16(bytes, 1) => (Form::Wide(Unicode::Utf16Le), 0),
        _ if is_unmarked_utf16(bytes, 0) => (Form::Wide(Unicode::Utf16Be), 0),
        (_, mark) => (Form::Utf8OrLatin1, mark),
    };
    Encoding { form, mark }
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

/// Text has few control bytes in any encoding, while compressed data has one in ten. The first
/// 64 bytes are also tested alone, because a shared library may have only names after its header.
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

/// The encoding that a Python or Ruby file declares, where the default reading would not do.
fn declared(path: &str, body: &[u8]) -> Result<Option<&'static encoding_rs::Encoding>, Unreadable> {
    if !coding_line::may_be_in(body) {
        return Ok(None);
    }
    let head = String::from_utf8_lossy(&body[..body.len().min(256)]);
    let name = (detect::languages(path, &head).into_iter())
        .filter(|language| matches!(language, Language::Python | Language::Ruby))
        .find_map(|language| coding_line::find(body, Some(language)));
    name.map_or(Ok(None), |name| coding_line::encoding(&body[name]))
}

impl Encoding {
    /// Finds the encoding from the first bytes of a file, and removes their byte-order mark.
    pub(crate) fn take_mark(start: &mut Vec<u8>) -> Self {
        let encoding = sniff(start);
        start.drain(..encoding.mark);
        encoding
    }

    /// How many of these bytes can be decoded without those that follow them.
    pub(crate) fn whole_characters(self, bytes: &[u8]) -> usize {
        let mut ending = bytes.iter().rev().take(4);
        match (self.form, ending.position(|byte| *byte >= 0xC0)) {
            (Form::Utf8OrLatin1, Some(back)) => bytes.len() - back - 1,
            (Form::Wide(utf16 @ (Unicode::Utf16Le | Unicode::Utf16Be)), _) => {
                let high = bytes
                    .iter()
                    .rev()
                    .nth(usize::from(utf16 == Unicode::Utf16Be));
                let opens_pair = high.is_some_and(|byte| (0xD8..0xDC).contains(byte));
                bytes.len() - 2 * usize::from(opens_pair)
            }
            _ => bytes.len(),
        }
    }

    pub(crate) fn decode_part(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.form {
            Form::Wide(wide) => wide.decode_lossy(bytes).0,
            _ => decode_utf8_or_latin1(bytes),
        }
    }

    /// How many of the saved `bytes` gave `prefix`, a prefix of their decoded text.
    pub(crate) fn length_of(self, prefix: &str, bytes: &[u8]) -> Option<usize> {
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
    pub(crate) fn encode(self, text: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let legacy = match self.form {
            Form::Wide(wide) => return Some(wide.encode(text)),
            Form::Utf8OrLatin1 if std::str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
            Form::Utf8OrLatin1 => encoding_rs::WINDOWS_1252,
            Form::Declared(declared) => declared,
        };
        let (encoded, _, lossy) = legacy.encode(text);
        (!lossy).then(|| encoded.into_owned())
    }
}
