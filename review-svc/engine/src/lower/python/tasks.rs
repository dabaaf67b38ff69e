//! Python: calls that a thread or a task queue makes later.

use tree_sitter::Node as Syntax;

use super::state::Python;
use crate::ir::{Argument, NodeId, Op, Passing};

impl Python<'_> {
    /// `Thread(target=f, args=a)` and `f.apply_async(a)` also call `f(*a)`, at some time.
    pub(super) fn deferred_call(
        &mut self,
        syntax: Syntax,
        callee: NodeId,
        arguments: &mut [Argument],
    ) -> Option<NodeId> {
        let file = &self.builder.file;
        let keyword = |name: &str| {
            let is_named = |it: &Argument| matches!(it.passing, Passing::Keyword(it) if file.identifier(it) == name);
            arguments.iter().position(is_named)
        };
        let (mut listed, named) = (keyword("args"), keyword("kwargs"));
        let function = match file.node(callee).op {
            Op::Field(task, method) if file.identifier(method) == "apply_async" => {
                let first = arguments
                    .first()
                    .filter(|it| it.passing == Passing::Position);
                listed = listed.or(first.map(|_| 0));
                task
            }
            _ => arguments[keyword("target")?].value,
        };
        // The function is read twice, so it must be a name or a member of one.
        let start = match file.node(function).op {
            Op::Field(object, _) => object,
            _ => function,
        };
        matches!(file.node(start).op, Op::Free(_)).then_some(listed.or(named)?)?;

        let (mut steps, mut passed) = (Vec::new(), Vec::new());
        for (position, passing) in [(listed, Passing::Spread), (named, Passing::SpreadKeywords)] {
            if let Some(given) = position.map(|it| &mut arguments[it]) {
                let (hold, held) = self.builder.temporary(syntax, given.value);
                steps.push(hold);
                given.value = self.builder.name(syntax, &held);
                let value = given.value;
                passed.push(Argument { passing, value });
            }
        }
        let call = self.builder.add(syntax, Op::Call(function, passed.into()));
        steps.push(self.builder.maybe_run(syntax, call));
        Some(self.builder.block(syntax, steps))
    }
}
