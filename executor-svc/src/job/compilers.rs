//! What all compilations share: a limit on how many run at once, and a cache of their output.

use std::{
    collections::HashMap,
    num::NonZeroUsize,
    sync::{Arc, Weak},
};

use bytes::Bytes;
use glovebox_common::units::ByteSize;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Turns, OwnedMutexGuard, Semaphore, SemaphorePermit};

use crate::sandbox::File;

pub struct Compilers {
    slots: Semaphore,
    cache: moka::sync::Cache<Vec<u8>, Arc<Artifacts>>,
    /// By the cache's key.
    in_progress: Mutex<HashMap<Vec<u8>, Weak<Turns<()>>>>,
}

/// What a compiler left in the build directory. Empty for a program that needs no compiling.
#[derive(Default)]
pub struct Artifacts {
    pub files: Vec<File>,
    /// Its warnings, to be shown again when the cache answers.
    pub output: Vec<Bytes>,
}

impl Compilers {
    pub fn new(slots: NonZeroUsize, cache_size: ByteSize) -> Self {
        let weigh = |_: &Vec<u8>, artifacts: &Arc<Artifacts>| {
            let files = artifacts
                .files
                .iter()
                .map(|file| file.content.len() + file.path.as_str().len() + 64);
            let bytes: usize = files.chain(artifacts.output.iter().map(Bytes::len)).sum();
            u32::try_from(bytes + 256).unwrap_or(u32::MAX)
        };
        Self {
            slots: Semaphore::new(slots.get()),
            in_progress: Mutex::default(),
            cache: moka::sync::Cache::builder()
                .max_capacity(cache_size.0)
                .weigher(weigh)
                .build(),
        }
    }

    /// Waits until one more compiler may run. Call it before the compiler's clock starts.
    pub async fn slot(&self) -> SemaphorePermit<'_> {
        let slot = self.slots.acquire().await;
        slot.expect("the semaphore is never closed")
    }

    /// Waits until no other call has its turn at `key`. That call may have filled the cache by then.
    pub(super) async fn turn(&self, key: Vec<u8>) -> OwnedMutexGuard<()> {
        let turns = {
            let mut in_progress = self.in_progress.lock();
            in_progress.retain(|_, turns| turns.strong_count() > 0);
            let entry = in_progress.entry(key).or_default();
            let turns = entry.upgrade().unwrap_or_default();
            *entry = Arc::downgrade(&turns);
            turns
        };
        turns.lock_owned().await
    }

    pub(super) fn cached(&self, key: &[u8]) -> Option<Arc<Artifacts>> {
        self.cache.get(key)
    }

    pub(super) fn store(&self, key: Vec<u8>, artifacts: Arc<Artifacts>) {
        self.cache.insert(key, artifacts);
        self.cache.run_pending_tasks();
    }
}
