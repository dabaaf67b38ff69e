//! Go's `html/template`, which escapes each output for its context.
//!
//! Only a value of a type such as `template.HTML` is written unescaped. Converting to that type is
//! a sink in Go code. In a template, a function with a name such as `safeHTML` is a sink too.

use super::generate::{map, variable};
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::pipelines::{Command, Parser, PipelineDialect, members};
use super::slices::{consumed, first_word, has_any};
use super::tokens::string;
use crate::Language;
use crate::lower::words::is_word;

/// Lower-case names of the functions that are assumed to mark their argument as HTML.
const RAW_FUNCTIONS: [&str; 14] = [
    "safe",
    "safehtml",
    "safehtmlattr",
    "safejs",
    "safeurl",
    "raw",
    "rawhtml",
    "noescape",
    "unescape",
    "unescaped",
    "unsafe",
    "unsafehtml",
    "tohtml",
    "str2html",
];

pub fn is_written_in(text: &str) -> bool {
    let field = |it: &str| {
        it.trim_start_matches(['-', ' '])
            .strip_prefix('.')
            .is_some_and(|it| it.starts_with(is_word))
    };
    has_any(
        text,
        &[
            "{{end}}",
            "{{ end }}",
            "{{- end",
            "{{template \"",
            "{{ template \"",
        ],
    ) || text.split("{{").skip(1).any(field)
}

#[derive(Default)]
struct Go {
    /// For each open block, the value of `dot` outside it. `.` is translated as `__dot0`, `__dot1`
    /// and so on.
    blocks: Vec<usize>,
    dot: usize,
}

pub fn read(page: &mut Page) {
    page.begin_translation(&[Language::Go]);
    page.write(&["var __dot0 = __context;\n"]);
    let (mut go, mut rest) = (Go::default(), page.source);
    while let Some(start) = page.text_before(rest, &["{{"]) {
        let is_comment = start[2..].trim_start_matches(['-', ' ']).starts_with("/*");
        let inside = match is_comment {
            true => page.until(start, "*/").map_or("", |it| it.1),
            false => &start[2..],
        };
        let Some((code, after)) = page.until_code(inside, "}}") else {
            rest = page.pass_as_text(start, 2);
            continue;
        };
        let (tag, code) = (consumed(start, after), code.trim_matches('-').trim());
        page.set_position(tag);
        if !code.is_empty() && go.action(page, tag, code).is_none() {
            page.fault(tag);
        }
        rest = after;
    }
}

impl PipelineDialect for Go {
    fn path(&self, word: &str) -> String {
        let (first, rest) = word.split_once('.').unwrap_or((word, ""));
        match first {
            "" => members(&format!("__dot{}", self.dot), rest),
            "$" => members("__context", rest),
            _ if let Some(name) = first.strip_prefix('$') => members(&variable(name), rest),
            _ => members("__page_helper", word),
        }
    }

    fn value(&self, command: Command) -> String {
        let (name, arguments) = (command.name, &command.arguments);
        match name {
            _ if arguments.is_empty() => command.head,
            "index" => {
                (arguments[1..].iter()).fold(arguments[0].clone(), |all, it| format!("{all}[{it}]"))
            }
            "or" | "and" => format!("({})", arguments.join(" || ")),
            "dict" => {
                let pairs = arguments.chunks_exact(2);
                map(pairs.map(|it| (string(&it[0]).unwrap_or_default(), &it[1])))
            }
            _ if RAW_FUNCTIONS.contains(&name.to_ascii_lowercase().as_str()) => {
                format!("__page_raw({})", arguments[0])
            }
            _ => command.helper_call(),
        }
    }
}

impl Go {
    fn action(&mut self, page: &mut Page, tag: &str, code: &str) -> Option<()> {
        let (keyword, rest) = first_word(code);
        match keyword {
            "end" => {
                self.dot = self.blocks.pop().unwrap_or_default();
                page.close("block");
            }
            "else" => {
                self.dot = self.blocks.last().copied().unwrap_or_default();
                page.else_branch(Some(UNKNOWN_CONDITION));
            }
            "if" | "range" | "with" | "define" | "block" => {
                self.blocks.push(self.dot);
                page.open("block", &["if (", UNKNOWN_CONDITION, ")"]);
                self.block(page, keyword, rest)?;
            }
            "template" => {
                let command = Parser::new(rest, self)?.command()?;
                page.placeholder(tag);
                page.write(&[
                    "__page_render(",
                    &command.head,
                    ", ",
                    &command.arguments.join(", "),
                    ");\n",
                ]);
            }
            "break" | "continue" => {}
            _ => match self.assignment(code)? {
                (Some(name), value) => page.write(&["var ", &name, " = ", &value, ";\n"]),
                (None, value) => page.output(tag, Escaping::Contextual, &value),
            },
        }
        Some(())
    }

    /// Opens a block. A `define` or a `block` is assumed to get the same data as the file.
    fn block(&mut self, page: &mut Page, keyword: &str, code: &str) -> Option<()> {
        if matches!(keyword, "define" | "block") {
            return Some(());
        }
        let (name, mut value) = self.assignment(code)?;
        if keyword == "range" {
            value = format!("__page_element({value})");
        }
        let inner = format!("__dot{}", self.blocks.len());
        page.write(&["var ", &inner, " = ", &value, ";\n"]);
        if let Some(name) = name {
            page.write(&["var ", &name, " = ", &inner, ";\n"]);
        }
        if keyword != "if" {
            self.dot = self.blocks.len();
        }
        Some(())
    }

    /// A pipeline, with the last variable that it is assigned to.
    fn assignment(&self, code: &str) -> Option<(Option<String>, String)> {
        let (mut parser, mut name) = (Parser::new(code, self)?, None);
        while matches!(parser.tokens.ahead(1), "," | ":=" | "=") {
            name = Some(variable(parser.tokens.take().trim_start_matches('$')));
            parser.tokens.skip(1);
        }
        Some((name, parser.pipeline()?))
    }
}
