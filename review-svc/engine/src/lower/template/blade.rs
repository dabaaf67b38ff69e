//! Blade, and the scripts in PHP's own pages.

use rustc_hash::FxHashSet;

use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::slices::{consumed, first_word, items, leading, split_outside};
use super::tags::camel_case;
use crate::Language;
use crate::lower::html::HtmlContext;
use crate::lower::words::is_word;

/// Block directives that are not conditions.
const SECTIONS: [&str; 8] = [
    "section", "push", "prepend", "slot", "once", "pushonce", "fragment", "script",
];

/// Only blanks the PHP, which is analysed as any other PHP file is.
pub fn read_scripts(page: &mut Page) {
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["<?"]) {
        rest = php_tag(page, start).1;
    }
}

/// Reads `<?php ... ?>`, and returns its code and what follows it.
fn php_tag<'a>(page: &mut Page<'a>, start: &'a str) -> (&'a str, &'a str) {
    let inside = start.strip_prefix("<?php").unwrap_or(&start[2..]);
    let (code, after) = inside.split_once("?>").unwrap_or((inside, ""));
    let (word, trimmed) = (first_word(code).0, code.trim());
    let is_control = [
        "if", "else", "end", "for", "while", "switch", "case", "break",
    ];
    let is_partial = trimmed.ends_with(['{', ':']) || trimmed.starts_with('}');
    let is_call = !word.is_empty() && !is_control.iter().any(|it| word.starts_with(it));
    if code.starts_with('=') || (!is_partial && (is_call || code.contains("echo"))) {
        page.placeholder(consumed(start, after));
    }
    (code, after)
}

struct Blade<'a> {
    /// The directives that have an `@end...` somewhere.
    blocks: FxHashSet<String>,
    /// The tags that name a layout, with their arguments.
    layouts: Vec<(&'a str, &'a str)>,
}

pub fn read(page: &mut Page) {
    page.begin(Language::Php);
    let ends = page.source.split("@end").skip(1);
    let mut blade = Blade {
        blocks: ends
            .map(|it| leading(it, is_word).0.to_lowercase())
            .collect(),
        layouts: Vec::new(),
    };
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["{{", "{!!", "@", "<?php", "<?=", "<x-"]) {
        rest = blade
            .tag(page, start)
            .unwrap_or_else(|| page.pass_as_text(start, 1));
    }
    for (tag, arguments) in blade.layouts {
        page.set_position(tag);
        page.write(&["__page_include(", arguments, ");\n"]);
    }
}

impl<'a> Blade<'a> {
    fn tag(&mut self, page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
        let (opener, closer, escaping) = match rest.as_bytes() {
            [b'{', b'{', b'-', b'-', ..] => return page.until(rest, "--}}").map(|it| it.1),
            [b'{', b'{', b'{', ..] => (3, "}}}", Escaping::Html),
            [b'{', b'{', ..] => (2, "}}", Escaping::Html),
            [b'{', ..] => (3, "!!}", Escaping::Off),
            [b'@', b'@', ..] => return Some(page.pass_as_text(&rest[1..], 1)),
            [b'@', b'{', b'{' | b'!', ..] => return Some(page.pass_as_text(&rest[1..], 2)),
            [b'@', ..] => return self.directive(page, rest),
            [b'<', b'?', ..] => {
                let (code, after) = php_tag(page, rest);
                page.set_position(consumed(rest, after));
                match code.strip_prefix('=') {
                    Some(value) => statement(page, "echo ", value),
                    None => statement(page, "", code),
                }
                return Some(after);
            }
            _ => {
                component(page, rest);
                return None;
            }
        };
        let (code, after) = page.until(&rest[opener..], closer)?;
        page.output(
            consumed(rest, after),
            escaping,
            code.trim().trim_end_matches(';'),
        );
        Some(after)
    }

    fn directive(&mut self, page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
        let (written, mut after) = leading(&rest[1..], is_word);
        if written.is_empty() || consumed(page.source, rest).ends_with(is_word) {
            return None;
        }
        let (name, mut arguments) = (written.to_lowercase(), None);
        let is_known = self.is_known(&name);
        if let Some(inside) = after.trim_start_matches([' ', '\t']).strip_prefix('(')
            && (is_known || (after.starts_with('(') && name != "media"))
        {
            let found = page.until_code(inside, ")")?;
            (arguments, after) = (Some(found.0), found.1);
        } else if !is_known {
            return None;
        }
        let tag = consumed(rest, after);
        page.set_position(tag);
        match (name.as_str(), arguments) {
            ("php" | "verbatim", None) => {
                let (inside, after) = page.until(after, &format!("@end{name}"))?;
                match name.as_str() {
                    "php" => statement(page, "", inside),
                    _ => page.text(inside),
                }
                return Some(after);
            }
            (_, Some(arguments)) => self.with_arguments(page, tag, written, arguments),
            ("else" | "empty", None) => page.else_branch(None),
            (_, None) if let Some(block) = name.strip_prefix("end") => {
                page.close(if is_loop(block) {
                    "loop"
                } else {
                    self.block_name(block)
                });
            }
            (_, None) if self.is_branch(&name) => {
                page.open("if", &["if (", UNKNOWN_CONDITION, ")"])
            }
            _ => {}
        }
        Some(after)
    }

