//! Why a session, or something of a session's, cannot be created or used.

use std::io;

use glovebox_common::{
    text::quote,
    units::{ByteSize, TimeSpan},
};

use crate::{
    admission::AdmissionError,
    sandbox::{FileError, SandboxError},
};

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("no such session: it may have expired, been deleted, or be on another executor")]
    NotFound,
    #[error("the session is busy with another call")]
    Busy,
    #[error("the session's interpreter has been busy with other snippets for {0}")]
    InterpreterBusy(TimeSpan),
    #[error("this caller already has {0} sessions; delete one first")]
    TooMany(usize),
    #[error("this needs a live session, and this one was created without `live`")]
    NotLive,
    #[error("no process {} in this session; an ended one is forgotten when room is needed", quote(.0))]
    NoProcess(String),
    #[error("this session already has {0} detached processes running; stop one first")]
    TooManyProcesses(usize),
    #[error("the process takes no input: it has ended, or its stdin was closed or not kept open")]
    StdinClosed,
    #[error("nothing accepts connections on port {0} of the session's loopback interface: {1}")]
    PortClosed(u16, io::Error),
    #[error("no such snapshot: it may have expired, been deleted, or be on another executor")]
    NoSnapshot,
    #[error("this caller already has {0} snapshots; delete one first")]
    TooManySnapshots(usize),
    #[error("this caller's snapshots would take more than {0}; delete one first")]
    SnapshotsTooLarge(ByteSize),
    #[error("the executor has no room for more snapshots")]
    SnapshotsFull,
    #[error("cannot save {}: {}", quote(.0), .1)]
    Unsaveable(String, FileError),
    #[error("the executor cannot keep snapshots in its `snapshots.directory`: {0}")]
    SnapshotDisk(io::Error),
    #[error(transparent)]
    Admission(#[from] AdmissionError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}
