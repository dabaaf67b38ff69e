//! Rust: patterns.

use tree_sitter::Node as Syntax;

use super::state::Rust;
use crate::ir::{NodeId, Op};
use crate::lower::walk::{Lowering, children, first_child};

impl Rust<'_> {
    pub(super) fn bind_pattern(
        &mut self,
        at: Syntax,
        pattern: Option<Syntax>,
        value: NodeId,
    ) -> NodeId {
        let mut value = value;
        // The `e` of `Err(e)` does not hold the data of the `Ok` value.
        if pattern.is_some_and(|it| self.builder.field_text(it, "type") == "Err") {
            let error = self.builder.unknown(at);
            value = self.builder.block(at, vec![value, error]);
        }
        let target = self.pattern(at, pattern);
        self.builder.assign(at, target, value)
    }

    /// Declares the names in a pattern, and returns it as a target. A wrapper around one value,
    /// such as `Some(x)` or `Json(x)`, is that value.
    pub(super) fn pattern(&mut self, parent: Syntax, pattern: Option<Syntax>) -> NodeId {
        let Some(syntax) = pattern else {
            return self.builder.nothing(parent);
        };
        let (text, mut parts) = (self.builder.text(syntax), children(syntax));
        parts.retain(|it| Some(*it) != syntax.child_by_field_name("type"));
        self.nested(syntax, |this| match syntax.kind() {
            "identifier" | "shorthand_field_identifier"
                if !text.starts_with(char::is_uppercase) =>
            {
                this.builder.declare(text);
                this.builder.name(syntax, text)
            }
            "mut_pattern" | "ref_pattern" | "reference_pattern" => {
                this.pattern(syntax, parts.pop())
            }
            "captured_pattern" | "or_pattern" => this.pattern(syntax, first_child(syntax)),
            "tuple_struct_pattern" if parts.len() == 1 && !text.contains(',') => {
                this.pattern(syntax, parts.pop())
            }
            "tuple_pattern" | "tuple_struct_pattern" | "slice_pattern" => {
                // `_` is an anonymous node, but it occupies a position.
                let mut cursor = syntax.walk();
                let places = syntax.children(&mut cursor);
                let places =
                    places.filter(|it| it.kind() == "_" || it.is_named() && !it.is_extra());
                let places = places.skip(usize::from(syntax.kind() == "tuple_struct_pattern"));
                let items: Vec<_> = places.map(|it| this.pattern(syntax, Some(it))).collect();
                this.builder.list(syntax, &items)
            }
            "struct_pattern" => {
                let entries = parts.into_iter().map(|field| {
                    let key = (this.builder).string(field, this.builder.field_text(field, "name"));
                    let inner = (field.child_by_field_name("pattern"))
                        .or_else(|| field.child_by_field_name("name"));
                    (Some(key), this.pattern(field, inner))
                });
                let op = Op::Map(entries.collect());
                this.builder.add(syntax, op)
            }
            _ => this.builder.nothing(syntax),
        })
    }

    /// The literals that a pattern admits, if it admits nothing else.
    pub(super) fn literals(&mut self, pattern: Option<Syntax>) -> Option<Vec<NodeId>> {
        let (mut pending, mut literals) = (vec![pattern?], Vec::new());
        while let Some(part) = pending.pop() {
            match part.kind() {
                "string_literal" | "integer_literal" | "boolean_literal" => {
                    literals.push(self.lower(part));
                }
                "or_pattern" if part.named_child_count() == 2 => pending.extend(children(part)),
                _ => return None,
            }
        }
        Some(literals)
    }
}
