//! Why a job ended without a result.

use crate::sandbox::SandboxError;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("the checker failed: {0}")]
    Checker(String),
    #[error(transparent)]
    Aborted(#[from] Aborted),
}

/// The job's client tells it to stop: for example, the connection is gone, or the audit trail cannot
/// be written. Whoever returns this to a job keeps the reason.
#[derive(Debug, thiserror::Error)]
#[error("the job was aborted")]
pub struct Aborted;
