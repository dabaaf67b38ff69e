//! One thread's worker. It runs tasks on demand, and iterates cycles of tasks to a fixpoint.
//!
//! This is Tarjan's search for strongly connected components, over a graph that is discovered as
//! the tasks run. A task that needs one which is still open is in a cycle with it, and at first
//! sees no summary for it. Once the cycle is closed, its tasks run again in passes, each against
//! the results of the pass before, until none changes. So no result depends on where the search
//! began, on the order of the files, or on which thread got there first.

use std::hash::BuildHasher;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::memo::{Memo, Outcome};
use super::runs::{Observed, Run};
use super::task_table::TaskTable;
use crate::solve::domain::{Hash64, Names, Routine, Summaries, Summary, Traces, Value};
use crate::solve::index::IndexView;
use crate::solve::transfer::{self, Inputs, Registry, Task, with_stack};

/// After this many changes, a task's summary is replaced only by one with a new flow in it. Its
/// details, such as the text that a recursive function builds, could otherwise grow for ever.
const FREE_CHANGES: usize = 2;

/// A thread's tables of names and traces are reset when they have more entries than this. A cycle
/// rereads the same summaries often, so it is allowed four times as many.
const MAXIMUM_TABLE_ENTRIES: usize = 400_000;

pub struct Worker<'b, 'm> {
    table: &'b TaskTable<'m>,
    /// The tasks that are running, or that wait for their cycle to close.
    open: Vec<(Task, TaskProgress)>,
    positions: FxHashMap<Task, usize>,
    /// Tarjan's low link: the earliest open task that the current one needs.
    lowest: usize,
    current: CurrentRun,
    /// The memos of cycles that are being checked, or have failed the check.
    checked_cycles: FxHashSet<*const Memo>,
    decoded: Decoded,
    /// An odd number that differs between threads, to shuffle the tasks of a cycle.
    stride: u64,
}

/// The summaries and stores that have been decoded into the current tables, by digest.
#[derive(Default)]
struct Decoded {
    summaries: FxHashMap<Hash64, Rc<Summaries>>,
    stores: FxHashMap<Hash64, Rc<[Value]>>,
}

#[derive(Default)]
struct TaskProgress {
    /// `shown` is the result that the rest of its cycle sees, and `latest` that of its last run.
    shown: Option<Arc<Outcome>>,
    latest: Option<Arc<Outcome>>,
    changes: usize,
    /// All the flows that its summaries have had.
    flows: FxHashSet<u64>,
    /// The open tasks that its latest run needed, each with the digest that it saw.
    seen: Vec<(usize, Option<Hash64>)>,
    /// What all its runs have read.
    keys: Vec<Hash64>,
    stores: Vec<(Hash64, Hash64)>,
    needs: Vec<(Task, Hash64)>,
}

/// The run that is going on.
#[derive(Default)]
struct CurrentRun {
    /// The open tasks whose latest results it may see.
    visible: Range<usize>,
    asked: Vec<(Task, Observed)>,
    answers: FxHashMap<Task, Option<Rc<Summaries>>>,
    stores: FxHashSet<Hash64>,
    /// The routines whose summaries it asked open tasks for.
    awaited: FxHashSet<Routine>,
    seen: Vec<(usize, Option<Hash64>)>,
}

enum Answer {
    Finished(Arc<Outcome>),
    Open(usize),
}

