//! Private keys in PEM, OpenPGP and PuTTY form.

use std::ops::Range;

use super::rules::PRIVATE_KEY;
use super::runs::{run_length, run_length_back};
use super::secret::Secret;
use crate::entropy::entropy;

pub(super) const HEADERS: [&str; 3] = [
    "PRIVATE KEY-----",
    "PRIVATE KEY BLOCK-----",
    "Private-Lines:",
];
/// The shortest key, Ed25519 in PuTTY's form, has this many characters.
const SHORTEST_BODY: usize = 40;
/// Several times the largest OpenPGP key, so that no header costs more than this.
const LONGEST_KEY: usize = 64 << 10;
/// Room for quotes, indentation and a few headers between two lines of a key.
const LONGEST_GAP: usize = 160;

/// The key after a header. Code that only names the header has no body, and is not reported.
pub(super) fn at(text: &str, header: Range<usize>) -> Option<Secret> {
    let bytes = text.as_bytes();
    let label = run_length_back(&bytes[..header.start], 40, |byte| {
        byte.is_ascii_uppercase() || byte == b' ' || byte == b'-'
    });
    let mut start = header.start;
    if bytes[header.end - 1] == b'-' {
        start = start - label + text[start - label..start].rfind("-----BEGIN")?;
    }
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let mut body: Option<Range<usize>> = None;
    let mut offset = header.end;
    let bytes = &bytes[..bytes.len().min(offset + LONGEST_KEY)];
    while offset < bytes.len()
        && offset - body.as_ref().map_or(header.end, |it| it.end) < LONGEST_GAP
    {
        if bytes[offset..].starts_with(b"-----") {
            if let Some(body) = &mut body {
                body.end = offset; // The last line may be short.
            }
            break;
        }
        let run = run_length(&bytes[offset..], usize::MAX, is_base64);
        if run >= SHORTEST_BODY {
            body = Some(body.map_or(offset, |it| it.start)..offset + run);
        }
        offset += run.max(1);
    }
    let body = body?;
    if entropy(&text[body.clone()]) < 3.5 {
        return None;
    }
    let alert = PRIVATE_KEY.alert(start..body.end, "A private key is written here.");
    Some(Secret::new(alert, body))
}
