//! Why a sandbox could not be provided, or cannot be used any further.

use std::io;

use glovebox_common::text::quote;
use glovebox_supervisor::frame::FrameError;

use crate::engine::{APPARMOR_PROFILE_NAME, EngineError};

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
    #[error("the session already has {0} runs, transfers and connections in progress")]
    TooManyChannels(usize),
    #[error("the sandbox does not answer")]
    Timeout,
    #[error("the sandbox broke the protocol: {0}")]
    Frame(#[from] FrameError),
    #[error("the sandbox broke the protocol: it sent what was not asked for")]
    Unexpected,
    #[error(transparent)]
    NoCells(#[from] NoCells),
}

/// Why runs that ask for a cell get a new container, and what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
pub enum NoCells {
    #[error("cells are turned off; set `cells.enabled` to use them")]
    Disabled,
    #[error("cells are not made under gVisor; unset `engine.runtime` to use them")]
    Gvisor,
    #[error(
        "the engine's host has not loaded the AppArmor profile for cells. Run there: `glovebox doctor \
         --apparmor-profile | sudo tee /etc/apparmor.d/{APPARMOR_PROFILE_NAME} | sudo apparmor_parser --replace`"
    )]
    AppArmor,
    /// With the step that failed, in the supervisor's words.
    #[error(
        "the engine's host refuses to make a cell ({}). It must allow unprivileged user namespaces, \
         and mounts in them. Check the sysctls `user.max_user_namespaces` and \
         `kernel.unprivileged_userns_clone`, and look for denials in the kernel's log",
        quote(.0)
    )]
    Refused(String),
}

impl SandboxError {
    /// Whether a file did not fit in the sandbox.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Write { cause, .. } if cause.kind() == io::ErrorKind::StorageFull)
    }
}
