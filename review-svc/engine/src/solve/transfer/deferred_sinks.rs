//! Sinks that are checked later, because they depend on what happens to the call's result. For
//! example, a later statement may set a response's content type. Rules see that result as
//! `<result>`.

use super::call_site::{Call, Input};
use super::frame::DeferredSink;
use super::interpreter::Interpreter;
use crate::ir::{NodeId, Op, Passing, Slot};
use crate::rules::selector::RESULT;
use crate::solve::domain::Value;

impl Interpreter<'_, '_> {
    pub(super) fn evaluate_assignment(&mut self, target: NodeId, source: NodeId) -> Value {
        let lowered = self.frame.file.lowered;
        let variable = match (&lowered.node(target).op, &lowered.node(source).op) {
            (Op::Local(slot), Op::Call(..)) if self.frame.is_running => Some(*slot),
            _ => None,
        };
        let before = self.frame.deferred.calls.len();
        let assigning = variable.map(|it| (lowered.node(source).span, it));
        let outer = std::mem::replace(&mut self.frame.deferred.assigning, assigning);
        let mut value = self.evaluate(source);
        self.frame.deferred.assigning = outer;
        if self.frame.deferred.calls.len() > before {
            // Give the value a shape, so that a field which only one branch sets becomes optional.
            value.edit_shape();
        }
        if let Op::Local(slot) = lowered.node(target).op {
            self.check_results(Some(slot), before);
        }
        self.follow_keys(target, &value, source);
        self.assign(target, value.clone(), Some(source));
        value
    }

    /// Checks a sink now, or when its call's result is final if the rule asks for that.
    pub(super) fn check_call(&mut self, sink: usize, call: &Call) {
        match self.frame.deferred.assigning {
            Some((span, variable)) if span == call.span && self.model.sinks[sink].awaits_result => {
                let call = call.clone();
                self.frame.deferred.calls.push(DeferredSink {
                    variable,
                    sink,
                    call,
                    is_checked: false,
                });
            }
            _ => self.check_sink(sink, call),
        }
    }

    /// Checks the first `count` deferred sinks against the current value of their variable. With
    /// `only`, checks just those of that variable.
    pub(super) fn check_results(&mut self, only: Option<Slot>, count: usize) {
        for at in 0..count.min(self.frame.deferred.calls.len()) {
            let DeferredSink {
                variable,
                sink,
                ref call,
                ..
            } = self.frame.deferred.calls[at];
            let result = self.frame.environment.get(variable);
            let is_due = |it: &&Value| it.shape.is_some() && only.is_none_or(|it| it == variable);
            if let Some(result) = result.filter(is_due).map(certain_fields) {
                let mut call = call.clone();
                call.arguments.push(Input {
                    passing: Passing::Keyword(Default::default()),
                    keyword: self.names.symbol(RESULT),
                    ..Input::new(result, call.span, None)
                });
                self.frame.deferred.calls[at].is_checked = true;
                self.check_sink(sink, &call);
            }
            self.spend(1);
        }
    }

    pub(super) fn check_unreturned_results(&mut self) {
        for deferred in std::mem::take(&mut self.frame.deferred.calls) {
            if !deferred.is_checked {
                self.check_sink(deferred.sink, &deferred.call);
            }
        }
    }
}

/// The constant in each field that is set on every path.
fn certain_fields(value: &Value) -> Value {
    let mut kept = Value::from(value.constant.clone());
    let fields = value.shape.iter().flat_map(|it| it.fields());
    for (key, field) in fields.filter(|it| !it.1.optional) {
        kept.edit_shape().set_field(*key, certain_fields(field));
    }
    kept
}
