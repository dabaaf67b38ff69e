//! Why the queue cannot be used.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("another glovebox-bridge is using this directory")]
    InUse,
    #[error("the queue has format {found}, and this version reads formats up to {latest}")]
    Format { found: i64, latest: i64 },
    #[error("the queue holds {0} jobs")]
    Full(i64),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the queue cannot be used: {0}")]
    Sqlite(#[from] rusqlite::Error),
}
