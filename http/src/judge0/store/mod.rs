//! Keeps submissions from before they are acknowledged until their retention ends. It is their
//! queue too.

mod database;
mod postgres;
mod sql;
mod sqlite;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, broadcast};
use uuid::Uuid;

use self::{
    database::Database,
    sql::{Row, Statement, statement},
};
pub use self::{database::StoreSettings, sql::StoreError};
use super::{
    status::Status,
    submission::{Submission, Verdict},
};

/// How long a submission stays with a worker that has gone silent.
pub const LEASE: Duration = Duration::from_secs(15);
/// The least time that an unfinished submission is kept. One stays unfinished if its token is removed.
const UNFINISHED_RETENTION: Duration = Duration::from_secs(7 * 86_400);
/// How often a client that waits looks for a verdict that another replica stored.
const WAIT_INTERVAL: Duration = Duration::from_millis(250);

pub struct Store {
    database: Database,
    retention: Duration,
    queues: Mutex<HashMap<String, Arc<Queue>>>,
    /// The token of each submission that this process finishes.
    finishes: broadcast::Sender<String>,
}

/// What this process knows of one account's queue.
#[derive(Default)]
pub struct Queue {
    /// Fires when it may have a submission to claim.
    pub due: Notify,
    /// Held from measuring the queue until adding to it.
    adding: tokio::sync::Mutex<()>,
}

pub struct QueueSize {
    pub unfinished: u64,
    pub running: u64,
    bytes: u64,
}

/// The most that an account's unfinished submissions may add up to.
pub struct Capacity {
    pub count: u64,
    pub bytes: u64,
}

pub struct NewSubmission {
    pub token: String,
    /// The longest that its runs may take.
    pub running_time: Duration,
    request: String,
}

pub struct Record {
    pub token: String,
    /// In milliseconds since 1970.
    pub created_at: i64,
    pub finished_at: Option<i64>,
    /// Only a status, until it has finished.
    pub verdict: Verdict,
    /// Absent unless it was asked for.
    pub submission: Option<Submission>,
    /// How much was read.
    pub bytes: usize,
}

/// A worker's hold on a submission.
pub struct Lease {
    pub token: String,
    /// Counts from 1, and includes the attempts that a kill cut short.
    pub attempt: i64,
    id: String,
}

impl NewSubmission {
    pub fn new(submission: &Submission, running_time: Duration) -> Self {
        Self {
            token: Uuid::new_v4().to_string(),
            running_time,
            request: serde_json::json!(submission).to_string(),
        }
    }
}

impl Store {
    pub async fn open(settings: &StoreSettings) -> Result<Self, StoreError> {
        Ok(Self {
            database: Database::open(settings).await?,
            retention: settings.retention.0,
            queues: Mutex::default(),
            finishes: broadcast::Sender::new(1024),
        })
    }

    pub fn queue_of(&self, owner: &str) -> Arc<Queue> {
        self.queues.lock().entry(owner.into()).or_default().clone()
    }

    /// Stores all of `new`, or none if they do not fit. They are on the disk when this returns.
    pub async fn add(
        &self,
        owner: &str,
        new: Vec<NewSubmission>,
        capacity: Capacity,
    ) -> Result<bool, StoreError> {
        let queue = self.queue_of(owner);
        let _adding = queue.adding.lock().await;
        let size = self.queue(owner).await?;
        let bytes: u64 = new.iter().map(|new| new.request.len() as u64).sum();
        if size.unfinished + new.len() as u64 > capacity.count
            || size.bytes + bytes > capacity.bytes
        {
            return Ok(false);
        }
        let insert = |NewSubmission { token, request, .. }| {
            [
                statement!(
                    "INSERT INTO submissions (token, owner, created_at, request_bytes, due, attempts)
                     VALUES ($1, $2, {now}, $3, 0, 0)",
                    &*token,
                    owner,
                    (request.len() as u64).cast_signed(),
                ),
                statement!("INSERT INTO requests VALUES ($1, $2)", token, request),
            ]
        };
        self.database
            .transact(new.into_iter().flat_map(insert).collect())
            .await?;
        queue.due.notify_one();
        Ok(true)
    }

