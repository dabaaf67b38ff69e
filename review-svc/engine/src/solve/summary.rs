//! What a function does in terms of its parameters, and applying that to one call's arguments.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Solver;
use super::calls::{Call, Input};
use super::control::join_optional;
use super::guards::{Facts, Tests};
use super::names::{Name, Symbol};
use super::program::Routine;
use super::routines::Progress;
use super::shape::Shape;
use super::taint::{self, DERIVED, Origin, Taint};
use super::trace::Event;
use super::value::{Constant, Data, Target, Value};
use crate::Span;
use crate::ir::{Collects, FunctionKind, Passing, Slot};

/// How many calls of its callbacks a summary keeps, and how many calls may wait for one.
const MAXIMUM_CALLS: usize = 16;

#[derive(Default)]
pub struct Summary {
    pub returned: Option<Value>,
    pub returns_ever: bool,
    /// The parameters whose content it changes, as they end.
    pub mutations: Vec<(usize, Value)>,
    /// What it writes to the variables of enclosing functions.
    pub outer_writes: Vec<(Routine, Slot, Value)>,
    /// The parameters that it calls, with the arguments.
    pub invocations: Vec<(usize, Vec<Value>)>,
    /// The checks that hold whenever it returns.
    pub facts: Facts,
}

/// One call's arguments, by the callee's parameters.
pub struct Binding {
    routine: Routine,
    pub inputs: Vec<Option<Input>>,
    /// What each path from a parameter has been found to lead to.
    followed: RefCell<FxHashMap<Name, Value>>,
}

