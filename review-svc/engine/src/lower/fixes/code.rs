//! Queries on a syntax tree that work in every language that has fixes.

use std::cell::Cell;

use tree_sitter::Node as Syntax;

use crate::lower::walk::children;
use crate::lower::words::is_word;
use crate::{Language, Span};

const CALLS: [&str; 9] = [
    "call",
    "call_expression",
    "function_call_expression",
    "member_call_expression",
    "scoped_call_expression",
    "method_invocation",
    "invocation_expression",
    "object_creation_expression",
    "nullsafe_member_call_expression",
];

const FUNCTIONS: [&str; 14] = [
    "function_definition",
    "function_declaration",
    "function_expression",
    "arrow_function",
    "anonymous_function",
    "method_definition",
    "method_declaration",
    "constructor_declaration",
    "local_function_statement",
    "func_literal",
    "lambda",
    "lambda_expression",
    "method",
    "singleton_method",
];

/// In JavaScript, an argument with one of these names is assumed to be a callback.
const CALLBACKS: [&str; 4] = ["callback", "cb", "done", "next"];

const TYPED: [Language; 4] = [
    Language::Java,
    Language::CSharp,
    Language::Go,
    Language::Php,
];

const LOOKUP: usize = 2048;

/// The work after which no further fix is prepared for a file.
const MAXIMUM_WORK: usize = 512 << 20;

/// Finding a node's parent takes a step for each level, so a deeper node gets no fix.
const MAXIMUM_DEPTH: usize = 64;

/// A source file without syntax errors. `language` is the family, so TypeScript is JavaScript.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub language: Language,
    pub text: &'a str,
    pub root: Syntax<'a>,
    /// The work done so far, in bytes searched. A look-up in the tree counts as [`LOOKUP`] of them.
    pub work: &'a Cell<usize>,
}

pub struct Call<'a> {
    pub node: Syntax<'a>,
    pub receiver: Option<Syntax<'a>>,
    /// The last name of the callee.
    pub name: Syntax<'a>,
    pub arguments: Vec<Syntax<'a>>,
}