    pub async fn get(
        &self,
        owner: &str,
        token: &str,
        with_request: bool,
    ) -> Result<Option<Record>, StoreError> {
        let Ok(token) = Uuid::try_parse(token).map(|id| id.to_string()) else {
            return Ok(None);
        };
        let select = statement!(
            "SELECT created_at, finished_at, verdict, CASE WHEN due > {now} THEN lease END,
                 CASE WHEN $3 = 1 THEN (SELECT request FROM requests WHERE token = $2) END
             FROM submissions WHERE owner = $1 AND token = $2",
            owner,
            &*token,
            i64::from(with_request),
        );
        let Some(mut row) = self.database.run(select).await?.pop() else {
            return Ok(None);
        };
        let (created_at, finished_at) = (row.integer()?, row.optional_integer());
        let (verdict, lease, request) = (
            row.optional_text(),
            row.optional_text(),
            row.optional_text(),
        );
        let status = if lease.is_some() {
            Status::Processing
        } else {
            Status::InQueue
        };
        Ok(Some(Record {
            token,
            created_at,
            finished_at,
            bytes: verdict.iter().chain(&request).map(String::len).sum(),
            verdict: decode(verdict)?.unwrap_or(Verdict::bare(status)),
            submission: decode(request)?,
        }))
    }

    /// The tokens of `owner`'s submissions, newest first.
    pub async fn newest(
        &self,
        owner: &str,
        count: u32,
        skip: i64,
    ) -> Result<Vec<String>, StoreError> {
        let sql =
            "SELECT token FROM submissions WHERE owner = $1 ORDER BY id DESC LIMIT $2 OFFSET $3";
        let mut rows = self
            .database
            .run(statement!(sql, owner, i64::from(count), skip))
            .await?;
        rows.iter_mut().map(Row::text).collect()
    }

    pub async fn count(&self, owner: &str) -> Result<u64, StoreError> {
        let mut row = self
            .only_row(statement!(
                "SELECT count(*) FROM submissions WHERE owner = $1",
                owner
            ))
            .await?;
        Ok(row.integer()?.unsigned_abs())
    }

    pub async fn queue(&self, owner: &str) -> Result<QueueSize, StoreError> {
        let sql = "SELECT count(*), count(CASE WHEN due > {now} THEN 1 END), CAST(coalesce(sum(request_bytes), 0) AS BIGINT)
                   FROM submissions WHERE owner = $1 AND due IS NOT NULL";
        let mut row = self.only_row(statement!(sql, owner)).await?;
        Ok(QueueSize {
            unfinished: row.integer()?.unsigned_abs(),
            running: row.integer()?.unsigned_abs(),
            bytes: row.integer()?.unsigned_abs(),
        })
    }

    pub async fn delete(&self, token: &str) -> Result<(), StoreError> {
        self.database
            .run(statement!(
                "DELETE FROM submissions WHERE token = $1",
                token
            ))
            .await
            .map(drop)
    }

    /// Subscribe before the submission is added, and then pass this to [`Self::wait_for`].
    pub fn finishes(&self) -> broadcast::Receiver<String> {
        self.finishes.subscribe()
    }

    /// Returns once `token` has a verdict, or is gone.
    pub async fn wait_for(&self, token: &str, mut finishes: broadcast::Receiver<String>) {
        let here = async { while finishes.recv().await.ok().as_deref() != Some(token) {} };
        let anywhere = async {
            loop {
                tokio::time::sleep(WAIT_INTERVAL).await;
                let select = statement!(
                    "SELECT id FROM submissions WHERE token = $1 AND finished_at IS NULL",
                    token
                );
                if self
                    .database
                    .run(select)
                    .await
                    .is_ok_and(|rows| rows.is_empty())
                {
                    break;
                }
            }
        };
        tokio::select! {
            () = here => {}
            () = anywhere => {}
        }
    }

    /// Takes `owner`'s oldest submission that needs work and that no worker holds.
    pub async fn claim(&self, owner: &str) -> Result<Option<(Lease, Record)>, StoreError> {
        let id = Uuid::new_v4().to_string();
        let update = statement!(
            "UPDATE submissions SET lease = $2, due = {now} + $3, attempts = attempts + 1
             WHERE id = (SELECT id FROM submissions WHERE owner = $1 AND due <= {now} ORDER BY id LIMIT 1 {skip_locked})
             RETURNING token, attempts",
            owner,
            &*id,
            milliseconds(LEASE),
        );
        let Some(mut row) = self.database.run(update).await?.pop() else {
            return Ok(None);
        };
        let (token, attempt) = (row.text()?, row.integer()?);
        let record = self.get(owner, &token, true).await?;
        Ok(record.map(|record| (Lease { token, attempt, id }, record)))
    }

