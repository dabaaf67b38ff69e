//! Ruby: expressions.

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use super::state::Ruby;
use crate::ir::{Argument, NodeId, Op, Passing};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::walk::{Lowering, children, first_child};

impl<'a> Ruby<'a> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        let text = self.builder.text(syntax);
        match kind {
            "identifier" if self.method.locals.contains(text) => self.builder.name(syntax, text),
            "identifier" | "call" | "super" => self.call(syntax),
            "constant" => self.constant(syntax, text),
            "scope_resolution" if text.contains(['.', '(', '@']) => {
                let scope = self.lower_field(syntax, "scope");
                let name = self.builder.field_text(syntax, "name");
                self.builder.field(syntax, scope, name)
            }
            "scope_resolution" => self.constant(syntax, text),
            "self" => match self.nesting.last().cloned() {
                _ if self.method.has_receiver => self.builder.name(syntax, RECEIVER),
                Some(class) => self.builder.name(syntax, &class),
                None => self.builder.nothing(syntax),
            },
            "instance_variable" | "class_variable" if self.method.has_receiver => {
                let receiver = self.builder.name(syntax, RECEIVER);
                self.builder.field(syntax, receiver, text)
            }
            "instance_variable" | "class_variable" | "global_variable" => {
                self.builder.name(syntax, text)
            }
            "integer" => self.number(syntax),
            "float" | "rational" | "complex" | "character" | "file" | "line" | "encoding"
            | "heredoc_end" => self.builder.nothing(syntax),
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "nil" => self.builder.add(syntax, Op::Null),
            "simple_symbol" | "hash_key_symbol" => {
                self.builder.string(syntax, text.trim_start_matches(':'))
            }
            "string" | "bare_string" | "bare_symbol" | "delimited_symbol" | "chained_string"
            | "regex" => self.interpolated(syntax),
            "heredoc_beginning" | "subshell" => {
                let body = self.heredocs.remove(&syntax.start_byte());
                let command = self.interpolated(body.unwrap_or(syntax));
                match kind == "subshell" || text.ends_with('`') {
                    true => self.builder.call_global(syntax, "<backticks>", &[command]),
                    false => command,
                }
            }
            "array" | "string_array" | "symbol_array" | "right_assignment_list" => {
                let items = self.arguments(&children(syntax));
                self.builder.add(syntax, Op::List(items.into()))
            }
            "hash" => {
                let entries = children(syntax).into_iter().map(|it| match it.kind() {
                    "pair" => {
                        let (key, value) = self.pair(it);
                        (Some(key), value)
                    }
                    _ => (None, self.lower_first(it)),
                });
                let op = Op::Map(entries.collect());
                self.builder.add(syntax, op)
            }
            "element_reference" if let Some(part) = self.regex_index(syntax) => part,
            "element_reference" => match self.lower_children(syntax)[..] {
                [object, key] => self.builder.add(syntax, Op::Index(object, key)),
                ref parts => self.builder.add(syntax, Op::Other(parts.into())),
            },
            "assignment" => {
                let (value, left) = (self.lower_field(syntax, "right"), first_child(syntax));
                if let Some(constant) = left.filter(|it| it.kind() == "constant") {
                    return self.define_constant(syntax, self.builder.text(constant), value);
                }
                let target = self.target(syntax, left);
                let assignment = self.builder.assign(syntax, target, value);
                match self.overwritten(syntax, target) {
                    Some(note) => self.builder.block(syntax, vec![note, assignment]),
                    None => assignment,
                }
            }
            "operator_assignment" => {
                let target = self.target(syntax, first_child(syntax));
                self.compound_assignment(syntax, target)
            }
            "binary" => self.operation(syntax),
            "unary" => {
                let operand = self.lower_field(syntax, "operand");
                self.prefix(syntax, self.builder.field_text(syntax, "operator"), operand)
            }
            "yield" => self.yield_to_block(syntax),
            "lambda" => {
                let block = syntax.child_by_field_name("body").unwrap_or(syntax);
                self.closure(syntax, block)
            }
            _ => self.other(syntax),
        }
    }

    /// A key and its value, which `key:` alone takes from the variable or method of that name.
    pub(super) fn pair(&mut self, pair: Syntax) -> (NodeId, NodeId) {
        let (key, name) = (
            self.lower_field(pair, "key"),
            self.builder.field_text(pair, "key"),
        );
        let value = match pair.child_by_field_name("value") {
            Some(value) => self.lower(value),
            None if self.method.locals.contains(name) => self.builder.name(pair, name),
            None => self.builder.unknown(pair),
        };
        (key, value)
    }

    fn interpolated(&mut self, syntax: Syntax) -> NodeId {
        let (mut parts, mut text) = (Vec::new(), String::new());
        if syntax.kind() == "regex" {
            text = regex_flags(self.builder.text(syntax));
        }
        for part in children(syntax) {
            let spelling = self.builder.text(part);
            match part.kind() {
                "escape_sequence" if syntax.kind() != "regex" => {
                    text.push_str(&literal::unescape(spelling));
                }
                "string_content" | "heredoc_content" | "escape_sequence" => text.push_str(spelling),
                "heredoc_end" => {}
                _ => {
                    if !text.is_empty() {
                        parts.push(self.builder.string(part, &std::mem::take(&mut text)));
                    }
                    parts.push(self.lower(part));
                }
            }
        }
        if !text.is_empty() {
            parts.push(self.builder.string(syntax, &text));
        }
        self.builder.template(syntax, parts)
    }

    fn operation(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.field_text(syntax, "operator");
        let sides = ["left", "right"].map(|it| syntax.child_by_field_name(it));
        match (spelling, sides) {
            ("=~", [Some(left), Some(right)]) => self.regex_match(syntax, left, right),
            ("!~", [Some(left), Some(right)]) => {
                let test = self.regex_match(syntax, left, right);
                self.builder.add(syntax, Op::Not(test))
            }
            ("&", [Some(left), Some(right)]) => self.intersection(syntax, [left, right]),
            // A response is never false, so `render(...) and return` always returns.
            ("&&" | "and", [Some(left), Some(right)])
                if right.kind() == "return" && self.is_response(left) =>
            {
                self.sequence(syntax)
            }
            // `String === x` is no test of equality.
            ("<<" | "===", [Some(left), Some(right)]) => {
                let (left, right) = (self.lower(left), self.lower(right));
                let callee = self.builder.field(syntax, left, spelling);
                self.builder.call(syntax, callee, &[right])
            }
            _ => self.binary(syntax),
        }
    }

    /// Returns a variable as a target. Inside a block, it is the enclosing scope's variable if
    /// there is one.
    pub(super) fn local(&mut self, at: Syntax, name: &'a str) -> NodeId {
        if self.method.locals.insert(name) {
            self.builder.declare(name);
        }
        self.builder.name(at, name)
    }

    /// Lowers what is assigned to, and declares the names in it.
    pub(super) fn target(&mut self, parent: Syntax, target: Option<Syntax>) -> NodeId {
        let Some(syntax) = target else {
            return self.builder.nothing(parent);
        };
        self.nested(syntax, |this| match syntax.kind() {
            "identifier" | "global_variable" => this.local(syntax, this.builder.text(syntax)),
            "instance_variable" if !this.method.has_receiver => {
                this.local(syntax, this.builder.text(syntax))
            }
            "left_assignment_list" | "destructured_left_assignment" | "destructured_parameter" => {
                let items = children(syntax).into_iter().map(|item| match item.kind() {
                    "rest_assignment" | "splat_parameter" => Argument {
                        passing: Passing::Spread,
                        value: this.target(item, first_child(item)),
                    },
                    _ => Argument::positional(this.target(syntax, Some(item))),
                });
                let op = Op::List(items.collect());
                this.builder.add(syntax, op)
            }
            "call" => {
                let object = this.lower_field(syntax, "receiver");
                let name = this.builder.field_text(syntax, "method");
                match this.builder.field_text(syntax, "receiver") {
                    "self" => this.builder.field(syntax, object, &format!("@{name}")),
                    _ => this.builder.field(syntax, object, name),
                }
            }
            _ => this.lower(syntax),
        })
    }
}

/// The body of each here-document, by the position of its `<<`. They come in the same order.
pub fn heredocs<'a>(root: Syntax<'a>, source: &str) -> FxHashMap<usize, Syntax<'a>> {
    let (mut beginnings, mut bodies) = (Vec::new(), Vec::new());
    let mut pending = Vec::from_iter(source.contains("<<").then_some(root));
    let mut cursor = root.walk();
    while let Some(syntax) = pending.pop() {
        match syntax.kind() {
            "heredoc_beginning" => beginnings.push(syntax.start_byte()),
            "heredoc_body" => bodies.push(syntax),
            _ => {}
        }
        pending.extend(syntax.named_children(&mut cursor));
    }
    beginnings.sort_unstable();
    bodies.sort_by_key(Syntax::start_byte);
    beginnings.into_iter().zip(bodies).collect()
}

/// The prefix of a lowered regex: `(?g)`, which distinguishes it from a string, and then its flags.
fn regex_flags(literal: &str) -> String {
    let written = literal.chars().rev().take_while(char::is_ascii_alphabetic);
    let flags = std::iter::once('g').chain(written.filter(|it| "imx".contains(*it)));
    flags.map(|it| format!("(?{it})")).collect()
}
