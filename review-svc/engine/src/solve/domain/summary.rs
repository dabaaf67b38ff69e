//! What a function does, in terms of its parameters.

use std::rc::Rc;

use super::taint::IMPRECISE;
use super::{
    CodeLocation, Facts, Hash64, Name, Names, Origin, Routine, Symbol, Taint, Target, Value,
};
use crate::Language;
use crate::ir::Slot;
use crate::rules::model::{ActionKind, context};

/// The summary of a function, and those of the functions inside it, sorted by routine.
pub type Summaries = Vec<(Routine, Rc<Summary>)>;

#[derive(Default)]
pub struct Summary {
    pub returned: Option<Value>,
    pub never_returns: bool,
    /// The parameters whose content it changes, each with its final value.
    pub mutations: Vec<(usize, Value)>,
    /// What it writes to variables that are not its own.
    pub outer_writes: Vec<(Routine, Slot, Value)>,
    /// The parameters that it calls, with the arguments.
    pub invocations: Vec<(usize, Vec<Value>)>,
    /// The facts that hold whenever it returns.
    pub facts: Facts,
    /// The sinks that its parameters reach.
    pub hits: Vec<SinkHit>,
    /// One bit for each parameter that a branch condition tests.
    pub tested_parameters: u64,
    /// One bit for each parameter that is passed to a method with many implementations. Only a
    /// thorough specialization follows those.
    pub dispatched_parameters: u64,
    /// What a method assigns to its receiver's fields.
    pub fields: Vec<(Symbol, Value)>,
    /// The variables of a module or a class, sorted.
    pub variables: Vec<(Slot, Value)>,
    pub ancestry: Rc<Ancestry>,
    /// Its actions that depend on its parameters.
    pub actions: Vec<Action>,
    /// One bit for each parameter that it decodes or acts on, so that a constant is worth following.
    pub wants_constants: u64,
    /// The first download that it starts.
    pub download: Option<Taint>,
    /// Whether its analysis reached a bound.
    pub is_incomplete: bool,
    pub is_recursive: bool,
}

/// A class's ancestors.
#[derive(Default)]
pub struct Ancestry {
    /// The class itself and its ancestors in the project, nearest first.
    pub classes: Vec<Routine>,
    /// Its ancestors in libraries.
    pub external: Vec<Name>,
}

/// One use of a sink in the code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SinkSite {
    pub sink: usize,
    pub location: CodeLocation,
    /// What is called or assigned.
    pub name: Name,
    /// The code that the sink's fix replaces.
    pub fix: Option<CodeLocation>,
    /// Whether the data is a whole command line, of which only the program matters.
    pub is_command_line: bool,
    /// Where to report data of unknown origin, if at all: here, or at the call that builds the
    /// text.
    pub reported_at: Option<CodeLocation>,
}

/// A parameter's data reaches a sink.
#[derive(Clone, Copy)]
pub struct SinkHit {
    pub site: SinkSite,
    pub taint: Taint,
}

/// One call that performs an action, such as running a command or sending a request, with its
/// inputs.
#[derive(Clone)]
pub struct Action {
    pub does: ActionKind,
    /// What is called, and where.
    pub name: Name,
    pub location: CodeLocation,
    /// Where to report a constant that matches an indicator: here, or at the call that supplies it.
    pub reported_at: CodeLocation,
    pub language: Option<Language>,
    /// How many calls between files separate it from the current function.
    pub distance: u16,
    pub targets: Vec<Value>,
    pub data: Vec<Value>,
}

impl Action {
    pub fn inputs(&self) -> impl Iterator<Item = &Value> {
        self.targets.iter().chain(&self.data)
    }
}

impl Summary {
    /// Visits each flow out of the function, without its details. The number of possible flows is
    /// finite, so a cycle of functions has reached its fixpoint when it gains no new one.
    pub fn each_flow(&self, routine: Routine, names: &Names, visit: &mut impl FnMut(Flow)) {
        let mut add = |exit, value: &Value| {
            value.each_taint(&mut |it| {
                if it.flags & IMPRECISE == 0
                    && it.safe != context::ALL
                    && it.origin != Origin::Unknown
                {
                    visit((
                        routine,
                        exit,
                        it.origin,
                        it.safe == 0 && it.uncertainty().0 == 0,
                        Target::None,
                    ));
                }
            });
        };
        (self.returned.iter()).for_each(|it| add(FlowExit::Result, it));
        for (position, value) in &self.mutations {
            add(FlowExit::Parameter(*position), value);
        }
        for (owner, slot, value) in &self.outer_writes {
            add(FlowExit::Variable(*owner, *slot), value);
        }
        for (slot, value) in &self.variables {
            add(FlowExit::Variable(routine, *slot), value);
        }
        for (position, arguments) in &self.invocations {
            (arguments.iter()).for_each(|it| add(FlowExit::Callback(*position), it));
        }
        (self.fields.iter()).for_each(|it| add(FlowExit::Field, &it.1));
        for action in &self.actions {
            (action.inputs()).for_each(|it| add(FlowExit::Action(action.location), it));
        }
        for SinkHit { site, taint } in self
            .hits
            .iter()
            .filter(|it| it.taint.flags & IMPRECISE == 0)
        {
            let part = if taint.uncertainty().0 == 0 {
                names.fingerprint(taint.path)
            } else {
                0
            };
            let exit = FlowExit::Sink(site.sink, site.location, part);
            visit((
                routine,
                exit,
                taint.origin,
                taint.uncertainty().0 == 0,
                Target::None,
            ));
        }
        for (slot, value) in &self.variables {
            let parts = value.shape.iter().flat_map(|it| it.parts());
            for part in parts.chain([value]) {
                visit((
                    routine,
                    FlowExit::Variable(routine, *slot),
                    Origin::Unknown,
                    false,
                    part.target,
                ));
            }
        }
        visit((
            routine,
            FlowExit::Implementations(self.dispatched_parameters),
            Origin::Unknown,
            false,
            Target::None,
        ));
        for class in &self.ancestry.classes {
            visit((
                routine,
                FlowExit::Result,
                Origin::Unknown,
                false,
                Target::Class(*class),
            ));
        }
    }
}

/// A function, where data leaves it, the data's origin, whether the data is unsanitized and
/// certain, and the definition that the value refers to.
pub type Flow = (Routine, FlowExit, Origin, bool, Target);

/// Where data leaves a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FlowExit {
    Result,
    Parameter(usize),
    Variable(Routine, Slot),
    Callback(usize),
    Field,
    /// The sink, its location, and a hash of the part of the parameter that reaches it.
    Sink(usize, CodeLocation, Hash64),
    Action(CodeLocation),
    Implementations(u64),
}
