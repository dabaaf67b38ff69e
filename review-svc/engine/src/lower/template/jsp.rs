//! JSP: scriptlets, the expression language, and the standard tags.

use super::expression::{Dialect, translate};
use super::generate::{literal, map, variable};
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::slices::{consumed, first_word, has_any, leading};
use super::tags::{self, Tag};
use crate::Language;
use crate::lower::words::is_word;

/// The objects that every page has.
const IMPLICIT_OBJECTS: &str = "HttpServletRequest request; HttpServletResponse response; \
    HttpSession session; JspWriter out; PageContext pageContext; ServletContext application;\n";

/// Scopes whose attributes are taken to be the template's values.
const SCOPES: [&str; 3] = ["$requestScope.", "$pageScope.", "$sessionScope."];

pub fn read(page: &mut Page) {
    page.begin(Language::Java);
    let usual = declarations(page);
    page.program.anchor = 0..0;
    page.write(&["void __template(Object __context) {\n", IMPLICIT_OBJECTS]);
    page.read_names_from_context();
    if is_fragment(page) {
        page.program.renamed = Some(("param", "includeParam"));
    }
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["<", "${", "\\$"]) {
        rest = piece(page, start, usual).unwrap_or_else(|| page.pass_as_text(start, 1));
    }
    page.end_with("\n}}\n");
}

/// Writes the imports and the class's members. Returns how the page escapes a plain output.
fn declarations(page: &mut Page) -> Escaping {
    let (mut members, mut usual, mut rest) = (Vec::new(), Escaping::Never, page.source);
    while let Some(at) = rest.find("<%")
        && let closer = if rest[at..].starts_with("<%--") {
            "--%>"
        } else {
            "%>"
        }
        && let Some((code, after)) = page.until(&rest[at + 2..], closer)
    {
        members.extend(code.strip_prefix('!'));
        let directive =
            tags::read(consumed(&rest[at + 1..], after)).filter(|_| code.starts_with('@'));
        for (name, value) in directive.map(|it| it.0.attributes).unwrap_or_default() {
            if name == "import" {
                let classes = value.split(',').filter(|it| !it.trim().is_empty());
                classes.for_each(|it| page.write(&["import ", it.trim_end_matches(';'), ";\n"]));
            } else if name == "contentType" && (value.contains("json") || value.contains("plain")) {
                usual = Escaping::Contextual;
            }
        }
        rest = after;
    }
    page.write(&["class Page__ {\n"]);
    members.into_iter().for_each(|it| page.write(&[it, "\n"]));
    usual
}

fn piece<'a>(page: &mut Page<'a>, rest: &'a str, usual: Escaping) -> Option<&'a str> {
    if let Some(escaped) = rest.strip_prefix('\\') {
        return Some(page.pass_as_text(escaped, 1));
    } else if rest.starts_with("<%--") {
        return page.until(rest, "--%>").map(|it| it.1);
    } else if rest.starts_with("${") {
        let [tag, code, after] = page.delimited(rest, 2, "}")?;
        let value = expression(page, code);
        // `fn:escapeXml` is treated like `<c:out>`.
        match value.strip_prefix("__page_helper.escapeXml") {
            Some(inner) if code.matches('(').count() == 1 => {
                page.output(tag, Escaping::Html, inner)
            }
            _ => page.output(tag, usual, &value),
        }
        return Some(after);
    } else if let Some(inside) = rest.strip_prefix("<%") {
        let (code, after) = page.until(inside, "%>")?;
        let tag = consumed(rest, after);
        page.set_position(tag);
        match code.split_at_checked(1) {
            Some(("=", value)) => page.output(tag, usual, value),
            Some(("@", directive)) if first_word(directive).0 == "include" => {
                let file = tags::read(&tag[1..])?.0.get("file")?;
                page.write(&["__page_include(", &literal(file), ");\n"]);
            }
            Some(("@" | "!", _)) => {}
            _ => page.write(&[code, "\n"]),
        }
        return Some(after);
    }
    let (prefix, name) = leading(rest[1..].trim_start_matches('/'), is_word);
    (!prefix.is_empty() && name.starts_with(':')).then_some(())?;
    let (tag, after) = page.tag(rest, code_length)?;
    action(page, &tag);
    Some(after)
}

fn code_length(text: &str) -> Option<usize> {
    let scriptlet = || text.find("%>").map_or(text.len(), |it| it + 2);
    (text.starts_with("<%=").then(scriptlet)).or_else(|| tags::braced(text, "${"))
}

fn expression(page: &mut Page, code: &str) -> String {
    let mut value = translate(page, code, Dialect::Java).into_code();
    for scope in SCOPES {
        value = value.replace(scope, "$");
    }
    value
}

/// Whether the file can only be included, so that its parameters come from other pages.
fn is_fragment(page: &Page) -> bool {
    page.path.contains("WEB-INF") && !has_any(page.source, &["<html", "<body", "<HTML", "<form"])
}

