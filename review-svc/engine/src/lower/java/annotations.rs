//! Java: annotations. One with arguments is lowered as a call.

use tree_sitter::Node as Syntax;

use super::state::Java;
use crate::ir::{Argument, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children};

/// Annotations that no rule needs: they are for the compiler, or hold a constant query.
pub const IGNORED_ANNOTATIONS: [&str; 7] = [
    "Override",
    "SuppressWarnings",
    "Suppress",
    "OptIn",
    "Query",
    "NativeQuery",
    "Select",
];

impl<'a> Java<'a> {
    /// Lowers a declaration's annotations, except [`IGNORED_ANNOTATIONS`].
    pub(super) fn annotations(&mut self, declaration: Syntax) -> Vec<NodeId> {
        let mut all = self.annotated_with(declaration);
        all.retain(|it| !IGNORED_ANNOTATIONS.contains(&it.0));
        let all = all.into_iter();
        all.filter_map(|it| self.annotation(it.1)).collect()
    }

    pub(super) fn has_modifier(&self, declaration: Syntax, keyword: &str) -> bool {
        let modifiers = child_of_kind(declaration, "modifiers").map(children);
        (modifiers.iter().flatten()).any(|it| self.builder.text(*it) == keyword)
    }

    pub(super) fn is_annotated(&self, declaration: Syntax, names: &[&str]) -> bool {
        let all = self.annotated_with(declaration);
        all.iter().any(|it| names.contains(&it.0))
    }

    /// Each annotation with its unqualified name.
    pub(super) fn annotated_with<'tree>(
        &self,
        declaration: Syntax<'tree>,
    ) -> Vec<(&'a str, Syntax<'tree>)> {
        let modifiers = child_of_kind(declaration, "modifiers").map(children);
        let named = modifiers.into_iter().flatten().filter_map(|annotation| {
            let name = self.builder.text(annotation.child_by_field_name("name")?);
            Some((name.rsplit('.').next()?, annotation))
        });
        named.collect()
    }

    fn annotation(&mut self, syntax: Syntax) -> Option<NodeId> {
        let name = self.type_name(syntax.child_by_field_name("name")?)?;
        let Some(arguments) = syntax.child_by_field_name("arguments") else {
            return Some(name);
        };
        let arguments = children(arguments).into_iter().map(|argument| {
            let value =
                self.element_value(argument.child_by_field_name("value").unwrap_or(argument));
            match self.builder.field_text(argument, "key") {
                "" | "value" => Argument::positional(value),
                key => self.builder.keyword_argument(key, value),
            }
        });
        let op = Op::Call(name, arguments.collect());
        Some(self.builder.add(syntax, op))
    }

    /// An array of strings is read as their concatenation.
    fn element_value(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "element_value_array_initializer" => match self.lower_children(syntax)[..] {
                [only] => only,
                ref parts => self.builder.template(syntax, parts.to_vec()),
            },
            _ => self.lower(syntax),
        }
    }
}
