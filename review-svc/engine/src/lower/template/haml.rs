//! Haml.

use super::erb_ejs::begin_ruby;
use super::indented::{Lines, interpolated, is_ruby_branch, line, script};
use super::page::{Escaping, Page};
use super::slices::{consumed, first_word, items, leading, split_outside};
use crate::lower::words::is_word;

pub fn read(page: &mut Page) {
    begin_ruby(page);
    let mut lines = Lines::new(page.source);
    while let Some(start) = lines.advance(page, is_ruby_branch) {
        match start.as_bytes() {
            [b'-', b'#', ..] => drop(lines.nested()),
            [b'-', ..] => lines.ruby_statement(page, &start[1..], None),
            [b'/', ..] | [b'!', b'!', b'!', ..] => {}
            [b':', ..] => filter(page, first_word(&start[1..]).0, lines.nested()),
            [b'%' | b'.' | b'#', next, ..]
                if next.is_ascii_alphanumeric() || b"_-".contains(next) =>
            {
                if let Some(rest) = element(page, start) {
                    lines.finish_line(rest);
                    content(page, &mut lines, rest);
                }
            }
            _ => content(page, &mut lines, start),
        }
    }
}

fn filter<'a>(page: &mut Page<'a>, name: &str, text: &'a str) {
    match name {
        "javascript" => script(page, text, None),
        "ruby" => page.write(&[text, "\n"]),
        _ => interpolated(page, text, Escaping::Html, None),
    }
}

/// What follows a tag, or a line without one.
fn content<'a>(page: &mut Page<'a>, lines: &mut Lines<'a>, start: &'a str) {
    let (escaping, rest) = match start.as_bytes() {
        [b'!', b'=' | b' ' | b'~', ..] => (Escaping::Off, &start[1..]),
        [b'&', b'=' | b' ' | b'~', ..] => (Escaping::Html, &start[1..]),
        _ => (Escaping::Html, start),
    };
    match rest
        .strip_prefix(['=', '~'])
        .filter(|it| !it.starts_with('='))
    {
        Some(code) => {
            // The fix writes `&=`, because outside Rails, older releases of Haml do not escape a
            // plain `=`.
            page.offer_marker_fix(line(code), "!=", "&=");
            lines.ruby_statement(page, code, Some(escaping));
        }
        None => interpolated(page, line(rest), escaping, None),
    }
}

/// Reads `%name.class{ attributes }`, and returns what follows.
fn element<'a>(page: &mut Page<'a>, start: &'a str) -> Option<&'a str> {
    let (head, mut rest) = leading(start, |it| is_word(it) || "%.#:-".contains(it));
    let name = head.strip_prefix('%').map_or("div", |it| first_word(it).0);
    loop {
        let closer = match rest.bytes().next() {
            Some(b'{') => "}",
            Some(b'(') => ")",
            Some(b'[') => "]",
            _ => return Some(rest.trim_start_matches(['<', '>', '/'])),
        };
        let (inside, after) = page.until_code(&rest[1..], closer)?;
        page.set_position(consumed(rest, after));
        match closer {
            "}" => items(inside).for_each(|it| attribute(page, name, it)),
            ")" => drop(super::slim::attributes(page, name, inside, true)),
            _ => {}
        }
        rest = after;
    }
}

/// `name: code`, `:name => code`, or code that gives a hash.
fn attribute(page: &mut Page, element: &str, entry: &str) {
    let (name, rest) = leading(entry, |it| is_word(it) || "\"'-".contains(it));
    let labelled = rest
        .strip_prefix(':')
        .filter(|it| !name.is_empty() && !it.starts_with(':'));
    let (name, code) = match (labelled, split_outside(entry, "=>")) {
        (Some(code), _) => (name, code),
        (None, Some(pair)) => pair,
        (None, None) => ("", entry.trim_start_matches('*')),
    };
    page.attribute(
        element,
        name.trim_matches([':', '"', '\'', ' ']),
        Escaping::Html,
        code,
    );
}
