//! Untrusted text in Markdown.
//!
//! Backslashes are not enough: code hosts find mentions, issue numbers and links in the rendered
//! text. They leave code alone, so whatever is not an ordinary word goes in a code span.

use crate::{escape::visible, excerpt::Line};

/// `text` as one code span.
pub fn code(text: &str) -> String {
    let text = visible(text);
    let ticks = "`".repeat(longest_backtick_run(&text) + 1);
    let needs_padding = text.is_empty() || text.starts_with('`') || text.ends_with('`');
    let pad = if needs_padding { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A sentence in which ordinary words stay as they are, and `quoted code` stays one span.
pub fn prose(text: &str) -> String {
    let text = visible(text);
    let mut pieces = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(piece_length(rest));
        pieces.push(escape_piece(piece));
        rest = after.trim_start();
    }
    pieces.join(" ")
}

/// A fenced block. Each line starts with its number, so none can be a GitLab quick action.
pub fn numbered_block(lines: &[Line]) -> String {
    let width = lines.last().map_or(0, |line| line.number.to_string().len());
    let numbered: Vec<String> = (lines.iter())
        .map(|line| format!("{:>width$} | {}", line.number, line.whole()))
        .collect();
    block("text", &numbered.join("\n"))
}

pub fn block(language: &str, content: &str) -> String {
    let fence = "`".repeat((longest_backtick_run(content) + 1).max(3));
    format!("{fence}{language}\n{content}\n{fence}")
}

/// The length of the first word, where spaces between a pair of backticks do not end it.
fn piece_length(text: &str) -> usize {
    let word = |text: &str| text.find(char::is_whitespace).unwrap_or(text.len());
    let end = word(text);
    if text[..end].matches('`').count() == 1
        && let Some(closing) = text[end..].find('`')
    {
        return end + closing + word(&text[end + closing..]);
    }
    end
}

fn escape_piece(piece: &str) -> String {
    let unopened = piece.trim_start_matches(['(', '"', '\'']);
    let core = unopened.trim_end_matches([',', '.', ';', ':', '?', ')', '"', '\'']);
    if is_ordinary_word(core) {
        return piece.to_owned();
    }
    let quoted = core.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    match quoted.filter(|inner| !inner.is_empty()) {
        Some(inner) => {
            let opening = &piece[..piece.len() - unopened.len()];
            format!("{opening}{}{}", code(inner), &unopened[core.len()..])
        }
        None => {
            let sentence_part = piece.trim_end_matches([',', '.', ';', ':']);
            match sentence_part {
                "" => code(piece),
                _ => code(sentence_part) + &piece[sentence_part.len()..],
            }
        }
    }
}

/// Hosts link `ABC-12` to a tracker, and seven hex digits to a commit.
fn is_ordinary_word(word: &str) -> bool {
    let could_be_commit = word.len() >= 7 && word.chars().all(|it| it.is_ascii_hexdigit());
    // As in `C#` and `C++`.
    let word = (word.strip_suffix('#').or(word.strip_suffix("++"))).unwrap_or(word);
    let letters = word
        .chars()
        .all(|it| it.is_alphabetic() || "-'".contains(it));
    word.starts_with(char::is_alphanumeric)
        && !could_be_commit
        && (letters || word.chars().all(char::is_alphanumeric))
}

fn longest_backtick_run(text: &str) -> usize {
    let runs = text.split(|character| character != '`');
    runs.map(str::len).max().unwrap_or(0)
}
