//! Sources, where tainted data enters, and sanitizers, where it is made safe.

use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use super::routes::{Placeholder, has_open_placeholder, placeholder};
use crate::Span;
use crate::ir::{Mark, NodeId, Op, Parameter, Passing};
use crate::rules::model::{Role, SafeWhen, context};
use crate::solve::domain::taint::DERIVED;
use crate::solve::domain::{
    BranchFacts, Constant, Event, Facts, Meaning, Name, Origin, Routine, Symbol, Taint, Target,
    Trace, Value,
};
use crate::solve::models::vocabulary::WORDS;

impl Interpreter<'_, '_> {
    /// Applies what the rules say about reading a value of this name.
    pub(super) fn after_read(&mut self, mut value: Value, span: Span) -> Value {
        for name in [value.name, value.second_name] {
            for meaning in self.names.meanings(name).iter() {
                value = match meaning.role {
                    Role::Source(source) => {
                        let value = self.without_limits(value, source);
                        self.add_source(value, source, name, span)
                    }
                    Role::ReadAction(action) => self.apply_read_action(action, value, span),
                    Role::Sanitizer(index)
                        if !meaning.called
                            && self.model.sanitizers[index].conditions.when.is_empty() =>
                    {
                        self.sanitize(value, index)
                    }
                    Role::Storage(index) if !meaning.called => self.load_on_read(index, value),
                    Role::Guard(index) => self.guarding_property(value, index),
                    // The value may differ on another system, so it must not rule out a branch.
                    Role::Constant(index) => {
                        let data = value.edit();
                        data.constant = Constant::Text(self.model.constants[index].clone());
                        data.is_tentative = true;
                        data.taints.retain(Taint::is_source);
                        value
                    }
                    _ => value,
                };
            }
        }
        value
    }

    /// A test that is read and not called, such as `address.is_private`.
    fn guarding_property(&self, mut value: Value, guard: usize) -> Value {
        let guard = &self.model.guards[guard];
        let (facts, none) = (
            Facts::about(&value, guard.contexts, guard.after),
            Facts::default(),
        );
        value.edit().branch_facts = match guard.safe_when {
            SafeWhen::True => BranchFacts::new(facts, none),
            SafeWhen::False => BranchFacts::new(none, facts),
            SafeWhen::Returns => return value,
        };
        value
    }

    /// Sanitizes a value under a key such as `$eq`, which makes the database take it literally.
    pub(super) fn under_key(&mut self, key: Symbol, mut value: Value) -> Value {
        if value.is_tainted()
            && WORDS
                .literal_key_prefixes
                .iter()
                .any(|it| self.names.word(key).starts_with(it))
        {
            let name = self.names.member(Name::UNKNOWN, key);
            for meaning in self.names.meanings(name).iter() {
                if let Role::Sanitizer(index) = meaning.role {
                    value = self.sanitize(value, index);
                }
            }
        }
        value
    }

    pub(super) fn sanitize(&self, value: Value, sanitizer: usize) -> Value {
        let contexts = self.model.sanitizers[sanitizer].contexts;
        value.map_taints(&mut |taint| taint.safe |= contexts)
    }

    /// An instance is as safe as the library classes that it extends, such as an enumeration.
    pub(super) fn sanitize_as(&mut self, class: Routine, mut value: Value) -> Value {
        for base in &self.ancestry(class).external {
            for meaning in self.names.meanings(*base).iter().filter(|it| it.anchored) {
                if let Role::Sanitizer(index) = meaning.role {
                    value = self.sanitize(value, index);
                }
            }
        }
        value
    }

    /// If a part is a source of its own, drops the taint of the limited source that it was read
    /// from.
    fn without_limits(&mut self, mut value: Value, index: usize) -> Value {
        let (sources, own) = (&self.model.sources, &self.model.sources[index]);
        let limited = |taint: &Taint| match taint.origin {
            Origin::Source(other) => Some(other as usize).filter(|it| {
                sources[*it].is_limited()
                    && (sources[*it].kind, sources[*it].confidence) == (own.kind, own.confidence)
            }),
            _ => None,
        };
        if value.taints.iter().any(|it| limited(it).is_some()) {
            let meanings = self.meanings_of(&value);
            let is_own = |other| meanings.iter().any(|it| it.role == Role::Source(other));
            (value.edit().taints).retain(|it| !it.is_raw() || limited(it).is_none_or(is_own));
        }
        value
    }

