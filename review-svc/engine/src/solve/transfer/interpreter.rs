//! The interpreter's state during one task. The other files of this module add its methods, by topic.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::task::{Registry, Task};
use crate::Span;
use crate::ir::{Identifier, NodeId, Slot};
use crate::rules::model::{Contexts, Model};
use crate::rules::uses::Uses;
use crate::solve::domain::taint::Flags;
use crate::solve::domain::{
    Action, Ancestry, Bound, CodeLocation, Diagnostics, Environment, Facts, Hash64, Name, Names,
    Origin, Routine, SinkSite, Summary, Symbol, Traces, Value, mix,
};
use crate::solve::index::IndexView;

/// The abstract interpreter for one task.
pub(super) struct Interpreter<'a, 'm> {
    pub model: &'m Model,
    pub program: &'a IndexView<'a>,
    pub names: &'a mut Names<'m>,
    pub traces: &'a mut Traces,
    pub registry: &'a mut dyn Registry<'m>,
    pub task: &'a Task,
    /// The routine whose body is being analysed, with the functions inside it.
    pub unit: Option<Routine>,
    /// The function being interpreted.
    pub frame: Frame<'a>,
    pub states: FxHashMap<Routine, RoutineState>,
    pub lookups: LookupCache,
    pub stores: StoreAccesses,
    pub malicious: MaliciousState,
    pub keys: ComputedKeys,
    pub diagnostics: Diagnostics,
    /// Hashes of the reports so far, to drop duplicates.
    pub reported: FxHashSet<Hash64>,
    pub called: Vec<Hash64>,
    pub escaped: Vec<Hash64>,
    /// How the code uses each name, if custom rules give names.
    pub uses: FxHashMap<Name, Uses>,
    /// Negative once the budget is exhausted.
    pub steps_left: isize,
    /// The current depth of nested evaluations in this function.
    pub depth: usize,
    /// An unknown value without taints, shared to avoid allocations.
    pub untainted: Value,
}

impl Interpreter<'_, '_> {
    /// Spends the budget. Returns whether any is left.
    pub(super) fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub_unsigned(steps);
        self.steps_left >= 0
    }

    pub(super) fn note_bound(&mut self, bound: Bound) {
        if !self.diagnostics.bounds.contains(&bound) {
            self.diagnostics.bounds.push(bound);
        }
    }

    pub(super) fn location(&self, span: Span) -> CodeLocation {
        CodeLocation {
            file: self.frame.file.number,
            routine: self.frame.routine,
            span,
        }
    }

    /// A unique name for the data that originates at this span.
    pub(super) fn name_at(&mut self, span: Span) -> Name {
        let offset = match span == Span::default() {
            true => 0,
            false => span.start.wrapping_sub(self.frame.function.span.start),
        };
        let position = u64::from(offset) << 32 | u64::from(span.end.wrapping_sub(span.start));
        self.names
            .root(mix(self.program.key(self.frame.routine), position))
    }

    pub(super) fn name_of(&mut self, routine: Routine) -> Symbol {
        self.names.symbol(self.program.name(routine))
    }
}

/// The state of one routine in the task's unit, which is a function together with the functions
/// inside it.
#[derive(Default)]
pub struct RoutineState {
    pub is_running: bool,
    /// Its variables, for inner functions to read: their current values while it waits for one, and
    /// their final values once it is done.
    pub environment: Environment,
    /// Its summary so far. An inner function may add to it.
    pub draft: Summary,
    /// The keys of the draft's hits, to drop duplicates.
    pub hits: FxHashSet<(SinkSite, Origin, Name, Flags, Contexts)>,
    pub summary: Option<Rc<Summary>>,
    /// The facts that held where it was defined.
    pub inherited: Facts,
    /// The model of the framework that calls it.
    pub callback: Option<usize>,
}

/// The lookups that one task has cached.
#[derive(Default)]
pub struct LookupCache {
    pub ancestries: FxHashMap<Routine, Rc<Ancestry>>,
    pub fields: FxHashMap<(Routine, Symbol), Field>,
    pub imports: FxHashMap<(u32, Identifier, Identifier), Value>,
    /// `None` while a definition is being evaluated, so that circular definitions terminate.
    pub definitions: FxHashMap<(Routine, Slot), Option<Value>>,
    /// Declared types, by file.
    pub types: FxHashMap<(u32, NodeId), Value>,
    /// The summaries that are being applied, each with the function that applies it.
    pub applying: Vec<(Routine, Routine)>,
}

/// What a class's own code assigns to one of its fields.
#[derive(Clone)]
pub enum Field {
    Unknown,
    /// Its declared type, such as a number, cannot hold text.
    Harmless,
    /// Nothing can change it.
    Fixed(Value),
    /// The join of all its assignments, and whether any of them is outside a constructor.
    Written(Value, bool),
}

/// The stores that one task has read and written.
#[derive(Default)]
pub struct StoreAccesses {
    pub writes: Vec<(Hash64, Value)>,
    /// Where each store's entry is among the writes.
    pub written: FxHashMap<Hash64, usize>,
    /// The join of each store that has been read.
    pub read: FxHashMap<Hash64, Option<Value>>,
}

/// What the detection of malicious code remembers during one task.
#[derive(Default)]
pub struct MaliciousState {
    /// How many calls have been replayed.
    pub replays: usize,
    /// The outermost call that is being replayed.
    pub replayed_at: Option<CodeLocation>,
    pub known_scripts: FxHashSet<(CodeLocation, Arc<str>)>,
    /// The files that are run, by [`Interpreter::file_identity`].
    pub started: Vec<(String, Action)>,
    /// Where a shell with no command was started.
    pub shells: Vec<(Routine, CodeLocation)>,
    pub decoded_bytes: usize,
}

/// The computed keys that may cause prototype pollution.
#[derive(Default)]
pub struct ComputedKeys {
    /// The key under which each variable's object was last read.
    pub read_under: FxHashMap<Variable, Value>,
    /// The variables whose object is assigned to under a computed key.
    pub assigned: FxHashSet<Variable>,
}

pub type Variable = (Routine, Slot);
