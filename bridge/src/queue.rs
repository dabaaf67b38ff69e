//! The durable queue: one row for each pull request that awaits a review.

use std::{
    collections::HashMap,
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use rusqlite::{Connection, params};
use tokio::sync::{Notify, futures::Notified};
use tokio_util::sync::CancellationToken;

/// Kept in SQLite's `user_version`.
const FORMAT_VERSION: i64 = 1;
const MAX_JOBS: i64 = 100_000;
const SCHEMA: &str = "
    CREATE TABLE jobs (
        host TEXT NOT NULL,
        repository TEXT NOT NULL,
        number INTEGER NOT NULL,
        -- The commit that the latest delivery announced.
        head TEXT NOT NULL,
        -- Counts deliveries, so that finishing a job cannot erase a later one.
        delivery INTEGER NOT NULL,
        attempts INTEGER NOT NULL,
        -- In milliseconds since 1970.
        due INTEGER NOT NULL,
        PRIMARY KEY (host, repository, number)
    ) STRICT;
    CREATE INDEX jobs_by_due ON jobs (due);";
const THIS_DELIVERY: &str = "host = ?1 AND repository = ?2 AND number = ?3 AND delivery = ?4";

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("another glovebox-bridge is using this directory")]
    InUse,
    #[error("the queue has format {0}, and this version reads only format {FORMAT_VERSION}")]
    Format(i64),
    #[error("the queue holds {MAX_JOBS} jobs")]
    Full,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the queue cannot be used: {0}")]
    Sqlite(#[from] rusqlite::Error),
}

/// Names a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub host: String,
    pub repository: String,
    pub number: u32,
}

/// A job that a worker holds until it calls [`Queue::release`].
#[derive(Clone, Debug)]
pub struct Job {
    pub key: Key,
    pub head: String,
    /// Counts from 1, and includes attempts that a crash cut short.
    pub attempt: u32,
    /// Fires when a delivery announces another commit.
    pub superseded: CancellationToken,
    delivery: i64,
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
    /// By host and repository: jobs of one repository share its mirror, and so take turns.
    running: HashMap<(String, String), Job>,
}

