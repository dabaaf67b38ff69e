//! The one place where the executor's errors become statuses.

use std::time::Duration;

use glovebox_runtime::status::{refuse, retry_after};
use tonic::{Code, Status};

use crate::{admission::Refusal, engine::EngineError, error::Error};

const BUSY_RETRY: Duration = Duration::from_millis(250);
const ENGINE_RETRY: Duration = Duration::from_secs(2);

/// The status says that nothing has started; whoever knows better marks it.
impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason, retry) = match &error {
            Error::Status(status) => return (**status).clone(),
            Error::Refused(Refusal::QueueFull) => {
                (Code::ResourceExhausted, "QUEUE_FULL", Some(BUSY_RETRY))
            }
            Error::Refused(Refusal::QueueTimeout(_)) => {
                (Code::ResourceExhausted, "QUEUE_TIMEOUT", Some(BUSY_RETRY))
            }
            Error::Refused(Refusal::MemoryFull) => {
                (Code::ResourceExhausted, "MEMORY_FULL", Some(ENGINE_RETRY))
            }
            Error::Engine(EngineError::Unfit(_)) => {
                (Code::FailedPrecondition, "ENGINE_UNFIT", None)
            }
            Error::Engine(_) => (Code::Unavailable, "ENGINE_UNAVAILABLE", Some(ENGINE_RETRY)),
            Error::Sandbox(_) => (Code::Unavailable, "SANDBOX_FAILED", None),
            Error::ImageMissing { .. } => (Code::FailedPrecondition, "IMAGE_MISSING", None),
            Error::Write { .. } if error.is_disk_full() => {
                (Code::ResourceExhausted, "DISK_FULL", None)
            }
            Error::Write { .. } => (Code::FailedPrecondition, "WRITE_FAILED", None),
            Error::Checker(_) => (Code::FailedPrecondition, "CHECKER_FAILED", None),
            Error::ClientStalled(_) => (Code::DeadlineExceeded, "CLIENT_STALLED", None),
            Error::Deadline => (Code::DeadlineExceeded, "DEADLINE_EXCEEDED", None),
            Error::Cancelled => (Code::Cancelled, "CANCELLED", None),
            Error::Stopping => (Code::Unavailable, "DRAINING", None),
            Error::SessionNotFound => (Code::NotFound, "SESSION_NOT_FOUND", None),
            Error::SessionBusy => (Code::Aborted, "SESSION_BUSY", None),
            Error::TooManySessions(_) => (Code::ResourceExhausted, "TOO_MANY_SESSIONS", None),
        };
        if matches!(error, Error::Engine(_) | Error::Sandbox(_)) {
            tracing::error!(error = error.to_string(), "a call failed");
        }
        match retry {
            Some(delay) => retry_after(code, reason, error, delay),
            None => refuse(code, reason, error),
        }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Status(status.into())
    }
}
