//! The durable queue: one row for each task that awaits a worker.

mod error;
mod format;
mod task;

use std::{
    fs::File,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use glovebox_runtime::state_dir;
use parking_lot::Mutex;
use rusqlite::{Connection, params};
use tokio::sync::{Notify, futures::Notified};
use tokio_util::sync::CancellationToken;

pub use self::{
    error::QueueError,
    task::{Key, Task},
};

const MAX_JOBS: i64 = 100_000;
const THIS_DELIVERY: &str = "host = ?1 AND repository = ?2 AND task = ?3 AND delivery = ?4";

/// A job that a worker holds until it calls [`Queue::release`].
#[derive(Clone, Debug)]
pub struct Job {
    pub key: Key,
    pub head: String,
    /// Whether to review even a commit that has a verdict.
    pub afresh: bool,
    /// Counts from 1, and includes attempts that a crash cut short.
    pub attempt: u32,
    /// Fires when a delivery announces another commit.
    pub superseded: CancellationToken,
    /// Fires when the pull request's status may have been lost during its review.
    pub status_lost: Arc<Notify>,
    delivery: i64,
}

/// Which jobs a worker takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkerKind {
    General,
    /// Takes no reviews, so that a lost verdict is restored quickly even while every other worker
    /// is busy.
    RestoreOnly,
}

pub enum Next {
    Ready(Job),
    /// Nothing can start for this long, unless the queue changes.
    Wait(Duration),
}

/// What becomes of a job that a worker gives back.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The attempt failed.
    RetryIn(Duration),
    /// The attempt had to stop, and does not count.
    ResumeIn(Duration),
}

pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
    _lock: File,
}

struct State {
    database: Connection,
    running: Vec<Job>,
}

impl Queue {
    pub fn open(directory: &Path) -> Result<Self, QueueError> {
        let lock = state_dir::lock(directory)?.ok_or(QueueError::InUse)?;
        let database = Connection::open(directory.join("queue.sqlite3"))?;
        database.execute_batch("PRAGMA synchronous = EXTRA")?;
        format::prepare(&database)?;
        let state = Mutex::new(State {
            database,
            running: Vec::new(),
        });
        Ok(Self {
            state,
            changed: Notify::new(),
            _lock: lock,
        })
    }

    /// Delays the jobs that a crash interrupted. The host may still be processing their last write,
    /// and a retry that did not see that write would repeat it.
    pub fn hold_interrupted(&self, delay: Duration) -> Result<(), QueueError> {
        let hold = "UPDATE jobs SET due = max(due, ?1) WHERE attempts > 0";
        self.state
            .lock()
            .database
            .execute(hold, [from_now(delay)])?;
        Ok(())
    }

    /// Records a delivery, in place of any earlier one for `key`. It is on disk when this returns.
    pub fn push(&self, key: &Key, head: &str, afresh: bool) -> Result<(), QueueError> {
        let state = self.state.lock();
        state.insert(key, head, afresh)?;
        for job in &state.running {
            match key.task {
                Task::Restore(number) if job.key == key.with(Task::Review(number)) => {
                    job.status_lost.notify_one();
                }
                _ if job.key == *key && job.head != head => job.superseded.cancel(),
                _ => {}
            }
        }
        self.changed.notify_waiters();
        Ok(())
    }

    /// Adds a job, but leaves one that is there for `key` as it is.
    pub fn push_unless_queued(&self, key: &Key, head: &str) -> Result<(), QueueError> {
        let state = self.state.lock();
        let select = "SELECT 1 FROM jobs WHERE host = ?1 AND repository = ?2 AND task = ?3";
        let mut select = state.database.prepare(select)?;
        if !select.exists(params![key.host, key.repository, key.task])? {
            state.insert(key, head, false)?;
            self.changed.notify_waiters();
        }
        Ok(())
    }

    /// Takes the job that has been due longest.
    pub fn claim(&self, kind: WorkerKind) -> Result<Next, QueueError> {
        let mut state = self.state.lock();
        let Some((job, due)) = state.first_free(kind)? else {
            return Ok(Next::Wait(Duration::MAX));
        };
        if let Ok(wait @ 1..) = u64::try_from(due - from_now(Duration::ZERO)) {
            return Ok(Next::Wait(Duration::from_millis(wait)));
        }
        state.reschedule(&job, job.attempt, due)?;
        state.running.push(job.clone());
        Ok(Next::Ready(job))
    }

    /// Gives `job` back. A delivery that arrived meanwhile stays queued whatever the outcome.
    pub fn release(&self, job: &Job, outcome: &Outcome) -> Result<(), QueueError> {
        let mut state = self.state.lock();
        state.running.retain(|running| running.key != job.key);
        self.changed.notify_waiters();
        let Key {
            host,
            repository,
            task,
        } = &job.key;
        match outcome {
            Outcome::Done => state.database.execute(
                &format!("DELETE FROM jobs WHERE {THIS_DELIVERY}"),
                params![host, repository, task, job.delivery],
            ),
            Outcome::RetryIn(delay) => state.reschedule(job, job.attempt, from_now(*delay)),
            Outcome::ResumeIn(delay) => state.reschedule(job, job.attempt - 1, from_now(*delay)),
        }?;
        Ok(())
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }
}

impl State {
    fn insert(&self, key: &Key, head: &str, afresh: bool) -> Result<(), QueueError> {
        let count = "SELECT count(*) FROM jobs";
        if self
            .database
            .query_row(count, [], |row| row.get::<_, i64>(0))?
            >= MAX_JOBS
        {
            return Err(QueueError::Full(MAX_JOBS));
        }
        self.database.execute(
            "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, 1, 0, ?6)
             ON CONFLICT DO UPDATE SET head = ?4, afresh = max(afresh, ?5),
                 delivery = delivery + 1, attempts = 0, due = min(due, ?6)",
            params![
                key.host,
                key.repository,
                key.task,
                head,
                afresh,
                from_now(Duration::ZERO)
            ],
        )?;
        Ok(())
    }

    fn first_free(&self, kind: WorkerKind) -> rusqlite::Result<Option<(Job, i64)>> {
        let mut select = self.database.prepare(
            "SELECT host, repository, task, head, attempts, delivery, due, afresh
             FROM jobs ORDER BY due",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let key = Key {
                host: row.get(0)?,
                repository: row.get(1)?,
                task: row.get(2)?,
            };
            let must_wait = self.running.iter().any(|it| key.must_wait_for(&it.key));
            if !must_wait && (kind == WorkerKind::General || !key.task.is_review()) {
                let job = Job {
                    key,
                    head: row.get(3)?,
                    attempt: row.get::<_, u32>(4)?.saturating_add(1),
                    superseded: CancellationToken::new(),
                    afresh: row.get(7)?,
                    status_lost: Arc::default(),
                    delivery: row.get(5)?,
                };
                return Ok(Some((job, row.get(6)?)));
            }
        }
        Ok(None)
    }

    fn reschedule(&self, job: &Job, attempts: u32, due: i64) -> rusqlite::Result<usize> {
        let Key {
            host,
            repository,
            task,
        } = &job.key;
        self.database.execute(
            &format!("UPDATE jobs SET attempts = ?5, due = ?6 WHERE {THIS_DELIVERY}"),
            params![host, repository, task, job.delivery, attempts, due],
        )
    }
}

fn from_now(delay: Duration) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(now.saturating_add(delay).as_millis()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests;
