//! Writes names, literals and maps for the program that a template is translated into.

/// A string literal in any host language but PHP and Ruby, with dashes for unusual characters.
pub fn literal(text: &str) -> String {
    let plain = |it: char| match it {
        '"' | '\\' | '$' | '#' => '-',
        _ if it.is_control() || (it.is_whitespace() && it != ' ') => '-',
        _ => it,
    };
    format!("\"{}\"", text.chars().map(plain).collect::<String>())
}

/// Turns a word into a name that is valid in every host language, after `$` or `.`.
pub fn identifier(word: &str) -> String {
    let digit = word.starts_with(|it: char| it.is_ascii_digit()) || word.is_empty();
    let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
    (digit.then_some('_').into_iter())
        .chain(word.chars().map(plain))
        .collect()
}

/// The variable that holds the template's value of this name.
pub fn variable(word: &str) -> String {
    format!("${}", identifier(word))
}

/// A call of `__page_map` with these keys and values.
pub fn map<K: AsRef<str>, V: AsRef<str>>(entries: impl IntoIterator<Item = (K, V)>) -> String {
    let entry = |(key, value): (K, V)| format!("{}, {}", literal(key.as_ref()), value.as_ref());
    let entries: Vec<_> = entries.into_iter().map(entry).collect();
    format!("__page_map({})", entries.join(", "))
}
