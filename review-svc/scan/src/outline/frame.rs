//! The state that the walk keeps for each node that it is inside.

use glovebox_engine::Span;
use tree_sitter::Node;

use super::roles::Role;

/// A node that the walk is inside.
pub(super) struct Frame<'tree> {
    pub node: Node<'tree>,
    pub role: Role,
    /// How many branches and loops of the current function enclose this node's children.
    pub nesting: u32,
    /// The index of the function that this node's children belong to.
    pub function: Option<usize>,
    /// The role of the last child that was not a comment.
    pub previous: Role,
    /// This node's own `and` or `or`, and that of its last child.
    pub operator: Option<Role>,
    pub previous_operator: Option<Role>,
    pub flow: Flow,
}

/// Whether control can reach the next statement of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Open,
    Ended,
    /// Ended, and the first unreachable statement has been reported.
    Reported,
}

pub(super) fn span(node: Node) -> Span {
    Span::new(node.byte_range())
}
