//! Builder methods for small combinations of operations that several languages need.

use tree_sitter::Node as Syntax;

use super::builder::Builder;
use crate::ir::{Argument, NodeId, Op, Operator, Passing};

impl Builder<'_> {
    /// A call of a library's function, or of syntax that the rules know by a name in `<>`.
    pub fn call_global(&mut self, at: Syntax, name: &str, arguments: &[NodeId]) -> NodeId {
        let callee = self.global(at, name);
        self.call(at, callee, arguments)
    }

    pub fn keyword_argument(&mut self, keyword: &str, value: NodeId) -> Argument {
        let passing = Passing::Keyword(self.identifier(keyword));
        Argument { passing, value }
    }

    pub fn operation(&mut self, at: Syntax, operator: Operator, operands: &[NodeId]) -> NodeId {
        self.add(at, Op::Binary(operator, operands.into()))
    }

    /// The same value, but hidden from constant folding, so that no branch is pruned because of it.
    pub fn non_constant(&mut self, at: Syntax, value: NodeId) -> NodeId {
        let list = self.list(at, &[value]);
        self.add(at, Op::Element(list))
    }

    /// Code that may or may not run.
    pub fn maybe_run(&mut self, at: Syntax, body: NodeId) -> NodeId {
        let nothing = self.nothing(at);
        self.add(at, Op::If(nothing, body, nothing))
    }

    /// A chain of `if` and `else if`, given each condition with its body.
    pub fn if_chain(&mut self, at: Syntax, arms: Vec<(NodeId, NodeId)>, last: NodeId) -> NodeId {
        let arms = arms.into_iter().rev();
        arms.fold(last, |otherwise, (condition, then)| {
            self.add(at, Op::If(condition, then, otherwise))
        })
    }
}
