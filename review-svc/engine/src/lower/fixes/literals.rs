//! Reading and writing string literals. One with a rare escape or delimiter is not read.

use tree_sitter::Node as Syntax;

use super::built_string::{BuiltString, HOLE, Hole};
use super::code::Code;
use crate::Language;
use crate::lower::walk::children;
use crate::lower::words::is_word;

const LITERALS: [&str; 9] = [
    "string",
    "template_string",
    "encapsed_string",
    "subshell",
    "string_literal",
    "verbatim_string_literal",
    "interpolated_string_expression",
    "interpreted_string_literal",
    "raw_string_literal",
];

pub fn is_literal(node: Syntax) -> bool {
    LITERALS.contains(&node.kind())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Escapes {
    Usual,
    /// Only `\\` and `\'` are escapes.
    Few,
    None,
}

/// Adds a literal's text and interpolations.
pub fn read<'a>(code: Code<'a>, node: Syntax<'a>, built: &mut BuiltString<'a>) -> Option<()> {
    let (language, written) = (code.language, code.text_of(node));
    let (prefix, rest) = written.split_at(written.find(['"', '\'', '`'])?);
    let prefix = prefix.to_ascii_lowercase();
    let is_triple = rest.starts_with("\"\"\"") || rest.starts_with("'''");
    let quote = match (language, is_triple) {
        (Language::Python, true) => &rest[..3],
        (_, true) => return None,
        (_, false) => &rest[..1],
    };
    if !prefix.chars().all(|it| "fru$@".contains(it)) || !written.ends_with(quote) {
        return None;
    }
    let escapes = match (language, quote) {
        _ if prefix.contains(['r', '@']) => Escapes::None,
        (Language::Go, "`") => Escapes::None,
        (Language::Php | Language::Ruby, "'") => Escapes::Few,
        _ => Escapes::Usual,
    };
    built.prefers_single_quotes |= built.text.is_empty() && quote == "'";
    let add_text = |range, built: &mut BuiltString| {
        let raw: &str = code.text.get(range)?;
        let mut text = decode(language, raw, escapes)?;
        if prefix.contains(['f', '$']) {
            text = text.replace("{{", "{").replace("}}", "}");
        }
        if prefix.contains('@') {
            text = text.replace("\"\"", "\"");
        }
        built.spans_lines |= raw.contains('\n');
        built.text.push_str(&text);
        Some(())
    };
    let mut at = node.start_byte() + prefix.len() + quote.len();
    for part in children(node) {
        let mut range = part.byte_range();
        let value = match (part.kind(), &children(part)[..]) {
            ("interpolation" | "template_substitution", inner) => {
                let mut values = inner.iter().filter(|it| it.kind() != "interpolation_brace");
                let is_labelled = code
                    .text_of(part)
                    .trim_end_matches(['}', ' '])
                    .ends_with('=');
                match (values.next(), values.next()) {
                    (Some(value), None) if !is_labelled => *value,
                    _ => return None,
                }
            }
            ("string_content" | "escape_sequence", _) => continue,
            _ if language != Language::Php => continue,
            _ if part.prev_sibling().is_some_and(|it| it.kind() == "{") => {
                range = range.start - 1..range.end + 1;
                part
            }
            // `"$row[name]"` and `"${name}"` mean something else outside a string.
            ("subscript_expression", [_, key]) if key.kind() == "name" => return None,
            ("dynamic_variable_name", _) => return None,
            _ => part,
        };
        add_text(at..range.start, built)?;
        built.text.push(HOLE);
        built.holes.push(Hole::formatted(value));
        at = range.end;
    }
    add_text(at..node.end_byte() - quote.len(), built)
}

fn decode(language: Language, raw: &str, escapes: Escapes) -> Option<String> {
    let (mut text, mut characters) = (String::new(), raw.chars());
    while let Some(character) = characters.next() {
        if character != '\\' || escapes == Escapes::None {
            text.push(character);
            continue;
        }
        text.push(match (characters.next()?, escapes) {
            ('\\', _) => '\\',
            ('\'', Escapes::Few) => '\'',
            ('"', Escapes::Usual) => '"',
            // PHP keeps this backslash between double quotes.
            ('\'', Escapes::Usual) if language != Language::Php => '\'',
            ('n', Escapes::Usual) => '\n',
            ('t', Escapes::Usual) => '\t',
            _ => return None,
        });
    }
    Some(text)
}

/// Writes text as a literal, with the same style of quotes as the literals of `built`.
pub fn write(language: Language, text: &str, built: &BuiltString) -> String {
    let is_simple = !text.contains(['"', '`', '\\']) && !text.contains("${");
    let long = match language {
        Language::Python => Some(("\"\"\"", "\"\"\"")),
        Language::JavaScript | Language::Go => Some(("`", "`")),
        Language::CSharp => Some(("@\"", "\"")),
        _ => None,
    };
    match long {
        Some((open, close)) if built.spans_lines && is_simple && text.contains('\n') => {
            format!("{open}{text}{close}")
        }
        _ if built.prefers_single_quotes && !text.contains(['\'', '\\', '\n', '\t']) => {
            format!("'{text}'")
        }
        _ => format!("\"{}\"", escape(language, text, built.spans_lines)),
    }
}

/// Text as it is written between double quotes.
pub fn escape(language: Language, text: &str, spans_lines: bool) -> String {
    let keeps_lines = spans_lines && matches!(language, Language::Php | Language::Ruby);
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let rest = &text[at + character.len_utf8()..];
        let interpolates = match (language, character) {
            (Language::Php, '$') => {
                rest.starts_with(|it: char| it == '{' || (is_word(it) && !it.is_ascii_digit()))
                    || text[..at].ends_with('{')
            }
            (Language::Ruby, '#') => rest.starts_with(['{', '$', '@']),
            _ => false,
        };
        match character {
            '\n' if !keeps_lines => escaped.push_str("\\n"),
            '\t' if !keeps_lines => escaped.push_str("\\t"),
            _ if interpolates || matches!(character, '"' | '\\') => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
