//! Line endings and NUL bytes.

use std::borrow::Cow;

use crate::language::Language;

/// Whether a CR that no LF follows ends a line of this file. If the interpreter ends a line there,
/// so must we, because code can follow a comment on what looks like the same line.
pub(crate) fn lone_return_ends_line(saved: &[u8], language: Option<Language>) -> bool {
    use Language::*;
    matches!(
        language,
        Some(Python | JavaScript | TypeScript | Java | Php | C | Cpp)
    ) || !saved.contains(&b'\n')
}

/// Makes `\n` the only line ending, and drops or replaces NULs, which the parsers cannot read.
pub(crate) fn normalise(saved: Cow<str>, language: Option<Language>) -> Cow<str> {
    if memchr::memchr2(b'\r', 0, saved.as_bytes()).is_none() {
        return saved;
    }
    characters(&saved, language).map(|(_, c)| c).collect()
}

/// The characters of the normalised text, each with its offset in `saved`.
pub(crate) fn characters(
    saved: &str,
    language: Option<Language>,
) -> impl Iterator<Item = (usize, char)> {
    let lone_return_ends_line = lone_return_ends_line(saved.as_bytes(), language);
    // Converting a file to CRLF twice gives CR CR LF, which the executor runs as one line ending.
    let joins_returns = language.is_some() && !lone_return_ends_line;
    let mut next_line = 0;
    saved.char_indices().filter_map(move |(offset, c)| {
        let normal = match c {
            _ if offset < next_line => return None,
            '\r' => {
                let rest = &saved[offset + 1..];
                // Only the first CR of a run looks past the others, which keeps the time linear.
                let rest = match joins_returns && !saved[..offset].ends_with('\r') {
                    true => rest.trim_start_matches('\r'),
                    false => rest,
                };
                match rest.strip_prefix('\n') {
                    Some(after) => next_line = saved.len() - after.len(),
                    None if lone_return_ends_line => {}
                    None => return Some((offset, c)),
                }
                '\n'
            }
            // Shells drop NULs and join what is on either side. A NUL at the start of a line is
            // dropped in any language, because a space there would change Python's indentation.
            '\0' if language == Some(Language::Bash) || opens_line(saved, offset) => return None,
            '\0' => ' ',
            other => other,
        };
        Some((offset, normal))
    })
}

fn opens_line(saved: &str, offset: usize) -> bool {
    offset == 0 || saved[..offset].ends_with(['\n', '\r'])
}