impl<'a> Code<'a> {
    pub fn text_of(self, node: Syntax) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The node that starts at this offset. `None` if it is too deep, or the work limit is reached.
    pub fn start_at(self, at: usize) -> Option<Syntax<'a>> {
        let node = (self.work.get() < MAXIMUM_WORK).then(|| self.node_at(at))??;
        let inner = |it: &Syntax<'a>| (*it != node).then(|| it.child_with_descendant(node))?;
        let depth = std::iter::successors(Some(self.root), inner)
            .take(MAXIMUM_DEPTH)
            .count();
        (node.start_byte() == at && depth < MAXIMUM_DEPTH).then_some(node)
    }

    fn node_at(self, at: usize) -> Option<Syntax<'a>> {
        self.work.update(|it| it + LOOKUP);
        self.root.named_descendant_for_byte_range(at, at + 1)
    }

    /// The call whose callee ends with the name at this offset.
    pub fn call_named_at(self, at: usize) -> Option<Call<'a>> {
        let name = self.start_at(at)?;
        let mut around = ancestors(name).take(3);
        let call = self.call(around.find(|it| CALLS.contains(&it.kind()))?)?;
        (call.name == name).then_some(call)
    }

    pub fn call(self, node: Syntax<'a>) -> Option<Call<'a>> {
        let list = field(node, &["arguments"]).filter(|_| CALLS.contains(&node.kind()))?;
        if !matches!(list.kind(), "arguments" | "argument_list") {
            return None;
        }
        let callee = field(node, &["function", "method", "name", "type"])?;
        let mut name = field(callee, &["attribute", "property", "field", "name"]).unwrap_or(callee);
        if name.kind() == "generic_name" {
            name = name.named_child(0)?;
        }
        let unwrapped = |it: Syntax<'a>| match children(it)[..] {
            [value] if it.kind() == "argument" && self.text_of(it) == self.text_of(value) => value,
            _ => it,
        };
        Some(Call {
            node,
            receiver: field(node, &["receiver", "object", "scope"])
                .or(field(callee, &["object", "operand", "expression"])),
            name,
            arguments: children(list).into_iter().map(unwrapped).collect(),
        })
    }

    /// The name and the value of a Python keyword argument.
    pub fn keyword(self, argument: Syntax<'a>) -> Option<(&'a str, Syntax<'a>)> {
        let name = field(argument, &["name"]).filter(|_| argument.kind() == "keyword_argument")?;
        Some((self.text_of(name), field(argument, &["value"])?))
    }

    pub fn is_callback(self, node: Syntax) -> bool {
        self.language == Language::JavaScript
            && (is_function(node) || CALLBACKS.contains(&self.text_of(node)))
    }

    /// Whether the expression only reads variables, fields and elements.
    pub fn is_path(self, node: Syntax) -> bool {
        let text = self.text_of(node).replace("->", ".");
        let is_name = |it: char| is_word(it) || "$@".contains(it);
        text.starts_with(is_name)
            && (text.chars()).all(|it| is_name(it) || ".[]'\":".contains(it) || it == ' ')
            && !text.split(['[', ']']).step_by(2).any(|it| it.contains(' '))
    }

    /// The expression's text, in parentheses unless it is a path or a call.
    pub fn as_operand(self, node: Syntax<'a>) -> String {
        let text = self.text_of(node);
        let is_closed = CALLS.contains(&node.kind()) && text.ends_with(')');
        match self.is_path(node) || is_closed {
            true => text.to_owned(),
            false => format!("({text})"),
        }
    }

    /// A line break, and the indentation of the line on which the node starts.
    pub fn new_line_at(self, node: Syntax) -> String {
        let line = &self.text[node.start_byte() - node.start_position().column..];
        let indentation = line.len() - line.trim_start_matches([' ', '\t']).len();
        format!("\n{}", &line[..indentation])
    }

    /// The type that a variable or a field is declared with, in the languages that check it.
    pub fn declared_type(self, variable: Syntax<'a>) -> Option<&'a str> {
        let written = self.text_of(variable).trim_start_matches('$');
        let member = written
            .strip_prefix("this.")
            .or(written.strip_prefix("this->"));
        let name = member.unwrap_or(written);
        if !TYPED.contains(&self.language) || name.is_empty() || !name.chars().all(is_word) {
            return None;
        }
        let declared = |name: Syntax<'a>| {
            let name = with_sigil(name);
            let declares = |it: &Syntax| {
                ["declaration", "parameter", "_spec"]
                    .iter()
                    .any(|end| it.kind().ends_with(end))
            };
            let is_name = field(name.parent()?, &["name"]) == Some(name);
            field(
                ancestors(name).take(2).find(declares).filter(|_| is_name)?,
                &["type"],
            )
        };
        let own = ancestors(variable)
            .find(|it| is_function(*it))
            .filter(|_| member.is_none());
        let own = own.and_then(|it| self.mentions(name, it).find_map(declared));
        let is_member = |it: &Syntax| {
            it.parent()
                .is_some_and(|it| it.kind() == "property_promotion_parameter")
                || !ancestors(*it).any(is_function)
        };
        let outer = || match (self.language, member) {
            (Language::Php, None) => None,
            _ => self
                .mentions(name, self.root)
                .filter_map(declared)
                .find(is_member),
        };
        Some(
            self.text_of(own.or_else(outer)?)
                .trim_start_matches(['?', '\\']),
        )
    }

    /// Each occurrence of a name as a whole word within a node, outside comments.
    pub fn mentions(self, name: &str, within: Syntax) -> impl Iterator<Item = Syntax<'a>> {
        let (start, text) = (within.start_byte(), self.text_of(within));
        self.work.update(|it| it + text.len());
        let found = text.match_indices(name).filter(move |(at, _)| {
            !text[..*at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word)
        });
        let last = move |at| start + at + name.floor_char_boundary(name.len() - 1);
        let nodes = found.filter_map(move |(at, _)| self.node_at(last(at)));
        nodes.filter(|it| !it.kind().contains("comment"))
    }
}

/// The first of these fields that the node has.
pub fn field<'a>(node: Syntax<'a>, names: &[&str]) -> Option<Syntax<'a>> {
    names.iter().find_map(|it| node.child_by_field_name(it))
}

pub fn ancestors(node: Syntax) -> impl Iterator<Item = Syntax> {
    std::iter::successors(node.parent(), Syntax::parent)
}

pub fn is_function(node: Syntax) -> bool {
    FUNCTIONS.contains(&node.kind())
}

/// Widens PHP's `name` node to `$name`.
pub fn with_sigil(name: Syntax) -> Syntax {
    name.parent()
        .filter(|it| it.kind() == "variable_name")
        .unwrap_or(name)
}

pub fn unparenthesized(mut node: Syntax) -> Syntax {
    while node.kind().starts_with("parenthesized_")
        && let [inner] = children(node)[..]
    {
        node = inner;
    }
    node
}

pub fn span(node: Syntax) -> Span {
    Span::new(node.byte_range())
}

pub fn before(node: Syntax, text: String) -> (Span, String) {
    (Span::new(node.start_byte()..node.start_byte()), text)
}

pub fn after(node: Syntax, text: String) -> (Span, String) {
    (Span::new(node.end_byte()..node.end_byte()), text)
}

/// Replacements in one file.
pub type Edits = Vec<(Span, String)>;
