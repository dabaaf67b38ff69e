//! Containers that wait, wiped, for the next run of the same caller and reuse key.

use std::{collections::VecDeque, sync::Mutex};

use glovebox_common::identity::Caller;
use glovebox_supervisor::message::Command;
use tokio::time::Instant;

use crate::{
    config::PoolSettings,
    sandbox::{Sandbox, Shape},
    util::lock,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReuseKey {
    pub caller: Caller,
    pub key: String,
}

pub struct Reuse {
    settings: PoolSettings,
    /// Oldest first.
    idle: Mutex<VecDeque<(ReuseKey, Sandbox, Instant)>>,
}

impl Reuse {
    pub fn new(settings: PoolSettings) -> Self {
        Self {
            settings,
            idle: Mutex::default(),
        }
    }

    pub fn take(&self, key: &ReuseKey, shape: &Shape) -> Option<Sandbox> {
        let mut idle = lock(&self.idle);
        let index = idle
            .iter()
            .rposition(|(owner, sandbox, _)| owner == key && sandbox.shape() == shape)?;
        idle.remove(index).map(|(_, sandbox, _)| sandbox)
    }

    /// Begins to wipe a sandbox whose run ended normally, unless it is not to be used again.
    ///
    /// Nothing waits for the wipe. If it fails the supervisor exits, and so never answers the `sync`
    /// that comes before every run.
    pub fn wipe(&self, mut sandbox: Sandbox) -> Option<Sandbox> {
        // A proxy remembers names and connections, and cannot be wiped.
        if sandbox.runs() >= self.settings.max_runs_per_container || sandbox.shape().route.is_some()
        {
            return None;
        }
        sandbox.queue(&Command::Wipe, &[]);
        // This sends the command too.
        sandbox.is_alive().then_some(sandbox)
    }

    /// Keeps a sandbox that [`Self::wipe`] has returned.
    pub fn keep(&self, key: ReuseKey, sandbox: Sandbox) {
        let mut idle = lock(&self.idle);
        idle.push_back((key, sandbox, Instant::now()));
        if idle.len() > self.settings.max_reused {
            idle.pop_front();
        }
    }

    pub fn maintain(&self) {
        let timeout = self.settings.reuse_idle_timeout.0;
        lock(&self.idle)
            .retain_mut(|(_, sandbox, since)| since.elapsed() < timeout && sandbox.is_alive());
    }

    pub fn clear(&self) {
        lock(&self.idle).clear();
    }
}
