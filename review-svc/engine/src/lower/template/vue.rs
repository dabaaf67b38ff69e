//! Vue's single-file components.

use super::generate::literal;
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::scripts::{self, Element};
use super::slices::{consumed, find_outside, first_word, items, leading, split_outside};
use super::tags::{self, Tag, camel_case, pascal_case};
use crate::Language;
use crate::lower::html::HtmlContext;
use crate::lower::words::is_word;

/// The options that run before a component is shown, or soon after.
const HOOKS: [&str; 5] = ["created", "beforeMount", "mounted", "activated", "fetch"];

/// The scripts of a component, and the language that they are in.
pub fn scripts_of<'a>(page: &mut Page<'a>) -> (Vec<Element<'a>>, Language) {
    let elements = scripts::elements(page.source);
    page.program.is_component = true;
    let is_typed = |it: &Element| it.tag.get("lang").is_some_and(|it| it.starts_with('t'));
    let language = match elements.iter().any(is_typed) {
        true => Language::TypeScript,
        false => Language::JavaScript,
    };
    (elements, language)
}

pub fn read(page: &mut Page) {
    let (elements, language) = scripts_of(page);
    let (setup, plain): (Vec<_>, Vec<_>) = elements
        .iter()
        .partition(|it| it.tag.get("setup").is_some());
    let mut options = "";
    for element in plain {
        let code = &page.source[element.content.clone()];
        page.set_position(element.tag.whole);
        match exported_options(code) {
            Some((before, after, found)) if options.is_empty() => {
                page.write(&[
                    before,
                    "const __options = ",
                    after,
                    "\n;export default __options;\n",
                ]);
                options = found;
            }
            _ => page.write(&[code, "\n;"]),
        }
    }
    page.begin(language);
    page.write(&["var __scope = __context;\n"]);
    for element in setup {
        page.write(&[&page.source[element.content.clone()], "\n;"]);
    }
    fill_scope(page, options);
    page.read_names_from_context();
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["<", "{{"]) {
        rest = piece(page, start).unwrap_or_else(|| page.pass_as_text(start, 1));
    }
}

/// The code before `export default`, the code after it, and the inside of the object there.
fn exported_options(code: &str) -> Option<(&str, &str, &str)> {
    let (before, after) = code.rsplit_once("export default")?;
    let (_, object) = leading(after, |it| {
        is_word(it) || it.is_whitespace() || ".(".contains(it)
    });
    let inside = object
        .strip_prefix('{')
        .filter(|_| !matches!(first_word(after).0, "class" | "function"))?;
    Some((
        before,
        after,
        &inside[..find_outside(inside, "}").unwrap_or(inside.len())],
    ))
}

/// The entries of an object's inside: each name, and the code after it.
fn entries(inside: &str) -> impl Iterator<Item = (&str, &str)> {
    items(inside).filter_map(|mut entry| {
        while let Some(closer) = [("//", "\n"), ("/*", "*/")]
            .iter()
            .find(|it| entry.starts_with(it.0))
        {
            entry = entry.split_once(closer.1)?.1.trim_start();
        }
        let (name, rest) = leading(entry.trim_start_matches("async "), is_word);
        name.starts_with(|it: char| !it.is_ascii_digit())
            .then_some((name, rest))
    })
}

/// The inside of the object that starts after the first `opener`.
fn object_after<'a>(code: &'a str, opener: &str) -> Option<&'a str> {
    let inside = code.split_once(opener)?.1;
    Some(&inside[..find_outside(inside, "}")?])
}

/// Does what Vue does with the options: makes the data, runs the hooks, and computes the rest.
fn fill_scope(page: &mut Page, options: &str) {
    let options: Vec<_> = entries(options).collect();
    let option = |name: &str| options.iter().find(|it| it.0 == name).map(|it| it.1);
    let members = |name| {
        entries(
            option(name)
                .and_then(|it| object_after(it, "{"))
                .unwrap_or_default(),
        )
    };
    for (name, _) in members("methods") {
        page.write(&["__scope.", name, " = __options.methods.", name, ";\n"]);
    }
    for (maker, code) in ["setup", "data"]
        .into_iter()
        .filter_map(|it| Some((it, option(it)?)))
    {
        page.set_position(code);
        page.write(&["__scope.__run = __options.", maker, ";\n"]);
        page.write(&["var __made = __scope.__run(__context);\n"]);
        let last = code.rfind("return {").map(|at| &code[at..]);
        let made = last
            .and_then(|it| object_after(it, "{"))
            .or_else(|| object_after(code, "({"));
        for (name, _) in entries(made.unwrap_or_default()) {
            page.write(&["__scope.", name, " = __made.", name, ";\n"]);
        }
    }
    // Any method may change the data later, so its initial value must not count as a constant.
    let assigning = members("methods").filter(|it| it.1.contains("this."));
    let methods = assigning.map(|it| ("methods.", it.0));
    let hooks = HOOKS.into_iter().filter(|it| option(it).is_some());
    for (group, name) in hooks.map(|it| ("", it)).chain(methods) {
        page.set_position(name);
        page.write(&["__scope.__run = __options.", group, name, ";\n"]);
        page.write(&["if (", UNKNOWN_CONDITION, ") __scope.__run();\n"]);
    }
    for (name, _) in members("computed") {
        page.set_position(name);
        page.write(&["__scope.__run = __options.computed.", name, ";\n"]);
        page.write(&["__scope.", name, " = __scope.__run();\n"]);
    }
}

