//! The one place where the executor's errors become statuses.
//!
//! Each status says that no code has started. `stream` marks it if some has.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use glovebox_common::{text::quote, units::TimeSpan};
use glovebox_runtime::status::{invalid, refuse, retry_after};
use tonic::{Code, Status};

use crate::{
    admission::AdmissionError,
    engine::EngineError,
    job::{Aborted, JobError},
    sandbox::{FileError, FileFailure, SandboxError},
    session::SessionError,
    test_data::TestDataError,
};

const BUSY_RETRY: Duration = Duration::from_millis(250);
const ENGINE_RETRY: Duration = Duration::from_secs(2);

/// Why the service ends a call before its work is done.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the client kept the call waiting for more than {0} in all")]
    ClientStalled(TimeSpan),
    #[error("the call's deadline passed")]
    Deadline,
    #[error("the client went away")]
    Cancelled,
    #[error("the job failed")]
    Internal,
}

/// Keeps the status for which the service aborts a job. The job itself sees only [`Aborted`].
#[derive(Clone, Default)]
pub struct AbortReason(Arc<OnceLock<Status>>);

impl AbortReason {
    pub fn set(&self, reason: impl Into<Status>) -> Aborted {
        self.0.get_or_init(|| reason.into());
        Aborted
    }

    /// The status for a job that ended with `error`.
    pub fn status_of(&self, error: JobError) -> Status {
        match (error, self.0.get()) {
            (JobError::Aborted(_), Some(reason)) => reason.clone(),
            (error, _) => error.into(),
        }
    }
}

impl From<CallError> for Status {
    fn from(error: CallError) -> Self {
        let (code, reason) = match error {
            CallError::ClientStalled(_) => (Code::DeadlineExceeded, "CLIENT_STALLED"),
            CallError::Deadline => (Code::DeadlineExceeded, "DEADLINE_EXCEEDED"),
            CallError::Cancelled => (Code::Cancelled, "CANCELLED"),
            CallError::Internal => (Code::Internal, "INTERNAL"),
        };
        refuse(code, reason, error)
    }
}

impl From<SessionError> for Status {
    fn from(error: SessionError) -> Self {
        let (code, reason) = match error {
            SessionError::NotFound => (Code::NotFound, "SESSION_NOT_FOUND"),
            SessionError::Busy | SessionError::InterpreterBusy(_) => {
                (Code::Aborted, "SESSION_BUSY")
            }
            SessionError::NotLive => (Code::FailedPrecondition, "SESSION_NOT_LIVE"),
            SessionError::NoProcess(_) => (Code::NotFound, "PROCESS_NOT_FOUND"),
            SessionError::TooManyProcesses(_) => (Code::ResourceExhausted, "TOO_MANY_PROCESSES"),
            SessionError::StdinClosed => (Code::FailedPrecondition, "STDIN_CLOSED"),
            SessionError::PortClosed(..) => (Code::FailedPrecondition, "PORT_CLOSED"),
            SessionError::NoSnapshot => (Code::NotFound, "SNAPSHOT_NOT_FOUND"),
            SessionError::TooManySnapshots(_)
            | SessionError::SnapshotsTooLarge(_)
            | SessionError::SnapshotsFull => (Code::ResourceExhausted, "SNAPSHOTS_FULL"),
            SessionError::Unsaveable(..) => (Code::FailedPrecondition, "SNAPSHOT_FAILED"),
            SessionError::SnapshotDisk(_) => {
                tracing::error!(error = error.to_string(), "a call failed");
                (Code::FailedPrecondition, "SNAPSHOT_FAILED")
            }
            SessionError::TooMany(_) => (Code::ResourceExhausted, "TOO_MANY_SESSIONS"),
            SessionError::Admission(error) => return error.into(),
            SessionError::Sandbox(error) => return error.into(),
        };
        refuse(code, reason, error)
    }
}

/// For a call that stops at the first file that it cannot write.
pub fn write_failure(FileFailure { path, error }: FileFailure) -> Status {
    let (code, reason) = match error {
        FileError::InvalidPath(cause) => return invalid("chunk.path", cause),
        FileError::DiskFull => (Code::ResourceExhausted, "DISK_FULL"),
        _ => (Code::FailedPrecondition, "WRITE_FAILED"),
    };
    refuse(
        code,
        reason,
        format!("cannot write {}: {error}", quote(&path)),
    )
}

impl From<JobError> for Status {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Sandbox(error) => error.into(),
            JobError::Checker(_) => refuse(Code::FailedPrecondition, "CHECKER_FAILED", error),
            JobError::Directory(..) => invalid("working_directory", error),
            JobError::TestData(TestDataError::Mismatch(_)) => invalid("data", error),
            JobError::TestData(TestDataError::Disk(_)) => {
                tracing::error!(error = error.to_string(), "a call failed");
                refuse(Code::FailedPrecondition, "TEST_DATA_FAILED", error)
            }
            // A job that can be aborted has an `AbortReason`, which gives the real status.
            JobError::Aborted(_) => CallError::Internal.into(),
        }
    }
}

impl From<AdmissionError> for Status {
    fn from(error: AdmissionError) -> Self {
        let (code, reason, delay) = match error {
            AdmissionError::QueueFull => (Code::ResourceExhausted, "QUEUE_FULL", BUSY_RETRY),
            AdmissionError::QueueTimeout(_) => {
                (Code::ResourceExhausted, "QUEUE_TIMEOUT", BUSY_RETRY)
            }
            AdmissionError::MemoryFull => (Code::ResourceExhausted, "MEMORY_FULL", ENGINE_RETRY),
            AdmissionError::BackgroundCpuFull(_) => {
                (Code::ResourceExhausted, "BACKGROUND_CPU_FULL", ENGINE_RETRY)
            }
        };
        retry_after(code, reason, error, delay)
    }
}

impl From<SandboxError> for Status {
    fn from(error: SandboxError) -> Self {
        let (code, reason) = match error {
            SandboxError::Engine(error) => return error.into(),
            SandboxError::ImageMissing { .. } => (Code::FailedPrecondition, "IMAGE_MISSING"),
            SandboxError::TooManyChannels(_) => (Code::Aborted, "SESSION_BUSY"),
            SandboxError::Stopping => (Code::Unavailable, "DRAINING"),
            SandboxError::Write { .. } if error.is_disk_full() => {
                (Code::ResourceExhausted, "DISK_FULL")
            }
            SandboxError::Write { .. } => (Code::FailedPrecondition, "WRITE_FAILED"),
            SandboxError::Closed(_)
            | SandboxError::Timeout
            | SandboxError::Frame(_)
            | SandboxError::NoCells(_)
            | SandboxError::Unexpected => {
                tracing::error!(error = error.to_string(), "a call failed");
                (Code::Unavailable, "SANDBOX_FAILED")
            }
        };
        refuse(code, reason, error)
    }
}

impl From<EngineError> for Status {
    fn from(error: EngineError) -> Self {
        tracing::error!(error = error.to_string(), "a call failed");
        match error {
            EngineError::Unfit(_) => refuse(Code::FailedPrecondition, "ENGINE_UNFIT", error),
            _ => retry_after(Code::Unavailable, "ENGINE_UNAVAILABLE", error, ENGINE_RETRY),
        }
    }
}
