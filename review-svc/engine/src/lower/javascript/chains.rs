//! JavaScript: chains of method calls, such as `z.string().min(1)`, read from left to right.

use tree_sitter::Node as Syntax;

use super::state::JavaScript;
use crate::lower::walk::children;

/// A longer chain is lowered as ordinary calls.
const MAXIMUM_LINKS: usize = 24;

pub struct Chain<'a, 'tree> {
    pub root: Syntax<'tree>,
    pub links: Vec<Link<'a, 'tree>>,
}

/// A method that is called, or a member that is only read.
pub struct Link<'a, 'tree> {
    pub at: Syntax<'tree>,
    pub name: &'a str,
    pub arguments: Vec<Syntax<'tree>>,
}

impl<'a> JavaScript<'a> {
    pub(super) fn chain<'tree>(&self, mut root: Syntax<'tree>) -> Option<Chain<'a, 'tree>> {
        let mut links = Vec::new();
        while links.len() <= MAXIMUM_LINKS {
            let member = match root.kind() {
                "call_expression" => root.child_by_field_name("function")?,
                _ => root,
            };
            if member.kind() != "member_expression" {
                links.reverse();
                return Some(Chain { root, links });
            }
            links.push(Link {
                at: root,
                name: self.builder.field_text(member, "property"),
                arguments: arguments_of(root),
            });
            root = member.child_by_field_name("object")?;
        }
        None
    }
}

pub fn arguments_of(call: Syntax) -> Vec<Syntax> {
    (call.child_by_field_name("arguments").map(children)).unwrap_or_default()
}
