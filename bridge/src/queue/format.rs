//! The queue's table, and how one of an earlier format is brought up to date.

use rusqlite::{
    Connection, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use super::{error::QueueError, task::Task};

/// Kept in SQLite's `user_version`.
pub const VERSION: i64 = 2;

const TABLE: &str = "
    CREATE TABLE jobs (
        host TEXT NOT NULL,
        repository TEXT NOT NULL,
        task TEXT NOT NULL,
        -- The commit that the latest delivery announced.
        head TEXT NOT NULL,
        -- Whether to review even a commit that has a verdict.
        afresh INTEGER NOT NULL,
        -- Counts deliveries, so that finishing a job cannot erase a later one.
        delivery INTEGER NOT NULL,
        attempts INTEGER NOT NULL,
        -- In milliseconds since 1970.
        due INTEGER NOT NULL,
        PRIMARY KEY (host, repository, task)
    ) STRICT;";

/// In format 1, every job is the review of the pull request `number`.
const ROWS_OF_FORMAT_1: &str = "
    INSERT INTO jobs
    SELECT host, repository, json_object('review', number), head, TRUE, delivery, attempts, due
    FROM earlier;
    DROP TABLE earlier;";

pub fn prepare(database: &Connection) -> Result<(), QueueError> {
    let steps = match database.query_row("PRAGMA user_version", [], |row| row.get(0))? {
        0 => TABLE.to_owned(),
        1 => format!("ALTER TABLE jobs RENAME TO earlier; {TABLE} {ROWS_OF_FORMAT_1}"),
        VERSION => return Ok(()),
        other => {
            return Err(QueueError::Format {
                found: other,
                latest: VERSION,
            });
        }
    };
    Ok(database.execute_batch(&format!(
        "BEGIN; {steps} CREATE INDEX jobs_by_due ON jobs (due);
         PRAGMA user_version = {VERSION}; COMMIT;"
    ))?)
}

impl ToSql for Task {
    fn to_sql(&self, target: Assign<'_>) -> rusqlite::Result<()> {
        serde_json::to_string(self)
            .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?
            .to_sql(target)
    }
}

impl FromSql for Task {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)
    }
}
