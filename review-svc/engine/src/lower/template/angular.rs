//! Angular's templates, in a file of their own or inside their component.
//!
//! Angular sanitizes values that are bound to `innerHTML` and to URLs, unless the component or a
//! pipe marks them as trusted. So this finds the data that a template passes to those.

use super::generate::literal;
use super::page::{Escaping, Page};
use super::slices::{before_any, consumed, find_outside, first_word, leading, split_outside};
use super::tags::{self, Tag, pascal_case};
use super::vue::handler;
use crate::Language;
use crate::lower::html::HtmlContext;
use crate::lower::words::is_word;

pub fn read(page: &mut Page) {
    let stem = stem(page.path);
    begin(page, stem, &pascal_case(stem));
    page.text(page.source);
    markup(page, page.source);
}

/// Reads each `template:` of a file, as a template of the first class that has one.
pub fn read_inline(page: &mut Page) {
    let mut rest = page.source;
    while let Some((_, after)) = rest.split_once("@Component(")
        && let Some((options, after)) = page.until_code(after, ")")
    {
        rest = after;
        let Some(string) = options.split_once("template:").map(|it| it.1.trim_start()) else {
            continue;
        };
        let quote = string.chars().next().filter(|it| "`'\"".contains(*it));
        let Some((text, _)) = quote.and_then(|it| string[1..].split_once(it)) else {
            continue;
        };
        if page.program.hosts.is_empty() {
            let class = after
                .split_once("class ")
                .map_or("", |it| first_word(it.1).0);
            begin(page, stem(page.path), &pascal_case(class));
        }
        markup(page, text);
    }
}

fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |it| it.0)
}

/// The template is a method of a class that extends the component.
fn begin(page: &mut Page, stem: &str, class: &str) {
    page.program.hosts = vec![Language::TypeScript];
    page.write(&[
        "import * as __module from ",
        &literal(&format!("./{stem}")),
        ";\n",
    ]);
    page.write(&["class View__ extends __module[", &literal(class), "] {\n"]);
    page.write(&["__template(__context) {\nvar __scope = this;\n"]);
    page.write(&["__scope.ngOnInit();\n"]);
    page.read_names_from_context();
    page.end_with("\n}}\n");
}

fn markup<'a>(page: &mut Page<'a>, mut rest: &'a str) {
    while let (_, start) = before_any(rest, &["<", "{{", "@for", "@let ", "@if"])
        && !start.is_empty()
    {
        rest = piece(page, start).unwrap_or(&start[1..]);
    }
}

fn piece<'a>(page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
    if let Some(inside) = rest.strip_prefix("{{") {
        return page.until(inside, "}}").map(|it| it.1);
    } else if let Some(block) = rest.strip_prefix('@') {
        let (keyword, code) = leading(block, is_word);
        let (code, after) = match keyword {
            "let" => page.until_code(code, ";")?,
            _ => page.until_code(code.trim_start().strip_prefix('(')?, ")")?,
        };
        page.set_position(consumed(rest, after));
        declare(page, code);
        return Some(after);
    } else if rest.starts_with("<!--") {
        return page.until(rest, "-->").map(|it| it.1);
    }
    tags::starts(rest).then_some(())?;
    let (tag, after) = page.tag(rest, |_| None)?;
    element(page, &tag);
    Some(after)
}

/// `item of items`, `name = value` and `value as name`.
fn declare(page: &mut Page, code: &str) {
    let code = code.trim();
    let (name, rest) = first_word(code.strip_prefix("let ").unwrap_or(code));
    let clause = |code| split_outside(code, ";").map_or(code, |it| it.0);
    let (name, function, value) = if let Some(list) = rest.strip_prefix("of ") {
        (name, "__page_element(", clause(list))
    } else if let Some(value) = rest.strip_prefix("= ") {
        (name, "(", value)
    } else if let Some((value, name)) = split_outside(code, " as ") {
        (first_word(name).0, "(", clause(value))
    } else {
        return;
    };
    if name.starts_with(|it: char| it.is_alphabetic()) {
        page.write(&["var ", name, " = ", function, piped(value).0, ");\n"]);
    }
}

/// The value before any pipe, and the name of the last pipe.
fn piped(code: &str) -> (&str, &str) {
    let (mut value, mut pipe, mut rest) = (None, "", code);
    while let Some(at) = find_outside(rest, "|") {
        let after = &rest[at + 1..];
        if !after.starts_with('|') {
            value.get_or_insert(consumed(code, &rest[at..]));
            pipe = first_word(after).0;
        }
        rest = after.trim_start_matches('|');
    }
    let value = value.unwrap_or(code);
    // A pipe with arguments inside parentheses is not valid JavaScript.
    let has_arguments = value
        .replace("||", "")
        .split('|')
        .skip(1)
        .any(|it| it.contains(':'));
    (if has_arguments { "null" } else { value }, pipe)
}

fn element(page: &mut Page, tag: &Tag) {
    let structural = tag.attributes.iter().filter(|it| it.0.starts_with('*'));
    structural.for_each(|it| declare(page, it.1));
    for &(name, code) in tag.attributes.iter().filter(|it| !it.1.trim().is_empty()) {
        page.set_position(code);
        let Some(property) = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) else {
            if name.starts_with('(') {
                handler(page, code);
            }
            continue;
        };
        let (value, pipe) = piped(code);
        let pipe = pipe.to_ascii_lowercase();
        let is_trusted = ["safe", "trust", "bypass", "nosanit"]
            .iter()
            .any(|it| pipe.starts_with(it));
        match property.to_ascii_lowercase().as_str() {
            "innerhtml" | "outerhtml" | "srcdoc" if is_trusted => {
                page.output_in(HtmlContext::Text, Escaping::Off, value)
            }
            _ if is_trusted => page.attribute(tag.name, property, Escaping::Html, value),
            _ => page.evaluate(value),
        }
    }
}
