//! One call as the interpreter sees it: the callee, the receiver and the evaluated arguments.

use crate::Span;
use crate::ir::{NodeId, Passing};
use crate::solve::domain::{Symbol, Value};

#[derive(Clone)]
pub struct Call {
    pub span: Span,
    pub callee: Value,
    pub callee_node: Option<NodeId>,
    pub receiver: Option<Input>,
    pub arguments: Vec<Input>,
}

#[derive(Clone)]
pub struct Input {
    pub value: Value,
    pub passing: Passing,
    pub keyword: Symbol,
    pub span: Span,
    pub node: Option<NodeId>,
}

impl Input {
    pub fn new(value: Value, span: Span, node: Option<NodeId>) -> Self {
        Self {
            value,
            passing: Passing::Position,
            keyword: Symbol::EMPTY,
            span,
            node,
        }
    }

    pub fn is_spread(&self) -> bool {
        matches!(self.passing, Passing::Spread | Passing::SpreadKeywords)
    }
}

impl Call {
    pub fn positional(&self) -> impl Iterator<Item = &Input> {
        self.arguments
            .iter()
            .filter(|it| matches!(it.passing, Passing::Position | Passing::Spread))
    }

    pub fn keywords(&self) -> impl Iterator<Item = (Symbol, &Value)> {
        let named = self
            .arguments
            .iter()
            .filter(|it| it.keyword != Symbol::EMPTY);
        named.map(|it| (it.keyword, &it.value))
    }
}
