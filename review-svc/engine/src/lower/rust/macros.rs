//! Rust: macro calls.
//!
//! The grammar leaves a macro's arguments as tokens. With their brackets they are nearly always a
//! tuple, an array or a block, so that part of the file is parsed again as an expression.

use tree_sitter::Node as Syntax;

use super::state::Rust;
use crate::ir::{NodeId, Op, Operator};
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl Rust<'_> {
    pub(super) fn macro_call(&mut self, syntax: Syntax) -> NodeId {
        let Some(tokens) = child_of_kind(syntax, "token_tree") else {
            return self.builder.unknown(syntax);
        };
        let name = self.builder.field_text(syntax, "macro");
        let name = name.rsplit("::").next().unwrap_or(name);
        let source = self.builder.source_between(0, tokens.end_byte());
        let tree = self.macros.parse(tokens, source);
        let whole = (tree.as_ref()).and_then(|it| first_child(first_child(it.root_node())?));
        self.macros.nesting += 1;
        let node = match whole {
            Some(block) if block.kind() == "block" => self.known_macro(syntax, name, &[block]),
            Some(list) => self.known_macro(syntax, name, &children(list)),
            None => {
                let mentioned = self.mentioned(tokens);
                self.opaque_macro(syntax, name, &mentioned)
            }
        };
        self.macros.nesting -= 1;
        node
    }

    fn known_macro(&mut self, at: Syntax, name: &str, arguments: &[Syntax]) -> NodeId {
        match (name, arguments) {
            ("format" | "format_args", [format, rest @ ..]) => self.format(at, *format, rest),
            ("write" | "writeln", [buffer, format, rest @ ..]) => {
                let parts = [self.lower(*buffer), self.format(at, *format, rest)];
                self.builder.call_global(at, "write!", &parts)
            }
            ("assert" | "ensure", [test, ..]) => {
                let (test, nothing) = (self.lower(*test), self.builder.nothing(at));
                let test = self.builder.non_constant(at, test);
                let failure = self.builder.add(at, Op::Throw(nothing));
                self.builder.add(at, Op::If(test, nothing, failure))
            }
            ("matches", [subject, pattern]) if self.is_literal_choice(*pattern) => {
                let (subject, choices) = (self.lower(*subject), self.builder.list(at, &[]));
                (self.builder).operation(at, Operator::In, &[subject, choices])
            }
            ("cfg", _) => self.builder.nothing(at),
            _ => {
                // What an unknown macro does with `key = value` or `return` is not known.
                let values = arguments.iter().map(|it| match it.kind() {
                    "assignment_expression" => self.lower_field(*it, "right"),
                    "block" | "return_expression" | "continue_expression" | "break_expression" => {
                        let code = self.lower(*it);
                        self.builder.maybe_run(*it, code)
                    }
                    _ => self.lower(*it),
                });
                let values: Vec<_> = values.collect();
                self.opaque_macro(at, name, &values)
            }
        }
    }

    fn opaque_macro(&mut self, at: Syntax, name: &str, values: &[NodeId]) -> NodeId {
        let call = match name {
            "vec" => return self.builder.list(at, values),
            "concat" => return self.builder.template(at, values.to_vec()),
            _ => self.builder.call_global(at, &format!("{name}!"), values),
        };
        match name {
            "bail" | "panic" | "unreachable" => self.fail(at, call),
            _ => call,
        }
    }

    /// Whether a pattern that was read as an expression is like `"a" | "b"`.
    fn is_literal_choice(&self, mut pattern: Syntax) -> bool {
        while let [left, right] = children(pattern)[..]
            && self.builder.field_text(pattern, "operator") == "|"
            && right.kind() == "string_literal"
        {
            pattern = left;
        }
        pattern.kind() == "string_literal"
    }

    /// The strings and variables among tokens that are no expression.
    fn mentioned(&mut self, tokens: Syntax) -> Vec<NodeId> {
        let (mut pending, mut values) = (vec![tokens], Vec::new());
        while let Some(token) = pending.pop() {
            match token.kind() {
                "token_tree" => pending.extend(children(token).into_iter().rev()),
                "identifier" | "self" | "string_literal" | "raw_string_literal" => {
                    values.push(self.lower(token));
                }
                _ => {}
            }
        }
        values
    }

    /// Fills `{}`, `{0}` and `{name}`, which may name an argument or a variable.
    fn format(&mut self, at: Syntax, format: Syntax, arguments: &[Syntax]) -> NodeId {
        let values = arguments.iter().map(|it| match it.kind() {
            "assignment_expression" => (
                self.builder.field_text(*it, "left"),
                self.lower_field(*it, "right"),
            ),
            _ => ("", self.lower(*it)),
        });
        let values: Vec<_> = values.collect();
        if !format.kind().ends_with("string_literal") {
            let parts = std::iter::once(self.lower(format)).chain(values.iter().map(|it| it.1));
            return self.builder.template(at, parts.collect());
        }
        let text = self.string(format);
        let (mut parts, mut rest, mut next) = (Vec::new(), text.as_str(), values.iter());
        while let Some((before, after)) = rest.split_once('{') {
            parts.push(self.builder.string(format, before));
            if let Some(after) = after.strip_prefix('{') {
                parts.push(self.builder.string(format, "{"));
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').unwrap_or((after, ""));
            let name = inside.split(':').next().unwrap_or(inside).trim();
            let given = match name.parse::<usize>() {
                Ok(position) => values.get(position),
                Err(_) if name.is_empty() => next.next(),
                Err(_) => values.iter().take(64).find(|it| it.0 == name),
            };
            parts.push(given.map_or_else(|| self.builder.name(format, name), |it| it.1));
            rest = after;
        }
        parts.push(self.builder.string(format, rest));
        self.builder.template(at, parts)
    }
}
