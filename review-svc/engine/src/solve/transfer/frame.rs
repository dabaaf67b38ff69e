//! The state of the function that is being interpreted.

use std::rc::Rc;

use super::call_site::{Call, Input};
use crate::ir::{Function, FunctionId, Identifier, Slot};
use crate::solve::domain::{Alias, Environment, Facts, ModuleId, Names, Routine, Symbol, Value};
use crate::solve::index::IndexView;
use crate::{LoweredFile, Span};

pub struct Frame<'a> {
    pub routine: Routine,
    pub function: &'a Function,
    pub file: OpenFile<'a>,
    /// False where only an expression of the routine is evaluated, such as a declared type.
    pub is_running: bool,
    pub environment: Environment,
    /// The join of the states at each `return`.
    pub exit: Environment,
    pub returned: Option<Value>,
    /// One entry for each open loop, switch or `try`.
    pub breaks: Vec<Environment>,
    pub continues: Vec<Environment>,
    pub thrown: Vec<Environment>,
    /// Whether constants may rule out branches. False in a loop whose constants have not settled.
    pub prunes: bool,
    /// The sinks that take what this function returns.
    pub return_sinks: Vec<usize>,
    /// The arguments of the decorators that the rules know, such as a route.
    pub decorator_arguments: Vec<Input>,
    /// The positions of the parameters whose content it changes.
    pub mutated: Vec<usize>,
    /// How many summaries are being applied, one inside another.
    pub nesting: usize,
    pub alias_updates: AliasUpdates,
    pub deferred: DeferredSinks,
    /// For a top level: the variables that it reassigns and that its functions read, each with the
    /// join of its values at those calls.
    pub seen_by_calls: Vec<(Slot, Option<Value>)>,
}

impl<'a> Frame<'a> {
    pub fn new(program: &IndexView<'a>, names: &mut Names, routine: Routine) -> Self {
        let (file, number) = (program.file(routine), program.file_number(routine));
        Self {
            routine,
            function: program.function(routine),
            file: OpenFile {
                lowered: file.lowered,
                number,
                top_level: file.top_level,
                module: file.module,
                symbols: names.symbols_of(number, &file.lowered.identifiers),
            },
            is_running: false,
            environment: Environment::new(0, Facts::default()),
            exit: Environment::default(),
            returned: None,
            breaks: Vec::new(),
            continues: Vec::new(),
            thrown: Vec::new(),
            prunes: true,
            return_sinks: Vec::new(),
            decorator_arguments: Vec::new(),
            mutated: Vec::new(),
            nesting: 0,
            alias_updates: AliasUpdates::default(),
            deferred: DeferredSinks::default(),
            seen_by_calls: Vec::new(),
        }
    }
}

/// A file, with the symbols of its identifiers.
#[derive(Clone)]
pub struct OpenFile<'a> {
    pub lowered: &'a LoweredFile,
    pub number: u32,
    pub top_level: Routine,
    pub module: ModuleId,
    symbols: Rc<[Symbol]>,
}

impl OpenFile<'_> {
    pub fn symbol(&self, identifier: Identifier) -> Symbol {
        self.symbols[identifier.index()]
    }

    pub fn routine(&self, function: FunctionId) -> Routine {
        Routine(self.top_level.0 + function.0)
    }
}

#[derive(Default)]
pub struct AliasUpdates {
    /// The aliases along which a change is being repeated.
    pub followed: Vec<Alias>,
}

/// The sinks that wait for their call's result to be final.
#[derive(Default)]
pub struct DeferredSinks {
    /// The call that is being evaluated, and the variable that will hold its result.
    pub assigning: Option<(Span, Slot)>,
    pub calls: Vec<DeferredSink>,
}

pub struct DeferredSink {
    pub variable: Slot,
    pub sink: usize,
    pub call: Call,
    pub is_checked: bool,
}
