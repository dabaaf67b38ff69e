//! The analysis of one function: an interpreter over abstract [`Value`]s.
//!
//! The function's parameters hold symbolic taints, so what comes out is a [`Summary`]: what it
//! returns, what it changes, and which sinks each parameter reaches. A call applies the callee's
//! summary to its arguments.
//!
//! [`analyse`] is pure. It reads the index, other summaries and the stores, each through an
//! interface that notes what was read, and it changes nothing.

mod aliases;
mod assumptions;
mod attributes;
mod binding;
mod call_site;
mod calls;
mod characters;
mod checks;
mod collections;
mod computed_keys;
mod conditions;
mod control;
mod custom_names;
mod deferred_sinks;
mod early_exits;
mod effects;
mod expressions;
mod folds;
mod frame;
mod includes;
mod interpreter;
mod malicious;
mod members;
mod name_heuristics;
mod partials;
mod regexes;
mod rendering;
mod replacements;
mod resolve;
mod routes;
mod routines;
mod searches;
mod shared_state;
mod sinks;
mod sources;
mod specializations;
mod storage;
mod strings;
mod summaries;
mod task;
mod variables;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::expressions::with_stack;
use self::frame::Frame;
use self::interpreter::{ComputedKeys, Interpreter, LookupCache, MaliciousState, StoreAccesses};
pub use self::task::{Analysis, Registry, Task};
use super::index::IndexView;
use crate::Budget;
use crate::rules::model::Model;
use crate::solve::domain::{
    Ancestry, Bound, Diagnostics, Names, Routine, Summaries, Summary, Traces, Value,
};

/// What an analysis is given besides its task.
pub struct Inputs<'a, 'm> {
    pub model: &'m Model,
    pub program: &'a IndexView<'a>,
    pub budget: Budget,
    pub names: &'a mut Names<'m>,
    pub traces: &'a mut Traces,
    pub registry: &'a mut dyn Registry<'m>,
}

/// Runs a task that is about `subject`.
pub fn analyse<'a>(task: &'a Task, subject: Routine, inputs: Inputs<'a, '_>) -> Analysis {
    let Inputs {
        model,
        program,
        budget,
        names,
        traces,
        registry,
    } = inputs;
    let size = match task {
        Task::Overrides { .. } | Task::Dispatch { .. } => DISPATCH_NODES,
        _ => program.function(subject).size as usize,
    };
    let allowance = isize::try_from(budget.steps_for(size)).unwrap_or(isize::MAX);
    let mut interpreter = Interpreter {
        frame: Frame::new(program, names, subject),
        model,
        program,
        names,
        traces,
        registry,
        task,
        unit: matches!(task, Task::Body(_) | Task::Specialization(..)).then_some(subject),
        states: FxHashMap::default(),
        lookups: LookupCache::default(),
        stores: StoreAccesses::default(),
        malicious: MaliciousState::default(),
        keys: ComputedKeys::default(),
        diagnostics: Diagnostics::default(),
        reported: FxHashSet::default(),
        called: Vec::new(),
        escaped: Vec::new(),
        uses: FxHashMap::default(),
        steps_left: allowance,
        depth: 0,
        untainted: Value::default(),
    };
    let summaries = interpreter.run(subject);
    interpreter.finish(summaries, allowance)
}

/// The size, in nodes, that sets the budget of a task which covers all of a method's
/// implementations.
const DISPATCH_NODES: usize = 50_000;

impl Interpreter<'_, '_> {
    fn run(&mut self, subject: Routine) -> Summaries {
        let program = self.program;
        let of_ancestry = |ancestry: Ancestry| {
            let summary = Summary {
                ancestry: ancestry.into(),
                ..Summary::default()
            };
            vec![(subject, summary.into())]
        };
        match *self.task {
            Task::Ancestry(_) => return of_ancestry(self.find_ancestry(subject)),
            Task::Overrides { class, .. } => {
                let found = program
                    .routine(class)
                    .map(|it| self.find_overrides(it, subject));
                return of_ancestry(Ancestry {
                    classes: found.unwrap_or_default(),
                    external: Vec::new(),
                });
            }
            Task::Body(_) | Task::Specialization(..) | Task::Dispatch { .. } => {
                self.analyse(subject)
            }
        }
        self.finish_malicious_checks();
        let states = self.states.iter();
        let done = states.filter_map(|(routine, state)| Some((*routine, state.summary.clone()?)));
        let mut summaries: Summaries = done.collect();
        summaries.sort_unstable_by_key(|it| it.0);
        summaries
    }

    fn finish(mut self, summaries: Summaries, allowance: isize) -> Analysis {
        if self.steps_left < 0 {
            self.note_bound(Bound::Steps);
        }
        for keys in [&mut self.called, &mut self.escaped] {
            keys.sort_unstable();
            keys.dedup();
        }
        Analysis {
            summaries,
            names: self.names_like_own(),
            writes: self.stores.writes,
            diagnostics: self.diagnostics,
            called: self.called,
            escaped: self.escaped,
            steps: allowance.abs_diff(self.steps_left),
        }
    }
}
