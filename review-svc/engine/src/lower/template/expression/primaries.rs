//! What an operand starts with: a literal, a name, a call or brackets.

use super::{Dialect, Parser, Term, helper, listed};
use crate::lower::template::generate::{identifier, literal, map, variable};
use crate::lower::template::tokens::string;
use crate::lower::words::is_word;

impl<'a> Parser<'a> {
    pub(super) fn primary(&mut self) -> Option<Term> {
        let token = self.tokens.take();
        if let Some(text) = string(token) {
            let mut code = self.text(text);
            while let Some(more) = string(self.tokens.peek()).filter(|_| self.tokens.is_attached())
            {
                code = format!("({code} + {})", literal(more));
                self.tokens.skip(1);
            }
            return Some(code.into());
        }
        let code = match token {
            "(" | "${" | "*{" => {
                let closer = if token == "(" { ")" } else { "}" };
                if self.tokens.eat(closer) {
                    return Some("null".to_owned().into());
                }
                let first = self.expression()?;
                if self.tokens.eat(closer) {
                    return Some(first);
                }
                self.tokens.expect(",")?;
                let rest = listed(self.arguments(closer)?);
                self.list(&format!("{}, {rest}", first.into_code()))
            }
            "[" => {
                let items = listed(self.arguments("]")?);
                self.list(&items)
            }
            "{" => {
                let entries = self.arguments("}")?.into_iter();
                map(entries.map(|(key, value)| match key {
                    Some(key) => (key.to_owned(), value),
                    None => (value.trim_start_matches('$').to_owned(), value),
                }))
            }
            // Thymeleaf's messages and tools, Spring's beans, and FreeMarker's special variables.
            "#{" => helper("message", self.arguments("}")?),
            "#" | "@" | "." => {
                let name = self.tokens.word()?;
                format!("__page_helper.{}", identifier(name))
            }
            "true" | "True" => "true".to_owned(),
            "false" | "False" => "false".to_owned(),
            "null" | "none" | "None" | "nil" => "null".to_owned(),
            "new" if self.dialect == Dialect::Java && self.has_operand_at(0) => {
                variable(self.tokens.word()?)
            }
            _ if token.starts_with(|it: char| it.is_ascii_digit()) => {
                if self.tokens.peek() == "." {
                    self.tokens.skip(2);
                }
                token.parse::<u32>().unwrap_or(1).to_string()
            }
            _ if token.starts_with(is_word) => self.named(token)?,
            _ => return None,
        };
        Some(code.into())
    }

    fn list(&self, items: &str) -> String {
        match self.dialect {
            Dialect::Java => format!("__page_helper.list({})", items.trim_end_matches([',', ' '])),
            _ => format!("[{items}]"),
        }
    }

    /// A string, with the expressions inside it.
    fn text(&self, mut rest: &'a str) -> String {
        let opener = if self.dialect == Dialect::Jinja {
            "#{"
        } else {
            "${"
        };
        let (mut code, depth) = (String::new(), self.depth);
        while let Some((before, inside)) = rest.split_once(opener)
            && let Some((inside, after)) = inside.split_once('}')
            && let Some(parser) = Self::new(inside, self.dialect)
            && let Some(term) = (Self { depth, ..parser }).whole()
        {
            code += &format!("{} + {} + ", literal(before), term.into_code());
            rest = after;
        }
        format!("({code}{})", literal(rest))
    }

    /// A variable, or a call of a macro or of one of the engine's functions.
    fn named(&mut self, mut name: &'a str) -> Option<String> {
        let ahead = [0, 1, 2].map(|it| self.tokens.ahead(it));
        let member = match ahead {
            ["(", ..] => None,
            [":", function, "("] if self.dialect == Dialect::Java && self.tokens.is_attached() => {
                self.tokens.skip(2);
                name = function;
                None
            }
            [".", member, "("] if self.macro_call(name, Some(member), "").is_some() => {
                self.tokens.skip(2);
                Some(member)
            }
            _ => return Some(variable(name)),
        };
        self.tokens.take();
        let arguments = self.arguments(")")?;
        let keyed = arguments
            .iter()
            .enumerate()
            .map(|(position, (key, value))| {
                (
                    key.map_or_else(|| format!("_{position}"), identifier),
                    value,
                )
            });
        Some(match self.macro_call(name, member, &map(keyed)) {
            Some(call) => call,
            None if name == "include" => format!("__page_include({})", listed(arguments)),
            None => helper(name, arguments),
        })
    }
}
