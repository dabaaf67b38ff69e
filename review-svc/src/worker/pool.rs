//! Workers, started on demand and each kept for one caller.

use std::cmp::Reverse;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use glovebox_common::identity::Caller;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::process::{Failure, Worker};
use super::protocol::Lowered;
use crate::config::Workers;

/// The pool keeps enough idle workers for this many callers to have a full set each.
const WARM_CALLERS: usize = 4;

#[derive(Clone)]
pub(crate) struct Pool(Arc<Shared>);

/// How long idle workers live.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retention {
    BetweenReviews,
    /// For a command that will exit: its workers are reaped first, so that none outlives it and
    /// their CPU time counts as its own.
    OneReview,
}

/// Which of a caller's workers a job should have.
#[derive(Clone, Copy)]
pub(crate) enum Preference<'a> {
    /// Any worker. The one with the least cached state is chosen, in case the job kills it.
    Any,
    /// The one that holds the most of these files, and so the summaries of their functions.
    Holding(&'a [Lowered]),
    New,
}

struct Shared {
    limits: Workers,
    retention: Retention,
    /// One for each worker that may be busy. The queue is fair, so reviews take turns.
    permits: Arc<Semaphore>,
    /// The longest idle first.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    worker: Worker,
    caller: Caller,
    since: Instant,
}

/// The use of a worker, which goes back to the pool when this is dropped.
pub(crate) struct Lease {
    worker: Option<Worker>,
    caller: Caller,
    pool: Pool,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(limits: &Workers, retention: Retention) -> Self {
        let shared = Arc::new(Shared {
            limits: limits.clone(),
            retention,
            permits: Arc::new(Semaphore::new(limits.count.get())),
            idle: Mutex::default(),
        });
        tokio::spawn(expire(Arc::downgrade(&shared), limits.idle_time.0));
        Self(shared)
    }

    pub fn size(&self) -> usize {
        self.0.limits.count.get()
    }

    /// Shows that a worker can start and confine itself.
    pub async fn check(&self) -> Result<(), Failure> {
        Worker::start(&self.0.limits).await?.stop().await;
        Ok(())
    }

    /// A worker that has served nobody but this caller.
    pub async fn lease(
        &self,
        caller: &Caller,
        preference: Preference<'_>,
    ) -> Result<Lease, Failure> {
        let permit = self.permit().await;
        let idle = match preference {
            Preference::Any => self.take_idle(caller, &[]),
            Preference::Holding(files) => self.take_idle(caller, files),
            Preference::New => None,
        };
        let worker = match idle {
            Some(worker) => worker,
            None => Worker::start(&self.0.limits).await?,
        };
        Ok(self.lend(worker, caller, permit))
    }

    /// As with [`Preference::Holding`], but starts no worker.
    pub async fn lease_holder(&self, caller: &Caller, files: &[Lowered]) -> Option<Lease> {
        let permit = self.permit().await;
        Some(self.lend(self.take_idle(caller, files)?, caller, permit))
    }

    /// Ends the idle workers, unless they are kept for later reviews.
    pub async fn release_idle(&self) {
        if self.0.retention == Retention::OneReview {
            self.stop_idle().await;
        }
    }

    pub async fn stop_idle(&self) {
        let idle = std::mem::take(&mut *self.0.idle.lock());
        futures_util::future::join_all(idle.into_iter().map(|it| it.worker.stop())).await;
    }

    async fn permit(&self) -> OwnedSemaphorePermit {
        let permit = self.0.permits.clone().acquire_owned().await;
        permit.expect("the semaphore is never closed")
    }

    fn lend(&self, worker: Worker, caller: &Caller, permit: OwnedSemaphorePermit) -> Lease {
        Lease {
            worker: Some(worker),
            caller: caller.clone(),
            pool: self.clone(),
            _permit: permit,
        }
    }

    /// The caller's worker that holds the most of these files, and the fewest others.
    fn take_idle(&self, caller: &Caller, files: &[Lowered]) -> Option<Worker> {
        let mut idle = self.0.idle.lock();
        idle.retain_mut(|it| it.worker.is_reusable());
        let own = idle
            .iter()
            .enumerate()
            .filter(|(_, it)| it.caller == *caller);
        let rank = |worker: &Worker| (worker.holds(files), Reverse(worker.kept_files()));
        let (index, _) = own.max_by_key(|(_, it)| rank(&it.worker))?;
        Some(idle.remove(index).worker)
    }
}

impl Shared {}

/// Ends workers that have been idle too long, for as long as the pool exists.
async fn expire(pool: Weak<Shared>, idle_time: Duration) {
    loop {
        tokio::time::sleep(idle_time / 2).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle.lock().retain(|it| it.since.elapsed() < idle_time);
    }
}

impl Deref for Lease {
    type Target = Worker;

    fn deref(&self) -> &Worker {
        self.worker.as_ref().expect("held until the drop")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("held until the drop")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(mut worker) = self.worker.take()
            && worker.is_reusable()
        {
            let mut idle = self.pool.0.idle.lock();
            if idle.len() >= self.pool.size() * WARM_CALLERS {
                idle.remove(0);
            }
            idle.push(Idle {
                worker,
                caller: self.caller.clone(),
                since: Instant::now(),
            });
        }
    }
}
