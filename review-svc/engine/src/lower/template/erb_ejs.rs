//! ERB and EJS, which put the host language between `<%` and `%>`.

use super::page::{Escaping, Page};
use super::slices::{consumed, first_word};
use super::tags::pascal_case;
use crate::Language;
use crate::lower::words::is_word;

/// Begins a Ruby template, which is a method of an object that has the application's helpers.
pub fn begin_ruby(page: &mut Page) {
    let mut directories = page.path.rsplit('/').skip(1);
    let own = pascal_case(&directories.next().unwrap_or_default().replace('_', "-"));
    page.write(&["class View__\ninclude ApplicationHelper\n"]);
    if own.starts_with(|it: char| it.is_ascii_uppercase()) {
        page.write(&["include ", &own, "Helper\n"]);
    }
    page.begin(Language::Ruby);
    // Rails passes a whole page its values as instance variables.
    let name = page.path.rsplit('/').next().unwrap_or_default();
    if name.starts_with('_') || !is_for_rails(page) {
        page.read_names_from_context();
    }
}

fn is_for_rails(page: &Page) -> bool {
    let name = page.path.rsplit('/').next().unwrap_or_default();
    let places = ["app/views/", "app/components/"];
    name.matches('.').count() > 1 || places.iter().any(|it| page.path.contains(it))
}

/// Whether Ruby code leaves a block open, so that it is no whole expression.
pub fn opens_block(code: &str) -> bool {
    let code = code.rsplit_once(" # ").map_or(code, |it| it.0).trim_end();
    let before_parameters = code.strip_suffix('|').and_then(|it| it.rsplit_once('|'));
    let code = before_parameters.map_or(code, |it| it.0.trim_end());
    let ends_with = |word| {
        code.strip_suffix(word)
            .is_some_and(|it| !it.ends_with(is_word))
    };
    let is_control = matches!(first_word(code).0, "if" | "unless" | "case" | "begin");
    code.ends_with('{') || ends_with("do") || (is_control && !code.contains("end"))
}

pub fn read_erb(page: &mut Page) {
    begin_ruby(page);
    // Ruby's own ERB escapes nothing. Rails does, and so does an engine that knows `<%==`.
    let usual = match is_for_rails(page) || page.source.contains("<%==") {
        true => Escaping::Html,
        false => Escaping::Never,
    };
    for_each_tag(page, |page, tag, code| {
        let code = code.strip_prefix('-').unwrap_or(code);
        match (code.strip_prefix("=="), code.strip_prefix('=')) {
            (_, Some(value)) if opens_block(value) || first_word(value).0 == "end" => {
                page.placeholder(tag);
                page.write(&[value.trim_start_matches('='), "\n"]);
            }
            (Some(value), _) => page.output(tag, Escaping::Off, value),
            (None, Some(value)) => page.output(tag, usual, value),
            (None, None) => page.write(&[code, "\n"]),
        }
    });
}

pub fn read_ejs(page: &mut Page) {
    page.begin(Language::JavaScript);
    page.read_names_from_context();
    for_each_tag(page, |page, tag, code| {
        let code = code
            .strip_suffix('_')
            .filter(|it| !it.ends_with(is_word))
            .unwrap_or(code);
        let (escaping, code) = match code.split_at_checked(1) {
            Some(("=", code)) => (Some(Escaping::Html), code),
            Some(("-", code)) => (Some(Escaping::Off), code),
            Some(("_", code)) => (None, code),
            _ => (None, code),
        };
        let value = code.trim().trim_end_matches(';');
        match (first_word(value.trim_start_matches("await ")), escaping) {
            (("include" | "partial" | "layout", rest), _) if !rest.is_empty() => {
                page.placeholder(tag);
                match rest.starts_with('(') {
                    true => page.write(&["__page_include", rest, "\n;"]),
                    false => {
                        page.write(&["__page_include(`", rest.trim_matches(['"', '\'']), "`);"])
                    }
                }
            }
            ((word, _), Some(escaping)) if !value.ends_with('{') && word != "if" => {
                page.output(tag, escaping, value);
            }
            // `} else {` may be spread over two tags, and `(a)` must not call the line before it.
            (("", rest), _) if rest.starts_with(['(', '[']) => page.write(&[";", code, "\n"]),
            _ => page.write(&[code, "\n"]),
        }
    });
}

/// Shows the text, and gives each tag but the comments to `read`, with the code inside it.
fn for_each_tag<'a>(page: &mut Page<'a>, read: impl Fn(&mut Page<'a>, &'a str, &'a str)) {
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["<%"]) {
        let found = (!start.starts_with("<%%")).then(|| page.until(&start[2..], "%>"));
        let Some((code, after)) = found.flatten() else {
            rest = page.pass_as_text(start, 2);
            continue;
        };
        let tag = consumed(start, after);
        page.set_position(tag);
        if !code.starts_with('#') {
            read(page, tag, code.strip_suffix('-').unwrap_or(code));
        }
        rest = after;
    }
}
