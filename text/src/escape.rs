//! Escapes untrusted text, so that a terminal or a CI log shows it and does not act on it.

use std::fmt::Write;

/// `text` on one line, with control characters and direction overrides spelled out, as in
/// `\u{1b}`. Emoji and joined scripts keep their invisible characters.
pub fn printable(text: &str) -> String {
    escape(text, "\\t", |_, character| affects_terminal(character))
}

/// A stricter [`printable`], for reports on code: it also spells out invisible characters, and
/// turns a tab into spaces.
///
/// CI runners obey `##[` and `##vso[` anywhere in a line of a log, so those are broken up too.
pub fn visible(text: &str) -> String {
    escape(text, "    ", is_unsafe_in_report)
}

/// The same JSON, with what [`visible`] spells out written as `\u` escapes, which a parser reads
/// back unchanged. JSON's own rules have already escaped the controls below a space.
pub fn printable_json(json: String) -> String {
    let is_suspect = |byte: u8| byte == b'[' || byte >= 0x7f;
    let (mut safe, mut copied, mut next) = (String::new(), 0, 0);
    while let Some(distance) = json[next..].bytes().position(is_suspect)
        && let (before, rest) = json.split_at(next + distance)
        && let Some(character) = rest.chars().next()
    {
        next = before.len() + character.len_utf8();
        if is_unsafe_in_report(before, character) {
            safe.push_str(&before[copied..]);
            copied = next;
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(safe, "\\u{unit:04x}");
            }
        }
    }
    match copied {
        0 => json,
        _ => safe + &json[copied..],
    }
}

/// Whether `character` is a control, bidirectional or invisible character.
#[inline]
pub fn is_hidden(character: char) -> bool {
    affects_terminal(character)
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200d}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}' | '\u{ffa0}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}')
}

/// Whether `character` is a control, breaks the line or changes the direction of the text.
#[inline]
fn affects_terminal(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

fn is_unsafe_in_report(before: &str, character: char) -> bool {
    match character {
        '[' => before.ends_with("##") || before.ends_with("##vso"),
        _ => is_hidden(character),
    }
}

/// `is_unsafe` is given the output so far, and the next character.
fn escape(text: &str, tab: &str, is_unsafe: impl Fn(&str, char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str(tab),
            _ if is_unsafe(&shown, character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_text_cannot_drive_a_terminal() {
        for show in [printable, visible] {
            assert_eq!(show("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
        }
    }

    #[test]
    fn only_reports_spell_out_invisible_characters_and_log_commands() {
        let text = "\t\u{200d}##[a]";
        assert_eq!(printable(text), "\\t\u{200d}##[a]");
        assert_eq!(visible(text), "    \\u{200d}##\\u{5b}a]");
    }

    #[test]
    fn json_gets_its_own_escapes() {
        let json = printable_json("[\"é\u{7f}\u{e0041}##[\"]".into());
        assert_eq!(json, r#"["é\u007f\udb40\udc41##\u005b"]"#);
    }
}
