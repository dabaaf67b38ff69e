//! The `grpc-timeout` header, so that retries share one deadline.

use std::time::Duration;

use glovebox_common::units::grpc_timeout;
use tokio::time::Instant;
use tonic::codegen::http::HeaderMap;

const HEADER: &str = "grpc-timeout";
/// The header holds at most eight digits.
const MAX_COUNT: u128 = 99_999_999;
/// Extra time after the deadline for the server's own error, which says more than the client's.
const GRACE: Duration = Duration::from_secs(1);

/// Gives up on `work` soon after `deadline`. A channel's own timer starts only once it has connected.
pub(super) async fn bound<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = T>,
) -> Option<T> {
    match deadline.and_then(|deadline| deadline.checked_add(GRACE)) {
        Some(end) => tokio::time::timeout_at(end, work).await.ok(),
        None => Some(work.await),
    }
}

pub(super) fn read(headers: &HeaderMap) -> Option<Instant> {
    let value = headers.get(HEADER)?.to_str().ok()?;
    Instant::now().checked_add(grpc_timeout(value)?)
}

pub(super) fn write(headers: &mut HeaderMap, deadline: Instant) {
    let left = deadline.saturating_duration_since(Instant::now());
    let value = match left.as_millis() {
        milliseconds @ ..=MAX_COUNT => format!("{milliseconds}m"),
        milliseconds => format!("{}S", (milliseconds / 1000).min(MAX_COUNT)),
    };
    if let Ok(value) = value.parse() {
        headers.insert(HEADER, value);
    }
}
