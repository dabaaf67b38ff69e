//! Judges a program's output against what was expected. This runs on the host, never in a sandbox.

use glovebox_common::text::{self, quote};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Comparison {
    /// Ignores line-end style, trailing spaces and trailing blank lines.
    Lines {
        ignore_case: bool,
    },
    /// Ignores all differences in white space, unless it is `space_sensitive`.
    Tokens {
        ignore_case: bool,
        space_sensitive: bool,
        /// Without one, numbers are compared as text.
        tolerance: Option<Tolerance>,
    },
    Exact,
}

/// A number is accepted if it is within either.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tolerance {
    pub absolute: f64,
    /// Relative to the expected number.
    pub relative: f64,
}

impl Comparison {
    /// The first difference, in words, or `None` if the output is accepted.
    pub fn difference(self, expected: &[u8], actual: &[u8]) -> Option<String> {
        if expected == actual {
            return None;
        }
        match self {
            Self::Exact => {
                let lines = |bytes| numbered(<[u8]>::split_inclusive(bytes, |byte| *byte == b'\n'));
                first_difference(lines(expected), lines(actual), |a, b| a == b)
            }
            Self::Lines { ignore_case } => {
                let (expected, actual) = (unmarked(expected), unmarked(actual));
                let trimmed = |bytes| {
                    numbered(lines(<[u8]>::trim_ascii_end(bytes)).map(<[u8]>::trim_ascii_end))
                };
                first_difference(trimmed(&expected), trimmed(&actual), |a, b| {
                    same_text(a, b, ignore_case)
                })
            }
            Self::Tokens {
                ignore_case,
                space_sensitive,
                tolerance,
            } => {
                let (expected, actual) = (unmarked(expected), unmarked(actual));
                let tokens = |bytes| {
                    runs(bytes).filter(move |(_, run)| space_sensitive || !is_space(run[0]))
                };
                first_difference(tokens(&expected), tokens(&actual), |a, b| {
                    same_text(a, b, ignore_case) || tolerance.is_some_and(|it| it.accepts(a, b))
                })
            }
        }
    }
}

impl Tolerance {
    fn accepts(self, expected: &[u8], actual: &[u8]) -> bool {
        let (Some(expected), Some(actual)) = (number(expected), number(actual)) else {
            return false;
        };
        if !(expected.is_finite() && actual.is_finite()) {
            return expected == actual || (expected.is_nan() && actual.is_nan());
        }
        (expected - actual).abs() <= self.absolute.max(self.relative * expected.abs())
    }
}

/// Digits that are too large for a number are not infinity.
fn number(token: &[u8]) -> Option<f64> {
    let number: f64 = str::from_utf8(token).ok()?.parse().ok()?;
    (number.is_finite() || !token.iter().any(u8::is_ascii_digit)).then_some(number)
}

fn same_text(expected: &[u8], actual: &[u8], ignore_case: bool) -> bool {
    expected == actual || (ignore_case && expected.eq_ignore_ascii_case(actual))
}

/// An answer file saved with a byte-order mark means its text.
fn unmarked(bytes: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    match text::has_byte_order_mark(bytes).then(|| text::decode(bytes)) {
        Some(Ok(text)) => text.into_owned().into_bytes().into(),
        _ => bytes.into(),
    }
}

fn line_end(bytes: &[u8]) -> u8 {
    if bytes.contains(&b'\n') { b'\n' } else { b'\r' }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let separator = line_end(bytes);
    bytes
        .split(move |byte| *byte == separator)
        .filter(move |_| !bytes.is_empty())
}

fn numbered<'a>(lines: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = (usize, &'a [u8])> {
    (1..).zip(lines)
}

