//! C#: finds the parts of a node in the syntax tree.

use tree_sitter::Node as Syntax;

use crate::lower::walk::{child_of_kind, children};

/// The name and the first value of each variable in a `variable_declaration`.
pub fn declarators(declaration: Syntax) -> Vec<(Syntax, Option<Syntax>)> {
    let each = children(declaration).into_iter().filter_map(|declarator| {
        let name = (declarator.kind() == "variable_declarator")
            .then(|| declarator.child_by_field_name("name"))??;
        Some((name, initial_value(declarator)))
    });
    each.collect()
}

/// What follows the `=` of a variable or a parameter.
pub fn initial_value(syntax: Syntax) -> Option<Syntax> {
    child_of_kind(syntax, "=")?;
    operands(syntax).pop()
}

/// The named children, plus `this` and `base`, which are anonymous nodes in the grammar.
pub fn operands(syntax: Syntax) -> Vec<Syntax> {
    let is_operand = |it: &Syntax| {
        (it.is_named() && (!it.is_extra() || it.is_error())) || matches!(it.kind(), "this" | "base")
    };
    let mut cursor = syntax.walk();
    syntax.children(&mut cursor).filter(is_operand).collect()
}
