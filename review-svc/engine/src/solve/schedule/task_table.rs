//! The table that all threads share during a round: the finished tasks, and the read-only inputs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::memo::{Memo, Outcome};
use super::runs::Runs;
use super::stores::Stores;
use crate::Budget;
use crate::rules::model::Model;
use crate::solve::domain::Hash64;
use crate::solve::index::Index;
use crate::solve::transfer::Task;

pub struct TaskTable<'m> {
    pub model: &'m Model,
    pub index: &'m Index<'m>,
    pub budget: Budget,
    pub stores: Stores,
    pub runs: Runs,
    /// Memos from earlier analyses and rounds, which may still be valid.
    earlier: FxHashMap<Task, SmallVec<[Arc<Memo>; 2]>>,
    finished: Mutex<Finished>,
}

pub struct Finished {
    pub outcomes: FxHashMap<Task, Arc<Outcome>>,
    /// Each comes after those that it needs.
    pub memos: Vec<Arc<Memo>>,
}

impl<'m> TaskTable<'m> {
    pub fn new(model: &'m Model, index: &'m Index, budget: Budget) -> Self {
        let count = index.routines().len();
        Self {
            model,
            index,
            budget,
            stores: Stores::default(),
            runs: Runs::default(),
            earlier: FxHashMap::with_capacity_and_hasher(count, FxBuildHasher),
            finished: Mutex::new(Finished {
                outcomes: FxHashMap::with_capacity_and_hasher(count, FxBuildHasher),
                memos: Vec::with_capacity(count),
            }),
        }
    }

    pub fn remember(&mut self, memo: &Arc<Memo>) {
        for (task, _) in &memo.outcomes {
            let known = self.earlier.entry(task.clone()).or_default();
            if !known.iter().any(|it| Arc::ptr_eq(it, memo)) {
                known.push(memo.clone());
            }
        }
    }

    pub fn earlier(&self, task: &Task) -> &[Arc<Memo>] {
        self.earlier.get(task).map_or(&[], |it| it)
    }

    pub fn finished(&self) -> MutexGuard<'_, Finished> {
        self.finished.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn outcome(&self, task: &Task) -> Option<Arc<Outcome>> {
        self.finished().outcomes.get(task).cloned()
    }

    /// Records a finished memo. It is dropped if another thread has finished one of its tasks,
    /// because it may then mix provisional and final results.
    pub fn finish(&self, memo: Arc<Memo>) {
        let mut finished = self.finished();
        if memo
            .outcomes
            .iter()
            .all(|it| !finished.outcomes.contains_key(&it.0))
        {
            finished.outcomes.extend(memo.outcomes.iter().cloned());
            finished.memos.push(memo);
        }
    }

    /// Invalidates every result that depends on one of these stores, and returns their memos.
    pub fn invalidate(&mut self, stores: &FxHashSet<Hash64>) -> Vec<Arc<Memo>> {
        if stores.is_empty() {
            return Vec::new();
        }
        let Finished { outcomes, memos } = self
            .finished
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        let mut gone = FxHashSet::default();
        let invalidated = memos.extract_if(.., |memo| {
            let is_stale = memo.stores.iter().any(|it| stores.contains(&it.0))
                || memo.needs.iter().any(|it| gone.contains(&it.0));
            for (task, _) in memo.outcomes.iter().filter(|_| is_stale) {
                gone.extend(outcomes.remove_entry(task).map(|it| it.0));
            }
            is_stale
        });
        let invalidated: Vec<_> = invalidated.collect();
        invalidated.iter().for_each(|it| self.remember(it));
        invalidated
    }
}
