//! The forms of `switch` that several languages share.

use tree_sitter::Node as Syntax;

use super::builder::Builder;
use super::walk::{Lowering, children};
use crate::ir::{Case, NodeId, Op, Switch};

/// Lowers a C-style `switch` with fallthrough. Each child of its `body` has a `value`, unless it is
/// the default, and then statements.
pub fn falling_through<'a>(lowering: &mut impl Lowering<'a>, syntax: Syntax) -> NodeId {
    let subject = lowering.lower_field(syntax, "condition");
    let mut cases = Vec::new();
    for clause in field_contents(syntax, "body") {
        let label = clause.child_by_field_name("value");
        let mut statements = match clause.kind() {
            "case_statement" | "default_statement" => children(clause),
            _ => vec![clause],
        };
        statements.retain(|it| Some(*it) != label);
        let mut labels: Vec<_> = label.into_iter().map(|it| lowering.lower(it)).collect();
        if statements == [clause] {
            labels.push(lowering.builder().unknown(clause));
        }
        let body = statements
            .into_iter()
            .map(|it| lowering.lower(it))
            .collect();
        let body = lowering.builder().block(clause, body);
        cases.push(Case { labels, body });
    }
    let switch = Switch {
        subject,
        cases,
        falls_through: true,
    };
    lowering.builder().add(syntax, Op::Switch(Box::new(switch)))
}

/// The named children of the child in a field, which may be missing.
pub fn field_contents<'tree>(syntax: Syntax<'tree>, field: &str) -> Vec<Syntax<'tree>> {
    let child = syntax.child_by_field_name(field);
    child.map(children).unwrap_or_default()
}

impl Builder<'_> {
    /// A switch without fallthrough, whose value is that of the case taken.
    pub fn switch_without_fallthrough(
        &mut self,
        at: Syntax,
        subject: NodeId,
        cases: Vec<Case>,
    ) -> NodeId {
        let switch = Switch {
            subject,
            cases,
            falls_through: false,
        };
        self.add(at, Op::Switch(Box::new(switch)))
    }
}
