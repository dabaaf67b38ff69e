//! Go: expressions other than calls.

use tree_sitter::Node as Syntax;

use super::state::Go;
use crate::ir::{NodeId, Op, Operator};
use crate::lower::literal;
use crate::lower::walk::{Lowering, first_child};

impl Go<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "identifier" => self.builder.name(syntax, self.builder.text(syntax)),
            "selector_expression" => {
                let object = self.lower_field(syntax, "operand");
                let name = self.builder.field_text(syntax, "field");
                self.builder.field(syntax, object, name)
            }
            "index_expression" => {
                let [object, key] = ["operand", "index"].map(|it| self.lower_field(syntax, it));
                self.builder.add(syntax, Op::Index(object, key))
            }
            "slice_expression" => {
                let parts = ["operand", "start", "end", "step"].map(|field| {
                    match syntax.child_by_field_name(field) {
                        Some(part) => self.lower(part),
                        None => self.builder.add(syntax, Op::Null),
                    }
                });
                self.builder.add(syntax, Op::Slice(Box::new(parts)))
            }
            "call_expression" => self.call(syntax),
            "type_conversion_expression" => self.conversion(syntax),
            "type_assertion_expression" => {
                let value = self.lower_field(syntax, "operand");
                self.typed(value, syntax.child_by_field_name("type"))
            }
            "composite_literal" if let Some(body) = syntax.child_by_field_name("body") => {
                self.literal(syntax, body, syntax.child_by_field_name("type"))
            }
            "interpreted_string_literal" | "raw_string_literal" | "rune_literal" => {
                let (start, end) = (syntax.start_byte() + 1, syntax.end_byte().saturating_sub(1));
                let inside = self.builder.source_between(start, end);
                match kind {
                    "raw_string_literal" => self.builder.string(syntax, &inside.replace('\r', "")),
                    // A rune can equal a number too, so it must not be folded as constant text.
                    "rune_literal" => {
                        let text = self.builder.string(syntax, &literal::unescape(inside));
                        self.builder.non_constant(syntax, text)
                    }
                    _ => self.builder.string(syntax, &literal::unescape(inside)),
                }
            }
            "int_literal" => self.number(syntax),
            "float_literal" | "imaginary_literal" | "iota" => self.builder.nothing(syntax),
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "nil" => self.builder.add(syntax, Op::Null),
            "binary_expression" => self.binary(syntax),
            "unary_expression" => {
                let operand = self.lower_field(syntax, "operand");
                match self.builder.field_text(syntax, "operator") {
                    "&" | "*" => operand,
                    "<-" => self.builder.add(syntax, Op::Element(operand)),
                    spelling => self.prefix(syntax, spelling, operand),
                }
            }
            "parenthesized_expression" | "variadic_argument" | "expression_list" => {
                self.lower_first(syntax)
            }
            "type_instantiation_expression" => self.lower_field(syntax, "type"),
            _ if kind.ends_with("_type") || kind == "type_identifier" => {
                (self.type_name(syntax)).unwrap_or_else(|| self.builder.nothing(syntax))
            }
            _ => self.other(syntax),
        }
    }

    /// Lowers a condition. In a condition, `table[key]` tests whether the table has the key.
    pub(super) fn condition(&mut self, syntax: Syntax) -> NodeId {
        let part = |field| syntax.child_by_field_name(field);
        self.nested(syntax, |this| {
            match (syntax.kind(), this.builder.field_text(syntax, "operator")) {
                ("parenthesized_expression", _) if let Some(inner) = first_child(syntax) => {
                    this.condition(inner)
                }
                (_, "!") if let Some(operand) = part("operand") => {
                    let operand = this.condition(operand);
                    this.builder.add(syntax, Op::Not(operand))
                }
                (_, spelling @ ("&&" | "||"))
                    if let (Some(left), Some(right)) = (part("left"), part("right"))
                        && this.builder.field_text(left, "operator") != spelling =>
                {
                    let operator = if spelling == "&&" {
                        Operator::And
                    } else {
                        Operator::Or
                    };
                    let operands = [this.condition(left), this.condition(right)];
                    this.builder.operation(syntax, operator, &operands)
                }
                ("index_expression", _) => {
                    let arguments = ["operand", "index"].map(|it| this.lower_field(syntax, it));
                    this.builder.call_global(syntax, "<has-key>", &arguments)
                }
                _ => this.lower_kind(syntax),
            }
        })
    }
}