    /// Adds a source's taint. Of two sources of one kind, the one with higher confidence stays, or
    /// else the one with limits.
    fn add_source(&mut self, mut value: Value, index: usize, path: Name, span: Span) -> Value {
        let sources = &self.model.sources;
        let source = &sources[index];
        let rival = |taint: &Taint| match taint.origin {
            Origin::Source(other) if taint.is_raw() => {
                Some(&sources[other as usize]).filter(|it| it.kind == source.kind)
            }
            _ => None,
        };
        if value.taints.iter().filter_map(rival).any(|rival| {
            (rival.confidence, rival.is_limited()) >= (source.confidence, source.is_limited())
        }) {
            return value;
        }
        let index = u32::try_from(index).unwrap_or(u32::MAX);
        let trace = self
            .traces
            .step(Trace::default(), self.location(span), Event::Source(index));
        value.edit().taints.retain(|taint| rival(taint).is_none());
        value.with_taints([Taint::new(Origin::Source(index), path, trace)])
    }

    pub(super) fn call_sources(
        &mut self,
        meanings: &[Meaning],
        call: &Call,
        mut result: Value,
    ) -> Value {
        for meaning in meanings {
            match meaning.role {
                Role::PassedTo(index) => self.call_with_source(index, call),
                Role::Source(index) | Role::CalledSource(index)
                    if self.holds(&self.model.sources[index].conditions, call) =>
                {
                    let mut path = self.names.result(call.callee.name);
                    if let Some(key) = call
                        .positional()
                        .next()
                        .and_then(|it| self.key_symbol(&it.value))
                    {
                        path = self.names.extend(path, key, false);
                    }
                    match &self.model.sources[index].fills {
                        None => result = self.add_source(result, index, path, call.span),
                        Some(selector) => {
                            for input in self.select(selector, call) {
                                // Another source may have filled it already in this call.
                                let current = match input.node.filter(|it| self.is_lvalue(*it)) {
                                    Some(node) => self.evaluate(node),
                                    None => input.value.clone(),
                                };
                                let filled =
                                    self.add_source(current.tentative(), index, path, call.span);
                                self.store_input(Some(&input), filled);
                            }
                            // A test of how the call went proves nothing about what it filled.
                            let status = self.names.extend(path, Symbol::STATUS, false);
                            result = self.add_source(result, index, status, call.span);
                        }
                    }
                }
                _ => {}
            }
        }
        result
    }

    /// Models a framework that calls a handler with the parts of its route, possibly after the
    /// request.
    fn call_with_source(&mut self, index: usize, call: &Call) {
        for argument in &call.arguments {
            let Target::Function(routine) = argument.value.target else {
                continue;
            };
            let function = self.program.function(routine);
            let mut arguments = Vec::new();
            for parameter in &function.parameters {
                let variable = &function.variables[parameter.slot.index()];
                let symbol = self
                    .names
                    .symbol(self.program.file(routine).lowered.identifier(variable.name));
                let found = placeholder(&call.arguments, self.names.word(symbol));
                let is_sent = match found {
                    Some(found) => found != Placeholder::Converted,
                    None => !arguments.is_empty() && parameter.default.is_none(),
                };
                let path = self.names.member(Name::UNKNOWN, symbol);
                arguments.push(match is_sent {
                    true => {
                        let sent = self.add_source(Value::default(), index, path, argument.span);
                        self.routed(sent, index, found)
                    }
                    false => self.untainted.clone(),
                });
            }
            let live = self.frame.environment.live;
            self.apply(
                routine.into(),
                &self.implied_call(argument.value.clone(), arguments, call.span),
            );
            self.frame.environment.live = live;
        }
    }

    /// Marks a source's data that fills one segment of a route.
    fn routed(&self, value: Value, index: usize, filled: Option<Placeholder>) -> Value {
        if filled != Some(Placeholder::Segment) || !self.model.sources[index].segments {
            return value;
        }
        value.map_taints(&mut |it| it.safe |= if it.is_source() { context::SEGMENT } else { 0 })
    }

