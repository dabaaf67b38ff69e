//! Svelte's components.

use super::page::{Escaping, Page};
use super::slices::{find_outside, first_word, items, leading, split_outside};
use super::tags::{self, Tag};
use super::vue::{after_opaque, render, scripts_of};
use crate::lower::html::HtmlContext;
use crate::lower::words::is_word;

pub fn read(page: &mut Page) {
    let (elements, language) = scripts_of(page);
    let is_module = |it: &Tag| it.get("context").or(it.get("module")).is_some();
    for element in elements.iter().filter(|it| is_module(&it.tag)) {
        page.write(&[&page.source[element.content.clone()], "\n;"]);
    }
    page.begin(language);
    for element in elements.iter().filter(|it| !is_module(&it.tag)) {
        instance_script(page, &page.source[element.content.clone()]);
    }
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["<", "{"]) {
        rest = piece(page, start).unwrap_or_else(|| page.pass_as_text(start, 1));
    }
}

/// `export let name` declares a property.
fn instance_script(page: &mut Page, mut rest: &str) {
    while let Some((before, after)) = rest.split_once("export let ") {
        let name;
        (name, rest) = leading(after, is_word);
        page.set_position(name);
        page.write(&[before, "let ", name, " = __context.", name, ", __default"]);
    }
    page.write(&[rest, "\n;"]);
}

fn piece<'a>(page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
    if rest.starts_with('{') {
        let [tag, code, after] = page.delimited(rest, 1, "}")?;
        page.set_position(tag);
        match code.trim_start().split_at_checked(1) {
            Some(("#" | ":" | "@", code)) => keyword(page, code),
            Some(("/", name)) if !name.starts_with(['*', '/']) => page.close(name.trim()),
            Some(("/", _)) => {}
            _ => page.evaluate(code),
        }
        return Some(after);
    } else if let Some(after) = after_opaque(page, rest) {
        return Some(after);
    }
    tags::starts(rest).then_some(())?;
    let (tag, after) = page.tag(rest, |it| tags::braced(it, "{"))?;
    element(page, &tag);
    Some(after)
}

fn keyword<'a>(page: &mut Page<'a>, code: &'a str) {
    match first_word(code) {
        ("html", value) => {
            page.offer_marker_fix(value.trim_start(), "@html", "");
            page.output_in(HtmlContext::Text, Escaping::Off, value);
        }
        ("const", declaration) => page.write(&["var ", declaration, ";\n"]),
        ("if", test) => page.open("if", &["if (", test, "\n)"]),
        ("else", rest) => page.else_branch(rest.strip_prefix("if")),
        ("each", rest) => {
            let (list, names) = split_outside(rest, " as ").unwrap_or((rest, ""));
            let names = names.rsplit_once(" as ").map_or(names, |it| it.1);
            let names = &names[..find_outside(names, "(").unwrap_or(names.len())];
            let name = items(names).next().unwrap_or("__item");
            page.open(
                "each",
                &["for (const ", name, " of [__page_element(", list, ")])"],
            );
        }
        ("await", rest) => {
            let rest = split_outside(rest, " catch").map_or(rest, |it| it.0);
            let (promise, name) = split_outside(rest, " then").unwrap_or((rest, ""));
            page.write(&["var __awaited = ", promise, ";\n"]);
            awaited(page, name.trim());
        }
        ("then", name) => awaited(page, name),
        ("snippet", head) => page.open("snippet", &["function ", head]),
        ("render" | "key", value) => page.evaluate(value),
        _ => {}
    }
}

fn awaited(page: &mut Page, name: &str) {
    if !name.is_empty() {
        page.write(&["var ", name, " = __awaited;\n"]);
    }
}

fn element(page: &mut Page, tag: &Tag) {
    let mut properties = Vec::new();
    for &(name, value) in &tag.attributes {
        let Some((name, code)) =
            (braced(value).map(|it| (name, it))).or(braced(name).map(|it| (it, it)))
        else {
            continue;
        };
        page.set_position(code);
        match name {
            _ if code.trim_start().starts_with(['.', '@', '/']) => {}
            "bind:innerHTML" => page.output_in(HtmlContext::Text, Escaping::Off, code),
            _ if tag.name.starts_with(char::is_uppercase) => properties.push((name, code)),
            // A handler is a function here, and never text.
            _ if name.starts_with("on") => page.evaluate(code),
            _ => page.attribute(tag.name, name, Escaping::Html, code),
        }
    }
    page.set_position(tag.whole);
    render(page, &format!("{}.svelte", tag.name), &properties);
}

/// The code, if all of a value is one expression in braces.
fn braced(value: &str) -> Option<&str> {
    let inside = value.strip_prefix('{')?;
    let end = find_outside(inside, "}").filter(|it| it + 1 == inside.len())?;
    Some(&inside[..end])
}
