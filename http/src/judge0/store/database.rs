//! The choice of database, and the tables of the store's format.

use std::path::PathBuf;

use glovebox_common::units::TimeSpan;
use serde::Deserialize;

use super::{
    postgres::Postgres,
    sql::{Row, Statement, StoreError, statement},
    sqlite::Sqlite,
};

const FORMAT: i64 = 1;
/// Times are in milliseconds since 1970. A request has a table of its own because it may be large,
/// and SQLite writes a whole row whenever a part of it changes.
const TABLES: [&str; 5] = [
    "CREATE TABLE submissions (
        id {serial_key},
        token TEXT NOT NULL UNIQUE,
        -- The name of the account.
        owner TEXT NOT NULL,
        created_at BIGINT NOT NULL,
        finished_at BIGINT,
        request_bytes BIGINT NOT NULL,
        -- When a worker may next take it. Null once it has a verdict, and any callback was sent.
        due BIGINT,
        -- Identifies the worker that holds it until `due`.
        lease TEXT,
        attempts BIGINT NOT NULL,
        verdict TEXT
    )",
    "CREATE TABLE requests (
        token TEXT PRIMARY KEY REFERENCES submissions (token) ON DELETE CASCADE,
        request TEXT NOT NULL
    )",
    "CREATE INDEX submissions_by_owner ON submissions (owner, id)",
    "CREATE INDEX submissions_by_age ON submissions (created_at)",
    "CREATE INDEX submissions_with_work ON submissions (owner, id, due, request_bytes) WHERE due IS NOT NULL",
];

/// The `[store]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreSettings {
    dir: Option<PathBuf>,
    postgres_url_file: Option<PathBuf>,
    postgres_ca: Option<PathBuf>,
    /// How long a submission is kept after it has finished.
    #[serde(default = "a_week")]
    pub(super) retention: TimeSpan,
}

pub enum Database {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

impl Database {
    pub async fn open(settings: &StoreSettings) -> Result<Self, StoreError> {
        let database = match (&settings.dir, &settings.postgres_url_file) {
            (Some(directory), None) => Self::Sqlite(Sqlite::open(directory)?),
            (None, Some(file)) => {
                Self::Postgres(Postgres::new(file, settings.postgres_ca.as_deref())?.into())
            }
            _ => return Err(StoreError::new("set either `dir` or `postgres_url_file`")),
        };
        database.prepare().await?;
        if let Self::Sqlite(_) = database {
            // No other process can hold a lease, so there is no need to wait for those that a kill left.
            database
                .run(statement!(
                    "UPDATE submissions SET due = 0, lease = NULL WHERE due IS NOT NULL AND due > 0"
                ))
                .await?;
        }
        Ok(database)
    }

    /// Runs `statements` as one transaction, and gives the rows of the last.
    pub async fn transact(&self, statements: Vec<Statement>) -> Result<Vec<Row>, StoreError> {
        match self {
            Self::Sqlite(sqlite) => sqlite.transact(statements).await,
            Self::Postgres(postgres) => postgres.transact(statements).await,
        }
    }

    pub async fn run(&self, statement: Statement) -> Result<Vec<Row>, StoreError> {
        self.transact(vec![statement]).await
    }

    /// Creates the tables in an empty database. If replicas do so at once, all but one fail at the
    /// first table, and then find the format that the one has written.
    async fn prepare(&self) -> Result<(), StoreError> {
        let read = async || {
            self.run(statement!("SELECT version FROM glovebox_format"))
                .await?
                .pop()
                .ok_or_else(StoreError::damaged)?
                .integer()
        };
        let mut found = read().await;
        if found.is_err() {
            let first = [
                statement!("CREATE TABLE glovebox_format (version BIGINT NOT NULL)"),
                statement!("INSERT INTO glovebox_format VALUES ($1)", FORMAT),
            ];
            let all = first.into_iter().chain(TABLES.map(|sql| statement!(sql)));
            found = match self.transact(all.collect()).await {
                Ok(_) => Ok(FORMAT),
                Err(cause) => read().await.or(Err(cause)),
            };
        }
        match found? {
            FORMAT => Ok(()),
            other => Err(StoreError::new(format!(
                "it has format {other}, and this version reads only format {FORMAT}"
            ))),
        }
    }
}

fn a_week() -> TimeSpan {
    TimeSpan::seconds(7 * 86_400)
}
