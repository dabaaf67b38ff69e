//! Why a sandbox could not be provided, or cannot be used any further.

use std::io;

use glovebox_common::text::quote;
use glovebox_supervisor::frame::FrameError;

use crate::engine::EngineError;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("the image {image} is not on the engine; `glovebox images build {language}` makes it")]
    ImageMissing { language: String, image: String },
    #[error("the executor is stopping")]
    Stopping,
    #[error("cannot write {}: {cause}", quote(.path))]
    Write { path: String, cause: io::Error },
    /// With what the supervisor wrote to stderr.
    #[error("the sandbox stopped unexpectedly{}", if .0.is_empty() { String::new() } else { format!(": {}", quote(.0)) })]
    Closed(String),
    #[error("the sandbox does not answer")]
    Timeout,
    #[error("the sandbox broke the protocol: {0}")]
    Frame(#[from] FrameError),
    #[error("the sandbox broke the protocol: it sent what was not asked for")]
    Unexpected,
}

impl SandboxError {
    /// Whether a file did not fit in the sandbox.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Write { cause, .. } if cause.kind() == io::ErrorKind::StorageFull)
    }
}