    /// What the rules say about the current function: by its decorators, by its own name, or as
    /// an override of a library's method.
    pub(super) fn function_roles(&mut self) -> Vec<Role> {
        let (function, routine) = (self.frame.function, self.frame.routine);
        let mut meanings = Vec::new();
        for decorator in &function.decorators {
            let found = self.annotation_meanings(*decorator);
            if !found.is_empty() {
                self.note_decorator_arguments(*decorator);
            }
            meanings.extend(found);
        }
        self.frame.environment.live = true;
        let (own, symbol) = (self.names.dotted("<function>"), self.name_of(routine));
        let own = self.names.member(own, symbol);
        meanings.extend(self.names.meanings(own).iter().filter(|it| it.anchored));
        if let Some(class) = self.program.owner(routine) {
            // A pattern that fits a method of any class, such as `*.route`, is for decorators.
            let of_any_class = self.routine_name(routine);
            let of_any_class = self.names.meanings(of_any_class);
            for &base in &self.ancestry(class).external {
                let name = self.names.member(base, symbol);
                let found = self.names.meanings(name);
                meanings.extend(found.iter().filter(|it| !of_any_class.contains(it)));
            }
        }
        let roles: Vec<_> = meanings.iter().map(|meaning| meaning.role).collect();
        let sinks = roles.iter().filter_map(|role| match role {
            Role::ReturnSink(sink) => Some(*sink),
            _ => None,
        });
        self.frame.return_sinks = sinks.collect();
        roles
    }

    fn note_decorator_arguments(&mut self, decorator: NodeId) {
        let file = self.frame.file.clone();
        let Op::Call(_, arguments) = &file.lowered.node(decorator).op else {
            return;
        };
        for argument in arguments {
            let span = file.lowered.node(argument.value).span;
            let mut input = Input::new(self.evaluate(argument.value), span, None);
            if let Passing::Keyword(keyword) = argument.passing {
                (input.passing, input.keyword) = (argument.passing, file.symbol(keyword));
            }
            self.frame.decorator_arguments.push(input);
        }
    }

    /// The roles of a decorator or an annotation. One with arguments, such as `@route("/")`, also
    /// has those of its callee.
    fn annotation_meanings(&mut self, node: NodeId) -> Vec<Meaning> {
        let mut value = self.evaluate(node);
        if let Op::Call(callee, _) = self.frame.file.lowered.node(node).op {
            value = self.evaluate(callee);
        }
        self.meanings_of(&value)
    }

    /// Makes a parameter a source if its function or its annotations say so.
    pub(super) fn taint_parameter(&mut self, parameter: &Parameter, function_roles: &[Role]) {
        let variable = &self.frame.function.variables[parameter.slot.index()];
        let mut roles = function_roles.to_vec();
        for node in parameter
            .annotations
            .iter()
            .chain(&parameter.default)
            .chain(&variable.declared_type)
        {
            roles.extend(
                self.annotation_meanings(*node)
                    .iter()
                    .map(|it| it.role)
                    .filter(|it| !matches!(it, Role::ParametersOf(_))),
            );
        }
        self.frame.environment.live = true;
        let Some(mut value) = self.frame.environment.get(parameter.slot).cloned() else {
            return;
        };
        roles.extend(
            self.names
                .meanings(value.name)
                .iter()
                .map(|it| it.role)
                .filter(|it| matches!(it, Role::Except(_))),
        );
        let word = self.frame.file.lowered.identifier(variable.name);
        let named = placeholder(&self.frame.decorator_arguments, word);
        if named == Some(Placeholder::Converted) {
            let converted = value.map_taints(&mut |taint| taint.safe = context::ALL);
            return self.write_local(parameter.slot, converted);
        }
        for role in &roles {
            if let Role::ParametersOf(index) | Role::Annotation(index) = *role
                && !roles.contains(&Role::Except(index))
                && let only = &self.model.sources[index].only
                && (only.is_empty() || only.iter().any(|it| it == word))
            {
                let symbol: Symbol = self.frame.file.symbol(variable.name);
                let root = self.name_at(parameter.span);
                let path = self.names.extend(root, symbol, false);
                value = self.add_source(value, index, path, parameter.span);
                // An annotation may rename the parameter, or refer to a placeholder in the class's
                // route.
                let is_segment = matches!(role, Role::Annotation(_))
                    && !has_open_placeholder(&self.frame.decorator_arguments);
                value = self.routed(
                    value,
                    index,
                    named.or(is_segment.then_some(Placeholder::Segment)),
                );
                // A framework converts and checks what it binds to a typed parameter.
                self.write_local(parameter.slot, value.clone());
            }
        }
    }

    pub(super) fn marked(&mut self, mark: Mark, value: Value, span: Span) -> Value {
        let model = self.model;
        match mark {
            Mark::Source(index) if index < model.sources.len() => {
                let path = self.name_at(span);
                self.add_source(value, index, path, span)
            }
            Mark::Sanitizer(index) if index < model.sanitizers.len() => {
                self.sanitize(value.map_taints(&mut |taint| taint.flags |= DERIVED), index)
            }
            Mark::Sink(index) if index < model.sinks.len() => {
                self.reach_directly(index, Name::NONE, &value, span);
                value
            }
            _ => value,
        }
    }
}
