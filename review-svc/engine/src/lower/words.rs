//! Splits source text into words, and identifiers into their parts.

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Each run of letters, digits and underscores, with its offset.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let found = text.split(|it| !is_word(it)).filter(|it| !it.is_empty());
    found.map(move |it| (it.as_ptr().addr() - text.as_ptr().addr(), it))
}

/// The words of names such as `user_id` and `userId`.
pub fn name_parts(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for mut word in text.split(|it: char| !it.is_alphabetic()) {
        while !word.is_empty() {
            let mut pairs = word.chars().zip(word.char_indices().skip(1));
            let hump = pairs.find(|(last, next)| last.is_lowercase() && next.1.is_uppercase());
            let part;
            (part, word) = word.split_at(hump.map_or(word.len(), |it| it.1.0));
            parts.push(part);
        }
    }
    parts
}