impl Solver<'_> {
    /// The result of calling a function of the project; `None` if it cannot be followed now.
    pub(super) fn apply(&mut self, routine: Routine, call: &Call) -> Option<Value> {
        self.nested(|this| this.apply_summary(routine, call))
    }

    /// Of all that a call of this function would do, only hands the arguments to its sinks.
    pub(super) fn reach_sinks_of(&mut self, routine: Routine, call: &Call) {
        self.nested(|this| {
            this.ensure(routine).then(|| {
                let binding = this.bind(routine, call);
                this.pass_to_sinks(&binding);
            })
        });
    }

    fn apply_summary(&mut self, routine: Routine, call: &Call) -> Option<Value> {
        self.states[routine.index()].called |= routine != self.frame.routine;
        self.ensure(routine);
        let state = &mut self.states[routine.index()];
        let Some(summary) = state
            .summary
            .clone()
            .filter(|_| state.progress == Progress::Done)
        else {
            if state.waiting_calls.len() < MAXIMUM_CALLS
                && call.arguments.iter().any(|it| it.value.is_followed())
            {
                state.waiting_calls.push(call.clone());
            }
            return None;
        };
        let binding = self.bind(routine, call);
        self.pass_to_sinks(&binding);
        self.pass_to_deeds(routine, call, &binding);
        for (position, arguments) in &summary.invocations {
            if let Some(callback) = binding.inputs[*position]
                .as_ref()
                .filter(|it| it.value.target != Target::None)
            {
                let arguments = arguments
                    .iter()
                    .map(|it| self.substitute(it, &binding))
                    .collect();
                self.call(&self.implied_call(callback.value.clone(), arguments, call.span));
            }
        }
        for (owner, slot, value) in &summary.outer_writes {
            let value = self.substitute(value, &binding);
            self.write_outer(*owner, *slot, value);
        }
        let function = self.program.function(routine);
        let mut constructed = call.receiver.as_ref().map(|it| it.value.clone());
        for (position, ended) in &summary.mutations {
            let Some(input) = &binding.inputs[*position] else {
                continue;
            };
            let mut changed = self.substitute(ended, &binding);
            if let Some(node) = input.node.filter(|node| self.is_place(*node)) {
                if let crate::ir::Op::Super(inner) = self.frame.file.lowered.node(node).op {
                    changed.edit().target = self.evaluate(inner).target;
                }
                self.store(node, changed);
            } else if *position == 0 {
                constructed = Some(changed);
            }
        }
        let facts = self.substitute_facts(&summary.facts, &binding);
        self.frame.environment.facts = self.frame.environment.facts.union(&facts);
        if function.kind == FunctionKind::Constructor {
            return constructed;
        } else if !summary.returns_ever
            && self.program.owner(routine).is_none()
            && self.always_throws(routine)
        {
            self.jump(|frame| frame.thrown.last_mut());
        }
        let mut result = self.substitute(
            summary.returned.as_ref().unwrap_or(&Value::default()),
            &binding,
        );
        result = self.replay(routine, call, &binding, result);
        let (place, name) = (self.place(call.span), self.program.name(routine));
        if !result.taints.is_empty() {
            for taint in &mut result.edit().taints {
                taint.trace = self
                    .traces
                    .step(taint.trace, place, Event::ReturnedBy(name));
            }
        }
        // A decorator may replace the function, and a subclass the method.
        let may_differ = !function.decorators.is_empty() || self.program.owner(routine).is_some();
        Some(if may_differ || result.text().is_none() {
            result.softened()
        } else {
            result
        })
    }

    fn always_throws(&self, routine: Routine) -> bool {
        self.program.function(routine).decorators.is_empty()
            && self.steps_left[self.program.file_index(routine)] >= 0
    }

    fn bind(&mut self, routine: Routine, call: &Call) -> Binding {
        let (function, file) = (self.program.function(routine), self.program.file(routine));
        self.spend(function.parameters.len() * (1 + call.arguments.len() / 8));
        let mut inputs = Vec::with_capacity(function.parameters.len());
        let mut positional = call.positional().peekable();
        // In `Base.method(self, x)` the receiver is the first argument.
        let is_unbound = !file.lowered.implicit_receiver
            && function.decorators.is_empty()
            && call
                .receiver
                .as_ref()
                .is_some_and(|it| matches!(it.value.target, Target::Class(_)))
            && positional
                .peek()
                .is_some_and(|it| matches!(it.value.target, Target::Instance(_)));
        if function.has_receiver && !is_unbound {
            inputs.push(call.receiver.clone());
        }
        let name = |slot: Slot| file.symbol(function.variables[slot.index()].name);
        for parameter in &function.parameters[inputs.len()..] {
            let collected = |value: Value| Some(Input::new(value, call.span, None));
            inputs.push(match parameter.collects {
                Collects::Positions => {
                    let mut list = Shape::list();
                    for input in positional.by_ref() {
                        match input.is_spread() {
                            true => self.extend(&mut list, &input.value, call.span),
                            false => list.push(input.value.clone()),
                        }
                    }
                    collected(list.into())
                }
                Collects::Keywords => {
                    let mut map = Value::from(Shape::default());
                    for input in &call.arguments {
                        match input.passing {
                            Passing::SpreadKeywords => {
                                super::collections::merge(&mut map, &input.value)
                            }
                            Passing::Keyword(_)
                                if function
                                    .parameters
                                    .iter()
                                    .all(|it| name(it.slot) != input.keyword) =>
                            {
                                map.edit_shape()
                                    .set_field(input.keyword, input.value.clone());
                            }
                            _ => {}
                        }
                    }
                    collected(map)
                }
                Collects::One => {
                    let named = call.arguments.iter().find(|it| {
                        it.keyword == name(parameter.slot) && it.keyword != Symbol::EMPTY
                    });
                    let spread = call
                        .arguments
                        .iter()
                        .find(|it| it.passing == Passing::SpreadKeywords);
                    match (
                        named.or_else(|| positional.next_if(|it| !it.is_spread())),
                        positional.peek(),
                        spread,
                    ) {
                        (Some(input), ..) => Some(input.clone()),
                        (_, Some(list), _) => collected(self.element(&list.value, call.span)),
                        (_, _, Some(map)) => {
                            collected(self.read_field(&map.value, name(parameter.slot), call.span))
                        }
                        _ => None,
                    }
                }
            });
        }
        Binding {
            routine,
            inputs,
            followed: RefCell::default(),
        }
    }

    fn pass_to_sinks(&mut self, binding: &Binding) {
        let any_tainted = binding
            .inputs
            .iter()
            .flatten()
            .any(|it| it.value.is_tainted() || it.value.name != Name::NONE);
        if !any_tainted {
            return;
        }
        for hit in self.states[binding.routine.index()].hits.clone() {
            if let Some((value, span)) = self.actual(&hit.taint, binding)
                && value.is_tainted()
            {
                self.reach_through(&hit, value, span);
            }
        }
    }

    /// What a taint on the callee's parameter stands for in this call, and the argument's span.
    fn actual(&mut self, taint: &Taint, binding: &Binding) -> Option<(Value, Span)> {
        let (mut value, span) = self.follow_path(taint.origin, taint.path, binding)?;
        if !value.is_tainted() {
            return Some((
                if taint.is_exact() {
                    value
                } else {
                    self.nothing.clone()
                },
                span,
            ));
        }
        if !taint.is_exact() {
            value = Value::tainted(value.all_taints());
        }
        self.spend(value.weight());
        let (place, name) = (self.place(span), self.program.name(binding.routine));
        let is_reshaped = taint.key != taint.path;
        let value = value.map_taints(&mut |given| {
            given.trace = self.traces.call(given.trace, place, name, taint.trace);
            given.safe |= taint.safe;
            given.flags |= taint.flags;
            if is_reshaped && given.key != Name::NONE {
                given.key = self.names.extend(given.key, name, true);
            }
        });
        Some((value, span))
    }

    /// Reads from the argument what the callee read from its parameter.
    fn follow_path(
        &mut self,
        origin: Origin,
        path: Name,
        binding: &Binding,
    ) -> Option<(Value, Span)> {
        let position = match origin {
            Origin::Parameter(routine, position) if routine == binding.routine => position,
            _ => return None,
        };
        let input = binding.inputs.get(usize::from(position))?.as_ref()?;
        let value = self.read_path(input, path, binding)?;
        let value = self.frame.environment.facts.apply(value, &self.names);
        Some((value, input.span))
    }

    fn read_path(&mut self, input: &Input, path: Name, binding: &Binding) -> Option<Value> {
        let segment = self.names.entry(path);
        if segment.length == 0 {
            return Some(input.value.clone());
        } else if let Some(known) = binding.followed.borrow().get(&path) {
            return Some(known.clone());
        }
        let value = self.read_path(input, segment.parent, binding)?;
        self.spend(1).then_some(())?;
        let value = match self.names.word(segment.symbol).parse() {
            _ if segment.called => {
                let (name, also) = self.member_names(&value, segment.symbol);
                let taints = value.all_taints().into_iter();
                let taints = taints.map(|it| self.step_into(it, segment.symbol, true));
                let data = Data {
                    name,
                    also,
                    taints: taints.collect(),
                    ..Data::default()
                };
                self.after_read(data.into(), input.span)
            }
            _ if segment.symbol == Symbol::ELEMENT => self.element(&value, input.span),
            Ok(index) => self.read_index(&value, &Constant::Integer(index).into(), input.span),
            Err(_) => self.read_field(&value, segment.symbol, input.span),
        };
        binding.followed.borrow_mut().insert(path, value.clone());
        Some(value)
    }

    pub(super) fn substitute(&mut self, value: &Value, binding: &Binding) -> Value {
        let is_ours = |taint: &Taint| matches!(taint.origin, Origin::Parameter(routine, _) if routine == binding.routine);
        if (value.tests.is_none() && !value.any_taint(&is_ours)) || !self.spend(value.weight()) {
            return value.clone();
        }
        let mut result = value.clone();
        let shape = value
            .shape
            .as_ref()
            .map(|shape| Rc::new(shape.map(&mut |part| self.substitute(part, binding))));
        let tests = value.tests.as_ref().and_then(|tests| {
            Tests::new(
                self.substitute_facts(&tests.when_true, binding),
                self.substitute_facts(&tests.when_false, binding),
            )
        });
        let data = result.edit();
        (data.shape, data.tests) = (shape, tests);
        data.taints.retain(|taint| !is_ours(taint));
        let mut whole = None;
        for taint in value.taints.iter().filter(|taint| is_ours(taint)) {
            match self.actual(taint, binding) {
                Some((actual, _)) if taint.is_exact() => whole = Some(join_optional(whole, actual)),
                Some((actual, _)) => result = result.with_taints(actual.taints.iter().copied()),
                None => {}
            }
        }
        whole.map_or(result.clone(), |whole| overlay(whole, &result))
    }

    fn substitute_facts(&mut self, facts: &Facts, binding: &Binding) -> Facts {
        let mut all: Facts = facts
            .iter()
            .filter(|fact| match fact.origin {
                Origin::Parameter(routine, _) => routine != binding.routine,
                origin => origin != Origin::Unknown,
            })
            .collect();
        for fact in facts.iter().filter(|fact| fact.is_path) {
            if let Some((value, _)) = self.follow_path(fact.origin, fact.key, binding) {
                // What holds for a list, such as of variadic arguments, holds for each item.
                let list = value.shape.as_ref().filter(|shape| shape.is_list);
                for value in list.iter().flat_map(|it| it.items()).chain([&value]) {
                    all = all.union(&Facts::about(value, fact.contexts, fact.after));
                }
            }
        }
        all
    }

    /// Notes that the current function, or one round it, calls its parameter with data.
    pub(super) fn note_invocation(&mut self, call: &Call) {
        if let [taint] = &call.callee.taints[..]
            && let Origin::Parameter(routine, position) = taint.origin
            && routine == self.frame.routine
            && self.names.entry(taint.path).length == 0
            && self.frame.summary.invocations.len() < MAXIMUM_CALLS
            && call.arguments.iter().any(|it| it.value.is_followed())
        {
            let arguments = call.positional().map(|it| it.value.clone()).collect();
            self.frame
                .summary
                .invocations
                .push((usize::from(position), arguments));
        }
    }

    /// What a callback hands to the functions that it is given, as a promise's executor does.
    pub(super) fn passed_on(&self, routine: Routine) -> Vec<Taint> {
        let mut taints = Vec::new();
        let invocations = self.states[routine.index()]
            .summary
            .iter()
            .flat_map(|it| &it.invocations);
        for argument in invocations.flat_map(|invocation| &invocation.1) {
            argument.each_taint(&mut |it| {
                taint::insert(
                    &mut taints,
                    Taint {
                        flags: it.flags | DERIVED,
                        ..*it
                    },
                )
            });
        }
        taints
    }
}

/// An argument, with what the callee added to it or might have returned instead.
fn overlay(argument: Value, added: &Value) -> Value {
    let mut result = argument
        .softened()
        .with_taints(added.taints.iter().copied());
    if let Some(shape) = &added.shape {
        for (key, value) in shape.fields() {
            let old = result
                .edit_shape()
                .field(*key)
                .filter(|_| value.perhaps)
                .cloned();
            result
                .edit_shape()
                .set_field(*key, join_optional(old, value.clone()));
        }
        for part in shape.items().iter().chain(shape.rest()) {
            result.edit_shape().add_anywhere(part.clone());
        }
    }
    let data = result.edit();
    (data.tests, data.perhaps) = (added.tests.clone().or(data.tests.take()), added.perhaps);
    if data.target == Target::None {
        data.target = added.target;
    }
    if data.also == Name::NONE {
        data.also = added.also;
    }
    result
}