/// Skips a comment, or an element such as `<script>` that holds no markup. Returns the text after
/// it.
pub fn after_opaque<'a>(page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
    let closer = match leading(&rest[1..], |it| is_word(it) || it == '-').0 {
        "" if rest.starts_with("<!--") => "-->",
        "script" => "</script",
        "style" => "</style",
        "i18n" if rest.starts_with("<i18n>") || rest.starts_with("<i18n l") => "</i18n",
        _ => return None,
    };
    let (inside, _) = page.until(rest, closer)?;
    page.text(inside);
    Some(page.pass_as_text(&rest[inside.len()..], closer.len()))
}

fn piece<'a>(page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
    if let Some(inside) = rest.strip_prefix("{{") {
        let (code, after) = page.until(inside, "}}")?;
        page.set_position(consumed(rest, after));
        page.evaluate(code);
        return Some(after);
    } else if let Some(after) = after_opaque(page, rest) {
        return Some(after);
    }
    tags::starts(rest).then_some(())?;
    let (tag, after) = page.tag(rest, |_| None)?;
    if tag.name == "template" && tag.get("lang").is_some_and(|it| it != "html") {
        page.fault(tag.whole);
    }
    element(page, &tag);
    Some(after)
}

fn element(page: &mut Page, tag: &Tag) {
    if let Some(code) = tag.get("v-for") {
        let split = split_outside(code, " in ").or_else(|| split_outside(code, " of "));
        let (names, list) = split.unwrap_or(("", code));
        let name = items(names.trim().trim_start_matches('(').trim_end_matches(')')).next();
        page.write(&[
            "var ",
            name.unwrap_or("__item"),
            " = __page_element(",
            list,
            ");\n",
        ]);
    }
    let mut properties = Vec::new();
    for &(name, code) in tag.attributes.iter().filter(|it| !it.1.trim().is_empty()) {
        page.set_position(code);
        let bound = name.strip_prefix(':').or(name.strip_prefix("v-bind:"));
        match bound.map(|it| it.split('.').next().unwrap_or(it)) {
            Some("innerHTML" | "inner-html") => {
                page.output_in(HtmlContext::Text, Escaping::Off, code)
            }
            Some(name) if is_component(tag.name) => properties.push((name, code)),
            Some(name) => page.attribute(tag.name, name, Escaping::Html, code),
            None if name == "v-html" => {
                page.offer_marker_fix(code, "v-html=\"", "v-text=\"");
                page.output_in(HtmlContext::Text, Escaping::Off, code);
            }
            None if name.starts_with('@') || name.starts_with("v-on:") => handler(page, code),
            None if matches!(name, "v-if" | "v-else-if" | "v-show" | "v-text") => {
                page.evaluate(code)
            }
            None => {}
        }
    }
    page.set_position(tag.whole);
    render(page, &format!("{}.vue", pascal_case(tag.name)), &properties);
}

/// Statements that an event runs.
pub fn handler(page: &mut Page, code: &str) {
    match first_word(code) {
        ("function", _) => page.evaluate(code),
        // A method may have the name of a keyword.
        ("delete" | "continue" | "new" | "import" | "export" | "switch", rest)
            if rest.starts_with('(') =>
        {
            page.write(&["if (", UNKNOWN_CONDITION, ") __scope.", code, "\n;"]);
        }
        _ => page.write(&["if (", UNKNOWN_CONDITION, ") {\n", code, "\n}\n"]),
    }
}

fn is_component(element: &str) -> bool {
    element.contains('-') || element.starts_with(char::is_uppercase)
}

/// Renders a child component with its properties.
pub fn render(page: &mut Page, file: &str, properties: &[(&str, &str)]) {
    if properties.is_empty() {
        return;
    }
    page.write(&["__page_render(", &literal(file), ", {"]);
    for (name, code) in properties {
        page.write(&[&literal(&camel_case(name)), ": (", code, "\n), "]);
    }
    page.write(&["});\n"]);
}
