//! Finds a callee's summary, and applies it to a call.

use std::rc::Rc;

use super::Task;
use super::binding::Binding;
use super::call_site::Call;
use super::interpreter::Interpreter;
use super::resolve::Callee;
use super::specializations::CallSummaries;
use crate::ir::{FunctionKind, Op};
use crate::solve::domain::taint::GUESSED_CALLEE;
use crate::solve::domain::{Bound, Event, Name, Origin, Routine, Summary, Taint, Target, Value};

/// Beyond this many, a function's calls of one callback are merged.
const MAXIMUM_INVOCATIONS: usize = 16;

impl Interpreter<'_, '_> {
    /// `None` while the routine is in a cycle with this one and has no first result.
    pub(super) fn summary_of(&mut self, routine: Routine) -> Option<Rc<Summary>> {
        self.ensure_analysed(routine);
        let own = self
            .states
            .get(&routine)
            .filter(|_| self.is_in_unit(routine));
        own.and_then(|it| it.summary.clone()).or_else(|| {
            let unit = self.program.key(self.program.unit(routine));
            self.task_summary(&Task::Body(unit), routine)
        })
    }

    pub(super) fn task_summary(&mut self, task: &Task, routine: Routine) -> Option<Rc<Summary>> {
        self.registry
            .summary(task, routine, self.names, self.traces)
    }

    /// The summaries for a call. `None` if the callee is not followed, and `Some(None)` if it is in
    /// a cycle and has no result yet.
    fn summaries_for(
        &mut self,
        callee: Callee,
        call: &Call,
        binding: &Binding,
    ) -> Option<Option<CallSummaries>> {
        let (program, routine) = (self.program, callee.routine);
        let Some(class) = callee.overridden_in else {
            let general = self.summary_of(routine);
            return Some(general.map(|it| self.specialize(it, call, binding)));
        };
        let thorough = Some(self.thorough_parameters(binding, u64::MAX)).filter(|it| *it != 0)?;
        let (class, method) = (program.key(class), program.key(routine));
        let summary = self.task_summary(
            &Task::Dispatch {
                class,
                method,
                thorough,
            },
            routine,
        );
        if summary.as_ref().is_some_and(|it| it.is_incomplete) {
            self.note_bound(Bound::Implementations);
        }
        Some(summary.map(|it| CallSummaries {
            general: it.clone(),
            plain: it,
            thorough: None,
        }))
    }

