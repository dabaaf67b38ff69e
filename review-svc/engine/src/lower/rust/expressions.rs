//! Rust: expressions.

use tree_sitter::Node as Syntax;

use super::state::Rust;
use crate::ir::{NodeId, Op};
use crate::lower::literal;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, children, first_child};

impl Rust<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        let text = self.builder.text(syntax);
        match kind {
            "identifier" if text == "None" => self.builder.nothing(syntax),
            "identifier" | "self" | "scoped_identifier" => self.path(syntax),
            "integer_literal" => self.number(syntax),
            "float_literal" | "unit_expression" => self.builder.nothing(syntax),
            "boolean_literal" => self.builder.add(syntax, Op::Bool(text == "true")),
            "string_literal" | "raw_string_literal" | "char_literal" => {
                let value = self.string(syntax);
                match text.starts_with('b') {
                    true => self.builder.add(syntax, literal::bytes(&value)),
                    false => self.builder.string(syntax, &value),
                }
            }
            "parenthesized_expression" | "try_expression" | "await_expression" => {
                self.lower_first(syntax)
            }
            "reference_expression" => self.lower_field(syntax, "value"),
            "generic_function" => self.lower_field(syntax, "function"),
            "type_cast_expression" => {
                let value = self.lower_field(syntax, "value");
                self.typed(syntax, value, syntax.child_by_field_name("type"))
            }
            "field_expression" => {
                let object = self.lower_field(syntax, "value");
                let name = self.builder.field_text(syntax, "field");
                let Ok(position) = name.parse() else {
                    return self.builder.field(syntax, object, name);
                };
                let position = self.builder.add(syntax, Op::Integer(position));
                self.builder.add(syntax, Op::Index(object, position))
            }
            "index_expression" => match self.lower_children(syntax)[..] {
                [object, key] => self.builder.add(syntax, Op::Index(object, key)),
                ref parts => self.builder.add(syntax, Op::Other(parts.into())),
            },
            "array_expression" | "tuple_expression" => {
                let items = self.lower_children(syntax);
                self.builder.list(syntax, &items)
            }
            "struct_expression" => self.structure(syntax),
            "call_expression" => self.call(syntax),
            "macro_invocation" => self.macro_call(syntax),
            "closure_expression" => self.function(syntax, &[], |_| {}),
            "assignment_expression" => {
                let [target, value] = ["left", "right"].map(|it| self.lower_field(syntax, it));
                self.builder.assign(syntax, target, value)
            }
            "compound_assignment_expr" => {
                let target = self.lower_field(syntax, "left");
                self.compound_assignment(syntax, target)
            }
            "binary_expression" => self.binary(syntax),
            "unary_expression" => match (text.get(..1).unwrap_or("*"), self.lower_first(syntax)) {
                ("*", operand) => operand,
                (sign, operand) => self.prefix(syntax, sign, operand),
            },
            "range_expression" => {
                let ends = self.lower_children(syntax);
                self.builder.add(syntax, Op::Other(ends.into()))
            }
            _ => self.other(syntax),
        }
    }

    pub(super) fn string(&self, syntax: Syntax) -> String {
        let text = self.builder.text(syntax);
        if syntax.kind() == "raw_string_literal" {
            let content = first_child(syntax);
            return content.map_or("", |it| self.builder.text(it)).to_owned();
        }
        let quoted = text.trim_start_matches(['b', 'c']);
        let inside = quoted.get(1..quoted.len().saturating_sub(1));
        literal::unescape(inside.unwrap_or_default()).into_owned()
    }

    fn typed(&mut self, at: Syntax, value: NodeId, written: Option<Syntax>) -> NodeId {
        match self.type_name(written) {
            Some(declared) => self.builder.add(at, Op::Typed(value, declared)),
            None => value,
        }
    }

    fn call(&mut self, syntax: Syntax) -> NodeId {
        let written = field_contents(syntax, "arguments");
        let function = syntax.child_by_field_name("function");
        let name = function.map_or("", |it| self.builder.text(it));
        if let ("Some" | "Ok", &[inner]) = (name, &written[..]) {
            return self.lower(inner);
        }
        let callee = self.lower_optional(syntax, function);
        let arguments: Vec<_> = written.into_iter().map(|it| self.lower(it)).collect();
        let call = self.builder.call(syntax, callee, &arguments);
        // In `parse::<u32>()` and `from_str::<Order>(text)`, the type is the result's.
        let given = function.map(|it| field_contents(it, "type_arguments"));
        match given.unwrap_or_default()[..] {
            [result] => self.typed(syntax, call, Some(result)),
            _ => call,
        }
    }

    fn structure(&mut self, syntax: Syntax) -> NodeId {
        let mut fields = field_contents(syntax, "body");
        fields.sort_by_key(|it| it.kind() != "base_field_initializer");
        let entries = fields.into_iter().map(|field| {
            let name = match field.kind() {
                "base_field_initializer" => return (None, self.lower_first(field)),
                "field_initializer" => self.builder.field_text(field, "field"),
                _ => self.builder.text(field),
            };
            let key = self.builder.string(field, name);
            (Some(key), self.lower_optional(field, children(field).pop()))
        });
        let op = Op::Map(entries.collect());
        let value = self.builder.add(syntax, op);
        self.typed(syntax, value, syntax.child_by_field_name("name"))
    }
}
