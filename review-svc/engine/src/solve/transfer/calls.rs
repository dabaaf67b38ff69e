//! Calls: finding what is called, and applying the rules and the callee to the arguments.

use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use super::resolve::Callee;
use crate::ir::{FunctionKind, NodeId, Op, Passing};
use crate::rules::model::{Role, SafeWhen, context};
use crate::solve::domain::{
    BranchFacts, Environment, Facts, Meaning, Name, Routine, Symbol, Target, Value, ValueData,
};
use crate::solve::models::vocabulary::WORDS;
use crate::{Span, ir};

impl Interpreter<'_, '_> {
    /// A call that the code does not spell out, such as a library's call of a callback.
    pub(super) fn implied_call(&self, callee: Value, arguments: Vec<Value>, span: Span) -> Call {
        let arguments = arguments
            .into_iter()
            .map(|it| Input::new(it, span, None))
            .collect();
        Call {
            span,
            callee,
            callee_node: None,
            receiver: None,
            arguments,
        }
    }

    pub(super) fn evaluate_call(
        &mut self,
        callee_node: NodeId,
        arguments: &[ir::Argument],
        span: Span,
    ) -> Value {
        let (callee, receiver) = self.callee(callee_node);
        let mut call = Call {
            callee_node: Some(callee_node),
            receiver,
            ..self.implied_call(callee, Vec::new(), span)
        };
        let file = self.frame.file.clone();
        for argument in arguments {
            let span = file.lowered.node(argument.value).span;
            let mut input = Input::new(self.evaluate(argument.value), span, Some(argument.value));
            input.passing = argument.passing;
            match (argument.passing, &input.value.shape) {
                (Passing::Keyword(keyword), _) => {
                    input.keyword = file.symbol(keyword);
                    self.check_stored(input.keyword, &input.value, span);
                }
                (Passing::Spread, Some(list))
                    if list.is_list && list.rest().is_none() && input.value.taints.is_empty() =>
                {
                    call.arguments.extend(
                        list.items()
                            .iter()
                            .map(|it| Input::new(it.clone(), span, None)),
                    );
                    continue;
                }
                _ => {}
            }
            call.arguments.push(input);
        }
        self.call(&call)
    }

    fn callee(&mut self, node: NodeId) -> (Value, Option<Input>) {
        let file = self.frame.file.clone();
        let span = file.lowered.node(node).span;
        let (receiver, symbol) = match file.lowered.node(node).op {
            Op::Field(object, name) => {
                let span = file.lowered.node(object).span;
                (
                    Input::new(self.evaluate(object), span, Some(object)),
                    file.symbol(name),
                )
            }
            Op::Member(class, name) => {
                let receiver = self.implicit_receiver(file.routine(class), span);
                (Input::new(receiver, span, None), file.symbol(name))
            }
            Op::Free(name)
                if let Some(receiver) = self.inheriting_receiver(file.symbol(name), span) =>
            {
                (Input::new(receiver, span, None), file.symbol(name))
            }
            _ => return (self.evaluate(node), None),
        };
        if let Some(found) = self.extension(&receiver, symbol, span) {
            return found;
        }
        let object = &receiver.value;
        // In languages with an implicit `this`, a field does not hide a method of the same name.
        let fields = object.shape.as_ref();
        let is_stored = !file.lowered.implicit_receiver
            && fields.is_some_and(|shape| shape.field(symbol).is_some());
        let (name, second_name) = self.member_names(object, symbol);
        let method = |target| {
            Value::from(ValueData {
                name,
                second_name,
                target,
                ..ValueData::default()
            })
        };
        let callee = match object.target {
            Target::Class(class) | Target::Instance(class)
                if !is_stored && self.has_method(class, symbol) =>
            {
                method(Target::Method(class, symbol))
            }
            Target::None if !is_stored => method(Target::None),
            _ => self.read_field(object, symbol, span),
        };
        let is_namespace = matches!(object.target, Target::Module(_));
        (callee, (!is_namespace).then_some(receiver))
    }

