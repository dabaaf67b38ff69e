//! Assignments under two computed keys, which can cause prototype pollution.
//!
//! Rules see the outer key as `<outer>`. It is `a` in `table[a][b] = value`. It is also `a` if
//! `table[a]` is first put in a variable, or passed to a recursive call as in a deep merge.

use super::call_site::{Call, Input};
use super::interpreter::{Interpreter, Variable};
use crate::Span;
use crate::ir::{NodeId, Op, Operator, Passing};
use crate::rules::selector::OUTER;
use crate::solve::domain::{Routine, Target, Value};

/// How far into an expression such as `table[a] = table[a] || {}` a key is looked for.
const MAXIMUM_DEPTH: usize = 4;

impl Interpreter<'_, '_> {
    pub(super) fn follow_keys(&mut self, target: NodeId, value: &Value, source: NodeId) {
        if self.model.nested_key_sinks.is_empty() {
            return;
        }
        let node = self.frame.file.lowered.node(target);
        if let Some(variable) = self.variable_at(target) {
            let key = self.outer_key(source, MAXIMUM_DEPTH);
            self.keys.read_under.extend(key.map(|it| (variable, it)));
        } else if let Op::Index(object, key) = node.op
            && self.is_computed(key)
        {
            let variable = self.variable_at(object);
            self.keys.assigned.extend(variable);
            if let Some(outer) = self.outer_key(object, MAXIMUM_DEPTH) {
                let key = self.evaluate(key);
                self.check_nested(outer, vec![value.clone(), key], node.span);
            }
        }
    }

    /// Handles a recursive call with `target[key]`, after which `key` is the outer key of `target`.
    pub(super) fn follow_recursive_key(&mut self, call: &Call) {
        if self.model.nested_key_sinks.is_empty() {
            return;
        }
        let program = self.program;
        let is_called = |it: &Routine| match call.callee.target {
            Target::Function(routine) => routine == *it,
            Target::Method(class, name) => {
                program.owner(*it) == Some(class) && program.name(*it) == &**self.names.word(name)
            }
            _ => false,
        };
        let Some(routine) = program.enclosing(self.frame.routine).find(is_called) else {
            return;
        };
        let function = program.function(routine);
        let parameters = function
            .parameters
            .iter()
            .skip(function.has_receiver.into());
        for (parameter, input) in parameters.zip(call.positional()) {
            let Some(outer) = input.node.and_then(|it| self.outer_key(it, MAXIMUM_DEPTH)) else {
                continue;
            };
            let variable = (routine, parameter.slot);
            self.keys.read_under.insert(variable, outer.clone());
            if self.keys.assigned.contains(&variable) {
                self.check_nested(outer.clone(), vec![outer; 2], input.span);
            }
        }
    }

    fn check_nested(&mut self, outer: Value, value_and_key: Vec<Value>, span: Span) {
        let name = self.names.dotted(OUTER);
        let mut call = self.implied_call(Value::named(name, Target::None), value_and_key, span);
        let keyword = self.names.symbol(OUTER);
        call.arguments.push(Input {
            passing: Passing::Keyword(Default::default()),
            keyword,
            ..Input::new(outer, span, None)
        });
        for sink in &self.model.nested_key_sinks {
            self.check_sink(*sink, &call);
        }
    }

    /// The key under which an expression's value was read, if a source or a caller supplies it.
    fn outer_key(&mut self, node: NodeId, depth: usize) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        if let Some(variable) = self.variable_at(node) {
            let key = self.keys.read_under.get(&variable)?.clone();
            return Some(self.frame.environment.facts.apply(key, self.names));
        }
        let parts = match &self.frame.file.lowered.node(node).op {
            Op::Index(_, key) if self.is_computed(*key) => {
                return Some(self.evaluate(*key)).filter(Value::is_followed);
            }
            Op::Binary(Operator::Or, operands) => operands.to_vec(),
            Op::If(_, one, other) | Op::Assign(one, other) => vec![*one, *other],
            Op::Typed(inner, _) | Op::Marked(_, inner) => vec![*inner],
            _ => return None,
        };
        parts.into_iter().find_map(|it| self.outer_key(it, depth))
    }

    fn is_computed(&self, key: NodeId) -> bool {
        let op = &self.frame.file.lowered.node(key).op;
        !matches!(op, Op::Text(_) | Op::Integer(_))
    }

    fn variable_at(&self, node: NodeId) -> Option<Variable> {
        match self.frame.file.lowered.node(node).op {
            Op::Local(slot) => Some((self.frame.routine, slot)),
            Op::Outer(owner, slot) => Some((self.frame.file.routine(owner), slot)),
            _ => None,
        }
    }
}
