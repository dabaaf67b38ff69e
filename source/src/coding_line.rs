//! The comment with which a Python or Ruby file names its encoding, such as `# coding: latin-1`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::language::Language;
use crate::newlines::lone_return_ends_line;
use crate::unreadable::Unreadable;

/// A quick test that rules out most files.
pub(crate) fn may_be_in(source: &[u8]) -> bool {
    let mut first_lines = source.split(|byte| *byte == b'\n').take(2);
    first_lines.any(|line| line.windows(6).any(|word| word == b"coding"))
}

/// Where the name of the encoding is. The comment must be on the first line, or on the second
/// after a blank line or another comment.
pub(crate) fn find(source: &[u8], language: Option<Language>) -> Option<Range<usize>> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)coding[:=][ \t]*([-\w.]+)").expect("a valid pattern"));
    let return_ends_line = lone_return_ends_line(source, language);
    let ends_line = |byte: &u8| *byte == b'\n' || (return_ends_line && *byte == b'\r');
    let mut start = 0;
    for _ in 0..2 {
        let line = source.get(start..)?.split(ends_line).next()?;
        if !matches!(line.trim_ascii_start(), [] | [b'#', ..]) {
            return None;
        }
        if let Some(name) = NAME.captures(line).and_then(|found| found.get(1)) {
            return Some(start + name.start()..start + name.end());
        }
        start += line.len();
        start += if source[start..].starts_with(b"\r\n") {
            2
        } else {
            1
        };
    }
    None
}

/// The encoding of this name, or `None` if UTF-8 with Windows-1252 for invalid bytes reads it.
///
/// An unknown name is an error. The interpreter obeys it, and one such as `utf-7` or
/// `unicode_escape` can turn a comment into code.
pub(crate) fn encoding(name: &[u8]) -> Result<Option<&'static encoding_rs::Encoding>, Unreadable> {
    let name: String = String::from_utf8_lossy(name).chars().take(40).collect();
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
