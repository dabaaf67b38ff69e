//! Lines and runs of characters, with their offsets.

/// The lines of a text, each with its offset.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |next, end| {
        let start = std::mem::replace(next, end + 1);
        Some((start, &text[start..end]))
    })
}

/// The maximal runs of characters that `belongs` accepts, each with its offset.
pub(super) fn runs_of(
    text: &str,
    belongs: fn(char) -> bool,
) -> impl Iterator<Item = (usize, &str)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(belongs)?;
        let length = text[start..].find(|c| !belongs(c));
        from = length.map_or(text.len(), |length| start + length);
        Some((start, &text[start..from]))
    })
}

/// A character as messages name it: `U+202E`.
pub(super) fn code_point(c: char) -> String {
    format!("U+{:04X}", u32::from(c))
}
