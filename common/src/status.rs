//! What every status of Glovebox carries: a reason, and the `glovebox-started` trailer.

use std::{collections::HashMap, fmt::Display};

use tonic::{Code, Status, metadata::MetadataValue};
use tonic_types::{ErrorDetails, StatusExt};

/// The domain of every `google.rpc.ErrorInfo`.
pub const DOMAIN: &str = "glovebox";
/// The trailer that says whether any of the caller's code may have run.
pub const STARTED_TRAILER: &str = "glovebox-started";
/// Messages travel in trailers, which clients cap at a few kilobytes.
const MAX_MESSAGE_BYTES: usize = 700;

/// Marks `status` to say that the caller's code may have started, so the call must not be retried.
pub fn mark_started(mut status: Status) -> Status {
    let started = MetadataValue::from_static("true");
    status.metadata_mut().insert(STARTED_TRAILER, started);
    status
}

/// Whether the service guarantees that none of the caller's code ran, so that a retry is safe.
pub fn never_started(status: &Status) -> bool {
    let trailer = status.metadata().get(STARTED_TRAILER);
    trailer.is_some_and(|value| value == "false")
}

/// The reason in the status's `ErrorInfo`, such as `QUEUE_FULL`.
pub fn reason(status: &Status) -> Option<String> {
    Some(status.get_details_error_info()?.reason)
}

/// A status that carries `reason`, and says that none of the caller's code ran.
pub fn with_reason(
    code: Code,
    reason: &str,
    message: &dyn Display,
    mut details: ErrorDetails,
) -> Status {
    details.set_error_info(reason, DOMAIN, HashMap::new());
    let mut status = Status::with_error_details(code, shorten(message), details);
    let started = MetadataValue::from_static("false");
    status.metadata_mut().insert(STARTED_TRAILER, started);
    status
}

/// Cuts `text` to the length that fits in a trailer.
pub fn shorten(text: &dyn Display) -> String {
    let mut text = text.to_string();
    if text.len() > MAX_MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        text.push_str("...");
    }
    text
}
