//! Why a session cannot be created or used.

use crate::{admission::AdmissionError, sandbox::SandboxError};

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("no such session: it may have expired, been deleted, or be on another executor")]
    NotFound,
    #[error("the session is busy with another call")]
    Busy,
    #[error("this caller already has {0} sessions; delete one first")]
    TooMany(usize),
    #[error(transparent)]
    Admission(#[from] AdmissionError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}