/// Tokens and the white space between them, each with the line on which it begins.
fn runs(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let (line_end, mut line) = (line_end(bytes), 1);
    bytes
        .chunk_by(|a, b| is_space(*a) == is_space(*b))
        .map(move |run| {
            let start = line;
            if is_space(run[0]) {
                line += run.iter().filter(|byte| **byte == line_end).count();
            }
            (start, run)
        })
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn first_difference<'a>(
    mut expected: impl Iterator<Item = (usize, &'a [u8])>,
    mut actual: impl Iterator<Item = (usize, &'a [u8])>,
    same: impl Fn(&[u8], &[u8]) -> bool,
) -> Option<String> {
    loop {
        let (line, wanted, got) = match (expected.next(), actual.next()) {
            (None, None) => return None,
            (Some((_, wanted)), Some((_, got))) if same(wanted, got) => continue,
            (wanted, Some((line, got))) => (line, wanted.map(|(_, wanted)| wanted), Some(got)),
            (Some((line, wanted)), None) => (line, Some(wanted), None),
        };
        // In a long line, show where the two part.
        let common = wanted.zip(got).map_or(0, |(a, b)| {
            a.iter().zip(b).take_while(|(a, b)| a == b).count()
        });
        let skipped = if common > 80 { common - 20 } else { 0 };
        let show = |part: Option<&[u8]>| match part {
            Some(bytes) => quote(&String::from_utf8_lossy(
                &bytes[skipped..bytes.len().min(skipped + 1024)],
            )),
            None => "the end of the output".into(),
        };
        let place = if skipped > 0 {
            format!(", from byte {}", skipped + 1)
        } else {
            String::new()
        };
        return Some(format!(
            "line {line}{place}: expected {}, got {}",
            show(wanted),
            show(got)
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::{Comparison::*, *};

    const LINES: Comparison = Lines { ignore_case: false };

    fn tokens(tolerance: Option<(f64, f64)>) -> Comparison {
        Tokens {
            ignore_case: false,
            space_sensitive: false,
            tolerance: tolerance.map(|(absolute, relative)| Tolerance { absolute, relative }),
        }
    }

    fn difference(comparison: Comparison, expected: &str, actual: &str) -> Option<String> {
        comparison.difference(expected.as_bytes(), actual.as_bytes())
    }

    #[test]
    fn lines_forgive_only_what_editors_change() {
        assert_eq!(difference(LINES, "\u{feff}a \r\nb\r\n\r\n", "a\nb"), None);
        assert_eq!(difference(LINES, "a\rb\r", "a\nb\n"), None);
        assert_eq!(difference(LINES, "\n", ""), None);
        assert_eq!(
            difference(LINES, "a\nb", "a\n b").unwrap(),
            r#"line 2: expected "b", got " b""#
        );
        assert_eq!(
            difference(LINES, "a\nb", "a\n").unwrap(),
            r#"line 2: expected "b", got the end of the output"#
        );
        assert!(difference(LINES, "a", "\na").is_some());
    }

    #[test]
    fn a_number_may_be_within_either_tolerance() {
        let loose = tokens(Some((1e-3, 1e-3)));
        assert_eq!(difference(loose, "0 1000 x", "0.0009\n1000.9  x"), None);
        for (expected, actual) in [("1", "1.002"), ("1", "nan"), ("1e308", "inf"), ("1", "1 1")] {
            assert!(difference(loose, expected, actual).is_some(), "{actual}");
        }
        assert!(difference(tokens(Some((1e-3, 0.0))), "1000", "1000.9").is_some());
        assert!(difference(tokens(Some((0.0, 1e-3))), "0", "0.0009").is_some());
        assert_eq!(difference(tokens(Some((0.0, 0.0))), "1.0", "1"), None);
        assert!(difference(tokens(None), "1.0", "1").is_some());
    }

    #[test]
    fn nan_and_infinity_equal_only_themselves_in_any_spelling() {
        let loose = tokens(Some((1e9, 1e9)));
        assert_eq!(
            difference(loose, "NaN Inf -inf nan", "nan inf -Infinity -nan"),
            None
        );
        for (expected, actual) in [
            ("nan", "0"),
            ("inf", "-inf"),
            ("inf", "1"),
            ("1e999", "2e999"),
        ] {
            assert!(difference(loose, expected, actual).is_some(), "{actual}");
        }
    }

    #[test]
    fn case_and_space_count_as_asked() {
        let with = |ignore_case, space_sensitive| Tokens {
            ignore_case,
            space_sensitive,
            tolerance: None,
        };
        assert_eq!(difference(with(true, false), "Yes no", "\nyES\x0bNO"), None);
        assert_eq!(
            difference(Lines { ignore_case: true }, "Yes no", "yES NO"),
            None
        );
        assert_eq!(difference(with(true, true), "a b\n", "A b\n"), None);
        assert_eq!(
            difference(with(false, false), "a\n\nb", "a\n\nB").unwrap(),
            r#"line 3: expected "b", got "B""#
        );
        for actual in ["a  b\n", "a b", " a b\n"] {
            assert!(
                difference(with(false, true), "a b\n", actual).is_some(),
                "{actual}"
            );
        }
    }

    #[test]
    fn exact_sees_every_byte_and_a_long_line_shows_where_it_differs() {
        assert_eq!(
            difference(Exact, "a\n", "a").unwrap(),
            r#"line 1: expected "a\n", got "a""#
        );
        let long = "x".repeat(500);
        let found = difference(Exact, &format!("{long}1"), &format!("{long}2")).unwrap();
        assert!(
            found.starts_with("line 1, from byte 481:") && found.ends_with("x2\""),
            "{found}"
        );
    }
}
