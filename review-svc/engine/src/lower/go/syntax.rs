//! Go: finds the parts of a node in the syntax tree.

use tree_sitter::Node as Syntax;

use crate::lower::walk::{children, first_child};

/// The expressions in a field that holds one or a list of them.
pub fn listed<'tree>(syntax: Syntax<'tree>, field: &str) -> Vec<Syntax<'tree>> {
    match syntax.child_by_field_name(field) {
        Some(list) if list.kind() == "expression_list" => children(list),
        other => other.into_iter().collect(),
    }
}

/// A type without its `*`, parentheses and type arguments.
pub fn bare(mut syntax: Syntax) -> Syntax {
    while matches!(
        syntax.kind(),
        "pointer_type" | "parenthesized_type" | "generic_type"
    ) && let Some(inner) = first_child(syntax)
    {
        syntax = inner;
    }
    syntax
}
