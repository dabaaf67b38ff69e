//! Fixes for cross-site scripting, which escape an output for HTML.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;
use tree_sitter::Node as Syntax;

use super::built_string::{BuiltString, HOLE, Piece};
use super::code::{self, Code, Edits, field, unparenthesized};
use super::library::{LIBRARIES, is_listed};
use super::literals;
use crate::Span;
use crate::ir::{Candidate, Evidence, Flaw, PageOutput};
use crate::lower::html::HtmlTracker;
use crate::lower::walk::children;
use crate::lower::words::{is_word, name_parts, words};

/// A longer template tag is assumed to hold more than a plain value, and gets no fix.
const MAXIMUM_TAG_BYTES: usize = 200;

/// The ways in which templates write a value unescaped. Each has a substring that is tested before
/// the pattern is compiled, the pattern, whose second group is the value, and the escaped
/// replacement.
const OUTPUTS: [(&str, &str, &str); 14] = [
    (
        "|",
        r"(\{\{-?\s*)VALUE\s*\|\s*(?:safe|raw)(\s*-?\}\})",
        "${1}${2}${3}",
    ),
    ("{{{", r"\{\{\{(\s*)VALUE(\s*)\}\}\}", "{{${1}${2}${3}}}"),
    ("{!!", r"\{!!(\s*)VALUE(\s*)!!\}", "{{${1}${2}${3}}}"),
    ("<%", r"<%(?:-|==)(\s*)VALUE(\s*-?%>)", "<%=${1}${2}${3}"),
    (
        "html_safe",
        r"(<%=\s*)VALUE\.html_safe(\s*-?%>)",
        "${1}${2}${3}",
    ),
    ("raw ", r"(<%=\s*)raw +VALUE(\s*-?%>)", "${1}${2}${3}"),
    ("raw(", r"(<%=\s*)raw\(VALUE\)(\s*-?%>)", "${1}${2}${3}"),
    ("Html.Raw", r"(@)Html\.Raw\(VALUE\)", "${1}(${2})"),
    ("!{", r"!\{(\s*)VALUE(\s*)\}", "#{${1}${2}${3}}"),
    ("#{{", r"#\{\{(\s*)VALUE(\s*)\}\}", "#{${1}${2}${3}}"),
    (
        "?no",
        r"(\$\{\s*)VALUE\?no(?:_e|E)sc(\s*\})",
        "${1}${2}${3}",
    ),
    ("[(", r"\[\((\$\{)VALUE(\})\)\]", "[[${1}${2}${3}]]"),
    (
        "escapeXml",
        r#"(<c:out value="\$\{)VALUE(\}") +escapeXml="false"(\s*/>)"#,
        "${1}${2}${3}${4}",
    ),
    (
        "utext",
        r#"(th[:-])utext="\$\{VALUE\}""#,
        r#"${1}text="$${${2}}""#,
    ),
];

/// Like [`OUTPUTS`], inside `{% autoescape off %}`, where the fix adds a filter.
const IN_UNESCAPED_BLOCK: (&str, &str, &str) =
    ("{{", r"(\{\{-?\s*)VALUE(\s*-?\}\})", "${1}${2}|escape${3}");

/// Variables, fields, elements, and calls with one literal.
const VALUE: &str =
    r#"([A-Za-z_$@](?:[A-Za-z0-9_.]|->|\[[A-Za-z0-9_:'"]+\]|\(['"A-Za-z0-9_]*\))*?)"#;

pub fn has_tag(text: &str) -> bool {
    let mut opened = text.split('<').skip(1);
    opened.any(|it| it.starts_with(|it: char| it.is_ascii_alphabetic() || it == '/'))
}

/// Describes an output. `None` if it calls anything but a getter, or its name suggests that it
/// holds markup.
fn shown(expression: &str) -> Option<PageOutput> {
    let mut callees = expression
        .split_inclusive('(')
        .filter_map(|it| it.strip_suffix('('));
    let only_reads = callees.all(|it| {
        is_listed(
            &LIBRARIES.words.getters,
            it.rsplit(|it| !is_word(it)).next().unwrap_or(it),
        )
    });
    let parts = name_parts(expression);
    // `request.form.name` is submitted data, whereas `form.name` is a rendered widget.
    let is_markup = parts
        .iter()
        .any(|it| is_listed(&LIBRARIES.words.markup, it))
        && !parts[0].eq_ignore_ascii_case("request");
    (only_reads && !is_markup).then_some(PageOutput {
        name: words(expression).last()?.1.into(),
        is_in_text: false,
        has_plain_name: is_listed(&LIBRARIES.words.plain, parts.last()?),
    })
}

fn candidate(place: Span, expression: &str, edits: Edits) -> Option<Candidate> {
    Some(Candidate::new(
        Flaw::Xss,
        place,
        Evidence::Shown(shown(expression)?),
        edits,
    ))
}

/// The fix for a template's tag at `start` that writes a bare value unescaped.
pub fn escaped_output(tag: &str, start: usize) -> Option<Candidate> {
    static COMPILED: [OnceLock<Regex>; OUTPUTS.len()] = [const { OnceLock::new() }; OUTPUTS.len()];
    let mut outputs = OUTPUTS.iter().zip(&COMPILED);
    outputs.find_map(|(output, compiled)| rewritten(tag, start, output, compiled))
}

/// The fix for a tag that writes a bare value within `{% autoescape off %}`.
pub fn filtered_output(tag: &str, start: usize) -> Option<Candidate> {
    static COMPILED: OnceLock<Regex> = OnceLock::new();
    rewritten(tag, start, &IN_UNESCAPED_BLOCK, &COMPILED)
}

