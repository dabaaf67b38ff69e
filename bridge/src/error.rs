//! Why an attempt at a job failed, and what follows from that.

use std::time::Duration;

use reqwest::StatusCode;
use tonic::Code;

use crate::queue::QueueError;

/// The reason that the client library gives when it cannot connect.
pub const UNREACHABLE: &str = "UNREACHABLE";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{request}: {cause}")]
    Unreachable { request: String, cause: String },
    #[error("{request}: the host answered {status}: {body}")]
    Refused {
        request: String,
        status: StatusCode,
        body: String,
    },
    #[error("the host's rate limit holds for another {} s", .0.as_secs())]
    RateLimited(Duration),
    #[error("the host's answer cannot be used: {0}")]
    Unexpected(String),
    #[error("cannot fetch the change: {0}")]
    Fetch(String),
    #[error("the repository is larger than the bridge's limits.max_repository_size")]
    TooLarge,
    #[error("the review took longer than the bridge's limits.review_timeout")]
    TimedOut,
    #[error("the bridge stopped during each of its attempts")]
    Exhausted,
    #[error(transparent)]
    Review(#[from] glovebox_repo::Error),
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error("a task failed: {0}")]
    Task(#[from] tokio::task::JoinError),
}

impl Error {
    /// Whether the same change under the same configuration would fail in the same way. Such an
    /// error is also fit to show on the pull request; any other may name our own machines.
    pub fn is_permanent(&self) -> bool {
        use glovebox_repo::Error as Review;
        match self {
            Self::TooLarge | Self::TimedOut | Self::Exhausted => true,
            Self::Review(Review::Reviewer(status)) => status.code() == Code::InvalidArgument,
            Self::Review(cause) => matches!(
                cause,
                Review::Config { .. }
                    | Review::NoMergeBase
                    | Review::TooManyFiles(_)
                    | Review::TooManyVersions(_)
                    | Review::Outdated(_)
                    | Review::DuplicatePath(_)
            ),
            _ => false,
        }
    }

    pub fn is_reviewer_unreachable(&self) -> bool {
        matches!(self, Self::Review(glovebox_repo::Error::Reviewer(status))
            if glovebox_client::reason(status).as_deref() == Some(UNREACHABLE))
    }

    pub fn has_status(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }
}
