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
mod cases;
mod characters;
mod checks;
mod collections;
mod conditions;
mod conduct;
mod control;
mod effects;
mod expressions;
mod folds;
mod frame;
mod includes;
mod interpreter;
mod keys;
mod members;
mod own_names;
mod partials;
mod refusals;
mod regexes;
mod rendering;
mod replacements;
mod reputations;
mod resolve;
mod results;
mod routes;
mod routines;
mod searches;
mod shared;
mod sinks;
mod sources;
mod storage;
mod strings;
mod summaries;
mod task;
mod variables;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::expressions::with_stack;
use self::frame::Frame;
use self::interpreter::{Conduct, Interpreter, Keys, Resolved, Shared};
pub use self::task::{Analysis, Registry, Task};
use super::index::View;
use crate::Budget;
use crate::rules::model::Model;
use crate::solve::domain::{
    Bound, Lineage, Names, Remarks, Routine, Summaries, Summary, Traces, Value,
};

/// What an analysis is given besides its task.
pub struct Inputs<'a, 'm> {
    pub model: &'m Model,
    pub program: &'a View<'a>,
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
        unit: matches!(task, Task::Body(_) | Task::Case(..)).then_some(subject),
        states: FxHashMap::default(),
        resolved: Resolved::default(),
        shared: Shared::default(),
        conduct: Conduct::default(),
        keys: Keys::default(),
        remarks: Remarks::default(),
        reported: FxHashSet::default(),
        called: Vec::new(),
        escaped: Vec::new(),
        uses: FxHashMap::default(),
        steps_left: allowance,
        depth: 0,
        nothing: Value::default(),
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
        let of_lineage = |lineage: Lineage| {
            let summary = Summary {
                lineage: lineage.into(),
                ..Summary::default()
            };
            vec![(subject, summary.into())]
        };
        match *self.task {
            Task::Lineage(_) => return of_lineage(self.find_lineage(subject)),
            Task::Overrides { class, .. } => {
                let found = program
                    .routine(class)
                    .map(|it| self.find_overrides(it, subject));
                return of_lineage(Lineage {
                    classes: found.unwrap_or_default(),
                    external: Vec::new(),
                });
            }
            Task::Body(_) | Task::Case(..) | Task::Dispatch { .. } => self.analyse(subject),
        }
        self.conclude_conduct();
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
            writes: self.shared.writes,
            remarks: self.remarks,
            called: self.called,
            escaped: self.escaped,
            steps: allowance.abs_diff(self.steps_left),
        }
    }
}
