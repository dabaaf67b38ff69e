//! The errors that end a whole review.

use glovebox_common::units::ByteSize;

use crate::worker::Failure;

/// Why a whole review ended without a result. A file that cannot be analysed is not such a case.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error(
        "the review needs more than {0} for its source code; exclude generated or vendored paths, or raise `limits.review_size`"
    )]
    TooLarge(ByteSize),
    #[error(transparent)]
    Worker(#[from] Failure),
    #[error("the review failed inside the service")]
    Panicked(#[from] tokio::task::JoinError),
}
