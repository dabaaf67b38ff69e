//! Interprets whole functions: from their parameters to their summaries.

use rustc_hash::FxHashSet;

use super::Task;
use super::frame::Frame;
use super::interpreter::{Interpreter, RoutineState};
use crate::ir::{FunctionKind, Parameter, Slot};
use crate::solve::domain::{
    Bound, Constant, Environment, Event, Name, Origin, Routine, Summary, Symbol, Taint, Target,
    Trace, Value, ValueData, join_optional,
};

impl Interpreter<'_, '_> {
    pub(super) fn state(&mut self, routine: Routine) -> &mut RoutineState {
        self.states.entry(routine).or_default()
    }

    /// The summary so far of a routine that is being interpreted.
    pub(super) fn draft(&mut self, routine: Routine) -> Option<&mut Summary> {
        let state = self.states.get_mut(&routine)?;
        state.is_running.then_some(&mut state.draft)
    }

    pub(super) fn is_in_unit(&self, routine: Routine) -> bool {
        self.unit == Some(self.program.unit(routine))
    }

    /// Whether it is a routine of the unit whose analysis has not begun.
    pub(super) fn is_pending(&self, routine: Routine) -> bool {
        let is_new = |it: &RoutineState| !it.is_running && it.summary.is_none();
        self.is_in_unit(routine) && self.states.get(&routine).is_none_or(is_new)
    }

    /// Analyses a routine of the unit, unless that has begun.
    pub(super) fn ensure_analysed(&mut self, routine: Routine) {
        if self.is_pending(routine) {
            if let Some(parent) = self.program.parent(routine) {
                self.ensure_analysed(parent);
            }
            if self.is_pending(routine) {
                self.analyse(routine);
            }
        }
    }

    /// Runs `work` in a new frame for `routine`, while the current one waits.
    pub(super) fn within<T>(&mut self, routine: Routine, work: impl FnOnce(&mut Self) -> T) -> T {
        let frame = Frame::new(self.program, self.names, routine);
        let mut waiting = std::mem::replace(&mut self.frame, frame);
        self.swap_environment(&mut waiting);
        let result = super::expressions::with_stack(|| work(self));
        self.swap_environment(&mut waiting);
        self.frame = waiting;
        result
    }

    /// Swaps a suspended frame's variables with the copy that inner functions read.
    fn swap_environment(&mut self, frame: &mut Frame) {
        if frame.is_running {
            std::mem::swap(
                &mut self.state(frame.routine).environment,
                &mut frame.environment,
            );
        }
    }

    /// Starts running the body of the current frame's routine.
    pub(super) fn begin(&mut self) {
        let state = self.state(self.frame.routine);
        state.is_running = true;
        let inherited = state.inherited.clone();
        self.frame.is_running = true;
        self.frame.environment = Environment::new(self.frame.function.variables.len(), inherited);
    }

    pub(super) fn analyse(&mut self, routine: Routine) {
        let depth = std::mem::take(&mut self.depth);
        self.within(routine, |this| {
            this.begin();
            this.enter();
            match (this.task, this.frame.function.body) {
                (Task::Dispatch { class, .. }, _) => this.call_all_overrides(*class),
                (_, Some(body)) => this.execute(body),
                (_, None) => {}
            }
            this.leave();
        });
        self.depth = depth;
    }

    fn enter(&mut self) {
        let function = self.frame.function;
        if function.kind == FunctionKind::TopLevel {
            let variables = (0..).map(Slot).zip(&function.variables);
            let changing = variables.filter(|(_, it)| it.captured && it.assignments > 1);
            self.frame.seen_by_calls = changing.map(|(slot, _)| (slot, None)).collect();
            self.receive_variables();
        }
        self.note_definition();
        if function.is_namespace() {
            return;
        }
        let (roles, callback) = (self.function_roles(), self.callback());
        for (position, parameter) in function.parameters.iter().enumerate() {
            if let Some(constant) = self.given_constant(position) {
                self.write_local(parameter.slot, constant);
                continue;
            }
            let value = self.parameter(position, parameter, callback);
            self.note_read(&value);
            self.write_local(parameter.slot, value);
            if position > 0 || !function.has_receiver {
                self.taint_parameter(parameter, &roles);
            }
        }
    }

