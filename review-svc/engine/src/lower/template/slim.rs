//! Slim.

use super::erb_ejs::begin_ruby;
use super::indented::{Lines, interpolated, is_ruby_branch, line, script};
use super::page::{Escaping, Page};
use super::slices::{find_outside, leading, unquoted};
use crate::lower::words::is_word;

const RAW: Option<(&str, &str)> = Some(("#{{", "}}"));

pub fn read(page: &mut Page) {
    begin_ruby(page);
    let mut lines = Lines::new(page.source);
    while let Some(start) = lines.advance(page, is_ruby_branch) {
        match (line(start).trim_end(), start.as_bytes()[0]) {
            ("javascript:", _) => script(page, lines.nested(), RAW),
            ("ruby:", _) => page.write(&[lines.nested(), "\n"]),
            (text, b'/') if text.starts_with("/[") => {}
            (_, b'/') => drop(lines.nested()),
            (_, b'-') => lines.ruby_statement(page, &start[1..], None),
            (text, b'<') => interpolated(page, text, Escaping::Html, RAW),
            (text, b'|' | b'\'') => text_block(page, &mut lines, &text[1..]),
            (text, _) if leading(text, is_word).1 == ":" => text_block(page, &mut lines, ""),
            _ => element(page, &mut lines, start),
        }
    }
}

fn text_block<'a>(page: &mut Page<'a>, lines: &mut Lines<'a>, first: &'a str) {
    interpolated(page, first, Escaping::Html, RAW);
    interpolated(page, lines.nested(), Escaping::Html, RAW);
}

/// Tags with `:` between them, and then an output or text.
fn element<'a>(page: &mut Page<'a>, lines: &mut Lines<'a>, mut rest: &'a str) {
    loop {
        let (head, after) = leading(rest, |it| is_word(it) || ".#-".contains(it));
        let name = leading(head, is_word).0;
        rest = after.trim_start_matches(['<', '>', '\'']);
        let wrapped = rest.trim_start_matches(' ');
        let closer = [("(", ")"), ("[", "]"), ("{", "}")]
            .into_iter()
            .find(|it| wrapped.starts_with(it.0));
        rest = match closer.and_then(|it| page.until_code(&wrapped[1..], it.1)) {
            Some((inside, after)) => {
                attributes(page, name, inside, true);
                after
            }
            None => attributes(page, name, rest, false),
        };
        rest = rest.trim_start_matches([' ', '\t']);
        match rest.strip_prefix(':') {
            Some(inner) => rest = inner.trim_start_matches(' '),
            None => break,
        }
    }
    lines.finish_line(rest);
    if let Some(code) = rest.strip_prefix('=') {
        let escaping = if code.starts_with('=') {
            Escaping::Off
        } else {
            Escaping::Html
        };
        let code = code.trim_start_matches(['=', '<', '>']);
        page.offer_marker_fix(line(code), "==", "=");
        lines.ruby_statement(
            page,
            code.strip_prefix("' ").unwrap_or(code),
            Some(escaping),
        );
    } else if !line(rest).trim().is_empty() {
        text_block(page, lines, line(rest));
    }
}

/// Reads `name=code` while there is more, and returns the rest. In brackets, a name may stand alone
/// and the list may go on over several lines.
pub fn attributes<'a>(
    page: &mut Page,
    element: &str,
    mut rest: &'a str,
    is_wrapped: bool,
) -> &'a str {
    loop {
        let start =
            rest.trim_start_matches(|it: char| it == ' ' || (is_wrapped && it.is_whitespace()));
        let (name, after) = leading(start, |it| is_word(it) || "-:@.".contains(it));
        let value = after.trim_start_matches(' ').strip_prefix('=');
        let Some(value) =
            value.filter(|_| !name.is_empty() && !name.starts_with(':') || is_wrapped)
        else {
            if !is_wrapped || name.is_empty() {
                return rest;
            }
            rest = after;
            continue;
        };
        let escaping = if value.starts_with('=') {
            Escaping::Off
        } else {
            Escaping::Html
        };
        let value = value.trim_start_matches(['=', ' ']);
        let code;
        (code, rest) = value.split_at(code_length(value));
        page.set_position(code);
        match unquoted(code).filter(|it| !it.contains("#{")) {
            Some(_) => {}
            None => page.attribute(element, name, escaping, code.trim_end_matches(':')),
        }
    }
}

/// Code ends at a space outside quotes and brackets.
fn code_length(value: &str) -> usize {
    let mut at = 0;
    while let Some(character) = value[at..].chars().next().filter(|it| !it.is_whitespace()) {
        at += character.len_utf8();
        let closer = match character {
            '(' => ")",
            '[' => "]",
            '{' => "}",
            '"' | '\'' => {
                at += string_length(&value[at..], character);
                continue;
            }
            _ => continue,
        };
        at = find_outside(&value[at..], closer).map_or(value.len(), |it| at + it + 1);
    }
    at
}

/// The length of a string from after its opening quote. Quotes in braces do not end it.
fn string_length(inside: &str, quote: char) -> usize {
    let mut depth = 0_usize;
    let end = inside.find(|it| {
        depth = match it {
            '{' => depth + 1,
            '}' => depth.saturating_sub(1),
            _ => depth,
        };
        it == quote && depth == 0
    });
    end.map_or(inside.len(), |it| it + 1)
}
