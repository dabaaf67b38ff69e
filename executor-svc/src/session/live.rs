//! What a live session has that another has not.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::processes::{DetachedProcess, Processes};
use crate::{
    cpu_budget::CpuShare,
    sandbox::{Channels, Sandbox, SandboxError},
};

/// A run that is over within this time is not worth two calls to the engine.
const QUOTA_DELAY: Duration = Duration::from_millis(25);

pub struct Live {
    pub processes: Processes,
    pub(super) channels: Arc<Channels>,
    pub(super) cpu: Arc<CpuShare>,
    /// Held from when a run writes its sources until it has compiled them, since the next run's
    /// may have the same names.
    pub(super) compiling: tokio::sync::Mutex<()>,
    _quota: AbortOnDropHandle<()>,
}

impl Live {
    pub(super) fn new(sandbox: Sandbox, cpu: Arc<CpuShare>) -> Self {
        let channels = Arc::new(sandbox.into_channels());
        let load = channels.background_load.clone();
        let quota = keep_to_quota(Arc::downgrade(&channels), load, cpu.clone());
        Self {
            processes: Processes::default(),
            compiling: Default::default(),
            _quota: AbortOnDropHandle::new(tokio::spawn(quota)),
            channels,
            cpu,
        }
    }

    pub async fn signal(&self, process: &DetachedProcess, signal: i32) -> Result<(), SandboxError> {
        process.signal(signal, &self.channels).await
    }

    /// What its container is held to at present, in millicores.
    pub fn cpu_quota(&self) -> u32 {
        *self.cpu.quota.borrow()
    }
}

/// Tells the budget what the container uses, and holds the container to what the budget answers.
/// It does not own the container, whose removal must begin as soon as the session is dropped.
async fn keep_to_quota(
    channels: Weak<Channels>,
    mut load: watch::Receiver<u32>,
    cpu: Arc<CpuShare>,
) {
    let mut quota = cpu.quota.clone();
    let mut applied = *quota.borrow();
    loop {
        tokio::select! {
            changed = load.changed() => match changed {
                Ok(()) => cpu.report(*load.borrow()),
                Err(_) => return,
            },
            Ok(()) = quota.changed() => {}
        }
        if *quota.borrow_and_update() == applied {
            continue;
        }
        tokio::time::sleep(QUOTA_DELAY).await;
        let wanted = *quota.borrow_and_update();
        if wanted != applied
            && let Some(channels) = channels.upgrade()
        {
            // After a failure, the next report of its load brings another try.
            match channels.set_cpu(wanted).await {
                Ok(()) => applied = wanted,
                Err(error) => tracing::warn!(%error, "cannot change a session's CPU quota"),
            }
        }
    }
}
