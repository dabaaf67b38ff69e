//! Judges a program's output against what was expected. This runs on the host, never in a sandbox.

use glovebox_common::text::{self, quote};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Comparison {
    /// Ignores line-end style, trailing spaces and trailing blank lines.
    Lines,
    /// Ignores all differences in white space. Numbers may differ by `tolerance`, unless it is zero.
    Tokens {
        tolerance: f64,
    },
    Exact,
}

impl Comparison {
    /// The first difference, in words, or `None` if the output is accepted.
    pub fn difference(self, expected: &[u8], actual: &[u8]) -> Option<String> {
        match self {
            Self::Exact => {
                let lines = |bytes| numbered(<[u8]>::split_inclusive(bytes, |byte| *byte == b'\n'));
                first_difference(lines(expected), lines(actual), |a, b| a == b)
            }
            Self::Lines => {
                let (expected, actual) = (unmarked(expected), unmarked(actual));
                let trimmed = |bytes| {
                    numbered(lines(<[u8]>::trim_ascii_end(bytes)).map(<[u8]>::trim_ascii_end))
                };
                first_difference(trimmed(&expected), trimmed(&actual), |a, b| a == b)
            }
            Self::Tokens { tolerance } => {
                let (expected, actual) = (unmarked(expected), unmarked(actual));
                first_difference(tokens(&expected), tokens(&actual), |a, b| {
                    a == b || close(a, b, tolerance)
                })
            }
        }
    }
}

/// An answer file saved with a byte-order mark means its text.
fn unmarked(bytes: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    match text::has_byte_order_mark(bytes).then(|| text::decode(bytes)) {
        Some(Ok(text)) => text.into_owned().into_bytes().into(),
        _ => bytes.into(),
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let separator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    bytes
        .split(move |byte| *byte == separator)
        .filter(move |_| !bytes.is_empty())
}

fn numbered<'a>(lines: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = (usize, &'a [u8])> {
    (1..).zip(lines)
}

fn tokens(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    numbered(lines(bytes)).flat_map(|(number, line)| {
        line.split(u8::is_ascii_whitespace)
            .filter(|token| !token.is_empty())
            .map(move |token| (number, token))
    })
}

fn close(expected: &[u8], actual: &[u8], tolerance: f64) -> bool {
    let number = |token| {
        str::from_utf8(token)
            .ok()?
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
    };
    match (number(expected), number(actual)) {
        (Some(expected), Some(actual)) if tolerance > 0.0 => {
            (expected - actual).abs() <= tolerance * expected.abs().max(1.0)
        }
        _ => false,
    }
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

    fn difference(comparison: Comparison, expected: &str, actual: &str) -> Option<String> {
        comparison.difference(expected.as_bytes(), actual.as_bytes())
    }

    #[test]
    fn lines_forgive_only_what_editors_change() {
        assert_eq!(difference(Lines, "\u{feff}a \r\nb\r\n\r\n", "a\nb"), None);
        assert_eq!(difference(Lines, "a\rb\r", "a\nb\n"), None);
        assert_eq!(difference(Lines, "\n", ""), None);
        assert_eq!(
            difference(Lines, "a\nb", "a\n b").unwrap(),
            r#"line 2: expected "b", got " b""#
        );
        assert_eq!(
            difference(Lines, "a\nb", "a\n").unwrap(),
            r#"line 2: expected "b", got the end of the output"#
        );
        assert!(difference(Lines, "a", "\na").is_some());
    }

    #[test]
    fn tolerance_is_absolute_or_relative_and_only_for_finite_numbers() {
        let loose = Tokens { tolerance: 1e-3 };
        assert_eq!(difference(loose, "0 1000 x", "0.0009\n1000.9  x"), None);
        for (expected, actual) in [("1", "1.002"), ("1", "nan"), ("1e308", "inf"), ("1", "1 1")] {
            assert!(difference(loose, expected, actual).is_some(), "{actual}");
        }
        assert!(difference(Tokens { tolerance: 0.0 }, "1.0", "1").is_some());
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