impl Queue {
    pub fn open(directory: &Path) -> Result<Self, QueueError> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)?;
        let lock = File::create(directory.join("lock"))?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => QueueError::InUse,
            TryLockError::Error(cause) => cause.into(),
        })?;
        let database = Connection::open(directory.join("queue.sqlite3"))?;
        database.execute_batch("PRAGMA synchronous = EXTRA")?;
        match database.query_row("PRAGMA user_version", [], |row| row.get(0))? {
            0 => database.execute_batch(&format!(
                "BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            ))?,
            FORMAT_VERSION => {}
            other => return Err(QueueError::Format(other)),
        }
        let state = Mutex::new(State {
            database,
            running: HashMap::new(),
        });
        Ok(Self {
            state,
            changed: Notify::new(),
            _lock: lock,
        })
    }

    /// Holds back the jobs that a crash interrupted. The host may still be acting on their last
    /// write, and a job that did not see it would repeat it.
    pub fn hold_interrupted(&self, delay: Duration) -> Result<(), QueueError> {
        let hold = "UPDATE jobs SET due = max(due, ?1) WHERE attempts > 0";
        self.state().database.execute(hold, [from_now(delay)])?;
        Ok(())
    }

    /// Records a delivery, in place of any earlier one for `key`. It is on disk when this returns.
    pub fn push(&self, key: &Key, head: &str) -> Result<(), QueueError> {
        let state = self.state();
        let jobs: i64 = state
            .database
            .query_row("SELECT count(*) FROM jobs", [], |row| row.get(0))?;
        if jobs >= MAX_JOBS {
            return Err(QueueError::Full);
        }
        state.database.execute(
            "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, 1, 0, ?5) ON CONFLICT DO UPDATE
             SET head = ?4, delivery = delivery + 1, attempts = 0, due = min(due, ?5)",
            params![
                key.host,
                key.repository,
                key.number,
                head,
                from_now(Duration::ZERO)
            ],
        )?;
        let running = state.running.get(&key.mirror());
        if let Some(job) = running.filter(|job| job.key == *key && job.head != head) {
            job.superseded.cancel();
        }
        self.changed.notify_waiters();
        Ok(())
    }

    /// Takes the job that has been due longest.
    pub fn claim(&self) -> Result<Next, QueueError> {
        let mut state = self.state();
        let Some((job, due)) = state.first_free()? else {
            return Ok(Next::Wait(Duration::MAX));
        };
        if let Ok(wait @ 1..) = u64::try_from(due - from_now(Duration::ZERO)) {
            return Ok(Next::Wait(Duration::from_millis(wait)));
        }
        state.reschedule(&job, job.attempt, due)?;
        state.running.insert(job.key.mirror(), job.clone());
        Ok(Next::Ready(job))
    }

    /// Gives `job` back. A delivery that arrived meanwhile stays queued whatever the outcome.
    pub fn release(&self, job: &Job, outcome: &Outcome) -> Result<(), QueueError> {
        let mut state = self.state();
        state.running.remove(&job.key.mirror());
        self.changed.notify_waiters();
        let Key {
            host,
            repository,
            number,
        } = &job.key;
        match outcome {
            Outcome::Done => state.database.execute(
                &format!("DELETE FROM jobs WHERE {THIS_DELIVERY}"),
                params![host, repository, number, job.delivery],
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn first_free(&self) -> rusqlite::Result<Option<(Job, i64)>> {
        let mut select = self.database.prepare(
            "SELECT host, repository, number, head, attempts, delivery, due FROM jobs ORDER BY due",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let key = Key {
                host: row.get(0)?,
                repository: row.get(1)?,
                number: row.get(2)?,
            };
            if !self.running.contains_key(&key.mirror()) {
                let job = Job {
                    key,
                    head: row.get(3)?,
                    attempt: row.get::<_, u32>(4)?.saturating_add(1),
                    superseded: CancellationToken::new(),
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
            number,
        } = &job.key;
        self.database.execute(
            &format!("UPDATE jobs SET attempts = ?5, due = ?6 WHERE {THIS_DELIVERY}"),
            params![host, repository, number, job.delivery, attempts, due],
        )
    }
}

impl Key {
    fn mirror(&self) -> (String, String) {
        (self.host.clone(), self.repository.clone())
    }
}

fn from_now(delay: Duration) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(now.saturating_add(delay).as_millis()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn key(repository: &str, number: u32) -> Key {
        Key {
            host: "host".into(),
            repository: repository.into(),
            number,
        }
    }

    fn claim(queue: &Queue) -> Option<Job> {
        match queue.claim().unwrap() {
            Next::Ready(job) => Some(job),
            Next::Wait(_) => None,
        }
    }

    #[test]
    fn a_job_that_was_running_is_there_after_a_restart() {
        let directory = TempDir::new().unwrap();
        let queue = Queue::open(directory.path()).unwrap();
        queue.push(&key("a/b", 1), "first").unwrap();
        claim(&queue).unwrap();
        assert!(matches!(
            Queue::open(directory.path()),
            Err(QueueError::InUse)
        ));
        drop(queue);

        let queue = Queue::open(directory.path()).unwrap();
        let job = claim(&queue).unwrap();
        assert_eq!((job.key.number, job.attempt), (1, 2));
        queue
            .release(&job, &Outcome::RetryIn(Duration::ZERO))
            .unwrap();
        queue.hold_interrupted(Duration::from_secs(999)).unwrap();
        assert!(claim(&queue).is_none());
    }

    #[test]
    fn only_another_commit_supersedes_a_job_and_outlives_it() {
        let directory = TempDir::new().unwrap();
        let queue = Queue::open(directory.path()).unwrap();
        queue.push(&key("a/b", 1), "first").unwrap();
        let older = claim(&queue).unwrap();
        queue.push(&key("a/b", 1), "first").unwrap();
        assert!(!older.superseded.is_cancelled());
        queue.push(&key("a/b", 1), "second").unwrap();
        assert!(older.superseded.is_cancelled());

        queue.release(&older, &Outcome::Done).unwrap();
        let newer = claim(&queue).unwrap();
        assert_eq!((newer.head.as_str(), newer.attempt), ("second", 1));
        queue.release(&newer, &Outcome::Done).unwrap();
        assert!(claim(&queue).is_none());
    }

    #[test]
    fn a_busy_repository_does_not_hold_up_another() {
        let directory = TempDir::new().unwrap();
        let queue = Queue::open(directory.path()).unwrap();
        for key in [key("a/b", 1), key("a/b", 2), key("a/c", 3)] {
            queue.push(&key, "head").unwrap();
        }
        let numbers = [(); 3].map(|()| claim(&queue).map(|job| job.key.number));
        assert_eq!(numbers, [Some(1), Some(3), None]);
    }

    #[test]
    fn a_queue_of_a_later_format_is_refused() {
        let directory = TempDir::new().unwrap();
        let database = Connection::open(directory.path().join("queue.sqlite3")).unwrap();
        database.execute_batch("PRAGMA user_version = 2").unwrap();
        assert!(matches!(
            Queue::open(directory.path()),
            Err(QueueError::Format(2))
        ));
    }
}
