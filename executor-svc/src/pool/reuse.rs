//! Wiped containers that wait for the next run with the same caller and reuse key.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{PoolSettings, launcher::IdleSandbox, metrics::count_sandbox};
use crate::sandbox::{ReuseKey, Shape};

pub struct ReuseCache<S> {
    capacity: usize,
    idle_timeout: Duration,
    /// Each with the time at which it was kept, oldest first.
    idle: Mutex<VecDeque<(ReuseKey, S, Instant)>>,
}

impl<S: IdleSandbox> ReuseCache<S> {
    pub fn new(settings: &PoolSettings) -> Self {
        Self {
            capacity: settings.max_reused,
            idle_timeout: settings.reuse_idle_timeout.0,
            idle: Mutex::default(),
        }
    }

    /// The sandbox of this key and shape that was kept last.
    pub fn take(&self, key: &ReuseKey, shape: &Shape) -> Option<S> {
        let mut idle = self.idle.lock();
        let index = idle
            .iter()
            .rposition(|(owner, sandbox, _)| owner == key && sandbox.shape() == shape)?;
        count_sandbox("reused");
        idle.remove(index).map(|(_, sandbox, _)| sandbox)
    }

    /// If the cache is full, this destroys the oldest sandbox.
    pub fn keep(&self, key: ReuseKey, sandbox: S) {
        let mut idle = self.idle.lock();
        idle.push_back((key, sandbox, Instant::now()));
        if idle.len() > self.capacity {
            idle.pop_front();
        }
    }

    /// Destroys the sandboxes that have been idle too long or have died.
    pub fn expire(&self) {
        self.idle.lock().retain_mut(|(_, sandbox, since)| {
            since.elapsed() < self.idle_timeout && sandbox.is_alive()
        });
    }

    pub fn clear(&self) {
        self.idle.lock().clear();
    }
}
