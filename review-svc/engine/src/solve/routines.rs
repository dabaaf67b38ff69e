//! Interprets whole functions, in an order that puts callees first.

use super::Solver;
use super::calls::{Call, Input};
use super::environment::Environment;
use super::guards::Facts;
use super::names::{Name, Symbol};
use super::program::{File, Program, Routine};
use super::sinks::Hit;
use super::summary::Summary;
use super::taint::{Origin, Taint};
use super::trace::{Event, Trace};
use super::value::{Data, Target, Value};
use crate::ir::{Function, FunctionKind, Parameter};

/// No function is started under this many open evaluations. It is analysed later instead, and
/// the call is treated as one into a library.
const MAXIMUM_DEPTH_AT_START: usize = 1000;

const MAXIMUM_NESTING: usize = 4;

/// What is known of one routine.
#[derive(Default)]
pub struct State {
    pub progress: Progress,
    /// Its variables, for inner functions to read: as they are now if it is waiting for a
    /// callee, and as they ended if it is done.
    pub environment: Environment,
    pub summary: Option<std::rc::Rc<Summary>>,
    /// The sinks that its parameters reach. An inner function may add to them.
    pub hits: Vec<Hit>,
    /// The checks that held where it was defined.
    pub inherited: Facts,
    /// What the framework that calls it passes.
    pub parameter_names: Vec<Name>,
    /// Calls that were met while it was in progress.
    pub waiting_calls: Vec<Call>,
    pub called: bool,
    /// Whether code that is not followed may call it.
    pub escaped: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    NotStarted,
    Running,
    Done,
}

pub struct Frame<'a> {
    pub routine: Routine,
    pub function: &'a Function,
    pub file: &'a File<'a>,
    pub file_index: u32,
    pub environment: Environment,
    /// The join of the states at each `return`.
    pub exit: Environment,
    pub summary: Summary,
    /// One entry for each open loop, switch or `try`.
    pub breaks: Vec<Environment>,
    pub continues: Vec<Environment>,
    pub thrown: Vec<Environment>,
    /// False in a loop whose constants have not settled.
    pub prunes: bool,
    /// The sinks that take what this function returns.
    pub return_sinks: Vec<usize>,
    /// The arguments of the decorators that the rules know, such as a route.
    pub decorator_arguments: Vec<Input>,
    /// The positions of the parameters whose content it changes.
    pub mutated: Vec<usize>,
    /// How many summaries or module references are being followed, one inside another.
    pub nesting: usize,
}

impl<'a> Frame<'a> {
    pub fn new(program: &'a Program<'a>, routine: Routine) -> Self {
        let function = program.function(routine);
        Self {
            routine,
            function,
            file: program.file(routine),
            file_index: u32::try_from(program.file_index(routine)).unwrap_or(u32::MAX),
            environment: Environment::default(),
            exit: Environment::default(),
            summary: Summary::default(),
            breaks: Vec::new(),
            continues: Vec::new(),
            thrown: Vec::new(),
            prunes: true,
            return_sinks: Vec::new(),
            decorator_arguments: Vec::new(),
            mutated: Vec::new(),
            nesting: 0,
        }
    }
}