    fn has_method(&mut self, class: Routine, symbol: Symbol) -> bool {
        let found = self.find_method(class, symbol, None);
        found
            .first()
            .is_some_and(|it| self.program.function(*it).kind != FunctionKind::Getter)
    }

    pub(super) fn call(&mut self, call: &Call) -> Value {
        if !self.spend(call.arguments.len() + 1) || self.depth > super::expressions::MAXIMUM_DEPTH {
            return self.untainted.clone();
        }
        let completed = super::partials::completed(call);
        let call = completed.as_ref().unwrap_or(call);
        self.depth += 1;
        let mut meanings = self.meanings_by_name(&call.callee);
        // The result of `eval` is named `eval()`, but calling it is not another `eval`. The rules
        // for malicious code still treat it as one, since `eval("exec")` is a way to hide a name.
        if self.names.entry(call.callee.name).called {
            meanings.retain(|it| it.called || !matches!(it.role, Role::CallSink(_)));
        }
        let routines = self.callees(call, &meanings);
        let is_defined = !routines.is_empty() || matches!(call.callee.target, Target::Class(_));
        self.add_own_meanings(call, &routines, is_defined, &mut meanings);
        if is_defined {
            // The body is available, so ignore guesses from the name, except custom sanitizers and
            // guards.
            meanings.retain(|it| it.anchored || self.model.is_custom_sanitizer_or_guard(it.role));
        }
        for meaning in &meanings {
            match meaning.role {
                Role::CallSink(sink) => self.check_call(sink, call),
                Role::Callback(callback) => self.name_callback_parameters(callback, call),
                _ => {}
            }
        }
        let is_modelled = |it: &Meaning| it.anchored && self.model.replaces_body(it.role);
        let followed = match is_defined && !meanings.iter().any(is_modelled) {
            true => self.call_definitions(&routines, call),
            false => None,
        };
        let followed = followed.map(|result| {
            self.follow_recursive_key(call);
            let result = self.mark_host_arguments(call, result);
            self.guess_from_project_name(call, &routines, result)
        });
        self.call_overrides(call, &routines);
        let mut result = followed.unwrap_or_else(|| {
            let result = self.call_library(call, &meanings);
            let result = self.split_and_joined(call, &meanings, result);
            let result = self.with_last_separator(call, result);
            let result = self.with_named_host(call, result);
            let result = self.mark_host_predicate(call, result);
            let result = self.guess_from_library_name(call, &meanings, result);
            let result = self.with_sources_of_overrides(&routines, result);
            self.as_declared(call, result)
        });
        for meaning in &meanings {
            result = match meaning.role {
                Role::Sanitizer(index)
                    if self.holds(&self.model.sanitizers[index].conditions, call) =>
                {
                    self.sanitize(result, index)
                }
                Role::Replacement(index) => self.replaced(index, call, result),
                Role::Guard(index) if self.holds(&self.model.guards[index].conditions, call) => {
                    self.guard(index, call, result)
                }
                _ => result,
            };
        }
        let result = self.access_storage(&meanings, call, result, is_defined);
        let result = self.call_sources(&meanings, call, result);
        self.depth -= 1;
        result
    }

    pub(super) fn meanings_of(&mut self, value: &Value) -> Vec<Meaning> {
        let mut meanings = self.meanings_by_name(value);
        self.add_own_meanings_of(value, &mut meanings);
        meanings
    }

    fn meanings_by_name(&mut self, value: &Value) -> Vec<Meaning> {
        let mut meanings = self.names.meanings(value.name).to_vec();
        for meaning in self.names.meanings(value.second_name).iter() {
            if !meanings.contains(meaning) {
                meanings.push(*meaning);
            }
        }
        meanings
    }

    /// `None` if a callee could not be followed.
    pub(super) fn call_definitions(&mut self, callees: &[Callee], call: &Call) -> Option<Value> {
        if let Target::Class(class) = call.callee.target {
            let instance = self.construct(class, callees, call);
            return Some(self.sanitize_as(class, instance));
        }
        let mut result = self.call_any(callees, call)?;
        if result.name == Name::NONE && result.is_tainted() {
            result.edit().name = self.names.result(call.callee.name);
        }
        Some(result)
    }