/// The fix for a plain value in `source` that follows a marker for unescaped output, such as Pug's
/// `!=`.
pub fn unmarked_output(
    source: &str,
    value: Range<usize>,
    mark: &str,
    escaped: &str,
) -> Option<Candidate> {
    static COMPILED: OnceLock<Regex> = OnceLock::new();
    let written = source[value.clone()].trim();
    rewritten(written, value.start, &("", "()VALUE", ""), &COMPILED)?;
    let before = &source
        [source.ceil_char_boundary(value.start.saturating_sub(MAXIMUM_TAG_BYTES))..value.start];
    let gap = before.len() - before.trim_end().strip_suffix(mark)?.len();
    // These front ends do not track the current element, and escaping is wrong inside `<script>`
    // and `<style>`.
    if words(before).any(|it| matches!(it.1, "script" | "style")) {
        return None;
    }
    let start = value.start - gap;
    let end = if escaped.is_empty() {
        value.start
    } else {
        start + mark.len()
    };
    let edits = vec![(Span::new(start..end), escaped.to_owned())];
    // The finding's span may include a brace or a quote on each side.
    candidate(
        Span::new(start.saturating_sub(1)..value.end + 1),
        written,
        edits,
    )
}

fn rewritten(
    tag: &str,
    start: usize,
    (sign, pattern, escaped): &(&str, &str, &str),
    compiled: &OnceLock<Regex>,
) -> Option<Candidate> {
    if tag.len() > MAXIMUM_TAG_BYTES || !tag.contains(sign) {
        return None;
    }
    let whole = || format!("(?-u)^{}$", pattern.replace("VALUE", VALUE));
    let found = compiled
        .get_or_init(|| Regex::new(&whole()).expect("the pattern is valid"))
        .captures(tag)?;
    let (place, mut replacement) = (Span::new(start..start + tag.len()), String::new());
    found.expand(escaped, &mut replacement);
    candidate(place, &found[2], vec![(place, replacement)])
}

/// `element.innerHTML = value`, whose `innerHTML` is at `at`.
pub fn inner_html(code: Code, at: usize) -> Option<Candidate> {
    let name = code
        .start_at(at)
        .filter(|it| it.kind() == "property_identifier")?;
    let target = name.parent()?;
    let assignment = target
        .parent()
        .filter(|it| it.kind() == "assignment_expression")?;
    let value = unparenthesized(field(assignment, &["right"])?);
    // An element that is named like a script or a style holds code, not markup.
    let element = code.text_of(target).to_lowercase();
    let holds_code =
        element.contains("script") && !element.contains("description") || element.contains("style");
    if field(assignment, &["left"]) != Some(target) || !code.is_path(value) || holds_code {
        return None;
    }
    candidate(
        code::span(value),
        code.text_of(value),
        vec![(code::span(name), "textContent".into())],
    )
}

/// PHP's `echo` and `<?=`, where one value is written into text or a quoted attribute of a page.
pub fn echoes(code: Code) -> Vec<Candidate> {
    let (mut found, mut page, mut is_page) = (Vec::new(), HtmlTracker::default(), false);
    let (mut pending, mut is_short_echo) = (vec![code.root], false);
    while let Some(node) = pending.pop() {
        let written = match node.kind() {
            "text" => {
                page.advance(code.text_of(node));
                is_page |= has_tag(code.text_of(node));
                continue;
            }
            "php_tag" => {
                is_short_echo = code.text_of(node) == "<?=";
                continue;
            }
            "echo_statement" | "print_intrinsic" => children(node),
            "expression_statement" if std::mem::take(&mut is_short_echo) => children(node),
            _ => {
                let start = pending.len();
                pending.extend(node.named_children(&mut node.walk()));
                pending[start..].reverse();
                continue;
            }
        };
        for value in written.into_iter().map(unparenthesized) {
            found.extend(echo(code, value, &mut page, &mut is_page));
        }
    }
    found
}

/// Moves `page` past what the expression writes.
fn echo<'a>(
    code: Code<'a>,
    value: Syntax<'a>,
    page: &mut HtmlTracker,
    is_page: &mut bool,
) -> Option<Candidate> {
    let built = BuiltString::read(code, value);
    let bare = HOLE.to_string();
    let text = built.as_ref().map_or(&bare, |it| &it.text);
    *is_page |= has_tag(text) || (built.is_none() && has_tag(code.text_of(value)));
    let mut fits = Vec::new();
    for (number, constant) in text.split(HOLE).enumerate() {
        if number > 0 {
            fits.push(page.decodes_entities());
            page.advance("_");
        }
        page.advance(constant);
    }
    if built.is_none() && !code.is_path(value) {
        // An expression that was not understood may still contain `<script>`.
        page.advance(code.text_of(value));
        return None;
    }
    // If there are several values, some may be intended as markup.
    let hole = match built.as_ref().map(|it| &it.holes[..]) {
        Some([hole]) => hole.value,
        Some(_) => return None,
        None => value,
    };
    if fits != [true] || !*is_page || !code.is_path(hole) {
        return None;
    }
    let escaped = format!(
        "htmlspecialchars((string) {}, ENT_QUOTES | ENT_SUBSTITUTE)",
        code.text_of(hole)
    );
    let edit = match (&built, hole.parent().is_some_and(literals::is_literal)) {
        (Some(built), true) => {
            let at = built.text.find(HOLE)?;
            let changes = vec![(at..at + 1, vec![Piece::Code(escaped)])];
            (code::span(value), built.rewrite(code.language, changes))
        }
        _ => (code::span(hole), escaped),
    };
    let mut found = candidate(code::span(value), code.text_of(hole), vec![edit])?;
    if let (Evidence::Shown(shown), Some(_)) = (&mut found.evidence, built) {
        shown.is_in_text = true;
    }
    Some(found)
}
