//! Translates the expressions of Handlebars and Go, which write a call as `name argument argument`.

use super::generate::{identifier, literal, map};
use super::tokens::{Tokens, string};
use crate::lower::words::is_word;

const MAXIMUM_NESTING: usize = 64;

/// A word and the arguments after it, each translated.
pub struct Command<'a> {
    /// The first word as it is written, or "" if the command starts otherwise.
    pub name: &'a str,
    /// The first part, translated as a value.
    pub head: String,
    pub arguments: Vec<String>,
    pub named: Vec<(&'a str, String)>,
}

/// How an engine reads paths and calls.
pub trait PipelineDialect {
    fn path(&self, word: &str) -> String;

    fn value(&self, command: Command) -> String;
}

pub struct Parser<'a, 'v> {
    pub tokens: Tokens<'a>,
    dialect: &'v dyn PipelineDialect,
    depth: usize,
}

impl Command<'_> {
    /// Translates the command as a call of one of the engine's helpers.
    pub fn helper_call(mut self) -> String {
        if !self.named.is_empty() {
            self.arguments.push(map(self.named));
        }
        let name = self.name.rsplit('.').next().unwrap_or_default();
        format!(
            "__page_helper.{}({})",
            identifier(name),
            self.arguments.join(", ")
        )
    }
}

/// `base` with each of the names in a dotted path.
pub fn members(base: &str, path: &str) -> String {
    let names = path.split(['.', '/']).filter(|it| !it.is_empty());
    names.fold(base.to_owned(), |all, name| all + "." + &identifier(name))
}

impl<'a, 'v> Parser<'a, 'v> {
    pub fn new(code: &'a str, dialect: &'v dyn PipelineDialect) -> Option<Self> {
        let is_in_path = |it: char| is_word(it) || "./@$-[]?".contains(it);
        Some(Self {
            tokens: Tokens::new(code, is_in_path)?,
            dialect,
            depth: 0,
        })
    }

    /// Translates `a | f b`, in which each command gets the previous result as its last argument.
    pub fn pipeline(&mut self) -> Option<String> {
        self.depth += 1;
        (self.depth <= MAXIMUM_NESTING).then_some(())?;
        let mut value = None;
        loop {
            let mut command = self.command()?;
            command.arguments.extend(value);
            value = Some(self.dialect.value(command));
            if !self.tokens.eat("|") {
                self.depth -= 1;
                return value;
            }
        }
    }

    pub fn command(&mut self) -> Option<Command<'a>> {
        let first = self.tokens.peek();
        let mut command = Command {
            name: if first == "(" || string(first).is_some() {
                ""
            } else {
                first
            },
            head: self.operand()?,
            arguments: Vec::new(),
            named: Vec::new(),
        };
        while !matches!(self.tokens.peek(), "" | ")" | "|")
            && (self.tokens.peek(), self.tokens.ahead(1)) != ("as", "|")
        {
            if self.tokens.ahead(1) == "=" {
                let name = self.tokens.take();
                self.tokens.skip(1);
                command.named.push((name, self.operand()?));
            } else {
                command.arguments.push(self.operand()?);
            }
        }
        Some(command)
    }

    fn operand(&mut self) -> Option<String> {
        let token = self.tokens.take();
        Some(match token {
            "(" => {
                let value = format!("({})", self.pipeline()?);
                self.tokens.expect(")")?;
                match self.tokens.is_attached() && self.tokens.peek().starts_with('.') {
                    true => members(&value, self.tokens.take()),
                    false => value,
                }
            }
            "true" | "false" | "null" => token.to_owned(),
            "nil" | "undefined" => "null".to_owned(),
            _ if let Some(text) = string(token) => literal(text),
            _ if token.starts_with(|it: char| it.is_ascii_digit() || it == '-') => "(1)".to_owned(),
            _ if token.starts_with(|it| is_word(it) || ".@$[".contains(it)) => {
                self.dialect.path(token)
            }
            _ => return None,
        })
    }
}
