//! The interface through which jobs and sessions get a clean sandbox. Each kind of isolation is one
//! implementation of it.

use std::sync::Arc;

use async_trait::async_trait;
use glovebox_common::identity::Caller;

use super::{Isolation, NetworkSettings, SandboxError, SandboxGuard, StandbySpec};
use crate::{language::Language, limits::Limits};

/// What a job needs of its sandbox.
#[derive(Clone, Copy)]
pub struct SandboxSpec<'a> {
    pub language: &'a Language,
    pub limits: &'a Limits,
    pub network: Option<&'a Arc<NetworkSettings>>,
    /// If this is set, the sandbox may be a wiped one that has served the same key.
    pub reuse_key: Option<&'a ReuseKey>,
    pub purpose: Purpose,
    /// The standby that could become the job's program.
    pub standby: Option<&'a Arc<StandbySpec>>,
}

/// Sandboxes with different purposes never share a container.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Program,
    /// What it makes is cached.
    Compiler,
    /// It sees the expected output.
    Checker,
    /// It has a home directory, and no standby.
    LiveSession,
}

/// Runs with the same caller and key may use the same sandbox, one after another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ReuseKey {
    pub caller: Caller,
    pub key: String,
}

#[async_trait]
pub trait SandboxProvider: Send + Sync {
    /// What its next sandbox is likely to be. Each sandbox's shape says what it is.
    fn isolation(&self) -> Isolation;

    /// The id of the image that a sandbox for `language` would run.
    async fn image_id(&self, language: &Language) -> Result<String, SandboxError>;

    /// Says that [`Self::acquire`] will soon be called with `spec`, so that a sandbox can start in
    /// the background.
    async fn prepare(&self, spec: SandboxSpec<'_>) -> Result<(), SandboxError>;

    /// A sandbox with no files and no processes. It may have died while it was idle, which shows as
    /// [`SandboxError::Closed`] at its first use.
    async fn acquire(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError>;

    /// A new sandbox for a one-off task. Unlike [`Self::acquire`], it does not count as demand for
    /// more of its kind.
    async fn acquire_once(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError>;

    /// Cleans a sandbox whose run ended normally, so that the same job can run in it again. Returns
    /// `None` if it must not be used again.
    fn wipe(&self, sandbox: SandboxGuard) -> Option<SandboxGuard>;

    /// Keeps a sandbox that [`Self::wipe`] has returned, for the next job with `key`.
    fn keep(&self, key: &ReuseKey, sandbox: SandboxGuard);
}

impl<'a> SandboxSpec<'a> {
    /// A sandbox with no network, which no caller has used.
    pub fn new(language: &'a Language, limits: &'a Limits) -> Self {
        Self {
            language,
            limits,
            network: None,
            reuse_key: None,
            purpose: Purpose::Program,
            standby: None,
        }
    }

    pub fn for_live_session(language: &'a Language, limits: &'a Limits) -> Self {
        Self {
            purpose: Purpose::LiveSession,
            ..Self::new(language, limits)
        }
    }
}
