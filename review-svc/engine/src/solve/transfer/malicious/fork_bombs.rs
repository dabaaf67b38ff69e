//! Detects fork bombs: loops that do nothing but start processes.

use super::attacks::Attack;
use crate::ir::{LoweredFile, Node, Op};
use crate::rules::model::ActionKind;
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::interpreter::Interpreter;

/// A larger loop does more than fork.
const MAXIMUM_NODES: usize = 120;

impl Interpreter<'_, '_> {
    pub(super) fn check_fork_bomb(&mut self, does: &ActionKind, call: &Call) {
        let file = self.frame.file.lowered;
        let Some(callee) = call.callee_node else {
            return;
        };
        let within = |outer: &Node, start, end| outer.span.start <= start && end <= outer.span.end;
        // Nodes are stored after their children, so an enclosing loop comes shortly after the call.
        let mut later = file
            .nodes
            .iter()
            .enumerate()
            .skip(callee.index())
            .take(MAXIMUM_NODES);
        let is_around = |node: &Node| within(node, call.span.start, call.span.end);
        // Ruby's `loop` is a call that is given a block.
        let is_loop_call = |op: &Op| match op {
            Op::Call(callee, _) => {
                called_name(file, &file.node(*callee).op).is_some_and(|it| WORDS.loop_calls.has(it))
            }
            _ => false,
        };
        let enclosing = later.find(|(_, node)| {
            is_around(node) && (matches!(node.op, Op::Loop(..)) || is_loop_call(&node.op))
        });
        let Some((at, repeat)) = enclosing else {
            return;
        };
        let (condition, is_block) = match repeat.op {
            Op::Loop(condition, ..) => (&file.node(condition).op, false),
            _ => (&Op::Bool(true), true),
        };
        let parts = file.nodes[at.saturating_sub(MAXIMUM_NODES)..at].iter();
        let parts: Vec<_> = parts
            .filter(|it| within(repeat, it.span.start, it.span.end))
            .collect();
        let has = |test: fn(&Op) -> bool| parts.iter().any(|it| test(&it.op));
        let is_endless = match condition {
            Op::Bool(true) | Op::Integer(1..) => true,
            Op::Nothing => !has(|op| matches!(op, Op::Element(_))),
            Op::Block(nodes) => nodes.is_empty(),
            _ => false,
        };
        let is_idle = |node: &&Node| match node.op {
            Op::Return(_) | Op::Define(_) => is_block,
            Op::Break | Op::Throw(_) => false,
            Op::Call(callee, _) => {
                (call.span.start <= node.span.start && node.span.end <= call.span.end)
                    || called_name(file, &file.node(callee).op)
                        .is_some_and(|it| WORDS.idle_calls.has(it))
            }
            _ => true,
        };
        // Each pass of a bare `fork` doubles the processes, so that any loop is enough.
        let doubles =
            *does == ActionKind::Fork && !has(|op| matches!(op, Op::If(..) | Op::Switch(_)));
        if (is_endless || doubles) && parts.iter().all(is_idle) {
            let says = "it makes processes in a loop and never waits for them";
            self.report_attack(Attack::ForkBomb, self.location(call.span), says);
        }
    }
}

fn called_name<'f>(file: &'f LoweredFile, callee: &Op) -> Option<&'f str> {
    match callee {
        Op::Free(name) | Op::Global(name) | Op::Field(_, name) => Some(file.identifier(*name)),
        _ => None,
    }
}
