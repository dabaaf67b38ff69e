//! Decides what is analysed when.
//!
//! Within a round the stores are fixed, so that a task's result is a function of the code alone, and
//! any number of threads can work on the tasks in any order. Between rounds the stores take in what
//! was written, and whatever read one that changed is done again.

mod board;
mod memo;
mod runs;
mod stores;
mod walker;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use self::board::Board;
pub use self::memo::{Memo, Outcome};
use self::walker::Walker;
use super::index::Index;
use super::transfer::Task;
use crate::Budget;
use crate::ir::{Function, FunctionKind};
use crate::rules::model::Model;
use crate::solve::domain::{Bound, Routine};

/// Runs a closure once on each of its threads, at the same time, and returns when all have ended.
pub type Threads<'a> = &'a dyn Fn(&(dyn Fn() + Sync));

/// The first round finds every class's bases, and the second runs the modules and the classes, which
/// register handlers. So most functions find the stores that they read filled when they first run.
const FIRST_FULL_ROUND: usize = 2;
/// Until this round, a write may be replaced by one that differs only in detail.
const LAST_REFINING_ROUND: usize = 3;

/// Threads take this many tasks at a time, which are mostly of one file.
const BATCH: usize = 64;

pub struct Results {
    /// That of each function, class and top level that is analysed by itself.
    pub outcomes: Vec<(Routine, Arc<Outcome>)>,
    /// The routines that read a store which had not settled when the rounds ran out.
    pub unsettled: Vec<Routine>,
    /// What the rounds worked out or recalled.
    pub memos: Vec<Arc<Memo>>,
}

pub fn run<'e>(
    model: &Model,
    index: &Index,
    budget: Budget,
    earlier: impl Iterator<Item = &'e Arc<Memo>>,
    threads: Threads,
) -> Results {
    let mut board = Board::new(model, index, budget);
    earlier.for_each(|it| board.remember(it));
    let (mut tasks, mut memos) = (Vec::new(), Vec::new());
    let mut round = 0;
    loop {
        tasks.extend(new_tasks(index, round));
        finish_all(&board, &tasks, threads);
        let outcomes: Vec<_> = {
            let finished = board.finished();
            tasks
                .iter()
                .map(|it| finished.outcomes[it].clone())
                .collect()
        };
        let writes = outcomes.iter().flat_map(|it| &it.writes);
        let changed = board
            .stores
            .add(writes, round <= LAST_REFINING_ROUND, index.seed());
        let retracted = match changed.is_empty() {
            true => Vec::new(),
            false => board.retract(&changed),
        };
        let is_last = round >= FIRST_FULL_ROUND + Bound::SHARED_STATE;
        if round >= FIRST_FULL_ROUND && (retracted.is_empty() || is_last) {
            let readers = retracted
                .iter()
                .filter(|it| it.stores.iter().any(|it| changed.contains(&it.0)));
            let unsettled = readers
                .flat_map(|it| &it.outcomes)
                .filter_map(|it| index.routine(it.0.subject()));
            let unsettled = unsettled.collect();
            let bodies = tasks
                .iter()
                .zip(outcomes)
                .filter_map(|(task, outcome)| match task {
                    Task::Body(key) => Some((index.routine(*key)?, outcome)),
                    _ => None,
                });
            memos.extend(retracted);
            memos.append(&mut board.finished().memos);
            return Results {
                outcomes: bodies.collect(),
                unsettled,
                memos,
            };
        }
        memos.extend(retracted);
        round += 1;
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
            0 => has_bases(function).then_some(Task::Lineage(key)),
            _ => (is_due && index.unit(routine) == routine).then_some(Task::Body(key)),
        }
    })
}

fn finish_all(board: &Board, tasks: &[Task], threads: Threads) {
    let due: Vec<_> = {
        let finished = board.finished();
        tasks
            .iter()
            .filter(|it| !finished.outcomes.contains_key(it))
            .collect()
    };
    let next = AtomicUsize::new(0);
    let work = || {
        let batches =
            std::iter::from_fn(|| due.chunks(BATCH).nth(next.fetch_add(1, Ordering::Relaxed)));
        Walker::finish_all(board, batches.flatten().copied());
    };
    match due.len() {
        0 => {}
        1..=BATCH => work(),
        _ => threads(&work),
    }
}
