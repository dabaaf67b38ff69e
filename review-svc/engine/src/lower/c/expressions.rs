//! C and C++: expressions.

use tree_sitter::Node as Syntax;

use super::declarations::unqualified;
use super::state::C;
use crate::ir::{Argument, NodeId, Op, Operator};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl C<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        let text = self.builder.text(syntax);
        match kind {
            "identifier" => self.builder.name(syntax, text),
            "qualified_identifier" | "template_function" => self.qualified_name(syntax),
            "this" => self.builder.name(syntax, RECEIVER),
            "number_literal" => self.number(syntax),
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "null" | "nullptr" => self.builder.add(syntax, Op::Null),
            "string_literal" | "concatenated_string" | "raw_string_literal" => {
                let text = self.string(syntax);
                self.builder.string(syntax, &text)
            }
            "char_literal" => {
                let character = literal::unescape(text.get(1..text.len().max(2) - 1).unwrap_or(""));
                self.builder.string(syntax, character.trim_matches('\0'))
            }
            "sizeof_expression"
            | "alignof_expression"
            | "offsetof_expression"
            | "primitive_type"
            | "type_descriptor" => self.builder.nothing(syntax),
            "parenthesized_expression" | "comma_expression" | "extension_expression" => {
                self.sequence(syntax)
            }
            "user_defined_literal" => self.lower_first(syntax),
            "cast_expression" | "compound_literal_expression" | "initializer_pair" => {
                self.lower_field(syntax, "value")
            }
            "pointer_expression" if text.starts_with('&') => {
                self.memory
                    .mark_not_freed(self.builder.field_text(syntax, "argument"));
                self.lower_field(syntax, "argument")
            }
            "pointer_expression" => self.dereference(syntax),
            "field_expression" => {
                let object = self.dereference(syntax);
                let name = unqualified(self.builder.field_text(syntax, "field")).pop();
                self.builder.field(syntax, object, name.unwrap_or_default())
            }
            "subscript_expression" => {
                let array = self.dereference(syntax);
                let index = match syntax.child_by_field_name("indices") {
                    Some(indices) => self.sequence(indices),
                    None => self.lower_field(syntax, "index"),
                };
                self.builder.add(syntax, Op::Index(array, index))
            }
            "initializer_list" => self.initializer_list(syntax),
            "call_expression" => self.call(syntax),
            "new_expression" => {
                let written = field_contents(syntax, "arguments").into_iter();
                let arguments: Vec<_> = written.map(|it| self.lower(it)).collect();
                match (
                    syntax.child_by_field_name("declarator"),
                    syntax.child_by_field_name("type"),
                ) {
                    (None, Some(class)) => self.construct(syntax, class, &arguments),
                    (size, _) => {
                        let size = self.lower_optional(syntax, size);
                        self.builder.call_global(syntax, "malloc", &[size])
                    }
                }
            }
            "delete_expression" => self.checked_use(syntax, first_child(syntax), "<double-free>"),
            "assignment_expression" => self.assignment(syntax),
            "update_expression" if text.contains(['.', '>']) => self.other(syntax),
            "update_expression" => {
                // After `p++`, the pointer still points into the same text.
                let target = self.lower_field(syntax, "argument");
                let moved = self.builder.add(syntax, Op::Other([target].into()));
                self.builder.assign(syntax, target, moved)
            }
            "binary_expression" => self.operation(syntax),
            "unary_expression" => {
                let operand = self.lower_field(syntax, "argument");
                self.prefix(syntax, self.builder.field_text(syntax, "operator"), operand)
            }
            "conditional_expression" => self.conditional(syntax),
            "lambda_expression" => self.function(syntax),
            _ => self.other(syntax),
        }
    }

    /// The text of a literal, or of adjacent literals. A macro among them is skipped.
    pub(super) fn string(&self, syntax: Syntax) -> String {
        let pieces = match syntax.kind() {
            "concatenated_string" => children(syntax),
            _ => vec![syntax],
        };
        let text = |piece: Syntax| match child_of_kind(piece, "raw_string_content") {
            Some(raw) => self.builder.text(raw).into(),
            None => {
                let inside = self.builder.text(piece).split_once('"').map(|it| it.1);
                literal::unescape(inside.and_then(|it| it.strip_suffix('"')).unwrap_or(""))
            }
        };
        pieces.into_iter().map(text).collect()
    }

    fn initializer_list(&mut self, syntax: Syntax) -> NodeId {
        let items = children(syntax);
        if items.is_empty() || items.iter().any(|it| it.kind() != "initializer_pair") {
            let items = self.lower_children(syntax);
            return self.builder.list(syntax, &items);
        }
        let entries = items.into_iter().map(|pair| {
            let field = self.builder.field_text(pair, "designator");
            let key = self.builder.string(pair, field.trim_start_matches('.'));
            (Some(key), self.lower(pair))
        });
        let op = Op::Map(entries.collect());
        self.builder.add(syntax, op)
    }

    fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let (Some(left), Some(right)) = (first_child(syntax), syntax.child_by_field_name("right"))
        else {
            return self.other(syntax);
        };
        let operator = self.builder.field_text(syntax, "operator");
        let is_number = matches!(right.kind(), "number_literal" | "null" | "true" | "false");
        // A struct's counters and flags hold no text, and tracking them all would be slow.
        if left.kind() == "field_expression" && (is_number || !matches!(operator, "=" | "+=")) {
            return self.other(syntax);
        } else if operator != "=" {
            let target = self.lower(left);
            return self.compound_assignment(syntax, target);
        }
        let value = self.assigned_value(right);
        self.memory.mark_not_freed(self.builder.text(left));
        let target = self.lower(left);
        match left.kind() {
            "pointer_expression" => (self.builder).call_global(syntax, "<store>", &[target, value]),
            _ => self.builder.assign(syntax, target, value),
        }
    }

    fn operation(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.field_text(syntax, "operator");
        let node = self.binary(syntax);
        let Op::Binary(operator, operands) = self.builder.file.node(node).op.clone() else {
            return node;
        };
        let first = self.builder.file.node(operands[0]).span.range();
        let is_stream =
            (self.streams).contains(self.builder.source_between(first.start, first.end));
        match (spelling, operator) {
            ("<<", _) if is_stream => self.builder.call_global(syntax, "<append>", &operands),
            (">>", _) if is_stream => {
                let reads = operands[1..].iter().map(|target| {
                    (self.builder).call_global(syntax, "<extract>", &[operands[0], *target])
                });
                let reads = reads.collect();
                self.builder.block(syntax, reads)
            }
            (_, Operator::Less | Operator::LessOrEqual)
            | (_, Operator::Greater | Operator::GreaterOrEqual) => {
                self.comparison(syntax, node, &operands)
            }
            _ => node,
        }
    }

    fn call(&mut self, syntax: Syntax) -> NodeId {
        let written = field_contents(syntax, "arguments");
        let function = syntax.child_by_field_name("function");
        let name = function.filter(|it| it.kind() != "field_expression");
        let name = name.and_then(|it| unqualified(self.builder.text(it)).pop());
        let name = name.unwrap_or_default();
        let callee = self.lower_optional(syntax, function);
        let values: Vec<_> = written.iter().map(|it| self.argument(name, *it)).collect();
        let mut arguments: Vec<_> = values.iter().copied().map(Argument::positional).collect();
        arguments.extend(self.size_keywords(&written));
        match (name, &values[..]) {
            ("strcmp" | "strcasecmp", &[left, right]) => {
                (self.builder).operation(syntax, Operator::NotEqual, &[left, right])
            }
            ("strncmp", &[text, start, _]) => {
                let test = self
                    .builder
                    .call_global(syntax, "<starts-with>", &[text, start]);
                self.builder.add(syntax, Op::Not(test))
            }
            _ => self.writing_call(syntax, name, callee, &written, arguments),
        }
    }
}
