//! FreeMarker.

use super::expression::{Dialect, Parser};
use super::generate::{identifier, map, variable};
use super::macros::Macros;
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::slices::{consumed, first_word, has_any, leading};
use super::tokens::string;
use crate::Language;
use crate::lower::words::is_word;

/// Text that shows that auto-escaping is on, although the file is not named `.ftlh`.
const ESCAPING_SIGNS: [&str; 4] = ["output_format", "?no_esc", "?noEsc", "<#noautoesc"];

struct FreeMarker<'a> {
    /// The escaping of each open block, innermost last.
    escaping: Vec<Escaping>,
    macros: Macros<'a>,
}

pub fn read(page: &mut Page) {
    page.begin_translation(&[Language::Java]);
    let is_escaped = page.path.ends_with("ftlh") || has_any(page.source, &ESCAPING_SIGNS);
    let mut freemarker = FreeMarker {
        escaping: vec![if is_escaped {
            Escaping::Html
        } else {
            Escaping::Never
        }],
        macros: Macros::default(),
    };
    let mut rest = page.source;
    while let Some(start) = page.text_before(rest, &["${", "<#", "</#", "<@", "</@"]) {
        rest = freemarker
            .tag(page, start)
            .unwrap_or_else(|| page.pass_as_text(start, 1));
    }
}

impl<'a> FreeMarker<'a> {
    fn tag(&mut self, page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
        if rest.starts_with("<#--") {
            return page.until(rest, "-->").map(|it| it.1);
        } else if rest.starts_with("<#noparse") {
            let (text, after) = page.until(rest, "</#noparse>")?;
            page.text(text.split_once('>').map_or("", |it| it.1));
            return Some(after);
        }
        let is_output = rest.starts_with('$');
        let (code, after) = page.until_code(&rest[2..], if is_output { "}" } else { ">" })?;
        let (tag, code) = (consumed(rest, after), code.trim_end_matches('/'));
        page.set_position(tag);
        let understood = match &rest[..2] {
            "${" => {
                let term = Parser::new(code, Dialect::FreeMarker).and_then(|mut it| it.whole());
                term.map(|it| it.output(page, tag, self.escaping[self.escaping.len() - 1]))
            }
            "<#" => self.directive(page, code),
            "<@" => self.call(page, tag, code),
            _ => {
                self.end(page, code.strip_prefix('#').unwrap_or_default().trim());
                Some(())
            }
        };
        if understood.is_none() {
            page.fault(tag);
        }
        Some(after)
    }

    fn end(&mut self, page: &mut Page, name: &str) {
        if escaping_of(name).is_some() && self.escaping.len() > 1 {
            self.escaping.pop();
        }
        page.close(name);
    }

    fn directive(&mut self, page: &mut Page<'a>, code: &'a str) -> Option<()> {
        let (name, code) = first_word(code);
        self.escaping.extend(escaping_of(name));
        let mut parser = Parser::new(code, Dialect::FreeMarker)?;
        match name {
            "if" | "elseif" | "elseIf" => {
                let test = parser.whole().map(|it| it.code);
                let written = test.as_deref().unwrap_or(UNKNOWN_CONDITION);
                match name {
                    "if" => page.open(name, &["if (", written, ")"]),
                    _ => page.else_branch(Some(written)),
                }
                test?;
            }
            "else" => page.else_branch(None),
            "list" | "items" => {
                page.open(name, &["while (", UNKNOWN_CONDITION, ")"]);
                if name == "list" {
                    page.write(&["var __list = ", &parser.value()?, ";\n"]);
                }
                while parser.tokens.eat("as") || parser.tokens.eat(",") {
                    let item = variable(parser.tokens.word()?);
                    page.write(&["var ", &item, " = __page_element(__list);\n"]);
                }
            }
            "assign" | "local" | "global" => {
                while let Some(name) = parser.keyword(&["=", "+="]) {
                    let value = parser.value()?;
                    page.write(&["var ", &variable(name), " = ", &value, ";\n"]);
                    parser.tokens.eat(",");
                }
            }
            "include" => page.write(&["__page_include(", &parser.value()?, ");\n"]),
            "import" => {
                let file = string(parser.tokens.take())?;
                parser.tokens.expect("as")?;
                self.macros.import(parser.tokens.word()?, file, None);
            }
            "macro" => {
                let (name, mut parameters) = (parser.tokens.take(), Vec::new());
                while !parser.tokens.is_done() {
                    match (parser.keyword(&["="]), parser.tokens.peek()) {
                        (Some(name), _) => parameters.push((name, parser.operand()?.into_code())),
                        (None, word) if word.starts_with(is_word) => {
                            parameters.push((parser.tokens.take(), "null".to_owned()));
                        }
                        _ => parser.tokens.skip(1),
                    }
                }
                self.macros
                    .define(page, string(name).unwrap_or(name), &parameters);
            }
            _ => {}
        }
        Some(())
    }

    /// `<@library.name a=x b=y>` and `<@name x y>`.
    fn call(&self, page: &mut Page, tag: &str, code: &str) -> Option<()> {
        let (path, code) = leading(code, |it| is_word(it) || it == '.');
        let (mut parser, mut arguments) = (Parser::new(code, Dialect::FreeMarker)?, Vec::new());
        while !parser.tokens.is_done() && !parser.tokens.eat(";") {
            let name = parser.keyword(&["="]).map(identifier);
            let name = name.unwrap_or_else(|| format!("_{}", arguments.len()));
            arguments.push((name, parser.value()?));
            parser.tokens.eat(",");
        }
        let (name, member) = path
            .split_once('.')
            .map_or((path, None), |it| (it.0, Some(it.1)));
        let arguments = map(arguments);
        page.placeholder(tag);
        page.evaluate(
            &self
                .macros
                .call(name, member, &arguments)
                .unwrap_or(arguments),
        );
        Some(())
    }
}

fn escaping_of(directive: &str) -> Option<Escaping> {
    match directive.to_ascii_lowercase().as_str() {
        "escape" | "autoesc" | "outputformat" => Some(Escaping::Html),
        "noescape" | "noautoesc" => Some(Escaping::Off),
        _ => None,
    }
}
