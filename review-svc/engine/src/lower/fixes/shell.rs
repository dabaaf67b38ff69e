//! Splits a command line into words, as a POSIX shell does.

use std::ops::Range;

use super::built_string::HOLE;
use super::library::{LIBRARIES, is_listed};

/// Punctuation that has no special meaning to a shell, even outside quotes.
const PLAIN_SIGNS: &str = "_-+=/.,:@";

pub struct Word {
    /// The word's range, without any enclosing quotes.
    pub inside: Range<usize>,
    pub is_quoted: bool,
}

pub struct Line {
    pub words: Vec<Word>,
    /// Whether a list of the words would run the same without a shell.
    pub is_plain: bool,
}

/// `None` unless every hole is in an argument that its program treats as data.
pub fn split(text: &str) -> Option<Line> {
    if text.contains(['`', '\\', '$', '(', '#', '%', '\n']) || text.contains("<<") {
        return None;
    }
    let (mut line, mut at) = (
        Line {
            words: Vec::new(),
            is_plain: true,
        },
        0,
    );
    // The words of the current command.
    let mut command: Vec<&str> = Vec::new();
    let is_separator = |it: char| it.is_whitespace() || ";|&<>".contains(it);
    while let Some(first) = text[at..].chars().next() {
        if is_separator(first) {
            line.is_plain &= first == ' ';
            let is_redirection = first == '&' && text[..at].ends_with('>');
            if ";|&".contains(first) && !is_redirection {
                command.clear();
            }
            at += first.len_utf8();
            continue;
        }
        let is_quoted = matches!(first, '\'' | '"');
        let start = at + usize::from(is_quoted);
        let end = start
            + match is_quoted {
                true => text[start..].find(first)?,
                false => text[start..]
                    .find(is_separator)
                    .unwrap_or(text.len() - start),
            };
        at = end + usize::from(is_quoted);
        let word = &text[start..end];
        if !text[at..].chars().next().is_none_or(is_separator)
            || (!is_quoted && word.contains(['\'', '"']))
        {
            return None;
        }
        let is_plain = |it: char| it.is_alphanumeric() || it == HOLE || PLAIN_SIGNS.contains(it);
        line.is_plain &= is_quoted || word.chars().all(is_plain);
        if command.is_empty() {
            line.is_plain &= !word.contains('=') && !is_listed(&LIBRARIES.words.builtins, word);
        }
        if is_listed(&LIBRARIES.words.runners, program(word))
            || (word.contains(HOLE) && !takes_data(&command, word))
        {
            return None;
        }
        command.push(word);
        line.words.push(Word {
            inside: start..end,
            is_quoted,
        });
    }
    Some(line)
}

/// `python` for `/usr/bin/python3.12`.
fn program(word: &str) -> &str {
    let name = word
        .rsplit('/')
        .next()
        .unwrap_or(word)
        .trim_end_matches(".exe");
    name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.')
}

fn takes_data(before: &[&str], word: &str) -> bool {
    let mut named = before.iter().skip_while(|it| it.contains('='));
    named.next().is_some_and(|name| {
        let may_be_option = word.starts_with([HOLE, '-']) && !before.contains(&"--");
        !(may_be_option && is_listed(&LIBRARIES.words.option_takers, program(name)))
    })
}
