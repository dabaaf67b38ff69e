//! Containers that hold cells and have served a caller. Each waits, with its next cell already made,
//! for that caller alone.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use glovebox_common::identity::Caller;
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    CellSettings,
    launcher::CellHolder,
    metrics::{count_cell_eviction, count_sandbox},
};
use crate::{
    engine::Image,
    sandbox::{Purpose, RUNS_WORTH_A_SPARE, SandboxError, Shape},
    tasks::Tasks,
};

/// Only runs that agree in all of this take turns in a container.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tenancy {
    pub caller: Caller,
    pub reuse_key: Option<String>,
    pub purpose: Purpose,
    pub shape: Shape,
}

pub struct CellPool<S>(Arc<Shared<S>>);

struct Shared<S> {
    settings: CellSettings,
    tasks: Tasks,
    closed: CancellationToken,
    groups: Mutex<HashMap<Tenancy, Group<S>>>,
}

/// The containers of one tenancy that no job has.
struct Group<S> {
    /// Each with the time since which it has been idle, oldest first.
    idle: VecDeque<(S, Instant)>,
    /// How many are making their next cell.
    renewing: usize,
    /// How many cells have been given back.
    runs: usize,
    waiters: VecDeque<oneshot::Sender<S>>,
}

impl<S: CellHolder> CellPool<S> {
    pub fn new(settings: CellSettings, tasks: Tasks) -> Self {
        Self(Arc::new(Shared {
            settings,
            tasks,
            closed: CancellationToken::new(),
            groups: Mutex::default(),
        }))
    }

    /// A new cell, in one of the tenancy's containers or in the one that `unused` gives.
    pub async fn take(
        &self,
        tenancy: &Tenancy,
        unused: impl Future<Output = Result<S, SandboxError>>,
    ) -> Result<S, SandboxError> {
        let (sender, mut returned) = oneshot::channel();
        let has_enough = {
            let mut groups = self.0.groups.lock();
            let group = groups.entry(tenancy.clone()).or_insert_with(Group::new);
            if let Some(sandbox) = group.take_idle() {
                count_sandbox("cell");
                return Ok(sandbox);
            }
            group.waiters.retain(|waiter| !waiter.is_closed());
            group.waiters.push_back(sender);
            // With one container to spare, the next cell is made while this run is going on.
            let spares = usize::from(group.runs >= RUNS_WORTH_A_SPARE);
            group.renewing >= group.waiters.len() + spares
        };
        let mut unused = std::pin::pin!(unused);
        tokio::select! {
            biased;
            returned = &mut returned => match returned {
                Ok(sandbox) => {
                    count_sandbox("cell");
                    Ok(sandbox)
                }
                // The container that it was counting on has failed.
                Err(_) => unused.await,
            },
            started = &mut unused, if !has_enough => {
                returned.close();
                if let Ok(spare) = returned.try_recv() {
                    self.deliver(&mut self.0.groups.lock(), tenancy, spare);
                }
                started
            }
        }
    }

    /// Takes a container back in any state, and kills what runs in it.
    pub fn give_back(&self, tenancy: Tenancy, mut sandbox: S) {
        let is_spent = sandbox.runs() >= self.0.settings.max_runs_per_container;
        if is_spent || self.0.closed.is_cancelled() {
            return;
        }
        let mut groups = self.0.groups.lock();
        let group = groups.entry(tenancy.clone()).or_insert_with(Group::new);
        group.renewing += 1;
        group.runs += 1;
        drop(groups);
        let pool = self.clone();
        self.0.tasks.spawn(async move {
            let Some(renewed) = pool.0.closed.run_until_cancelled(sandbox.new_cell()).await else {
                return;
            };
            let mut groups = pool.0.groups.lock();
            let Some(group) = groups.get_mut(&tenancy) else {
                return;
            };
            group.renewing = group.renewing.saturating_sub(1);
            match renewed {
                Ok(()) => pool.deliver(&mut groups, &tenancy, sandbox),
                Err(error) => {
                    tracing::debug!(%error, "a container for cells is replaced");
                    group.waiters.truncate(group.renewing);
                }
            }
        });
    }

    /// Whether the tenancy has a container that no job is using.
    pub fn has_spare(&self, tenancy: &Tenancy) -> bool {
        let groups = self.0.groups.lock();
        groups.get(tenancy).is_some_and(Group::has_containers)
    }

    /// Destroys the containers that have been idle too long, have died, or run a replaced image.
    pub fn expire(&self, is_current: impl Fn(&Arc<Image>) -> bool) {
        let timeout = self.0.settings.idle_timeout.0;
        self.0.groups.lock().retain(|tenancy, group| {
            let is_current = is_current(&tenancy.shape.image);
            group.idle.retain_mut(|(sandbox, since)| {
                is_current && since.elapsed() < timeout && sandbox.is_alive()
            });
            group.waiters.retain(|waiter| !waiter.is_closed());
            group.has_containers() || !group.waiters.is_empty()
        });
    }

    /// Destroys every container, now and as it is given back.
    pub fn close(&self) {
        self.0.closed.cancel();
        self.0.groups.lock().clear();
    }

    /// Gives a container with a new cell to the first job that still waits, or else keeps it.
    fn deliver(&self, groups: &mut HashMap<Tenancy, Group<S>>, tenancy: &Tenancy, mut sandbox: S) {
        let Some(group) = groups.get_mut(tenancy) else {
            return;
        };
        while let Some(waiter) = group.waiters.pop_front() {
            match waiter.send(sandbox) {
                Ok(()) => return,
                Err(unwanted) => sandbox = unwanted,
            }
        }
        group.idle.push_back((sandbox, Instant::now()));
        while self.is_too_full(groups) {
            let with_idle = groups.values_mut().filter(|group| !group.idle.is_empty());
            if let Some(oldest) = with_idle.min_by_key(|group| group.idle[0].1) {
                oldest.idle.pop_front();
                count_cell_eviction();
            }
        }
    }

    fn is_too_full(&self, groups: &HashMap<Tenancy, Group<S>>) -> bool {
        let idle = groups.values().flat_map(|group| &group.idle);
        let (count, bytes) = idle.fold((0, 0u64), |(count, bytes), (sandbox, _)| {
            (count + 1, bytes.saturating_add(sandbox.idle_memory_bytes()))
        });
        count > self.0.settings.max_idle || bytes > self.0.settings.max_idle_memory.0
    }
}

impl<S> Clone for CellPool<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: CellHolder> Group<S> {
    fn new() -> Self {
        Self {
            idle: VecDeque::new(),
            renewing: 0,
            runs: 0,
            waiters: VecDeque::new(),
        }
    }

    /// The one that was used last, so that those which are not needed expire.
    fn take_idle(&mut self) -> Option<S> {
        std::iter::from_fn(|| self.idle.pop_back())
            .find_map(|(mut sandbox, _)| sandbox.is_alive().then_some(sandbox))
    }

    fn has_containers(&self) -> bool {
        !self.idle.is_empty() || self.renewing > 0
    }
}
