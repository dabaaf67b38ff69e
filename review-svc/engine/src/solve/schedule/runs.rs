//! A short-lived cache of single runs of the tasks in cycles.
//!
//! A cycle is solved from scratch when a store that one of its tasks reads has changed, and two
//! threads may solve it at once. Most runs then have the same inputs as an earlier one.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::memo::Outcome;
use crate::solve::domain::Hash64;
use crate::solve::transfer::Task;

/// The cache is cleared when it grows beyond this.
const MAXIMUM_BYTES: usize = 96 << 20;

/// What a run saw of another task's result, as a digest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Observed {
    Finished(Hash64),
    /// It is in the same cycle, and has this result so far.
    Open(Option<Hash64>),
}

pub struct Run {
    /// The tasks that it asked for, in order, with what it saw of each.
    pub asked: Vec<(Task, Observed)>,
    pub keys: Vec<Hash64>,
    pub stores: Vec<(Hash64, Hash64)>,
    pub outcome: Arc<Outcome>,
    /// Hashes of the flows in its summaries, if it is in a cycle.
    pub flows: Vec<u64>,
}

#[derive(Default)]
pub struct Runs(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    runs: FxHashMap<Task, Vec<Arc<Run>>>,
    bytes: usize,
}

impl Runs {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, task: &Task) -> Vec<Arc<Run>> {
        self.kept().runs.get(task).cloned().unwrap_or_default()
    }

    pub fn add(&self, task: Task, run: Arc<Run>) {
        let mut kept = self.kept();
        if kept.bytes > MAXIMUM_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += run.outcome.size()
            + size_of_val(&*run.asked)
            + size_of_val(&*run.keys)
            + size_of_val(&*run.stores)
            + size_of_val(&*run.flows);
        kept.runs.entry(task).or_default().push(run);
    }
}
