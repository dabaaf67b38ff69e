//! Translates the expressions of Jinja and similar engines, FreeMarker, JSP and Spring.
//!
//! One lenient grammar covers them all, since templates are assumed to be valid. The translation is
//! valid as both JavaScript and Java. A filter becomes a call of a helper, and the rules say what
//! each does.

mod primaries;

use super::generate::{identifier, map};
use super::macros::Macros;
use super::page::{Escaping, Page};
use super::tokens::{Tokens, string};
use crate::lower::words::is_word;

const MAXIMUM_NESTING: usize = 64;

/// The filters that mark their input as markup.
const RAW_FILTERS: [&str; 5] = ["safe", "raw", "safeseq", "no_esc", "noEsc"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Jinja,
    FreeMarker,
    /// The expression language of JSP, and Spring's.
    Java,
}

#[derive(Default)]
pub struct Term {
    pub code: String,
    /// Whether a filter has marked all of it as markup.
    pub is_raw: bool,
}

pub struct Parser<'a> {
    pub tokens: Tokens<'a>,
    dialect: Dialect,
    depth: usize,
    macros: Option<&'a Macros<'a>>,
}

impl Term {
    /// The code, for use inside a larger expression. A raw term is wrapped in `__page_raw`.
    pub fn into_code(self) -> String {
        match self.is_raw {
            true => format!("__page_raw({})", self.code),
            false => self.code,
        }
    }

    pub fn output(&self, page: &mut Page, tag: &str, escaping: Escaping) {
        let escaping = if self.is_raw { Escaping::Off } else { escaping };
        page.output(tag, escaping, &self.code);
    }
}

impl From<String> for Term {
    fn from(code: String) -> Self {
        let is_raw = false;
        Self { code, is_raw }
    }
}

/// Translates one expression. If it cannot be parsed, this records a fault and gives `null`.
pub fn translate(page: &mut Page, code: &str, dialect: Dialect) -> Term {
    let term = Parser::new(code, dialect).and_then(|mut it| it.whole());
    term.unwrap_or_else(|| {
        page.fault(code);
        "null".to_owned().into()
    })
}

impl<'a> Parser<'a> {
    pub fn new(code: &'a str, dialect: Dialect) -> Option<Self> {
        Some(Self {
            tokens: Tokens::new(code, is_word)?,
            dialect,
            depth: 0,
            macros: None,
        })
    }

    pub fn with_macros(mut self, macros: &'a Macros<'a>) -> Self {
        self.macros = Some(macros);
        self
    }

    fn macro_call(&self, name: &str, member: Option<&str>, arguments: &str) -> Option<String> {
        self.macros?.call(name, member, arguments)
    }

    pub fn whole(&mut self) -> Option<Term> {
        self.expression().filter(|_| self.tokens.is_done())
    }

    pub fn value(&mut self) -> Option<String> {
        self.expression().map(Term::into_code)
    }

    pub fn expression(&mut self) -> Option<Term> {
        self.depth += 1;
        (self.depth <= MAXIMUM_NESTING).then_some(())?;
        let first = self.operation()?;
        let term = if self.tokens.eat("?") {
            let (then, otherwise) = (self.value()?, self.alternative(":")?);
            format!("({} ? {then} : {otherwise})", first.code).into()
        } else if self.tokens.eat("if") {
            let (test, otherwise) = (self.operation()?.code, self.alternative("else")?);
            format!("({test} ? {} : {otherwise})", first.into_code()).into()
        } else if self.tokens.eat("=>") || self.tokens.eat("->") {
            self.value()?.into()
        } else {
            first
        };
        self.depth -= 1;
        Some(term)
    }

    fn alternative(&mut self, keyword: &str) -> Option<String> {
        match self.tokens.eat(keyword) {
            true => self.value(),
            false => Some("\"\"".into()),
        }
    }

    /// Operands and operators in a row. The host language gives them their precedence.
    pub fn operation(&mut self) -> Option<Term> {
        let (mut code, mut negations) = (String::new(), 0);
        loop {
            while self.is_at_negation() {
                code.push_str("!(");
                negations += 1;
                self.tokens.take();
            }
            let operand = self.operand()?;
            let operator = self.operator();
            if code.is_empty() && operator.is_none() {
                return Some(operand);
            }
            code.push_str(&operand.into_code());
            if matches!(operator, None | Some("&&" | "||")) {
                code.push_str(&")".repeat(std::mem::take(&mut negations)));
            }
            match operator {
                Some(operator) => code.extend([" ", operator, " "]),
                None => return Some(format!("({code})").into()),
            }
        }
    }