/// An attribute's value, which is text with expressions in it.
fn value<'a>(page: &mut Page<'a>, mut rest: &'a str) -> std::borrow::Cow<'a, str> {
    if let Some(code) = rest
        .trim()
        .strip_prefix("<%=")
        .and_then(|it| it.strip_suffix("%>"))
    {
        return if code.contains("\\\"") {
            code.replace("\\\"", "\"").into()
        } else {
            code.into()
        };
    }
    let mut parts = Vec::new();
    while let Some((text, inside)) = rest.split_once("${")
        && let Some((code, after)) = page.until_code(inside, "}")
    {
        parts.extend((!text.is_empty()).then(|| literal(text)));
        parts.push(expression(
            page,
            &code.replace("\\\"", "\"").replace("\\'", "'"),
        ));
        rest = after;
    }
    parts.extend((!rest.is_empty() || parts.is_empty()).then(|| literal(rest)));
    parts.join(" + ").into()
}

fn action<'a>(page: &mut Page<'a>, tag: &Tag<'a>) {
    let (prefix, name) = tag.name.split_once(':').unwrap_or_default();
    if prefix.starts_with('/') {
        return page.close(name);
    }
    let mut get = |name| tag.get(name).map(|it| value(page, it));
    let is_off = |name| {
        tag.get(name)
            .is_some_and(|it| it.eq_ignore_ascii_case("false"))
    };
    let escaping = match ["escapeXml", "escapeHtml", "escape", "filter"]
        .into_iter()
        .any(is_off)
    {
        true => Escaping::Off,
        false => Escaping::Html,
    };
    let target = variable(tag.get("var").unwrap_or("_"));
    match name {
        "out" if let Some(value) = get("value") => page.output(tag.whole, escaping, &value),
        // Struts.
        "property" if let Some(code) = tag.get("value").filter(|_| escaping == Escaping::Off) => {
            let code = code.trim_start_matches("%{").trim_end_matches('}');
            let value = expression(page, code.trim_start_matches('#'));
            page.output(tag.whole, escaping, &value);
        }
        "write" if let Some(bean) = tag.get("name") => {
            let path = tag.get("property").map(|it| format!("{bean}.{it}"));
            let value = expression(page, path.as_deref().unwrap_or(bean));
            page.output(tag.whole, escaping, &value);
        }
        "set" => {
            let value = get("value").unwrap_or("\"\"".into());
            page.write(&[&target, " = ", &value, ";\n"]);
        }
        "if" | "when" | "otherwise" if !tag.is_empty() => {
            let test = get("test").filter(|it| !it.contains('"') || it.starts_with('('));
            page.open(
                name,
                &["if (", test.as_deref().unwrap_or(UNKNOWN_CONDITION), ")"],
            );
        }
        "forEach" | "forTokens" if !tag.is_empty() => {
            let items = get("items").unwrap_or("0".into());
            page.open(name, &["while (", UNKNOWN_CONDITION, ")"]);
            page.write(&[&target, " = __page_element(", &items, ");\n"]);
        }
        "include" | "forward" | "import" if let Some(file) = get("page").or_else(|| get("url")) => {
            page.write(&["__page_include(", &file, ");\n"]);
        }
        // These fill in a message or an address, and escape nothing.
        "param" | "url" if name == "url" || prefix == "fmt" => {
            let value = get("value").unwrap_or("\"\"".into());
            match tag.get("var") {
                Some(_) => page.write(&[&target, " = ", &value, ";\n"]),
                None if prefix == "c" || prefix == "fmt" => {
                    page.output(tag.whole, Escaping::Never, &value)
                }
                None => page.placeholder(tag.whole),
            }
        }
        "choose" | "param" => {}
        _ if tag.get("var").is_some() => page.write(&[&target, " = \"\";\n"]),
        _ => custom(page, tag, prefix, name),
    }
}

/// A tag of the project's own may be a file that is rendered with the tag's attributes.
fn custom<'a>(page: &mut Page<'a>, tag: &Tag<'a>, prefix: &str, name: &str) {
    let computed = |it: &&(&str, &str)| it.1.contains("${") || it.1.starts_with("<%=");
    let attributes = tag.attributes.iter().filter(computed);
    let values: Vec<_> = attributes.map(|it| (it.0, value(page, it.1))).collect();
    if !values.is_empty() {
        let is_standard = matches!(prefix, "c" | "fmt" | "jsp" | "form" | "spring" | "s");
        let function = if is_standard {
            "__page_shown("
        } else {
            "__page_render("
        };
        page.write(&[
            function,
            &literal(&format!("{name}.tag")),
            ", ",
            &map(values),
            ");\n",
        ]);
    }
    if tag.is_empty() {
        page.placeholder(tag.whole);
    }
}
