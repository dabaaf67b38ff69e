//! The statuses that a server returns. Each has a reason, and is counted in `glovebox_errors_total`.

use std::{fmt::Display, time::Duration};

pub use glovebox_common::status::{mark_started, never_started, reason};
use glovebox_common::status::{shorten, with_reason};
use tonic::{Code, Status};
use tonic_types::ErrorDetails;

use crate::telemetry::metrics::count_error;

/// A refusal made before any of the caller's code ran.
pub fn refuse(code: Code, reason: &str, message: impl Display) -> Status {
    build(code, reason, &message, ErrorDetails::new())
}

/// A temporary refusal: the caller may retry the same request after `delay`.
pub fn retry_after(code: Code, reason: &str, message: impl Display, delay: Duration) -> Status {
    let details = ErrorDetails::with_retry_info(Some(delay));
    build(code, reason, &message, details)
}

/// INVALID_ARGUMENT, naming the field and the cause.
pub fn invalid(field: impl Display, cause: impl Display) -> Status {
    let (field, cause) = (shorten(&field), shorten(&cause));
    let message = format!("{field}: {cause}");
    let details = ErrorDetails::with_bad_request_violation(field, cause);
    build(Code::InvalidArgument, "INVALID_ARGUMENT", &message, details)
}

/// UNIMPLEMENTED, for a field of the contract that this version cannot honour.
pub fn unimplemented(field: &str) -> Status {
    let message = format!("{field}: not supported by this version");
    refuse(Code::Unimplemented, "UNIMPLEMENTED", message)
}

fn build(code: Code, reason: &str, message: &dyn Display, details: ErrorDetails) -> Status {
    count_error(reason);
    with_reason(code, reason, message, details)
}
