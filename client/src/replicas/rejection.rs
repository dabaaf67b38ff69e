//! A failure which proves that a call never started, so that the call can be sent again.

use std::{fmt::Display, time::Duration};

use bytes::Bytes;
use glovebox_common::status;
use tonic::{Code, Status, codegen::http::HeaderMap};
use tonic_types::StatusExt;

/// Why a replica did not start a call. Another replica, or a later retry, may accept it.
pub(super) struct Rejection {
    pub(super) kind: RejectionKind,
    pub(super) status: Status,
    pub(super) retry_after: Duration,
}

impl Rejection {
    pub(super) fn unreachable(address: &str, cause: impl Display) -> Self {
        let message = format!("cannot connect to {address}: {cause}");
        Self {
            kind: RejectionKind::Unreachable,
            status: status::with_reason(
                Code::Unavailable,
                "UNREACHABLE",
                &message,
                Default::default(),
            ),
            retry_after: Duration::ZERO,
        }
    }

    pub(super) fn read(trailers: &HeaderMap) -> Option<Self> {
        let status = Status::from_header_map(trailers).filter(status::never_started)?;
        let delay = status.get_details_retry_info().map(|info| info.retry_delay);
        let kind = match status.code() {
            // Only the session's own executor says that a process is not there, so that is final.
            Code::NotFound if is_not_held(&status) => RejectionKind::NotHeld,
            Code::Unavailable => RejectionKind::Busy,
            Code::ResourceExhausted if delay.is_some() => RejectionKind::Busy,
            _ => return None,
        };
        Some(Self {
            kind,
            status,
            retry_after: delay.flatten().unwrap_or_default(),
        })
    }

    /// The answer of a replica that does not have the RPC at all.
    pub(super) fn too_old(headers: &HeaderMap) -> Option<Self> {
        let status = Status::from_header_map(headers)?;
        (status.code() == Code::Unimplemented).then_some(Self {
            kind: RejectionKind::TooOld,
            status,
            retry_after: Duration::ZERO,
        })
    }

    /// The rejection that the caller gets, of those from each replica.
    pub(super) fn most_informative(mut all: Vec<Self>) -> Self {
        all.sort_by_key(|rejection| std::cmp::Reverse(rejection.kind));
        let mut all = all.into_iter();
        let Some(mut best) = all.next() else {
            return Self::unreachable("the service", "it has no replica");
        };
        if best.kind == RejectionKind::NotHeld
            && let Some(silent) = all.find(|other| other.kind == RejectionKind::Unreachable)
        {
            let (status, cause) = (&best.status, silent.status.message());
            let message = format!("{}; a replica was not asked: {cause}", status.message());
            best.status = reworded(status, message);
        }
        best
    }
}

/// `status` with another message.
pub(super) fn reworded(status: &Status, message: String) -> Status {
    let details = Bytes::copy_from_slice(status.details());
    Status::with_details_and_metadata(status.code(), message, details, status.metadata().clone())
}

fn is_not_held(status: &Status) -> bool {
    matches!(
        status::reason(status).as_deref(),
        Some("SESSION_NOT_FOUND" | "SNAPSHOT_NOT_FOUND")
    )
}

/// Ordered from the least informative to the most. The caller gets the most informative one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RejectionKind {
    Unreachable,
    /// The replica does not hold the session or the snapshot.
    NotHeld,
    TooOld,
    Busy,
}
