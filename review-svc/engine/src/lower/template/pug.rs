//! Pug, once called Jade.

use super::generate::{identifier, literal};
use super::indented::{Lines, interpolated, line, script};
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::slices::{consumed, find_outside, items, leading, split_outside};
use crate::Language;
use crate::lower::html::{HtmlContext, is_executable_type};
use crate::lower::words::is_word;

const RAW: Option<(&str, &str)> = Some(("!{", "}"));

pub fn read(page: &mut Page) {
    page.begin(Language::JavaScript);
    page.read_names_from_context();
    let mut lines = Lines::new(page.source);
    while let Some(start) = lines.advance(page, |_| false) {
        let text = line(start).trim_end();
        match text.as_bytes() {
            [b'/', b'/', ..] | [b':', ..] => drop(lines.nested()),
            [b'-'] => page.write(&[lines.nested(), "\n;"]),
            [b'-', ..] if lines.has_nested() && !text.ends_with(['{', '[', '(', ',', ';']) => {
                open(page, &mut lines, &[&text[1..]]);
            }
            [b'-', ..] => page.write(&[&text[1..], "\n"]),
            [b'|' | b'<', ..] => interpolated(page, text, Escaping::Html, RAW),
            _ if keyword(page, &mut lines, text) => {}
            _ => drop(element(page, &mut lines, start)),
        }
    }
}

fn open(page: &mut Page, lines: &mut Lines, head: &[&str]) {
    page.write(head);
    page.write(&["\n{\n"]);
    lines.open("}\n");
}

/// Returns whether the line starts with a keyword.
fn keyword(page: &mut Page, lines: &mut Lines, text: &str) -> bool {
    let (word, rest) = leading(text, |it| is_word(it) || it == '-');
    let code = rest.trim();
    match word {
        "if" | "while" => open(page, lines, &[word, " (", code, "\n)"]),
        "unless" => open(page, lines, &["if (!(", code, "\n))"]),
        // It may follow a loop, which JavaScript does not allow.
        "else" => open(
            page,
            lines,
            &[
                "if (",
                code.strip_prefix("if").unwrap_or(UNKNOWN_CONDITION),
                "\n)",
            ],
        ),
        "each" | "for" => {
            let Some((names, list)) = split_outside(code, " in ").or(split_outside(code, " of "))
            else {
                return false;
            };
            let name = items(names).next().unwrap_or("__item");
            open(
                page,
                lines,
                &["for (const ", name, " of [__page_element(", list, "\n)])"],
            );
        }
        "case" => page.evaluate(code),
        "include" | "extends" if rest.starts_with(' ') => {
            page.write(&["__page_include(", &literal(code), ");\n"]);
        }
        "mixin" => {
            let (name, parameters) = leading(code, |it| is_word(it) || it == '-');
            let parameters = if parameters.is_empty() {
                "()"
            } else {
                parameters
            };
            open(
                page,
                lines,
                &["function __macro_", &identifier(name), parameters],
            );
        }
        "when" | "default" | "block" | "append" | "prepend" | "doctype" | "yield" | "include" => {}
        _ => return false,
    }
    true
}

/// Tags or calls of mixins with `:` between them, and then an output or text.
fn element<'a>(page: &mut Page<'a>, lines: &mut Lines<'a>, mut rest: &'a str) -> Option<()> {
    let (mut name, mut is_data) = ("", false);
    loop {
        let is_name = |it: char| is_word(it) || it == '-';
        rest = match rest.as_bytes() {
            [b'+', ..] => {
                let (mixin, after) = leading(rest[1..].trim_start_matches(' '), is_name);
                let call = after
                    .starts_with('(')
                    .then(|| page.delimited(after, 1, ")"));
                let [arguments, _, after] = call.unwrap_or(Some(["()", "", after]))?;
                page.write(&["__macro_", &identifier(mixin), arguments, ";\n"]);
                after
            }
            [b'(', ..] => {
                let (inside, after) = page.until_code(&rest[1..], ")")?;
                is_data = inside.contains("type") && !is_executable_type(inside);
                attributes(page, name, inside);
                after
            }
            [b'&', ..] if let Some(code) = rest.strip_prefix("&attributes(") => {
                let (code, after) = page.until_code(code, ")")?;
                page.evaluate(code);
                after
            }
            [b':', b' ', ..] => rest[1..].trim_start_matches(' '),
            [b'.' | b'#', next, ..] if is_name(char::from(*next)) && next.is_ascii() => {
                leading(&rest[1..], is_name).1
            }
            [first, ..] if first.is_ascii_alphabetic() => {
                (name, rest) = leading(rest, is_name);
                rest
            }
            _ => break,
        };
    }
    lines.finish_line(rest);
    let context = if name == "script" && !is_data {
        HtmlContext::Script
    } else {
        HtmlContext::Text
    };
    match line(rest).trim_end() {
        "." if context == HtmlContext::Script => script(page, lines.nested(), RAW),
        "." => interpolated(page, lines.nested(), Escaping::Html, RAW),
        text if let Some(code) = text.strip_prefix("!=") => {
            page.offer_marker_fix(code, "!=", "=");
            page.output_in(context, Escaping::Off, code.trim_end_matches(';'))
        }
        text if let Some(code) = text.strip_prefix('=') => {
            page.output_in(context, Escaping::Html, code.trim_end_matches(';'))
        }
        text => interpolated(page, text, Escaping::Html, RAW),
    }
    Some(())
}

fn attributes(page: &mut Page, element: &str, mut rest: &str) {
    loop {
        let start = rest.trim_start_matches(|it: char| it == ',' || it.is_whitespace());
        let (name, after) = leading(start, |it| !it.is_whitespace() && !",=!".contains(it));
        let (escaping, value) = match after.trim_start() {
            sign if let Some(value) = sign.strip_prefix("!=") => {
                (Escaping::Off, value.trim_start())
            }
            sign if let Some(value) = sign.strip_prefix('=') => {
                (Escaping::Html, value.trim_start())
            }
            _ if name.is_empty() => return,
            _ => {
                rest = after;
                continue;
            }
        };
        rest = after_value(value);
        page.set_position(consumed(value, rest));
        page.attribute(element, name, escaping, consumed(value, rest));
    }
}

/// A value ends at a comma, or at a space that no operator stands next to.
fn after_value(value: &str) -> &str {
    let (is_operator, mut rest) = (|it: char| "+-*/%?:|&=<>!.".contains(it), value);
    loop {
        let (word, after) = leading(rest, |it| !it.is_whitespace() && !",([{'\"`".contains(it));
        rest = match after.bytes().next() {
            Some(b',') | None => return after,
            Some(opener @ (b'(' | b'[' | b'{')) => {
                let closer = [(b'(', ")"), (b'[', "]")]
                    .into_iter()
                    .find(|it| it.0 == opener);
                let end = find_outside(&after[1..], closer.map_or("}", |it| it.1));
                &after[end.map_or(after.len(), |it| it + 2)..]
            }
            Some(b'\'' | b'"' | b'`') => {
                super::tokens::after_string(&after[1..], char::from(after.as_bytes()[0]))
                    .unwrap_or(&after[after.len()..])
            }
            _ => {
                let next = after.trim_start();
                let is_name = next.starts_with(':') && next[1..].starts_with(char::is_alphabetic);
                if !word.ends_with(is_operator) && (is_name || !next.starts_with(is_operator)) {
                    return after;
                }
                next
            }
        };
    }
}
