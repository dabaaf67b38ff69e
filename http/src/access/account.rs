//! One token's permissions, and what it is using now.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use glovebox_common::units::ByteSize;
use glovebox_runtime::policy::Rate;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use super::settings::{SecretDigest, Settings};
use crate::limits::{Limits, MIN_REQUEST_BYTES};

pub struct Account {
    /// Names it in the audit trail and in the store, and keeps its containers from other accounts.
    pub name: String,
    pub network: Option<String>,
    pub concurrency: usize,
    pub(super) languages: Option<Vec<String>>,
    admin_secret: Option<SecretDigest>,
    rate: Option<(Rate, Option<NonZeroU32>)>,
    /// When the rate's token bucket will be full again.
    bucket_full_at: Mutex<Instant>,
    runs: Arc<Semaphore>,
    memory_limit: ByteSize,
    /// Counts KiB.
    memory: Arc<Semaphore>,
}

/// A request's share of its account's `request_memory`.
pub struct RequestMemory {
    limit: ByteSize,
    permit: Mutex<OwnedSemaphorePermit>,
}

impl Account {
    pub(super) fn new(name: &str, settings: &Settings, limits: &Limits) -> Result<Self, String> {
        if settings.burst.is_some() && settings.rate.is_none() {
            return Err("`burst` needs a `rate`".into());
        }
        let concurrency = settings.concurrency.unwrap_or(limits.concurrency);
        let concurrency = concurrency.min(limits.concurrency).get();
        let admin_secret = settings.admin_file.as_deref().map(SecretDigest::read);
        Ok(Self {
            name: name.into(),
            network: settings.network.clone(),
            concurrency,
            languages: settings.languages.clone(),
            admin_secret: admin_secret.transpose()?,
            rate: settings.rate.map(|rate| (rate, settings.burst)),
            bucket_full_at: Mutex::new(Instant::now()),
            runs: Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)).into(),
            memory_limit: limits.request_memory,
            memory: Semaphore::new(kibibytes(limits.request_memory.0) as usize).into(),
        })
    }

    pub fn allows(&self, language: &str) -> bool {
        let listed = |names: &Vec<String>| names.iter().any(|name| name == language);
        self.languages.as_ref().is_none_or(listed)
    }

    pub fn is_admin_secret(&self, secret: &[u8]) -> bool {
        self.admin_secret == Some(SecretDigest::of(secret))
    }

    /// Counts `runs` against the rate, and gives how long to wait before they begin. If that would
    /// be longer than `patience`, nothing is counted, and the error says when to try again.
    pub fn spend(&self, runs: u32, patience: Duration) -> Result<Duration, String> {
        let Some((rate, burst)) = self.rate else {
            return Ok(Duration::ZERO);
        };
        let (mut full_at, now) = (self.bucket_full_at.lock(), Instant::now());
        let owed = full_at.saturating_duration_since(now);
        let wait = rate.wait(owed, burst);
        if wait > patience {
            let seconds = wait.as_secs() + 1;
            return Err(format!(
                "this token may make {rate}; try again in {seconds} s"
            ));
        }
        // A batch is let in whole, and the runs after it wait for the longer.
        *full_at = now + owed + rate.interval() * runs;
        Ok(wait)
    }

    /// Waits until it has fewer runs in progress than its `concurrency`.
    pub async fn begin_run(&self) -> OwnedSemaphorePermit {
        let permit = self.runs.clone().acquire_owned().await;
        permit.expect("the semaphore is never closed")
    }

    /// Waits until its other requests leave room for one of `bytes`.
    pub async fn reserve(&self, bytes: u64) -> RequestMemory {
        let count = kibibytes(bytes.max(MIN_REQUEST_BYTES));
        let permit = self.memory.clone().acquire_many_owned(count).await;
        RequestMemory {
            limit: self.memory_limit,
            permit: Mutex::new(permit.expect("the semaphore is never closed")),
        }
    }

    pub fn memory_exhausted(&self) -> String {
        exhausted(self.memory_limit)
    }
}

impl RequestMemory {
    /// Takes `bytes` more. It does not wait, as two requests could then wait for each other.
    pub fn grow(&self, bytes: usize) -> Result<(), String> {
        let mut permit = self.permit.lock();
        let more = permit
            .semaphore()
            .clone()
            .try_acquire_many_owned(kibibytes(bytes as u64));
        permit.merge(more.map_err(|_| exhausted(self.limit))?);
        Ok(())
    }

    /// Gives back what is beyond `bytes`.
    pub fn shrink_to(&self, bytes: usize) {
        let mut permit = self.permit.lock();
        let needed = kibibytes((bytes as u64).max(MIN_REQUEST_BYTES)) as usize;
        let spare = permit.num_permits().saturating_sub(needed);
        drop(permit.split(spare));
    }

    /// Takes what is missing for it to be `bytes`.
    pub fn grow_to(&self, bytes: usize) -> Result<(), String> {
        let held = self.permit.lock().num_permits() * 1024;
        self.grow(bytes.saturating_sub(held))
    }
}

fn exhausted(limit: ByteSize) -> String {
    format!("this token's requests in progress may add up to {limit}")
}

fn kibibytes(bytes: u64) -> u32 {
    bytes.div_ceil(1024).try_into().unwrap_or(u32::MAX)
}
