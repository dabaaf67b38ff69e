//! Handlebars and Mustache.

use super::generate::{literal, map, variable};
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::pipelines::{Command, Parser, PipelineDialect, members};
use super::slices::consumed;
use super::tokens::string;
use crate::Language;

#[derive(Default)]
struct Handlebars<'a> {
    /// For each open block, how many contexts there were before it.
    blocks: Vec<usize>,
    /// How many blocks have changed the context.
    depth: usize,
    /// The names that `as |name|` has bound.
    bound: rustc_hash::FxHashSet<&'a str>,
}

pub fn read(page: &mut Page) {
    page.begin_translation(&[Language::JavaScript]);
    let (mut handlebars, mut rest) = (Handlebars::default(), page.source);
    while let Some(start) = page.text_before(rest, &["{{", "\\{{"]) {
        rest = handlebars
            .tag(page, start)
            .unwrap_or_else(|| page.pass_as_text(start, 2));
    }
}

fn context(depth: usize) -> String {
    match depth {
        0 => "__context".to_owned(),
        _ => format!("__this{depth}"),
    }
}

impl PipelineDialect for Handlebars<'_> {
    fn path(&self, word: &str) -> String {
        let path = word.trim_start_matches("../");
        let (first, rest) = path.split_once(['.', '/']).unwrap_or((path, ""));
        let depth = self.depth.saturating_sub((word.len() - path.len()) / 3);
        match first {
            "this" => members(&context(depth), rest),
            "@root" => members(&context(0), rest),
            _ if first.starts_with('@') => "(1)".to_owned(),
            _ if self.bound.contains(first) => members(&variable(first), rest),
            _ => members(&context(depth), path),
        }
    }

    fn value(&self, command: Command) -> String {
        match command.arguments.is_empty() && command.named.is_empty() {
            true => command.head,
            false => command.helper_call(),
        }
    }
}

impl<'a> Handlebars<'a> {
    fn tag(&mut self, page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
        let inside = rest.strip_prefix("{{")?.trim_start_matches('~');
        let closer = match inside.as_bytes() {
            [b'!', b'-', b'-', ..] => return page.until(inside, "--}}").map(|it| it.1),
            [b'{', ..] if !rest.starts_with("{{~") => "}}}",
            _ => "}}",
        };
        let (code, after) = page.until(inside, closer)?;
        let (tag, code) = (
            consumed(rest, after),
            code.trim_end_matches(['~', '}']).trim(),
        );
        page.set_position(tag);
        let understood = match code.split_at_checked(1) {
            Some(("!" | "=", _)) => Some(()),
            Some(("{" | "&", code)) => {
                self.output(page, tag, Escaping::Off, code.trim_matches('~'))
            }
            Some((">", code)) => self.partial(page, tag, code),
            Some(("/", _)) => {
                self.depth = self.blocks.pop().unwrap_or_default();
                page.close("block");
                Some(())
            }
            _ if code == "^" || code == "else" || code.starts_with("else ") => {
                self.depth = self.blocks.last().copied().unwrap_or_default();
                page.else_branch(Some(UNKNOWN_CONDITION));
                Some(())
            }
            Some(("#" | "^", code)) => {
                self.blocks.push(self.depth);
                page.open("block", &["if (", UNKNOWN_CONDITION, ")"]);
                match code.strip_prefix('>') {
                    Some(code) => self.partial(page, tag, code),
                    None => self.block(page, code.trim_start_matches('*')),
                }
            }
            _ => self.output(page, tag, Escaping::Html, code),
        };
        if understood.is_none() {
            page.fault(tag);
        }
        Some(after)
    }

    fn output(&self, page: &mut Page, tag: &str, escaping: Escaping, code: &str) -> Option<()> {
        let value = Parser::new(code, self).and_then(|mut it| it.pipeline());
        page.output(tag, escaping, value.as_deref().unwrap_or("null"));
        value.map(drop)
    }

    fn partial(&self, page: &mut Page, tag: &str, code: &str) -> Option<()> {
        let mut parser = Parser::new(code, self)?;
        let written = parser.tokens.peek();
        let (command, here) = (parser.command()?, context(self.depth));
        let name = literal(string(written).unwrap_or(written));
        let given = command.arguments.first().unwrap_or(&here);
        page.placeholder(tag);
        page.write(&[
            "__page_render(",
            &name,
            ", ",
            given,
            ", ",
            &map(command.named),
            ");\n",
        ]);
        Some(())
    }

    fn block(&mut self, page: &mut Page, code: &'a str) -> Option<()> {
        let mut parser = Parser::new(code, self)?;
        let command = parser.command()?;
        let name =
            (parser.tokens.eat("as") && parser.tokens.eat("|")).then(|| parser.tokens.take());
        let inner = match (command.name, command.arguments.first()) {
            ("each" | "foreach", Some(list)) => format!("__page_element({list})"),
            ("with" | "let", Some(value)) => value.clone(),
            // Mustache's section, inside which the outer names are seen too.
            (_, None) if command.named.is_empty() && page.path.ends_with("mustache") => {
                format!(
                    "__page_element({0}) || {0} || {1}",
                    command.head,
                    context(self.depth)
                )
            }
            _ => {
                page.evaluate(&command.helper_call());
                return Some(());
            }
        };
        self.depth += 1;
        page.write(&["var ", &context(self.depth), " = ", &inner, ";\n"]);
        if let Some(name) = name {
            self.bound.insert(name);
            page.write(&["var ", &variable(name), " = ", &context(self.depth), ";\n"]);
        }
        Some(())
    }
}