impl<'b, 'm> Worker<'b, 'm> {
    /// Finishes each of the tasks.
    pub fn finish_all<'t>(table: &'b TaskTable<'m>, tasks: impl Iterator<Item = &'t Task>) {
        let mut worker = Self {
            table,
            open: Vec::new(),
            positions: FxHashMap::default(),
            lowest: 0,
            current: CurrentRun::default(),
            checked_cycles: FxHashSet::default(),
            decoded: Decoded::default(),
            stride: FxBuildHasher.hash_one(std::thread::current().id()) | 1,
        };
        let (mut names, mut traces) = (Names::new(table.model), Traces::default());
        for task in tasks {
            if names.len() + traces.len() > MAXIMUM_TABLE_ENTRIES {
                (names, traces, worker.decoded) = (
                    Names::new(table.model),
                    Traces::default(),
                    Decoded::default(),
                );
            }
            worker.visit(task, &mut names, &mut traces);
        }
    }

    fn visit(&mut self, task: &Task, names: &mut Names<'m>, traces: &mut Traces) -> Answer {
        loop {
            if let Some(&position) = self.positions.get(task) {
                self.lowest = self.lowest.min(position);
                return Answer::Open(position);
            } else if let Some(outcome) = self.table.outcome(task) {
                return Answer::Finished(outcome);
            }
            let root = self.open.len();
            self.positions.insert(task.clone(), root);
            self.open.push((task.clone(), TaskProgress::default()));
            let outer = std::mem::replace(&mut self.lowest, root);
            let memo = with_stack(|| {
                let reused = self.reuse_memo(root, names, traces);
                reused.or_else(|| self.solve(root, names, traces))
            });
            let Some(memo) = memo else {
                self.lowest = self.lowest.min(outer);
                return Answer::Open(root);
            };
            self.lowest = outer;
            self.truncate(root);
            self.table.finish(memo);
        }
    }

    fn truncate(&mut self, length: usize) {
        for (task, _) in self.open.drain(length..) {
            self.positions.remove(&task);
        }
    }

    /// An earlier memo of the task, if all that it read is still the same.
    fn reuse_memo(
        &mut self,
        root: usize,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> Option<Arc<Memo>> {
        let table = self.table;
        for memo in table.earlier(&self.open[root].0) {
            if (memo.is_cycle && !self.checked_cycles.insert(Arc::as_ptr(memo)))
                || memo
                    .stores
                    .iter()
                    .any(|it| table.stores.digest(it.0) != it.1)
                || table.index.digest(&memo.keys) != memo.digest
            {
                continue;
            }
            let before = (self.open.len(), self.lowest);
            let holds = memo.needs.iter().all(|(task, digest)| {
                matches!(self.visit(task, names, traces), Answer::Finished(it) if it.digest == *digest)
            });
            if holds {
                return Some(memo.clone());
            } else if memo.is_cycle {
                // A single task would have asked for the same tasks in the same order. A cycle's
                // memo lists the needs of all its tasks and passes, so discard the tasks that
                // checking it opened.
                self.truncate(before.0);
                self.lowest = before.1;
            }
        }
        None
    }

    /// `None` if the task is in a cycle with one that was opened before it.
    fn solve(
        &mut self,
        root: usize,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> Option<Arc<Memo>> {
        self.open[root].1.shown = Some(self.run(root, 0..0, names, traces));
        let is_cycle = !self.open[root].1.seen.is_empty();
        // Waiting callers still need their tables, so a long fixpoint gets separate ones.
        let (mut own, mut parked) = (None::<(Names, Traces)>, None);
        while self.lowest >= root {
            let cycle = root..self.open.len();
            let digest = |at: usize| self.open[at].1.shown.as_ref().map(|it| it.digest);
            let is_stale = |at: &usize| self.open[*at].1.seen.iter().any(|it| digest(it.0) != it.1);
            let mut stale: Vec<_> = cycle.clone().filter(is_stale).collect();
            // Threads in the same cycle take its tasks in different orders, so that each can reuse
            // the others' runs.
            stale.sort_by_key(|at| self.open[*at].0.subject().wrapping_mul(self.stride));
            if stale.is_empty() {
                break;
            }
            let mut outcomes = Vec::new();
            for &at in &stale {
                let (in_use, traced) = own
                    .as_ref()
                    .map_or((&*names, &*traces), |it| (&it.0, &it.1));
                if in_use.len() + traced.len() > 4 * MAXIMUM_TABLE_ENTRIES {
                    own = Some((Names::new(self.table.model), Traces::default()));
                    let decoded = std::mem::take(&mut self.decoded);
                    parked.get_or_insert(decoded);
                }
                let (names, traces) = own
                    .as_mut()
                    .map_or((&mut *names, &mut *traces), |it| (&mut it.0, &mut it.1));
                outcomes.push(self.run(at, cycle.clone(), names, traces));
            }
            for (at, outcome) in stale.into_iter().zip(outcomes) {
                self.open[at].1.shown = Some(outcome);
            }
        }
        if let Some(decoded) = parked {
            self.decoded = decoded;
        }
        (self.lowest >= root).then(|| self.memo(root, is_cycle))
    }

    /// Runs an open task once, and returns the result that its cycle sees in the next pass.
    fn run(
        &mut self,
        at: usize,
        visible: Range<usize>,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> Arc<Outcome> {
        let task = self.open[at].0.clone();
        let outer = std::mem::replace(
            &mut self.current,
            CurrentRun {
                visible,
                ..CurrentRun::default()
            },
        );
        let run = self
            .cached_run(&task, names, traces)
            .unwrap_or_else(|| self.analyse(task, names, traces));
        let progress = &mut self.open[at].1;
        progress.seen = std::mem::replace(&mut self.current, outer).seen;
        progress.absorb(&run)
    }

    /// A cached run of the task that had the same inputs as this one would.
    fn cached_run(
        &mut self,
        task: &Task,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> Option<Arc<Run>> {
        let table = self.table;
        let found = table.runs.of(task).into_iter().find(|run| {
            self.current.seen.clear();
            run.stores
                .iter()
                .all(|it| table.stores.digest(it.0) == it.1)
                && run
                    .asked
                    .iter()
                    .all(|(task, observed)| self.ask(task, names, traces).0 == *observed)
        });
        if found.is_none() {
            self.current.seen.clear();
        }
        found
    }

    fn analyse(&mut self, task: Task, names: &mut Names<'m>, traces: &mut Traces) -> Arc<Run> {
        let TaskTable {
            model,
            index,
            budget,
            ref stores,
            ..
        } = *self.table;
        let view = IndexView::new(index);
        let analysis = index.routine(task.subject()).map(|subject| {
            let inputs = Inputs {
                model,
                program: &view,
                budget,
                names,
                traces,
                registry: self,
            };
            transfer::analyse(&task, subject, inputs)
        });
        let (analysis, is_in_cycle, mut flows) =
            (analysis.unwrap_or_default(), self.is_in_cycle(), Vec::new());
        // A function whose inner functions are a cycle by themselves reads only the recursive ones.
        let own = self.positions.get(&task);
        let is_alone = self.current.seen.iter().all(|it| Some(&it.0) == own);
        let is_read =
            |it: &&(Routine, _)| is_in_cycle && (!is_alone || self.current.awaited.contains(&it.0));
        for (routine, summary) in analysis.summaries.iter().filter(is_read) {
            summary.each_flow(*routine, names, &mut |flow| {
                flows.push(FxBuildHasher.hash_one(flow))
            });
        }
        let run = Arc::new(Run {
            asked: std::mem::take(&mut self.current.asked),
            keys: view.into_keys().into_iter().collect(),
            stores: self
                .current
                .stores
                .iter()
                .map(|it| (*it, stores.digest(*it)))
                .collect(),
            outcome: Outcome::new(&task, analysis, index, names, traces).into(),
            flows,
        });
        if is_in_cycle {
            self.table.runs.add(task, run.clone());
        }
        run
    }

    /// The result of another task, as far as the current run may see it.
    fn ask(
        &mut self,
        task: &Task,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> (Observed, Option<Arc<Outcome>>) {
        match self.visit(task, names, traces) {
            Answer::Finished(outcome) => (Observed::Finished(outcome.digest), Some(outcome)),
            Answer::Open(at) => {
                let shown = self.open[at]
                    .1
                    .shown
                    .clone()
                    .filter(|_| self.current.visible.contains(&at));
                let digest = shown.as_ref().map(|it| it.digest);
                self.current.seen.push((at, digest));
                (Observed::Open(digest), shown)
            }
        }
    }

    fn memo(&mut self, root: usize, is_cycle: bool) -> Arc<Memo> {
        let (mut outcomes, mut all) = (Vec::new(), TaskProgress::default());
        for (task, progress) in &mut self.open[root..] {
            outcomes.extend(progress.latest.take().map(|it| (task.clone(), it)));
            all.keys.append(&mut progress.keys);
            all.stores.append(&mut progress.stores);
            all.needs.append(&mut progress.needs);
        }
        if is_cycle {
            all.drop_repeats();
        }
        Arc::new(Memo {
            outcomes: outcomes.into(),
            is_cycle,
            digest: self.table.index.digest(&all.keys),
            keys: all.keys.into(),
            stores: all.stores.into(),
            needs: all.needs.into(),
        })
    }
}

impl TaskProgress {
    /// Records a run. Returns the result that the task's cycle sees in the next pass.
    fn absorb(&mut self, run: &Run) -> Arc<Outcome> {
        self.keys.extend(&run.keys);
        self.stores.extend(&run.stores);
        self.needs.extend(
            run.asked
                .iter()
                .filter_map(|(task, observed)| match observed {
                    Observed::Finished(digest) => Some((task.clone(), *digest)),
                    Observed::Open(_) => None,
                }),
        );
        if self.latest.replace(run.outcome.clone()).is_some() {
            self.drop_repeats();
        }
        let known = self.flows.len();
        self.flows.extend(&run.flows);
        let is_settled = self.changes >= FREE_CHANGES && self.flows.len() == known;
        match &self.shown {
            Some(shown)
                if is_settled
                    || shown
                        .summaries
                        .equals_ignoring_traces(&run.outcome.summaries) =>
            {
                shown.clone()
            }
            _ => {
                self.changes += 1;
                run.outcome.clone()
            }
        }
    }

    fn drop_repeats(&mut self) {
        self.keys.sort_unstable();
        self.keys.dedup();
        self.stores.sort_unstable();
        self.stores.dedup();
        let mut listed = FxHashSet::default();
        self.needs.retain(|it| listed.insert(it.0.clone()));
    }
}

impl<'m> Registry<'m> for Worker<'_, 'm> {
    fn summary(
        &mut self,
        task: &Task,
        routine: Routine,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> Option<Rc<Summary>> {
        let find = |summaries: &Summaries| {
            let at = summaries.binary_search_by_key(&routine, |it| it.0).ok()?;
            Some(summaries[at].1.clone())
        };
        if self.is_in_cycle() && self.is_in_cycle_with(task) {
            self.current.awaited.insert(routine);
        }
        if let Some(known) = self.current.answers.get(task) {
            return find(known.as_ref()?);
        }
        let (observed, outcome) = self.ask(task, names, traces);
        let summaries = outcome.map(|outcome| {
            let known = self.decoded.summaries.entry(outcome.digest);
            known
                .or_insert_with(|| outcome.summaries.open(self.table.index, names, traces))
                .clone()
        });
        if let Observed::Open(_) = observed {
            self.current.awaited.insert(routine);
        }
        self.current.asked.push((task.clone(), observed));
        self.current.answers.insert(task.clone(), summaries.clone());
        find(&*summaries?)
    }

    fn is_in_cycle_with(&self, task: &Task) -> bool {
        self.positions.contains_key(task)
    }

    fn is_in_cycle(&self) -> bool {
        !self.current.seen.is_empty()
    }

    fn store(&mut self, key: Hash64, names: &mut Names<'m>, traces: &mut Traces) -> Rc<[Value]> {
        let TaskTable {
            index, ref stores, ..
        } = *self.table;
        self.current.stores.insert(key);
        let known = self.decoded.stores.entry(stores.digest(key));
        let read = || {
            stores
                .values(key)
                .iter()
                .map(|it| it.open(index, names, traces))
                .collect()
        };
        known.or_insert_with(read).clone()
    }
}