    fn is_at_negation(&self) -> bool {
        let word = self.tokens.peek();
        (matches!(word, "not" | "!") || (word == "empty" && self.dialect == Dialect::Java))
            && self.has_operand_at(1)
    }

    fn has_operand_at(&self, distance: usize) -> bool {
        let token = self.tokens.ahead(distance);
        token.starts_with(|it| is_word(it) || "'\"([{!#$*-".contains(it))
    }

    fn operator(&mut self) -> Option<&'static str> {
        let (first, second) = (self.tokens.peek(), self.tokens.ahead(1));
        let (operator, length) = match (first, second) {
            ("not", "in") => ("!=", 2),
            ("is", "not") | ("starts" | "ends", "with") | ("has", "some" | "every") => ("<=", 2),
            ("b", "-") => ("<=", 3),
            ("and" | "&&" | "AND", _) => ("&&", 1),
            ("or" | "||" | "OR" | "??" | "?:", _) => ("||", 1),
            ("==" | "===" | "eq", _) => ("==", 1),
            ("=", _) if self.dialect == Dialect::FreeMarker => ("==", 1),
            ("!=" | "!==" | "ne" | "neq", _) => ("!=", 1),
            ("in", _) if self.dialect == Dialect::Jinja => ("in", 1),
            ("<" | ">" | "<=" | ">=" | "<=>" | "lt" | "gt" | "le" | "ge" | "lte" | "gte", _)
            | ("is" | "matches" | "contains" | "instanceof" | "xor", _) => ("<=", 1),
            ("+" | "~" | "+=", _) => ("+", 1),
            ("%", _) => ("%", 1),
            // Arithmetic is translated as a comparison, since neither result holds the operands'
            // text.
            ("-" | "*" | "/" | "//" | "**" | ".." | "..<" | "div" | "mod", _) => ("<=", 1),
            _ => return None,
        };
        self.has_operand_at(length).then_some(())?;
        self.tokens.skip(length);
        // The names of some tests are two words, and others take an argument without brackets.
        let is_test = first == "is" && self.has_operand_at(1) && self.tokens.ahead(1) != "(";
        if is_test && !["and", "or", "else", "if"].contains(&self.tokens.ahead(1)) {
            self.tokens.take();
            if matches!(self.tokens.peek(), "as" | "by") && self.has_operand_at(1) {
                self.tokens.take();
            }
        }
        Some(operator)
    }

    /// A value with its members, calls and filters.
    pub fn operand(&mut self) -> Option<Term> {
        while self.tokens.eat("-") || self.tokens.eat("+") {}
        let mut term = self.primary()?;
        let is_freemarker = self.dialect == Dialect::FreeMarker;
        loop {
            term = match self.tokens.peek() {
                "|" if self.dialect == Dialect::Jinja => self.filter(term)?,
                "?" if is_freemarker => self.filter(term)?,
                "??" if is_freemarker && self.tokens.eat("??") => format!("!!{}", term.code).into(),
                "!" if is_freemarker => self.with_default(term)?,
                ".." if !self.has_operand_at(1) && self.tokens.eat("..") => term,
                _ => match self.suffix()? {
                    suffix if suffix.is_empty() => return Some(term),
                    suffix => with_suffix(term.into_code(), &suffix).into(),
                },
            };
        }
    }

    /// A member, an index or a list of arguments; "" if none follows.
    fn suffix(&mut self) -> Option<String> {
        Some(if self.tokens.eat(".") || self.tokens.eat("?.") {
            // Spring's selections and projections: `list.?[test]`.
            if self.tokens.ahead(1) == "[" && !self.tokens.peek().starts_with(is_word) {
                self.tokens.take();
                return self.suffix();
            }
            match self.tokens.word()? {
                index if index.bytes().all(|it| it.is_ascii_digit()) => format!("[{index}]"),
                name => format!(".{}", identifier(name)),
            }
        } else if self.tokens.peek() == "[" && self.tokens.is_attached() {
            self.tokens.take();
            let mut parts = Vec::new();
            while !self.tokens.eat("]") {
                parts.push(match self.tokens.eat(":") {
                    true => "0".to_owned(),
                    false => self.value()?,
                });
            }
            match &parts[..] {
                [key] => format!("[{key}]"),
                _ => ".slice()".to_owned(),
            }
        } else if self.tokens.eat("(") {
            format!("({})", listed(self.arguments(")")?))
        } else {
            String::new()
        })
    }

    /// FreeMarker's `value!` and `value!default`.
    fn with_default(&mut self, mut term: Term) -> Option<Term> {
        self.tokens.take();
        let next = self.tokens.peek();
        if self.has_operand_at(0) && (self.tokens.is_attached() || !next.starts_with(is_word)) {
            let default = self.primary()?.into_code() + &self.suffixes()?;
            term.code = format!("({} || {default})", term.code);
        }
        Some(term)
    }

    fn suffixes(&mut self) -> Option<String> {
        let mut all = String::new();
        loop {
            match self.suffix()? {
                suffix if suffix.is_empty() => return Some(all),
                suffix => all.push_str(&suffix),
            }
        }
    }

    fn filter(&mut self, input: Term) -> Option<Term> {
        self.tokens.take();
        let name = self.tokens.word()?;
        let mut arguments = vec![(None, input.code)];
        if self.tokens.eat("(") {
            arguments.extend(self.arguments(")")?);
        } else if self.tokens.peek() == ":" && self.tokens.is_attached() {
            self.tokens.take();
            self.tokens.eat("-");
            arguments.push((None, self.primary()?.code + &self.suffixes()?));
        }
        let is_marked = RAW_FILTERS.contains(&name);
        let code = match name {
            _ if is_marked => arguments.swap_remove(0).1,
            "default" | "d" | "default_if_none" => {
                let values: Vec<_> = arguments.into_iter().take(2).map(|it| it.1).collect();
                format!("({})", values.join(" || "))
            }
            _ => helper(name, arguments),
        };
        let is_raw = input.is_raw || is_marked;
        Some(Term { code, is_raw })
    }

    /// Values up to `closer`, each with its keyword or key if it has one.
    pub fn arguments(&mut self, closer: &str) -> Option<Vec<(Option<&'a str>, String)>> {
        let mut all = Vec::new();
        while !self.tokens.eat(closer) {
            while ["*", "**", "..."].iter().any(|it| self.tokens.eat(it)) {}
            let key = self.keyword(&["=", ":"]);
            let mut value = self.value()?;
            if self.tokens.eat(":") {
                value = self.value()?;
            }
            all.push((key, value));
            self.tokens.eat(",");
        }
        Some(all)
    }

    /// Consumes `name =` or `"name":`, where the separator is one of `signs`, and returns the name.
    pub fn keyword(&mut self, signs: &[&str]) -> Option<&'a str> {
        let first = self.tokens.peek();
        let key = string(first).or(first.starts_with(is_word).then_some(first));
        let key = key.filter(|_| signs.contains(&self.tokens.ahead(1)))?;
        self.tokens.skip(2);
        Some(key)
    }
}

/// Appends a suffix to a value. `link.startswith("http")` becomes the helper `has_web_scheme`,
/// since a rule cannot recognise it by name alone.
fn with_suffix(value: String, suffix: &str) -> String {
    let mut tests = [".startswith", ".startsWith"].into_iter();
    match tests.find_map(|it| value.strip_suffix(it)) {
        Some(link) if suffix.trim_start_matches(['(', '[']).starts_with("\"http") => {
            format!("__page_helper.has_web_scheme({link})")
        }
        _ => value + suffix,
    }
}

fn helper(name: &str, arguments: Vec<(Option<&str>, String)>) -> String {
    format!("__page_helper.{}({})", identifier(name), listed(arguments))
}

/// The values with no keyword, and then a map of the others.
fn listed(arguments: Vec<(Option<&str>, String)>) -> String {
    let (named, plain): (Vec<_>, Vec<_>) = arguments.into_iter().partition(|it| it.0.is_some());
    let mut values: Vec<_> = plain.into_iter().map(|it| it.1).collect();
    if !named.is_empty() {
        values.push(map(named
            .into_iter()
            .map(|it| (it.0.unwrap_or_default(), it.1))));
    }
    values.join(", ")
}
