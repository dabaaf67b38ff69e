//! Reads the words of a command line: which program it runs, and where that saves a download.

use super::has_words;
use crate::solve::domain::HOLE;
use crate::solve::models::vocabulary::WORDS;

pub fn words_of(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split_whitespace();
    words
        .map(|it| it.trim_matches(['"', '\'']))
        .filter(|it| !it.is_empty())
}

pub fn program_name(word: &str) -> String {
    let name = word
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(word)
        .to_ascii_lowercase();
    let name = name.trim_end_matches(".exe");
    let is_versioned = !WORDS.file_printers.has(name);
    name.trim_end_matches(|it: char| it.is_ascii_digit() && is_versioned || it == '.')
        .to_owned()
}

pub fn is_launcher(word: &str) -> bool {
    let name = program_name(word);
    WORDS.shells.has(&name) || WORDS.launchers.has(&name)
}

pub fn is_code_option(word: &str) -> bool {
    WORDS.code_options.has_in_any_case(word)
}

/// The position of the file that a command runs.
pub fn launched(words: &[&str]) -> Option<usize> {
    let is_option = |it: &str| it.starts_with('-') || is_code_option(it);
    words
        .iter()
        .position(|it| !is_launcher(it) && !is_option(it))
}

/// Whether the data in this text is itself the code, and not a value that is put into code.
pub fn is_all_code(text: &str) -> bool {
    if !text.contains(HOLE) {
        return true;
    }
    let words: Vec<_> = words_of(text).collect();
    let is_unknown = |word: &str| word.contains(HOLE) && !has_words(word) && !word.contains('/');
    let is_aside = |word: &&str| word.contains(['>', '&']) || word.starts_with("/dev/");
    let mut pairs = words.windows(2);
    words
        .iter()
        .filter(|it| !is_aside(it))
        .all(|it| is_unknown(it) && !it.contains('='))
        || pairs.any(|pair| match pair {
            [option, code] if is_code_option(option) => is_unknown(code) && is_launcher(words[0]),
            _ => pair[0] == "|" && is_launcher(pair[1]) && WORDS.echoes.has(words[0]),
        })
}

/// The file in which a program saves a download.
pub fn saved_as<'w>(program: &str, words: &[&'w str]) -> Option<&'w str> {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let options = WORDS.savers.iter().find(|it| it.program == program)?;
    let (letter, long) = (options.letter, options.option.as_str());
    for (at, word) in words.iter().enumerate() {
        if *word == long || (is_short(word) && word.ends_with(letter)) {
            return words.get(at + 1).copied();
        } else if let Some((option, file)) = word.split_once('=')
            && option == long
        {
            return Some(file);
        }
    }
    let keeps_name = options.keeps_name.as_ref().is_none_or(|(letter, long)| {
        (words.iter()).any(|it| (is_short(it) && it.contains(*letter)) || it == long)
    });
    let url = words
        .iter()
        .find(|it| it.contains('/') && !it.starts_with('-'))?;
    let name = url.split('?').next()?.rsplit('/').next();
    name.filter(|_| keeps_name)
}
