//! Statements and rows, as both databases take and give them.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(String);

pub enum Value {
    Null,
    Integer(i64),
    Text(String),
}

/// In `sql`, `$1` is the first parameter. A word in braces stands for what the [`Dialect`] says.
pub struct Statement {
    pub sql: &'static str,
    pub parameters: Vec<Value>,
}

/// The few things that SQLite and PostgreSQL spell differently.
pub struct Dialect {
    /// The database's own clock, in milliseconds since 1970, so that replicas agree on it.
    pub now: &'static str,
    pub serial_key: &'static str,
    pub skip_locked: &'static str,
}

/// Its columns are taken from left to right.
pub struct Row(pub std::vec::IntoIter<Value>);

macro_rules! statement {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::judge0::store::sql::Statement { sql: $sql, parameters: vec![$($parameter.into()),*] }
    };
}
pub(super) use statement;

impl StoreError {
    pub fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    pub fn damaged() -> Self {
        Self::new("a stored submission is not in the store's format")
    }
}

impl Dialect {
    pub fn spell(&self, sql: &str) -> String {
        sql.replace("{now}", self.now)
            .replace("{serial_key}", self.serial_key)
            .replace("{skip_locked}", self.skip_locked)
    }
}

impl Row {
    pub fn optional_integer(&mut self) -> Option<i64> {
        match self.0.next()? {
            Value::Integer(number) => Some(number),
            _ => None,
        }
    }

    pub fn optional_text(&mut self) -> Option<String> {
        match self.0.next()? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&mut self) -> Result<i64, StoreError> {
        self.optional_integer().ok_or_else(StoreError::damaged)
    }

    pub fn text(&mut self) -> Result<String, StoreError> {
        self.optional_text().ok_or_else(StoreError::damaged)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
