//! Decides what is analysed when.
//!
//! Within a round the stores are fixed, so that a task's result is a function of the code alone, and
//! any number of threads can work on the tasks in any order. Between rounds the stores take in what
//! was written, and whatever read one that changed is done again.

mod memo;
mod runs;
mod stores;
mod task_table;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashSet;

pub use self::memo::{Memo, Outcome};
use self::task_table::TaskTable;
use self::worker::Worker;
use super::index::Index;
use super::transfer::Task;
use crate::Budget;
use crate::ir::{Function, FunctionKind};
use crate::rules::model::Model;
use crate::solve::domain::{Bound, Routine};

/// Runs a closure once on each of its threads, at the same time, and returns when all have ended.
pub type Threads<'a> = &'a dyn Fn(&(dyn Fn() + Sync));

/// Round 0 finds every class's bases. Round 1 analyses modules and classes, which register
/// handlers. Most stores are therefore filled by this round, in which functions are first analysed.
const FIRST_FULL_ROUND: usize = 2;
/// Until this round, a write may be replaced by one that differs only in detail.
const LAST_REFINING_ROUND: usize = 3;

/// Threads take this many tasks at a time, which are mostly of one file.
const BATCH: usize = 64;

pub struct Results {
    /// The outcome of each function, class and top level that is a task of its own.
    pub outcomes: Vec<(Routine, Arc<Outcome>)>,
    /// The routines that read a store which had not settled when the rounds ran out.
    pub unsettled: Vec<Routine>,
    /// The memos that the rounds computed or reused.
    pub memos: Vec<Arc<Memo>>,
}

pub fn run<'e>(
    model: &Model,
    index: &Index,
    budget: Budget,
    earlier: impl Iterator<Item = &'e Arc<Memo>>,
    threads: Threads,
) -> Results {
    let mut table = TaskTable::new(model, index, budget);
    earlier.for_each(|it| table.remember(it));
    let (mut tasks, mut memos) = (Vec::new(), Vec::new());
    // The latest outcome of each task, and the positions of those that need a new one.
    let (mut outcomes, mut due) = (Vec::<Option<Arc<Outcome>>>::new(), Vec::new());
    let mut round = 0;
    let unsettled = loop {
        tasks.extend(new_tasks(index, round));
        due.extend(outcomes.len()..tasks.len());
        outcomes.resize(tasks.len(), None);
        finish_all(&table, &tasks, &due, threads);
        for &at in &due {
            outcomes[at] = table.outcome(&tasks[at]);
        }
        let writes = due
            .iter()
            .flat_map(|at| &outcomes[*at])
            .flat_map(|it| &it.writes);
        let refines = round <= LAST_REFINING_ROUND;
        let changed = table.stores.add(writes, refines, index.seed());
        let invalidated = table.invalidate(&changed);
        let gone = invalidated.iter().flat_map(|it| &it.outcomes);
        let gone: FxHashSet<_> = gone.map(|it| &it.0).collect();
        due = (0..tasks.len())
            .filter(|at| gone.contains(&tasks[*at]))
            .collect();
        memos.extend(invalidated.iter().cloned());
        let is_last = round >= FIRST_FULL_ROUND + Bound::SHARED_STATE;
        if round >= FIRST_FULL_ROUND && (invalidated.is_empty() || is_last) {
            let reads_changed =
                |it: &&Arc<Memo>| it.stores.iter().any(|it| changed.contains(&it.0));
            let readers = invalidated
                .iter()
                .filter(reads_changed)
                .flat_map(|it| &it.outcomes);
            break readers
                .filter_map(|it| index.routine(it.0.subject()))
                .collect();
        }
        round += 1;
    };
    let bodies = tasks
        .iter()
        .zip(outcomes)
        .filter_map(|(task, outcome)| match task {
            Task::Body(key) => Some((
                index.routine(*key)?,
                outcome.expect("every task was finished"),
            )),
            _ => None,
        });
    memos.append(&mut table.finished().memos);
    Results {
        outcomes: bodies.collect(),
        unsettled,
        memos,
    }
}

fn new_tasks<'i>(index: &'i Index, round: usize) -> impl Iterator<Item = Task> + 'i {
    let has_bases = |it: &Function| it.kind == FunctionKind::Class && !it.decorators.is_empty();
    let routines = index
        .routines()
        .take_while(move |_| round <= FIRST_FULL_ROUND);
    routines.filter_map(move |routine| {
        let (function, key) = (index.function(routine), index.key(routine));
        let is_due = function.is_namespace() == (round < FIRST_FULL_ROUND);
        match round {
            0 => has_bases(function).then_some(Task::Ancestry(key)),
            _ => (is_due && index.unit(routine) == routine).then_some(Task::Body(key)),
        }
    })
}

/// Finishes the tasks at the positions that are `due`.
fn finish_all(table: &TaskTable, tasks: &[Task], due: &[usize], threads: Threads) {
    let next = AtomicUsize::new(0);
    let work = || {
        let batches =
            std::iter::from_fn(|| due.chunks(BATCH).nth(next.fetch_add(1, Ordering::Relaxed)));
        Worker::finish_all(table, batches.flatten().map(|at| &tasks[*at]));
    };
    match due.len() {
        0 => {}
        1..=BATCH => work(),
        _ => threads(&work),
    }
}