    fn is_known(&self, name: &str) -> bool {
        let starts = ["end", "else", "include", "extends"];
        let others = [
            "if",
            "php",
            "empty",
            "each",
            "yield",
            "json",
            "js",
            "lang",
            "case",
            "default",
            "break",
            "continue",
            "stop",
            "show",
            "parent",
            "csrf",
            "hassection",
            "sectionmissing",
            "section",
        ];
        self.blocks.contains(name)
            || others.contains(&name)
            || starts.iter().any(|it| name.starts_with(it))
    }

    fn is_branch(&self, name: &str) -> bool {
        let is_other = SECTIONS.contains(&name) || ["php", "verbatim", "component"].contains(&name);
        matches!(name, "if" | "hassection" | "sectionmissing")
            || (self.blocks.contains(name) && !is_other)
    }

    /// All conditional blocks share one name, so `@endif` may close `@isset`.
    fn block_name(&self, name: &str) -> &'static str {
        if self.is_branch(name) { "if" } else { "" }
    }

    fn with_arguments(&mut self, page: &mut Page<'a>, tag: &'a str, name: &str, code: &'a str) {
        let name = name.to_lowercase();
        let later = || split_outside(code, ",").map_or("", |it| it.1);
        match name.as_str() {
            "if" => page.open("if", &["if (", code, "\n)"]),
            "unless" => page.open("if", &["if (!(", code, "\n))"]),
            "elseif" => page.else_branch(Some(code)),
            "foreach" | "forelse" => page.open("loop", &["foreach (", code, "\n)"]),
            "for" | "while" => page.open("loop", &[&name, " (", code, "\n)"]),
            "php" => statement(page, "", code),
            "extends" => self.layouts.push((tag, code)),
            "include" | "includeif" | "component" => page.write(&["__page_include(", code, ");\n"]),
            "includewhen" | "includeunless" => page.write(&["__page_include(", later(), ");\n"]),
            "each" if let [view, list, item, ..] = items(code).collect::<Vec<_>>()[..] => {
                let values = [", [", item, " => __page_element(", list, ")]);\n"];
                page.write(&["__page_render(", view]);
                page.write(&values);
            }
            // Blade does not escape what `@lang` fills in.
            "lang" => {
                page.placeholder(tag);
                page.write(&["__page_plain([", later(), "]);\n"]);
            }
            "section" | "push" | "slot" | "case" | "break" | "continue" => {}
            _ if name.starts_with("else") => page.else_branch(Some(UNKNOWN_CONDITION)),
            _ if self.is_branch(&name) => page.open("if", &["if (", UNKNOWN_CONDITION, ")"]),
            _ if page.html_context() == HtmlContext::Text => {}
            _ => page.placeholder(tag),
        }
    }
}

fn is_loop(name: &str) -> bool {
    matches!(name, "foreach" | "forelse" | "for" | "while")
}

fn statement(page: &mut Page, keyword: &str, code: &str) {
    let is_ended = code.trim_end().ends_with(['{', '}', ':', ';']);
    page.write(&[keyword, code, if is_ended { "\n" } else { "\n;\n" }]);
}

/// `<x-alert :text="$text">` renders a view with those values. The tag is then read as text.
fn component<'a>(page: &mut Page<'a>, rest: &'a str) {
    let Some((tag, _)) = page.tag(rest, |_| None) else {
        return;
    };
    let is_name = |it: char| it.is_ascii_alphanumeric() || ".-_".contains(it);
    let name = leading(&tag.name[2..], is_name).0;
    page.write(&["__page_render('components.", name, "', ["]);
    for (name, value) in tag.attributes {
        if let Some(name) = name.strip_prefix(':').filter(|it| !it.starts_with(':')) {
            let value = if name.starts_with('$') { name } else { value };
            page.write(&["'", &camel_case(name), "' => ", value, ", "]);
        }
    }
    page.write(&["]);\n"]);
}
