//! Telling real secrets from placeholders and words.

use crate::entropy::entropy;

/// Fragments that people put in made-up values. Each is long enough not to turn up by chance.
const MADE_UP: [&str; 27] = [
    "example",
    "sample",
    "placeholder",
    "dummy",
    "changeme",
    "change_me",
    "change-me",
    "your_",
    "your-",
    "yourapi",
    "yourkey",
    "redacted",
    "replace",
    "insert",
    "notreal",
    "foobar",
    "deadbeef",
    "123456",
    "abcdefg",
    "abc123",
    "abcd12",
    "qwerty",
    "xxxxx",
    "*****",
    "...",
    "_here",
    "-here",
];

pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    MADE_UP.iter().any(|fragment| lower.contains(fragment))
}

/// Whether the value is filled in later, by a shell, a template or a format string.
pub(super) fn is_template(value: &str) -> bool {
    let is_variable = |name: &str| {
        !name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_') && !is_random(name)
    };
    let encloses = |open, close| value.starts_with(open) && value.ends_with(close);
    // As in `sk-live-<your_key>`.
    let is_blank = |rest: &str| {
        rest.split_once('>')
            .is_some_and(|(name, _)| name.len() >= 2 && is_variable(&name.replace('-', "_")))
    };
    ["${", "{{", "$(", "%(", "#{", "<%", "{$"]
        .iter()
        .any(|opening| value.contains(opening))
        || value.split('<').skip(1).any(is_blank)
        || [('{', '}'), ('<', '>'), ('[', ']'), ('%', '%')]
            .into_iter()
            .any(|(open, close)| encloses(open, close))
        || value.strip_prefix(['$', '%']).is_some_and(is_variable)
}

pub(super) fn is_placeholder_password(value: &str) -> bool {
    const WORDS: [&str; 14] = [
        "pass", "pwd", "secret", "token", "key", "test", "foo", "bar", "user", "admin", "guest",
        "tiger", "hunter", "xxx",
    ];
    let lower = value
        .to_ascii_lowercase()
        .replace("%40", "a")
        .replace('@', "a");
    // The two digits of an escape such as `%20` are not digits of the password.
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_wordy = !is_random(value) && digits < 2 + 2 * value.matches('%').count();
    is_placeholder(value)
        || is_template(value)
        || value.contains(['{', '<', '['])
        || entropy(value) < 1.0
        || value
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        || (is_wordy && WORDS.iter().any(|word| lower.contains(word)))
}

/// Whether the value looks generated rather than written. Entropy alone cannot tell, since a
/// long identifier has plenty; but generated text keeps changing between digits, capitals and
/// small letters, and words do not.
pub(super) fn is_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let is_symbol = |byte: u8| !byte.is_ascii_alphanumeric() && !b"_-./: ".contains(&byte);
    let changes = bytes.windows(2).filter(|pair| {
        let (a, b) = (pair[0], pair[1]);
        (a.is_ascii_digit() && b.is_ascii_alphabetic())
            || (a.is_ascii_alphabetic() && b.is_ascii_digit())
            || (a.is_ascii_lowercase() && b.is_ascii_uppercase())
            || (a.is_ascii_alphanumeric() && is_symbol(b))
    });
    // In names of things, most letters are in runs of small ones that can be pronounced.
    let in_words: usize = bytes
        .split(|byte| !byte.is_ascii_lowercase())
        .filter(|run| is_pronounceable(run))
        .map(<[u8]>::len)
        .sum();
    let changes = changes.count();
    let has_digit = bytes.iter().any(u8::is_ascii_digit);
    bytes.len() >= 10
        && changes >= 3
        && changes * 6 >= bytes.len()
        && (changes * 3 >= bytes.len() || in_words * if has_digit { 2 } else { 3 } <= bytes.len())
        && entropy(value) >= 3.0
}

fn is_pronounceable(letters: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(byte);
    letters.len() >= 4
        && letters.iter().filter(|byte| is_vowel(byte)).count() * 4 >= letters.len()
        && letters
            .split(is_vowel)
            .all(|consonants| consonants.len() < 4)
}
