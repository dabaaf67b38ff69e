//! Binds a call's arguments to the callee's parameters, and substitutes them into its summary.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use crate::Span;
use crate::ir::{Collects, Passing, Slot};
use crate::solve::domain::taint::{COLLAPSED, FROM_FIELD, INTO_FIELD};
use crate::solve::domain::{
    BranchFacts, Constant, Facts, Name, Origin, Routine, Shape, Symbol, Taint, Target, Value,
    ValueData, join_optional,
};

/// One call's arguments, by the callee's parameters.
pub struct Binding {
    pub routine: Routine,
    pub name: Symbol,
    pub inputs: Vec<Option<Input>>,
    /// A cache of the value at each path from a parameter.
    followed: RefCell<FxHashMap<Name, Value>>,
}

impl Interpreter<'_, '_> {
    pub(super) fn bind(&mut self, routine: Routine, call: &Call) -> Binding {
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
        // An extension that is found by its name is given the receiver as its first argument.
        if function.extends && call.callee.target == Target::None {
            inputs.extend([None, call.receiver.clone()]);
        } else if function.has_receiver && !is_unbound {
            inputs.push(call.receiver.clone());
        }
        let name = |slot: Slot| {
            file.lowered
                .identifier(function.variables[slot.index()].name)
        };
        for parameter in function.parameters.iter().skip(inputs.len()) {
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
                                if function.parameters.iter().all(|it| {
                                    name(it.slot) != &**self.names.word(input.keyword)
                                }) =>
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
                        it.keyword != Symbol::EMPTY
                            && &**self.names.word(it.keyword) == name(parameter.slot)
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
                            let symbol = self.names.symbol(name(parameter.slot));
                            collected(self.read_field(&map.value, symbol, call.span))
                        }
                        _ => None,
                    }
                }
            });
        }
        Binding {
            routine,
            name: self.name_of(routine),
            inputs,
            followed: RefCell::default(),
        }
    }

    /// The argument's data that a taint on the callee's parameter stands for, and the argument's
    /// span.
    pub(super) fn actual(&mut self, taint: &Taint, binding: &Binding) -> Option<(Value, Span)> {
        let (mut value, span) = self.follow_path(taint.origin, taint.path, binding)?;
        if !value.is_tainted() {
            return Some((
                if taint.is_exact() {
                    value
                } else {
                    self.untainted.clone()
                },
                span,
            ));
        }
        if !taint.is_exact() {
            value = Value::tainted(value.all_taints());
        }
        self.spend(value.weight());
        let (location, name) = (self.location(span), binding.name);
        let is_reshaped = taint.key != taint.path;
        let value = value.map_taints(&mut |given| {
            given.trace = self.traces.call(given.trace, location, name, taint.trace);
            given.safe |= taint.safe;
            if given.flags & FROM_FIELD != 0 && taint.flags & INTO_FIELD != 0 {
                given.flags |= COLLAPSED;
            }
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
        let value = self.frame.environment.facts.apply(value, self.names);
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
                let (name, second_name) = self.member_names(&value, segment.symbol);
                let taints = value.all_taints().into_iter();
                let taints = taints.map(|it| self.step_into(it, segment.symbol, true));
                let data = ValueData {
                    name,
                    second_name,
                    taints: taints.collect(),
                    ..ValueData::default()
                };
                let value = self.with_accessor(data.into(), segment.symbol, input.span);
                self.after_read(value, input.span)
            }
            _ if segment.symbol == Symbol::KEYS => self.any_key(&value),
            _ if segment.symbol == Symbol::ELEMENT => self.element(&value, input.span),
            Ok(index) => self.read_index(&value, &Constant::Integer(index).into(), input.span),
            Err(_) => self.read_field(&value, segment.symbol, input.span),
        };
        binding.followed.borrow_mut().insert(path, value.clone());
        Some(value)
    }

    pub(super) fn substitute(&mut self, value: &Value, binding: &Binding) -> Value {
        let is_ours = |taint: &Taint| matches!(taint.origin, Origin::Parameter(routine, _) if routine == binding.routine);
        if (value.branch_facts.is_none() && !value.any_taint(&is_ours))
            || !self.spend(value.weight())
        {
            return value.clone();
        }
        let mut result = value.clone();
        let shape = value
            .shape
            .as_ref()
            .map(|shape| Rc::new(shape.map(&mut |part| self.substitute(part, binding))));
        let branch_facts = value.branch_facts.as_ref().and_then(|branch_facts| {
            BranchFacts::new(
                self.substitute_facts(&branch_facts.when_true, binding),
                self.substitute_facts(&branch_facts.when_false, binding),
            )
        });
        let data = result.edit();
        (data.shape, data.branch_facts) = (shape, branch_facts);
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

    pub(super) fn substitute_facts(&mut self, facts: &Facts, binding: &Binding) -> Facts {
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
}

/// The argument, combined with what the callee added to it or may have returned instead.
fn overlay(argument: Value, added: &Value) -> Value {
    let mut result = argument
        .tentative()
        .with_taints(added.taints.iter().copied());
    if let Some(shape) = &added.shape {
        for (key, value) in shape.fields() {
            let old = result
                .edit_shape()
                .field(*key)
                .filter(|_| value.optional)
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
    (data.branch_facts, data.optional) = (
        added.branch_facts.clone().or(data.branch_facts.take()),
        added.optional,
    );
    if data.target == Target::None {
        data.target = added.target;
    }
    if data.second_name == Name::NONE {
        data.second_name = added.second_name;
    }
    result
}
