//! Go: `range` loops. The first variable is an index, except over a map, a channel or a function.

use tree_sitter::Node as Syntax;

use super::state::Go;
use super::syntax::{bare, listed};
use crate::ir::{NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children};

impl Go<'_> {
    pub(super) fn range(&mut self, syntax: Syntax, clause: Syntax) -> NodeId {
        let counts = (clause.child_by_field_name("right")).is_some_and(|it| self.is_sequence(it));
        let collection = self.lower_field(clause, "right");
        let (hold, held) = self.builder.temporary(clause, collection);
        let declares = child_of_kind(clause, ":=").is_some();
        let mut steps = Vec::new();
        for (position, target) in listed(clause, "left").into_iter().enumerate() {
            let mut all = self.builder.name(target, &held);
            if position == 0 && (counts || self.builder.text(target) == "_") {
                all = self.builder.nothing(target);
            } else if position == 0 {
                all = self.builder.call_global(target, "<keys>", &[all]);
            }
            let element = self.builder.add(target, Op::Element(all));
            steps.push(self.assign_to(target, element, declares));
        }
        steps.push(self.lower_field(syntax, "body"));
        let body = self.builder.block(syntax, steps);
        let nothing = self.builder.nothing(syntax);
        let repeat = self.builder.add(syntax, Op::Loop(nothing, body, nothing));
        self.builder.block(syntax, vec![hold, repeat])
    }

    /// Whether a type, or the type of an expression, is surely a slice, an array, a string or an
    /// integer.
    pub(super) fn is_sequence(&self, syntax: Syntax) -> bool {
        let mut syntax = bare(syntax);
        loop {
            let spelling = self.builder.text(syntax);
            let inner = match syntax.kind() {
                "slice_type"
                | "array_type"
                | "implicit_length_array_type"
                | "slice_expression"
                | "int_literal"
                | "interpreted_string_literal"
                | "raw_string_literal"
                | "binary_expression"
                | "variadic_parameter_declaration" => return true,
                "type_identifier" if matches!(spelling, "string" | "int") => return true,
                "identifier" | "type_identifier" => {
                    let variable = self.builder.find(spelling);
                    return variable.is_some_and(|it| self.sequences.contains(&it));
                }
                "selector_expression" => {
                    let field = self.builder.field_text(syntax, "field");
                    let owner = syntax.child_by_field_name("operand");
                    let owner = owner.and_then(|it| self.builder.find(self.builder.text(it)));
                    let owner = owner.and_then(|it| self.variable_types.get(&it));
                    return owner.is_some_and(|it| self.sequence_fields.contains(&(*it, field)));
                }
                "call_expression" => match self.builder.field_text(syntax, "function") {
                    "len" | "append" | "string" => return true,
                    "make" => (syntax.child_by_field_name("arguments"))
                        .and_then(|it| children(it).first().copied()),
                    // A conversion to a sequence type, or a call of a function in this file.
                    _ => syntax
                        .child_by_field_name("function")
                        .filter(|it| it.kind() == "identifier"),
                },
                "composite_literal"
                | "type_conversion_expression"
                | "type_assertion_expression"
                | "parameter_declaration" => syntax.child_by_field_name("type"),
                _ => None,
            };
            match inner {
                Some(inner) => syntax = bare(inner),
                None => return false,
            }
        }
    }

    /// Records the type of a name that has just been declared. For a function, it is the type of
    /// the result.
    pub(super) fn note_type(&mut self, name: &str, written: Option<Syntax>, is_sequence: bool) {
        let Some(variable) = self.builder.find(name) else {
            return;
        };
        if is_sequence {
            self.sequences.insert(variable);
        }
        let declared = written.map(|it| bare(it.child_by_field_name("type").unwrap_or(it)));
        if let Some(declared) = declared.filter(|it| it.kind() == "type_identifier") {
            (self.variable_types).insert(variable, self.builder.text(declared));
        }
    }
}
