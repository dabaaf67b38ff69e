//! Thymeleaf.

use super::expression::{Dialect, Parser};
use super::generate::{literal, map, variable};
use super::page::{Escaping, Page};
use super::slices::{before_any, consumed, find_outside, items, range_in, split_outside};
use super::tags::{self, Tag};
use crate::Language;
use crate::lower::html::HtmlContext;

pub fn read(page: &mut Page) {
    page.begin_translation(&[Language::Java]);
    let (mut rest, mut in_script) = (page.source, Escaping::Html);
    while let Some(start) = page.text_before(rest, &["<", "[[", "[("]) {
        let after = match start.starts_with('<') {
            true => element(page, start, &mut in_script),
            false => inlined(page, start, in_script),
        };
        rest = after.unwrap_or_else(|| page.pass_as_text(start, 1));
    }
}

/// `[[${x}]]` and `[(${x})]`.
fn inlined<'a>(page: &mut Page<'a>, rest: &'a str, in_script: Escaping) -> Option<&'a str> {
    let signs = ["${", "#{", "*{", "@{"];
    signs
        .iter()
        .any(|it| rest[2..].trim_start().starts_with(it))
        .then_some(())?;
    let (closer, escaping) = match (rest.starts_with("[("), page.html_context()) {
        (true, _) => (")]", Escaping::Off),
        (false, HtmlContext::Script) => ("]]", in_script),
        (false, _) => ("]]", Escaping::Html),
    };
    let [tag, code, after] = page.delimited(rest, 2, closer)?;
    let value = standard_expression(page, code);
    page.output(tag, escaping, &value);
    Some(after)
}

/// Translates a Thymeleaf standard expression into the concatenation of its `${...}` parts. It
/// skips a conditional's test, and a link's parameters, which are encoded.
fn standard_expression(page: &mut Page, code: &str) -> String {
    let chosen = split_outside(code, "?").filter(|it| !it.1.starts_with(':'));
    let mut rest = chosen.map_or(code, |it| it.1).trim();
    let mut parts = Vec::new();
    while let (text, start) = before_any(rest, &["${", "*{", "@{"])
        && let Some(end) = start.get(2..).and_then(|it| find_outside(it, "}"))
    {
        let inside = start[2..end + 2].trim_start_matches('{');
        let inside = if start[2..].starts_with('{') {
            inside.trim_end_matches('}')
        } else {
            inside
        };
        parts.extend(
            (!text.trim_matches(['|', ' ', '(']).is_empty())
                .then(|| literal(text.trim_start_matches(['|', '\'']))),
        );
        parts.push(
            match (
                &start[..1],
                Parser::new(inside, Dialect::Java).and_then(|mut it| it.whole()),
            ) {
                ("@", _) => literal("/path"),
                ("*", Some(term)) if term.code.starts_with('$') => {
                    format!("__object.{}", &term.code[1..])
                }
                (_, Some(term)) => term.into_code(),
                // `__${x}__` makes the expression's text at run time.
                (_, None) if inside.contains("__") => "null".to_owned(),
                (_, None) => {
                    page.fault(inside);
                    "null".to_owned()
                }
            },
        );
        rest = &start[end + 3..];
    }
    if parts.is_empty() {
        literal("")
    } else {
        parts.join(" + ")
    }
}

fn element<'a>(page: &mut Page<'a>, rest: &'a str, in_script: &mut Escaping) -> Option<&'a str> {
    if rest.starts_with("<!--") && !rest.starts_with("<!--/*/") {
        return page.until(rest, "-->").map(|it| it.1);
    }
    (tags::starts(rest) && page.html_context() == HtmlContext::Text).then_some(())?;
    let (tag, after) = page.tag(rest, |_| None)?;
    *in_script = match attribute(&tag, "inline") {
        Some("javascript") => Escaping::Contextual,
        _ => Escaping::Html,
    };
    declare(page, &tag);
    for &(name, code) in &tag.attributes {
        page.set_position(code);
        if own_name(name) == Some("utext") && !matches!(tag.name, "script" | "style") {
            let ends = range_in(page.source, name).zip(range_in(page.source, code));
            let whole = ends.and_then(|(name, code)| page.source.get(name.start..=code.end));
            page.offer_escaping_fix(whole.unwrap_or_default());
        }
        match own_name(name) {
            None | Some("each" | "with" | "object" | "fragment" | "inline") => {}
            Some("insert" | "replace" | "include" | "decorate" | "decorator") => {
                include(page, code)
            }
            Some(name) => {
                let value = standard_expression(page, code);
                match name {
                    "utext" => page.output_in(HtmlContext::Text, Escaping::Off, &value),
                    "text" if tag.name == "script" => {
                        page.output_in(HtmlContext::Script, Escaping::Html, &value)
                    }
                    // Thymeleaf refuses text in an event handler, or writes it as a literal.
                    _ if name.starts_with("on") => page.evaluate(&value),
                    _ => page.attribute(tag.name, name, Escaping::Html, &value),
                }
            }
        }
    }
    page.text(consumed(rest, after));
    Some(after)
}

fn own_name(name: &str) -> Option<&str> {
    ["th:", "data-th-", "layout:"]
        .iter()
        .find_map(|it| name.strip_prefix(it))
}

fn attribute<'a>(tag: &Tag<'a>, name: &str) -> Option<&'a str> {
    let found = tag
        .attributes
        .iter()
        .find(|it| own_name(it.0) == Some(name));
    found.map(|it| it.1)
}

fn declare(page: &mut Page, tag: &Tag) {
    if let Some((names, list)) = attribute(tag, "each").and_then(|it| it.split_once(':')) {
        let (name, list) = (
            items(names).next().unwrap_or_default(),
            standard_expression(page, list),
        );
        page.write(&["var ", &variable(name), " = __page_element(", &list, ");\n"]);
    }
    if let Some(code) = attribute(tag, "object") {
        let value = standard_expression(page, code);
        page.write(&["var __object = ", &value, ";\n"]);
    }
    for (name, code) in
        items(attribute(tag, "with").unwrap_or_default()).filter_map(|it| it.split_once('='))
    {
        let value = standard_expression(page, code);
        page.write(&["var ", &variable(name.trim()), " = ", &value, ";\n"]);
    }
    // The arguments of a fragment come by position, or by name.
    let parameters = attribute(tag, "fragment").and_then(|it| it.split_once('('));
    let parameters = items(parameters.map_or("", |it| it.1.trim_end_matches([')', ' '])));
    for (position, name) in parameters.map(variable).enumerate() {
        page.write(&[&format!("var {name} = __context._{position} || {name};\n")]);
    }
}

/// `~{file :: fragment(arguments)}`.
fn include(page: &mut Page, code: &str) {
    let code = code.trim().trim_start_matches("~{");
    let (file, rest) = before_any(code, &["::", "(", "}"]);
    let listed = rest.split_once('(').and_then(|it| split_outside(it.1, ")"));
    let arguments = items(listed.map_or("", |it| it.0))
        .enumerate()
        .map(|(position, it)| match split_outside(it, "=") {
            Some((name, code)) => (name.trim().to_owned(), standard_expression(page, code)),
            None => (format!("_{position}"), standard_expression(page, it)),
        });
    let arguments = map(arguments.collect::<Vec<_>>());
    if !matches!(file.trim(), "" | "this") {
        page.write(&[
            "__page_include(",
            &literal(file.trim()),
            ", ",
            &arguments,
            ");\n",
        ]);
    }
}
