//! Which functions of the project a call may run.

use crate::Language;
use crate::ir::{Collects, FunctionKind, Op, Parameter};
use crate::rules::model::{Effect, Role};
use crate::solve::domain::{Hash64, Meaning, Routine, Symbol, Taint, Target, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::Task;
use crate::solve::transfer::call_site::{Call, Input};
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;

/// More implementations than this are called through one summary of them all.
const MAXIMUM_SEPARATE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Callee {
    pub routine: Routine,
    /// If set, the callee is any implementation of the routine in this class's subclasses.
    pub overridden_in: Option<Routine>,
    /// Whether it was chosen by its name alone.
    pub is_guess: bool,
}

impl From<Routine> for Callee {
    fn from(routine: Routine) -> Self {
        Self {
            routine,
            overridden_in: None,
            is_guess: false,
        }
    }
}

impl Interpreter<'_, '_> {
    pub(in crate::solve::transfer) fn callees(
        &mut self,
        call: &Call,
        meanings: &[Meaning],
    ) -> Vec<Callee> {
        let count = call.arguments.len();
        let is_storage = |it: &Meaning| matches!(it.role, Role::Storage(_));
        let routines = match call.callee.target {
            Target::None
                if let found = self.extension_methods(call, meanings)
                    && !found.is_empty() =>
            {
                found
            }
            Target::Function(routine) => vec![routine],
            Target::Method(class, symbol) => {
                let methods = self.dispatch(class, symbol, count);
                return self.fitting_overloads(methods, call);
            }
            Target::Class(class) => self.find_method(class, Symbol::CALL, Some(count)),
            Target::Instance(class) => {
                let methods = WORDS.call_methods.iter().flat_map(|name| {
                    let symbol = self.names.symbol(name);
                    self.find_method(class, symbol, Some(count))
                });
                methods.collect()
            }
            Target::None if meanings.iter().all(is_storage) && call.receiver.is_some() => {
                return self.guess_method(call);
            }
            _ => Vec::new(),
        };
        routines.into_iter().map(Callee::from).collect()
    }

    /// The C# extension methods that the call may mean. A library's method of that name takes
    /// precedence.
    fn extension_methods(&mut self, call: &Call, meanings: &[Meaning]) -> Vec<Routine> {
        let is_described = |it: &Meaning| match it.role {
            Role::Function(index) => !matches!(
                self.model.functions[index].effect,
                Effect::Lookup | Effect::Fresh
            ),
            role => matches!(role, Role::CallSink(_)),
        };
        let Some(receiver) = (call.receiver.as_ref()).filter(|_| {
            self.frame.file.lowered.language == Some(Language::CSharp)
                && !meanings.iter().any(is_described)
        }) else {
            return Vec::new();
        };
        let (program, symbol) = (self.program, self.names.entry(call.callee.name).symbol);
        let mut found = program.extensions(self.names.hash(symbol)).to_vec();
        self.spend(found.len());
        found.retain(|&method| {
            let function = program.function(method);
            let [_, extended, listed @ ..] = &function.parameters[..] else {
                return false;
            };
            let is_required =
                |it: &&Parameter| it.default.is_none() && it.collects == Collects::One;
            let declared = function.variables[extended.slot.index()].declared_type;
            let declared = declared.map(|it| self.declared_type(method, it).target);
            let is_its_class = match (declared, receiver.value.target) {
                (Some(Target::Class(wanted)), Target::Instance(class)) => {
                    self.ancestry(class).classes.contains(&wanted)
                }
                (_, target) => !matches!(target, Target::Class(_)),
            };
            is_its_class
                && call.arguments.len() >= listed.iter().filter(is_required).count()
                && (call.arguments.len() <= listed.len()
                    || listed.iter().any(|it| it.collects != Collects::One))
        });
        found
    }

    /// Guesses the method of an unknown receiver, if exactly one class in reach has a method that
    /// fits.
    fn guess_method(&mut self, call: &Call) -> Vec<Callee> {
        let entry = self.names.entry(call.callee.name);
        if entry.resolved || self.names.entry(call.callee.second_name).resolved {
            return Vec::new();
        }
        let definers = self.program.definers(self.names.hash(entry.symbol));
        let mut definers = definers
            .iter()
            .filter(|it| self.program.is_within_reach(**it, self.frame.routine));
        let (Some(&class), None) = (definers.next(), definers.next()) else {
            return Vec::new();
        };
        let mut callees = self.dispatch(class, entry.symbol, call.arguments.len());
        callees.retain(|it| self.accepts(it.routine, call));
        callees.iter_mut().for_each(|it| it.is_guess = true);
        callees
    }

    fn accepts(&self, method: Routine, call: &Call) -> bool {
        let function = self.program.function(method);
        let parameters = &function.parameters
            [usize::from(function.has_receiver).min(function.parameters.len())..];
        function.kind == FunctionKind::Function
            && (call.arguments.len() <= parameters.len()
                || parameters.iter().any(|it| it.collects != Collects::One))
    }

    /// What a call may run: the method, or if that is abstract, its implementations.
    fn dispatch(&mut self, class: Routine, symbol: Symbol, arguments: usize) -> Vec<Callee> {
        let declared = self.find_method(class, symbol, Some(arguments));
        let concrete = declared.iter().copied().filter(|it| !self.is_abstract(*it));
        let concrete: Vec<_> = concrete.map(Callee::from).collect();
        match declared.first() {
            Some(&method) if concrete.is_empty() || self.program.function(class).structural => {
                self.overrides(class, method)
            }
            _ => concrete,
        }
    }

    fn overrides(&mut self, class: Routine, method: Routine) -> Vec<Callee> {
        match self.implementations(class, method) {
            many if many.len() > MAXIMUM_SEPARATE => {
                vec![Callee {
                    overridden_in: Some(class),
                    ..method.into()
                }]
            }
            few => few.into_iter().map(Callee::from).collect(),
        }
    }

    fn implementations(&mut self, class: Routine, method: Routine) -> Vec<Routine> {
        let task = Task::Overrides {
            class: self.program.key(class),
            method: self.program.key(method),
        };
        let found = self.task_summary(&task, method);
        found
            .map(|it| it.ancestry.classes.clone())
            .unwrap_or_default()
    }

    /// The receiver may be of a subclass, so data from a source also reaches the sinks in
    /// overrides. Their results are ignored, because joining them all would be too imprecise.
    pub(in crate::solve::transfer) fn call_overrides(&mut self, call: &Call, called: &[Callee]) {
        let (Target::Method(class, symbol), Some(receiver)) = (call.callee.target, &call.receiver)
        else {
            return;
        };
        let lowered = self.frame.file.lowered;
        // A type that embeds another in Go does not override its methods.
        let is_virtual = matches!(receiver.value.target, Target::Instance(_))
            && lowered.language != Some(Language::Go)
            && (receiver.node)
                .is_none_or(|it| !matches!(lowered.node(it).op, Op::Super(_) | Op::Call(..)));
        if is_virtual
            && call
                .arguments
                .iter()
                .any(|it| it.value.any_taint(&|it| self.is_confident_source(it)))
            && let Some(&method) = self
                .find_method(class, symbol, Some(call.arguments.len()))
                .first()
        {
            for callee in self.overrides(class, method) {
                if !called.contains(&callee) {
                    self.reach_sinks_of(callee, call);
                }
            }
        }
    }

    /// Stores the sources that the current method returns, for callers of the methods that it
    /// overrides.
    pub(in crate::solve::transfer) fn publish_result(&mut self, returned: &Value) {
        if returned.any_taint(&|it| self.is_confident_source(it))
            && self.program.owner(self.frame.routine).is_some()
        {
            let mut sources = returned.only(&|it| self.is_confident_source(it));
            sources.edit().target = Target::Function(self.frame.routine);
            let name = self.name_of(self.frame.routine);
            self.add_entry(Store::Result(name), sources);
        }
    }

    /// Adds the sources that a method's implementations return, for a call that did not follow
    /// them.
    pub(in crate::solve::transfer) fn with_sources_of_overrides(
        &mut self,
        callees: &[Callee],
        mut result: Value,
    ) -> Value {
        for Callee {
            routine,
            overridden_in,
            ..
        } in callees
        {
            let Some(class) = overridden_in else { continue };
            let (name, methods) = (
                self.name_of(*routine),
                self.implementations(*class, *routine),
            );
            for entry in self.entries(Store::Result(name)).iter() {
                if matches!(entry.target, Target::Function(it) if methods.contains(&it)) {
                    result = result.join(&entry.only(&Taint::is_source));
                }
            }
        }
        result
    }

    /// The body of [`Task::Overrides`].
    pub(in crate::solve::transfer) fn find_overrides(
        &mut self,
        class: Routine,
        method: Routine,
    ) -> Vec<Routine> {
        let (program, symbol) = (self.program, self.name_of(method));
        let (function, word) = (program.function(method), self.names.hash(symbol));
        let mut candidates: Vec<_> = match program.function(class).structural {
            true => {
                let definers = program.definers(word).iter().copied();
                definers.filter(|it| self.implements(*it, class)).collect()
            }
            false => {
                let subclasses = self.entries(Store::Subclasses(class));
                let subclasses = subclasses.iter().filter_map(|it| match it.target {
                    Target::Class(subclass) => Some(subclass),
                    _ => None,
                });
                subclasses
                    .filter(|it| !program.methods(*it, word).is_empty())
                    .collect()
            }
        };
        candidates.sort_unstable();
        let count = function
            .parameters
            .len()
            .saturating_sub(function.has_receiver.into());
        let mut methods = Vec::new();
        for candidate in candidates {
            methods.extend(self.find_method(candidate, symbol, Some(count)));
        }
        methods.retain(|it| !self.is_abstract(*it));
        methods.dedup();
        methods
    }

    /// Whether a class has all the methods of a structural interface.
    fn implements(&mut self, class: Routine, interface: Routine) -> bool {
        let (program, ancestry) = (self.program, self.ancestry(interface));
        let mut required = ancestry.classes.iter().flat_map(|it| program.children(*it));
        let count = |it: &Routine| program.function(*it).parameters.len();
        !program.function(class).structural
            && required.all(|wanted| {
                let symbol = self.name_of(wanted);
                self.find_method(class, symbol, None).first().map(count) == Some(count(&wanted))
            })
    }

    /// The body of [`Task::Dispatch`]: hands the current method's parameters to each implementation.
    pub(in crate::solve::transfer) fn call_all_overrides(&mut self, class: Hash64) {
        let (function, method) = (self.frame.function, self.frame.routine);
        let found = self
            .program
            .routine(class)
            .map(|it| self.implementations(it, method));
        let callees: Vec<_> = found.into_iter().flatten().map(Callee::from).collect();
        let mut inputs = function.parameters.iter().map(|parameter| {
            let value = self.frame.environment.get(parameter.slot).cloned();
            let mut input = Input::new(value.unwrap_or_default(), parameter.span, None);
            input.passing = match parameter.collects {
                Collects::One => input.passing,
                Collects::Positions => crate::ir::Passing::Spread,
                Collects::Keywords => crate::ir::Passing::SpreadKeywords,
            };
            input
        });
        let call = Call {
            receiver: function.has_receiver.then(|| inputs.next()).flatten(),
            arguments: inputs.collect(),
            ..self.implied_call(self.untainted.clone(), Vec::new(), crate::Span::default())
        };
        let result = self.call_any(&callees, &call).unwrap_or_default();
        self.exit_with(result);
        self.frame.environment.live = false;
    }

    /// A method that only throws, or does nothing, is there to be overridden.
    fn is_abstract(&self, method: Routine) -> bool {
        let (function, lowered) = (
            self.program.function(method),
            self.program.file(method).lowered,
        );
        let Some(body) = function.body else {
            return true;
        };
        let statements = match &lowered.node(body).op {
            Op::Block(statements) if statements.len() > 2 || statements.is_empty() => return false,
            Op::Block(statements) => statements,
            _ => std::slice::from_ref(&body),
        };
        let is_inert = |it: &_| {
            matches!(
                lowered.node(*it).op,
                Op::Throw(_) | Op::Nothing | Op::Text(_)
            )
        };
        function.kind != FunctionKind::Constructor && statements.iter().all(is_inert)
    }
}
