//! Line endings and NUL bytes.

use std::borrow::Cow;

use glovebox_engine::Language;

/// Makes `\n` the only line ending, and takes NULs out of the parsers' way.
pub(super) fn normalise(saved: Cow<str>, language: Option<Language>) -> Cow<str> {
    if memchr::memchr2(b'\r', 0, saved.as_bytes()).is_none() {
        return saved;
    }
    characters(&saved, language).map(|(_, c)| c).collect()
}

/// The characters of the normalised text, each with its offset in `saved`.
pub(super) fn characters(
    saved: &str,
    language: Option<Language>,
) -> impl Iterator<Item = (usize, char)> {
    use Language::*;
    // Where the language ends a line at a lone CR, so must we: code can follow a comment there.
    let lone_return_ends_line = !saved.contains('\n')
        || matches!(
            language,
            Some(Python | JavaScript | TypeScript | Java | Php | C | Cpp)
        );
    saved.char_indices().filter_map(move |(offset, c)| {
        let normal = match c {
            '\n' if saved[..offset].ends_with('\r') => return None,
            '\r' if lone_return_ends_line || saved[offset + 1..].starts_with('\n') => '\n',
            // Shells drop NULs, joining what is on either side; so does a reader's eye where one
            // opens a line, and a space there would change Python's indentation.
            '\0' if language == Some(Bash) || opens_line(saved, offset) => return None,
            '\0' => ' ',
            other => other,
        };
        Some((offset, normal))
    })
}

fn opens_line(saved: &str, offset: usize) -> bool {
    offset == 0 || saved[..offset].ends_with(['\n', '\r'])
}