    /// Calls each possible callee from the same state, so that their order does not matter.
    pub(super) fn call_any(&mut self, callees: &[Callee], call: &Call) -> Option<Value> {
        if let [only] = callees {
            return self.apply(*only, call);
        }
        let (before, mut after) = (self.frame.environment.clone(), Environment::default());
        let mut results = Vec::new();
        for callee in callees {
            results.push(self.apply(*callee, call));
            after.join(&self.frame.environment, self.names);
            self.frame.environment = before.clone();
        }
        if after.live {
            self.frame.environment = after;
        }
        Value::join_unordered(results.into_iter().collect::<Option<_>>()?, self.names)
    }

    /// Applies the declared result type of a method that has no visible implementation.
    fn as_declared(&mut self, call: &Call, result: Value) -> Value {
        let Target::Method(class, symbol) = call.callee.target else {
            return result;
        };
        match self.find_method(class, symbol, Some(call.arguments.len()))[..] {
            [method] => self.with_result_type(method, result),
            _ => result,
        }
    }

    fn construct(&mut self, class: Routine, constructors: &[Callee], call: &Call) -> Value {
        let instance = self.instance(class);
        let receiver = Some(Input::new(instance.clone(), call.span, None));
        let call = Call {
            receiver,
            ..call.clone()
        };
        self.call_any(constructors, &call)
            .unwrap_or_else(|| self.fill_record(class, instance, &call))
    }

    fn name_callback_parameters(&mut self, index: usize, call: &Call) {
        let callback = &self.model.callbacks[index];
        if !self.holds(&callback.conditions, call) {
            return;
        }
        for argument in &call.arguments {
            let routine = match argument.value.target {
                Target::Function(routine) => Some(routine),
                Target::Method(class, symbol) => self.find_method(class, symbol, None).pop(),
                _ => None,
            };
            if let Some(routine) = routine
                && let function = self.program.function(routine)
                && (callback.further_parameters
                    || function.parameters.len()
                        <= callback.parameters.len() + usize::from(function.has_receiver))
            {
                self.register_callback(routine, index);
            }
        }
    }

    pub(super) fn call_getter(
        &mut self,
        getter: Routine,
        object: &Value,
        fallback: Value,
        span: Span,
    ) -> Value {
        let receiver = Some(Input::new(object.clone(), span, None));
        let call = Call {
            receiver,
            ..self.implied_call(fallback.clone(), Vec::new(), span)
        };
        let mut value = self
            .apply(getter.into(), &call)
            .unwrap_or(fallback.clone())
            .tentative();
        if value.second_name == Name::NONE {
            value.edit().second_name = fallback.name;
        }
        value
    }

    fn guard(&mut self, index: usize, call: &Call, mut result: Value) -> Value {
        let guard = &self.model.guards[index];
        let mut facts = Facts::default();
        for subject in self.select(&guard.subject, call) {
            if (guard.contexts, guard.after) == (context::ALL, 0) {
                facts = facts.union(&self.allow_listed(&subject.value));
                if !WORDS
                    .presence_tests
                    .has(self.names.last_word(call.callee.name))
                {
                    result = self.with_host_marks(&subject.value, &self.untainted, result);
                }
            }
            let subject = Value::tainted(subject.value.all_taints());
            facts = facts.union(&Facts::about(&subject, guard.contexts, guard.after));
        }
        let (when_true, when_false) = (result.proves(true), result.proves(false));
        result.edit().branch_facts = match guard.safe_when {
            SafeWhen::True => BranchFacts::new(when_true.union(&facts), when_false.clone()),
            SafeWhen::False => BranchFacts::new(when_true.clone(), when_false.union(&facts)),
            SafeWhen::Returns => {
                self.frame.environment.facts = self.frame.environment.facts.union(&facts);
                return result;
            }
        };
        result
    }
}
