//! Parts of error messages.

/// The most characters of a caller's text that a message repeats.
const MAX_QUOTED_CHARS: usize = 120;

/// Quotes a caller's text for a message: escaped, on one line, and cut to a short length.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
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
    fn a_quotation_is_cut_short() {
        assert_eq!(quote(&"x".repeat(999)).len(), MAX_QUOTED_CHARS + 5);
    }
}
