//! Keeps untrusted text inert in terminals, logs and JSON.

use std::fmt::Write;

use serde::Serialize;

/// `text` on one line, with every character that could drive a terminal, reorder the display or
/// hide from a reader spelled out, as in `\u{202e}`.
///
/// CI runners obey `##[` and `##vso[` anywhere in a line of a log, so those are broken up too.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("    "),
            '[' if opens_log_command(&shown) => shown.extend(character.escape_unicode()),
            _ if is_hidden(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Indented JSON that is safe to print: what [`visible`] spells out becomes a `\u` escape, which a
/// parser reads back unchanged.
pub fn json(value: &impl Serialize) -> String {
    let plain = serde_json::to_string_pretty(value).expect("reports have only string keys");
    // The serialiser has escaped the controls below a space.
    let is_suspect = |byte: u8| byte == b'[' || byte >= 0x7f;
    let (mut safe, mut copied, mut next) = (String::new(), 0, 0);
    while let Some(distance) = plain[next..].bytes().position(is_suspect)
        && let (before, rest) = plain.split_at(next + distance)
        && let Some(character) = rest.chars().next()
    {
        next = before.len() + character.len_utf8();
        if is_hidden(character) || (character == '[' && opens_log_command(before)) {
            safe.push_str(&before[copied..]);
            copied = next;
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(safe, "\\u{unit:04x}");
            }
        }
    }
    match copied {
        0 => plain + "\n",
        _ => safe + &plain[copied..] + "\n",
    }
}

/// Whether `character` is a control, bidirectional or invisible character.
pub fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}' | '\u{ffa0}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}')
}

/// At most `limit` characters of `text`, the last being `…` if any were dropped.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    let kept = text.chars().take(limit.saturating_sub(1));
    kept.chain(['…']).collect()
}

fn opens_log_command(before_bracket: &str) -> bool {
    before_bracket.ends_with("##") || before_bracket.ends_with("##vso")
}
