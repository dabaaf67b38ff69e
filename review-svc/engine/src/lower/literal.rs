//! The values of literals.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

use crate::ir::Op;

/// An integer in any usual base, with separators and a size suffix.
pub fn integer(spelling: &str) -> Option<i64> {
    if !spelling.starts_with('0')
        && let Ok(value) = spelling.parse()
    {
        return Some(value);
    }
    let digits = spelling.to_ascii_lowercase().replace(['_', '\''], "");
    let digits = digits.trim_end_matches(['l', 'u', 'n']);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    i64::from_str_radix(digits, radix).ok()
}

/// Replaces C-style escapes. An escape that means nothing stays as written.
pub fn unescape(spelling: &str) -> Cow<'_, str> {
    if !spelling.contains('\\') {
        return Cow::Borrowed(spelling);
    }
    let mut text = String::with_capacity(spelling.len());
    let mut rest = spelling.chars().peekable();
    while let Some(character) = rest.next() {
        if character != '\\' {
            text.push(character);
            continue;
        }
        if rest.peek().is_some_and(|next| next.is_digit(8)) {
            text.push(code_point(&mut rest, 8, 3));
            continue;
        }
        match rest.next() {
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some('x') => text.push(code_point(&mut rest, 16, 2)),
            Some('u') if rest.next_if_eq(&'{').is_some() => {
                text.push(code_point(&mut rest, 16, 6));
                rest.next_if_eq(&'}');
            }
            Some('u') => text.push(code_point(&mut rest, 16, 4)),
            Some('U') => text.push(code_point(&mut rest, 16, 8)),
            Some('\r') => drop(rest.next_if_eq(&'\n')),
            Some('\n') => {}
            Some(quoted @ ('\\' | '\'' | '"' | '`' | '$' | '/')) => text.push(quoted),
            other => text.extend(std::iter::once('\\').chain(other)),
        }
    }
    Cow::Owned(text)
}

/// A byte string, given its unescaped text, in which each character stands for one byte.
pub fn bytes(text: &str) -> Op {
    if text.is_ascii() {
        return Op::Text(text.into());
    }
    Op::Bytes(text.chars().filter_map(|it| it.try_into().ok()).collect())
}

fn code_point(rest: &mut Peekable<Chars>, radix: u32, most_digits: usize) -> char {
    let value = std::iter::from_fn(|| rest.next_if(|it| it.is_digit(radix))?.to_digit(radix))
        .take(most_digits)
        .fold(0, |value, digit| value * radix + digit);
    char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn reads_integers_in_every_base() {
        let values = ["0", "42", "0x2A", "0o52", "052", "0b10_1010", "42L", "4.2"].map(integer);
        assert_eq!(values[0], Some(0));
        assert_eq!(values[1..7], [Some(42); 6]);
        assert_eq!(values[7], None);
    }

    #[test]
    fn keeps_escapes_that_mean_nothing() {
        assert_eq!(unescape(r"\x65\166\u0061\u{6c}\n\d\"), "eval\n\\d\\");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), ..Config::default() })]

        #[test]
        fn undoes_escaping(text in ".*") {
            prop_assert_eq!(unescape(&text.escape_default().to_string()).into_owned(), text);
        }
    }
}