impl Solver<'_> {
    /// Top levels come first, so that functions see every module complete; then constructors,
    /// so that methods see every field.
    pub(super) fn analyse_all(&mut self) {
        let program = self.program;
        let of_kind = |kind| {
            program
                .routines()
                .filter(move |it| program.function(*it).kind == kind)
        };
        for top_level in of_kind(FunctionKind::TopLevel) {
            self.ensure(top_level);
        }
        for class in of_kind(FunctionKind::Class).filter(|it| self_standing(program, *it)) {
            self.lineage(class);
        }
        for routine in of_kind(FunctionKind::Constructor).chain(program.routines()) {
            self.ensure(routine);
        }
    }

    /// Analyses a routine if it is not started and can be. Returns whether it is done.
    pub(super) fn ensure(&mut self, routine: Routine) -> bool {
        let is_due = |this: &Self| this.states[routine.index()].progress == Progress::NotStarted;
        if is_due(self) && self.depth < MAXIMUM_DEPTH_AT_START {
            self.depth += 4;
            if let Some(parent) = self.program.parent(routine) {
                self.ensure(parent);
            }
            if is_due(self) {
                self.analyse(routine);
            }
            self.depth -= 4;
        }
        self.states[routine.index()].progress == Progress::Done
    }

    /// Runs `work` in a new frame for `routine`, while the current one waits.
    pub(super) fn within<T>(&mut self, routine: Routine, work: impl FnOnce(&mut Self) -> T) -> T {
        let frame = Frame::new(self.program, routine);
        let mut waiting = std::mem::replace(&mut self.frame, frame);
        let parked = waiting.routine.index();
        let is_running = self.states[parked].progress == Progress::Running;
        if is_running {
            std::mem::swap(
                &mut self.states[parked].environment,
                &mut waiting.environment,
            );
        }
        let state = &self.states[routine.index()];
        self.frame.environment = match state.progress {
            Progress::NotStarted => {
                Environment::new(self.frame.function.variables.len(), state.inherited.clone())
            }
            _ => state.environment.clone(),
        };
        self.frame.environment.live = true;
        let result = work(self);
        if is_running {
            std::mem::swap(
                &mut self.states[parked].environment,
                &mut waiting.environment,
            );
        }
        self.frame = waiting;
        result
    }

    /// Runs work that may lead back to itself, as a getter that reads its own field does.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.frame.nesting >= MAXIMUM_NESTING || !self.spend(1) {
            return None;
        }
        self.frame.nesting += 1;
        self.depth += 4;
        let result = work(self);
        self.depth -= 4;
        self.frame.nesting -= 1;
        result
    }

    fn analyse(&mut self, routine: Routine) {
        self.within(routine, |this| {
            this.states[routine.index()].progress = Progress::Running;
            this.enter();
            if let Some(body) = this.frame.function.body {
                this.evaluate(body);
            }
            this.leave();
        });
        for call in std::mem::take(&mut self.states[routine.index()].waiting_calls) {
            self.within(call.caller, |this| this.apply(routine, &call));
        }
    }

    fn enter(&mut self) {
        let (function, routine) = (self.frame.function, self.frame.routine);
        if matches!(function.kind, FunctionKind::TopLevel | FunctionKind::Class) {
            return;
        }
        let roles = self.function_roles();
        for (position, parameter) in function.parameters.iter().enumerate() {
            let value = self.parameter(position, parameter);
            self.write_local(parameter.slot, value);
            if position > 0 || !function.has_receiver {
                self.taint_parameter(parameter, &roles);
            }
        }
        self.states[routine.index()].escaped |= !function.decorators.is_empty();
    }

    fn parameter(&mut self, position: usize, parameter: &Parameter) -> Value {
        let (function, routine) = (self.frame.function, self.frame.routine);
        let symbol = self
            .frame
            .file
            .symbol(function.variables[parameter.slot.index()].name);
        let trace = (self.traces).step(
            Trace::default(),
            self.place(parameter.span),
            Event::Parameter(symbol),
        );
        let origin = Origin::Parameter(routine, u16::try_from(position).unwrap_or(u16::MAX));
        let taint = Taint::new(origin, self.names.fresh(), trace);
        if position == 0
            && function.has_receiver
            && let Some(class) = self.program.owner(routine)
        {
            return self.instance(class).with_taints([taint]);
        }
        let listed = position.wrapping_sub(usize::from(function.has_receiver));
        let given = self.states[routine.index()]
            .parameter_names
            .get(listed)
            .copied();
        let name = given.unwrap_or_else(|| self.names.member(Name::UNKNOWN, symbol));
        let value = Value::from(Data {
            name,
            taints: vec![taint],
            ..Data::default()
        });
        match given {
            Some(_) => self.after_read(value, parameter.span),
            None => value,
        }
    }

    fn leave(&mut self) {
        let (function, routine) = (self.frame.function, self.frame.routine);
        if self.frame.environment.live {
            self.exit_with(super::value::Constant::Null.into());
        }
        self.frame.summary.returns_ever = self.frame.exit.live;
        if self.frame.exit.live {
            self.frame.environment = std::mem::take(&mut self.frame.exit);
        }
        // An inner function may use this one's parameters, so it belongs to this summary.
        let is_namespace = matches!(function.kind, FunctionKind::TopLevel | FunctionKind::Class);
        if !is_namespace || !self_standing(self.program, routine) {
            for &child in &self.program.children[routine.index()] {
                self.ensure(child);
            }
        }
        let mut summary = std::mem::take(&mut self.frame.summary);
        let environment = std::mem::take(&mut self.frame.environment);
        summary.facts = environment.facts.clone();
        for &position in &self.frame.mutated {
            let value = environment.get(function.parameters[position].slot);
            summary
                .mutations
                .extend(value.map(|value| (position, value.clone())));
        }
        let state = &mut self.states[routine.index()];
        state.progress = Progress::Done;
        state.summary = Some(summary.into());
        if is_namespace {
            state.environment = environment;
        }
    }

    /// Notes that a function is handed to code that may call it with anything.
    pub(super) fn escape(&mut self, value: &Value) {
        if let Target::Function(routine) = value.target {
            self.states[routine.index()].escaped = true;
        }
    }

    /// The name that rules know a function of the project by.
    pub(super) fn routine_name(&mut self, routine: Routine) -> Name {
        match self.program.name(routine) {
            Symbol::EMPTY => Name::NONE,
            symbol => self.names.member(Name::UNKNOWN, symbol),
        }
    }
}

/// Whether no function encloses the routine.
fn self_standing(program: &Program, routine: Routine) -> bool {
    let mut kinds = program
        .enclosing(routine)
        .skip(1)
        .map(|it| program.function(it).kind);
    kinds.all(|kind| matches!(kind, FunctionKind::TopLevel | FunctionKind::Class))
}
