//! A failure which proves that a call never started, so that the call can be sent again.

use std::{fmt::Display, time::Duration};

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
            Code::NotFound => RejectionKind::NoSuchSession,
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
}

/// Ordered from the least informative to the most. The caller gets the most informative one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RejectionKind {
    Unreachable,
    NoSuchSession,
    Busy,
}
