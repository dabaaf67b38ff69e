//! Why a call that passed validation did not end with a result.

use glovebox_common::{text::quote, units::TimeSpan};

use crate::{admission::Refusal, engine::EngineError, sandbox::SandboxError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("the image {image} is not on the engine; `glovebox images build {language}` makes it")]
    ImageMissing { language: String, image: String },
    #[error("cannot write {}: {cause}", quote(.path))]
    Write { path: String, cause: std::io::Error },
    #[error("the checker failed: {0}")]
    Checker(String),
    #[error("the client kept the call waiting for more than {0} in all")]
    ClientStalled(TimeSpan),
    #[error("the call's deadline passed")]
    Deadline,
    #[error("the client went away")]
    Cancelled,
    #[error("the executor is stopping")]
    Stopping,
    /// A later message of a client's stream was bad, or another step refused the call.
    #[error("{}", .0.message())]
    Status(Box<tonic::Status>),
    #[error("no such session: it may have expired, been deleted, or be on another executor")]
    SessionNotFound,
    #[error("the session is busy with another call")]
    SessionBusy,
    #[error("this caller already has {0} sessions; delete one first")]
    TooManySessions(usize),
}

impl Error {
    /// Whether a file did not fit in the sandbox.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Write { cause, .. } if cause.kind() == std::io::ErrorKind::StorageFull)
    }
}
