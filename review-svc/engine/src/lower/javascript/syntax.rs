//! JavaScript: questions about a node in the syntax tree.

use tree_sitter::Node as Syntax;

use crate::lower::walk::first_child;

/// The expression inside parentheses and type assertions.
pub fn unwrapped(mut syntax: Syntax) -> Syntax {
    while matches!(
        syntax.kind(),
        "parenthesized_expression"
            | "as_expression"
            | "satisfies_expression"
            | "non_null_expression"
    ) && let Some(inner) = first_child(syntax)
    {
        syntax = inner;
    }
    syntax
}

pub fn is_function(syntax: Syntax) -> bool {
    matches!(
        syntax.kind(),
        "function_expression" | "arrow_function" | "generator_function"
    )
}
