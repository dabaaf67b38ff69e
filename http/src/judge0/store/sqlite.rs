//! The embedded database, which one process uses at a time.

use std::{fs::File, path::Path, sync::Arc};

use glovebox_runtime::state_dir;
use rusqlite::{Connection, params_from_iter, types::Value as Stored};
use tokio::sync::Mutex;

use super::sql::{Dialect, Row, Statement, StoreError, Value};

const DIALECT: Dialect = Dialect {
    now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
    serial_key: "INTEGER PRIMARY KEY",
    skip_locked: "",
};
/// A commit is on the disk when it returns, and what is deleted is overwritten.
const PRAGMAS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216;";

pub struct Sqlite {
    connection: Arc<Mutex<Connection>>,
    _lock: File,
}

impl Sqlite {
    pub fn open(directory: &Path) -> Result<Self, StoreError> {
        let fail = |cause: &dyn std::fmt::Display| {
            StoreError::new(format!("{}: {cause}", directory.display()))
        };
        let lock = state_dir::lock(directory).map_err(|cause| fail(&cause))?;
        let lock =
            lock.ok_or_else(|| fail(&"another glovebox-http uses it; replicas need PostgreSQL"))?;
        let connection = Connection::open(directory.join("submissions.sqlite3"))
            .map_err(|cause| fail(&cause))?;
        connection
            .execute_batch(PRAGMAS)
            .map_err(|cause| fail(&cause))?;
        Ok(Self {
            connection: Arc::new(connection.into()),
            _lock: lock,
        })
    }

    pub async fn transact(&self, statements: Vec<Statement>) -> Result<Vec<Row>, StoreError> {
        let mut connection = self.connection.clone().lock_owned().await;
        let work = tokio::task::spawn_blocking(move || transact(&mut connection, statements));
        work.await
            .map_err(StoreError::new)?
            .map_err(StoreError::new)
    }
}

fn transact(connection: &mut Connection, statements: Vec<Statement>) -> rusqlite::Result<Vec<Row>> {
    let (transaction, mut rows) = (connection.transaction()?, Vec::new());
    for Statement { sql, parameters } in statements {
        let mut prepared = transaction.prepare_cached(&DIALECT.spell(sql).replace('$', "?"))?;
        let columns = prepared.column_count();
        let read = |row: &rusqlite::Row<'_>| {
            let values = (0..columns).map(|index| row.get(index).map(from_stored));
            Ok(Row(values.collect::<Result<Vec<_>, _>>()?.into_iter()))
        };
        let parameters = params_from_iter(parameters.into_iter().map(into_stored));
        rows = prepared
            .query_map(parameters, read)?
            .collect::<Result<_, _>>()?;
    }
    transaction.commit()?;
    Ok(rows)
}

fn into_stored(value: Value) -> Stored {
    match value {
        Value::Null => Stored::Null,
        Value::Integer(number) => Stored::Integer(number),
        Value::Text(text) => Stored::Text(text),
    }
}

fn from_stored(stored: Stored) -> Value {
    match stored {
        Stored::Integer(number) => Value::Integer(number),
        Stored::Text(text) => Value::Text(text),
        _ => Value::Null,
    }
}