    fn parameter(
        &mut self,
        position: usize,
        parameter: &Parameter,
        callback: Option<usize>,
    ) -> Value {
        let (function, routine) = (self.frame.function, self.frame.routine);
        let symbol = self
            .frame
            .file
            .symbol(function.variables[parameter.slot.index()].name);
        let location = self.location(parameter.span);
        let trace = self
            .traces
            .step(Trace::default(), location, Event::Parameter(symbol));
        let position = u16::try_from(position).unwrap_or(u16::MAX);
        let path = self
            .names
            .root(self.program.key(routine).wrapping_add(position.into()));
        let taint = Taint::new(Origin::Parameter(routine, position), path, trace);
        if position == 0
            && function.has_receiver
            && let Some(class) = self.program.owner(routine)
        {
            return self.instance(class).with_taints([taint]);
        }
        let listed = usize::from(position).wrapping_sub(function.has_receiver.into());
        let given = callback.and_then(|it| self.model.callbacks[it].parameters.get(listed));
        let name = match given {
            Some(name) => self.names.dotted(name),
            None => self.names.member(Name::UNKNOWN, symbol),
        };
        let value = Value::from(ValueData {
            name,
            taints: vec![taint],
            ..ValueData::default()
        });
        match given {
            Some(_) => self.after_read(value, parameter.span),
            None => value,
        }
    }

    fn leave(&mut self) {
        let (function, routine, program) = (self.frame.function, self.frame.routine, self.program);
        if self.frame.environment.live {
            self.exit_with(Constant::Null.into());
        }
        self.check_unreturned_results();
        let returns_ever = self.frame.exit.live;
        if returns_ever {
            self.frame.environment = std::mem::take(&mut self.frame.exit);
        }
        // An inner function may use this one's parameters, so it belongs to this summary.
        program
            .children(routine)
            .for_each(|child| self.ensure_analysed(child));

        let mut summary = std::mem::take(&mut self.state(routine).draft);
        let environment = std::mem::take(&mut self.frame.environment);
        let returned = self.frame.returned.take();
        summary.returned = returned.map(|it| self.with_result_type(routine, it));
        summary
            .returned
            .iter()
            .for_each(|it| self.publish_result(it));
        // A decorator may replace the function, and a subclass the method.
        summary.never_returns = !returns_ever
            && function.decorators.is_empty()
            && program.owner(routine).is_none()
            && self.steps_left >= 0;
        summary.is_recursive = self.registry.is_in_cycle();
        summary.facts = environment.facts.clone();
        for &position in &self.frame.mutated {
            let value = environment.get(function.parameters[position].slot);
            summary
                .mutations
                .extend(value.map(|value| (position, value.clone())));
        }
        if function.is_namespace() {
            summary.variables = self.final_variables(&environment);
        }
        summary.outer_writes = self.writes_for_callers(std::mem::take(&mut summary.outer_writes));
        summary.hits = self.report_parameters(std::mem::take(&mut summary.hits));
        let unknown = self.names.root(!program.key(routine));
        summary.widen(unknown, self.names);
        if summary.hits.len() > Bound::HITS {
            summary.hits.sort_by_key(|it| it.taint.uncertainty());
            summary.hits.truncate(Bound::HITS);
            self.note_bound(Bound::Hits);
        }
        summary.is_incomplete = self.steps_left < 0 || !self.diagnostics.bounds.is_empty();
        let state = self.state(routine);
        (state.is_running, state.environment, state.hits) =
            (false, environment, FxHashSet::default());
        state.summary = Some(summary.into());
    }

    /// What a module's or a class's functions find in its variables.
    fn final_variables(&mut self, ended: &Environment) -> Vec<(Slot, Value)> {
        let mut seen = std::mem::take(&mut self.frame.seen_by_calls)
            .into_iter()
            .peekable();
        let variables = (0..).map(Slot).zip(&self.frame.function.variables);
        let values = variables.filter_map(|(slot, variable)| {
            let earlier = seen.next_if(|it| it.0 == slot).and_then(|it| it.1);
            let last = ended.get(slot).filter(|_| variable.definition.is_none())?;
            let last = ended.facts.apply(last.clone(), self.names);
            Some((slot, earlier.map_or(last.clone(), |it| last.join(&it))))
        });
        values.collect()
    }

    /// Records the current values of a top level's variables, for a function that it calls.
    pub(super) fn record_variables_for_call(&mut self) {
        self.spend(self.frame.seen_by_calls.len() / 8);
        let environment = &self.frame.environment;
        for (slot, seen) in &mut self.frame.seen_by_calls {
            if let Some(value) = environment.get(*slot) {
                let value = environment.facts.apply(value.clone(), self.names);
                *seen = Some(join_optional(seen.take(), value));
            }
        }
    }

    /// Notes that a function is handed to code that may call it with anything.
    pub(super) fn escape(&mut self, value: &Value) {
        if let Target::Function(routine) = value.target
            && self.program.function(routine).private
        {
            self.escaped.push(self.program.key(routine));
        }
    }

    /// The name that rules know a function of the project by.
    pub(super) fn routine_name(&mut self, routine: Routine) -> Name {
        match self.name_of(routine) {
            Symbol::EMPTY => Name::NONE,
            symbol => self.names.member(Name::UNKNOWN, symbol),
        }
    }
}