    /// Says whether the lease still held.
    pub async fn renew(&self, lease: &Lease) -> Result<bool, StoreError> {
        let sql =
            "UPDATE submissions SET due = {now} + $3 WHERE token = $1 AND lease = $2 RETURNING id";
        self.changes(statement!(
            sql,
            &*lease.token,
            &*lease.id,
            milliseconds(LEASE)
        ))
        .await
    }

    /// Stores the verdict if the lease still holds, and says whether it did. The lease goes on while
    /// a callback is owed.
    pub async fn finish(
        &self,
        lease: &Lease,
        verdict: &Verdict,
        owes_callback: bool,
    ) -> Result<bool, StoreError> {
        let update = statement!(
            "UPDATE submissions SET verdict = $3, finished_at = {now},
                 due = CASE WHEN $4 = 1 THEN due END, lease = CASE WHEN $4 = 1 THEN lease END
             WHERE token = $1 AND lease = $2 RETURNING id",
            &*lease.token,
            &*lease.id,
            serde_json::json!(verdict).to_string(),
            i64::from(owes_callback),
        );
        let held = self.changes(update).await?;
        if held {
            let _ = self.finishes.send(lease.token.clone());
        }
        Ok(held)
    }

    pub async fn callback_done(&self, lease: &Lease) -> Result<(), StoreError> {
        self.release(
            "UPDATE submissions SET lease = NULL, due = NULL WHERE token = $1 AND lease = $2",
            lease,
        )
        .await
    }

    /// After an attempt that was interrupted.
    pub async fn put_back(&self, lease: &Lease) -> Result<(), StoreError> {
        self.release("UPDATE submissions SET lease = NULL, due = {now} + 1000 WHERE token = $1 AND lease = $2", lease).await
    }

    /// After an attempt that does not count.
    pub async fn put_back_unstarted(&self, lease: &Lease) -> Result<(), StoreError> {
        let sql = "UPDATE submissions SET lease = NULL, due = 0, attempts = attempts - 1 WHERE token = $1 AND lease = $2";
        self.release(sql, lease).await
    }

    /// Wakes the queue of each account that has a submission to claim.
    pub async fn announce_due(&self) -> Result<(), StoreError> {
        for mut row in self
            .database
            .run(statement!(
                "SELECT DISTINCT owner FROM submissions WHERE due <= {now}"
            ))
            .await?
        {
            self.queue_of(&row.text()?).due.notify_one();
        }
        Ok(())
    }

    /// A little at a time, so that other statements get their turns.
    pub async fn remove_expired(&self) -> Result<(), StoreError> {
        let sql = "DELETE FROM submissions WHERE id IN (
                       SELECT id FROM submissions WHERE created_at < {now} - $1
                           AND ((due IS NULL AND finished_at < {now} - $1) OR (due IS NOT NULL AND created_at < {now} - $2))
                       LIMIT 200 {skip_locked})
                   RETURNING id";
        let (finished, unfinished) = (self.retention, self.retention.max(UNFINISHED_RETENTION));
        while self
            .changes(statement!(
                sql,
                milliseconds(finished),
                milliseconds(unfinished)
            ))
            .await?
        {}
        Ok(())
    }

    async fn release(&self, sql: &'static str, lease: &Lease) -> Result<(), StoreError> {
        self.database
            .run(statement!(sql, &*lease.token, &*lease.id))
            .await
            .map(drop)
    }

    async fn changes(&self, statement: Statement) -> Result<bool, StoreError> {
        Ok(!self.database.run(statement).await?.is_empty())
    }

    async fn only_row(&self, statement: Statement) -> Result<Row, StoreError> {
        self.database
            .run(statement)
            .await?
            .pop()
            .ok_or_else(StoreError::damaged)
    }
}

fn decode<T: DeserializeOwned>(json: Option<String>) -> Result<Option<T>, StoreError> {
    json.map(|json| serde_json::from_str(&json).map_err(|_| StoreError::damaged()))
        .transpose()
}

fn milliseconds(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}
