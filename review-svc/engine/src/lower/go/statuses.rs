//! Go: decides whether a call's last result is a status, such as `err` or `ok`, from how it is
//! used.

use tree_sitter::Node as Syntax;

use super::state::Go;
use super::syntax::listed;
use crate::lower::walk::{children, field_children, first_child};

/// How much of the code after an assignment is searched for uses.
const MAXIMUM_STATEMENTS: usize = 8;
const MAXIMUM_NODES: usize = 300;

impl Go<'_> {
    /// Records the assignments in `scope` whose last target is a status.
    pub(super) fn note_statuses(&mut self, scope: Syntax) {
        let statements = children(scope);
        for (position, &statement) in statements.iter().enumerate() {
            let (assignment, targets) = match statement.kind() {
                "short_var_declaration" | "assignment_statement" => {
                    (statement, listed(statement, "left"))
                }
                "var_declaration" if let Some(line) = first_child(statement) => {
                    (line, field_children(line, "name"))
                }
                _ => continue,
            };
            if let [_, .., last] = targets[..]
                && self.is_status(self.builder.text(last), scope, &statements[position + 1..])
            {
                self.statuses.insert(assignment.id());
            }
        }
    }

    /// A variable is a status if it is tested or returned as one, and none of its fields or
    /// elements is read.
    fn is_status<'tree>(&self, name: &str, scope: Syntax<'tree>, later: &[Syntax<'tree>]) -> bool {
        let later = later.iter().take(MAXIMUM_STATEMENTS).rev();
        let mut pending: Vec<_> = later.map(|it| (scope, *it)).collect();
        let mut is_tested = false;
        for _ in 0..MAXIMUM_NODES {
            let Some((parent, node)) = pending.pop() else {
                break;
            };
            if node.kind() != "identifier" {
                let mut cursor = node.walk();
                let inner = node.named_children(&mut cursor).take(MAXIMUM_NODES);
                let inner: Vec<_> = inner.map(|it| (node, it)).collect();
                pending.extend(inner.into_iter().rev());
                is_tested |= node.kind() == "return_statement" && self.returns_status(node, name);
            } else if self.builder.text(node) == name {
                let part = |field| self.builder.field_text(parent, field);
                match (parent.kind(), part("operator")) {
                    ("if_statement" | "for_statement", _) | (_, "!" | "&&" | "||") => {
                        is_tested = true
                    }
                    (_, "==" | "!=") => {
                        is_tested |= part("left") == "nil" || part("right") == "nil"
                    }
                    ("selector_expression", _) if part("field") == "Error" => {}
                    ("selector_expression" | "index_expression" | "range_clause", _)
                    | ("unary_expression", "*") => return false,
                    _ => {}
                }
            }
        }
        is_tested
    }

    fn returns_status(&self, statement: Syntax, name: &str) -> bool {
        let last = children(statement).pop().and_then(|it| children(it).pop());
        last.is_some_and(|it| self.builder.text(it) == name)
            && self.results.last().is_some_and(|it| it.is_status)
    }
}
