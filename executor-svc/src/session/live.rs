//! What a live session has that another has not.

use std::{sync::Arc, time::Duration};

use tokio_util::task::AbortOnDropHandle;

use super::processes::Processes;
use crate::{
    cpu_budget::{CpuBudget, CpuShare},
    sandbox::{Channels, Sandbox},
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
    pub(super) fn new(sandbox: Sandbox, budget: &CpuBudget) -> Self {
        let cpu = budget.join(sandbox.shape().resources.cpu_millicores);
        let channels = Arc::new(sandbox.into_channels());
        Self {
            processes: Processes::default(),
            compiling: Default::default(),
            _quota: AbortOnDropHandle::new(tokio::spawn(keep_to_quota(
                channels.clone(),
                cpu.clone(),
            ))),
            channels,
            cpu,
        }
    }

    /// What its container is held to at present, in millicores.
    pub fn cpu_quota(&self) -> u32 {
        *self.cpu.quota.borrow()
    }
}

/// Tells the budget what the container uses, and holds the container to what the budget answers.
async fn keep_to_quota(channels: Arc<Channels>, cpu: Arc<CpuShare>) {
    let (mut load, mut quota) = (channels.background_load.clone(), cpu.quota.clone());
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
        if wanted != applied {
            // After a failure, the next report of its load brings another try.
            match channels.set_cpu(wanted).await {
                Ok(()) => applied = wanted,
                Err(error) => tracing::warn!(%error, "cannot change a session's CPU quota"),
            }
        }
    }
}