    /// Runs work that may recurse, as when a callback is passed to itself, up to a fixed depth.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.frame.nesting >= Bound::NESTED_CALLBACKS {
            self.note_bound(Bound::NestedCallbacks);
            return None;
        }
        self.spend(1).then_some(())?;
        self.frame.nesting += 1;
        let result = super::expressions::with_stack(|| work(self));
        self.frame.nesting -= 1;
        Some(result)
    }

    /// The result of calling a function of the project; `None` if it cannot be followed.
    pub(super) fn apply(&mut self, callee: Callee, call: &Call) -> Option<Value> {
        // Applying a summary may call its callbacks and getters, and those may lead back to it.
        let applying = &self.lookups.applying;
        if applying
            .iter()
            .filter(|it| **it == (self.frame.routine, callee.routine))
            .count()
            >= 2
        {
            return None;
        }
        self.lookups
            .applying
            .push((self.frame.routine, callee.routine));
        let result = self.nested(|this| this.apply_summary(callee, call));
        self.lookups.applying.pop();
        result.flatten()
    }

    /// Passes the arguments to the callee's sinks, without any other effect of the call.
    pub(super) fn reach_sinks_of(&mut self, callee: Callee, call: &Call) {
        let binding = self.bind(callee.routine, call);
        if let Some(Some(applicable)) = self.summaries_for(callee, call, &binding) {
            self.nested(|this| this.pass_to_sinks(&applicable, &binding, callee));
        }
    }

    fn apply_summary(&mut self, callee: Callee, call: &Call) -> Option<Value> {
        let (routine, function) = (callee.routine, self.program.function(callee.routine));
        if self.program.file_number(routine) == self.frame.file.number {
            self.record_variables_for_call();
        }
        if function.private && routine != self.frame.routine {
            self.called.push(self.program.key(routine));
        }
        let is_constructor = function.kind == FunctionKind::Constructor;
        let receiver = call.receiver.as_ref().map(|it| it.value.clone());
        let binding = self.bind(routine, call);
        let Some(applicable) = self.summaries_for(callee, call, &binding)? else {
            return Some(receiver.filter(|_| is_constructor).unwrap_or_default());
        };
        self.pass_to_sinks(&applicable, &binding, callee);
        let (general, summary) = (
            applicable.general,
            applicable.thorough.unwrap_or(applicable.plain),
        );
        self.pass_to_actions(&general, call, &binding);
        self.repeat_invocations(&summary, call, &binding);
        let mut changed = None;
        if !callee.is_guess {
            self.repeat_writes(&summary, &binding);
            changed = self.repeat_mutations(&summary, &binding);
        }
        let facts = self.substitute_facts(&summary.facts, &binding);
        self.frame.environment.facts = self.frame.environment.facts.union(&facts);
        if is_constructor {
            return Some(changed.or(receiver).unwrap_or_default());
        } else if summary.never_returns && !function.is_namespace() {
            self.jump(|frame| frame.thrown.last_mut());
        }
        let returned = summary.returned.as_ref().unwrap_or(&self.untainted).clone();
        let mut result = self.substitute(&returned, &binding);
        result = self.replay(&general, call, &binding, result);
        if callee.is_guess {
            result = self.assuming(result, GUESSED_CALLEE, binding.name, call.span);
        }
        if !result.taints.is_empty() {
            let (location, event) = (self.location(call.span), Event::ReturnedBy(binding.name));
            for taint in &mut result.edit().taints {
                taint.trace = self.traces.step(taint.trace, location, event);
            }
        }
        // A decorator may replace the function, and a subclass the method.
        let may_differ = !function.decorators.is_empty() || self.program.owner(routine).is_some();
        Some(match may_differ || result.text().is_none() {
            true => result.tentative(),
            false => result,
        })
    }

    fn pass_to_sinks(&mut self, applicable: &CallSummaries, binding: &Binding, callee: Callee) {
        let mut inputs = binding.inputs.iter().flatten();
        if !inputs.any(|it| it.value.is_tainted() || it.value.name != Name::NONE) {
            return;
        }
        let further = applicable.thorough.iter().flat_map(|it| &it.hits);
        for hit in applicable.plain.hits.iter().chain(further) {
            if self.spend(1)
                && let Some((mut value, span)) = self.actual(&hit.taint, binding)
                && value.is_tainted()
            {
                if callee.is_guess {
                    value = self.assuming(value, GUESSED_CALLEE, binding.name, span);
                }
                self.reach_through(hit, value, span);
            }
        }
    }

    fn repeat_invocations(&mut self, summary: &Summary, call: &Call, binding: &Binding) {
        for (position, arguments) in &summary.invocations {
            let callback = binding.inputs.get(*position).and_then(Option::as_ref);
            let is_callable =
                |it: &Value| it.target != Target::None || self.own_parameter(it).is_some();
            if let Some(callback) = callback.map(|it| it.value.clone()).filter(is_callable) {
                let arguments = arguments
                    .iter()
                    .map(|it| self.substitute(it, binding))
                    .collect();
                self.call(&self.implied_call(callback, arguments, call.span));
            }
        }
    }

    fn repeat_writes(&mut self, summary: &Summary, binding: &Binding) {
        for (owner, slot, written) in &summary.outer_writes {
            let value = self.substitute(written, binding);
            // The callee has published whatever does not come from its caller.
            if written.has_parameter()
                && !(self.frame.routine == *owner && self.frame.function.is_namespace())
            {
                self.publish(*owner, *slot, &value);
            }
            self.write_outer(*owner, *slot, value);
        }
    }

    /// Writes changed arguments back. Returns the changed receiver if it is not held in a variable.
    fn repeat_mutations(&mut self, summary: &Summary, binding: &Binding) -> Option<Value> {
        let mut receiver = None;
        for (position, ended) in &summary.mutations {
            let Some(Some(input)) = binding.inputs.get(*position) else {
                continue;
            };
            let mut changed = self.substitute(ended, binding);
            if let Some(node) = input.node.filter(|node| self.is_lvalue(*node)) {
                if let Op::Super(inner) = self.frame.file.lowered.node(node).op {
                    changed.edit().target = self.evaluate(inner).target;
                }
                self.store(node, changed);
            } else if *position == 0 {
                receiver = Some(changed);
            }
        }
        receiver
    }

    /// If the value is one of the current function's parameters, its position.
    fn own_parameter(&self, value: &Value) -> Option<usize> {
        match value.taints[..] {
            [taint] if taint.is_exact() && self.names.entry(taint.path).length == 0 => {
                match taint.origin {
                    Origin::Parameter(routine, position) if routine == self.frame.routine => {
                        Some(position.into())
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Notes that the current function calls its parameter with data.
    pub(super) fn note_invocation(&mut self, call: &Call) {
        let Some(position) = self.own_parameter(&call.callee) else {
            return;
        };
        let arguments: Vec<_> = call.positional().map(|it| it.value.clone()).collect();
        let Some(draft) = self
            .draft(self.frame.routine)
            .filter(|_| arguments.iter().any(Value::is_followed))
        else {
            return;
        };
        let is_crowded = draft.invocations.len() >= MAXIMUM_INVOCATIONS;
        let is_alike =
            |it: &&mut (usize, Vec<Value>)| it.0 == position && it.1.len() == arguments.len();
        match draft
            .invocations
            .iter_mut()
            .rfind(is_alike)
            .filter(|_| is_crowded)
        {
            Some((_, known)) => {
                (known.iter_mut().zip(&arguments)).for_each(|it| *it.0 = it.0.join(it.1))
            }
            None => draft.invocations.push((position, arguments)),
        }
    }

    /// What a callback hands to the functions that it is given, as a promise's executor does.
    pub(super) fn passed_on(&mut self, routine: Routine) -> Vec<Taint> {
        let mut taints = Vec::new();
        let summary = self.summary_of(routine);
        let invocations = summary.iter().flat_map(|it| &it.invocations);
        for argument in invocations.flat_map(|invocation| &invocation.1) {
            argument.derive_into(&mut taints);
        }
        taints
    }
}
