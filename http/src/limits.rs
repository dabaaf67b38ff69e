//! The `[limits]` table, which holds for all three APIs.

use std::num::NonZeroUsize;

use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_runtime::config::ConfigError;
use serde::Deserialize;

/// The least that a request counts against `request_memory`, which so limits their number too.
pub const MIN_REQUEST_BYTES: u64 = 512 << 10;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub connections: NonZeroUsize,
    /// Runs at once, over all tokens.
    pub concurrency: NonZeroUsize,
    /// How long a client that waits for its result may wait for the run to start.
    pub queue_timeout: TimeSpan,
    pub request_bytes: ByteSize,
    /// What one token's requests in progress may add up to.
    pub request_memory: ByteSize,
    /// A run's output and memory, where the request sets no limit.
    pub output: ByteSize,
    pub memory: ByteSize,
    /// The executor's ceilings. A request for more gets these.
    pub max_memory: ByteSize,
    pub max_wall_time: TimeSpan,
}

impl Default for Limits {
    fn default() -> Self {
        // As many as an executor on this machine has slots.
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            connections: const { NonZeroUsize::new(4096).unwrap() },
            concurrency: NonZeroUsize::MIN.saturating_add((cores * 2).max(8) - 1),
            queue_timeout: TimeSpan::seconds(300),
            request_bytes: ByteSize::mebibytes(32),
            request_memory: ByteSize::mebibytes(1024),
            output: ByteSize::mebibytes(16),
            memory: ByteSize::mebibytes(1024),
            max_memory: ByteSize::mebibytes(4096),
            max_wall_time: TimeSpan::seconds(300),
        }
    }
}

impl Limits {
    pub fn check(&self) -> Result<(), ConfigError> {
        let least = ByteSize(self.request_bytes.0.max(MIN_REQUEST_BYTES));
        if self.request_memory < least {
            let cause = format!("it must be at least {least}, to hold one request");
            return Err(ConfigError::new("limits.request_memory", cause));
        }
        let day = TimeSpan::seconds(86_400);
        for (key, time) in [
            ("queue_timeout", self.queue_timeout),
            ("max_wall_time", self.max_wall_time),
        ] {
            if time.0.is_zero() || time > day {
                let cause = "it must be above zero, and at most a day";
                return Err(ConfigError::new(format!("limits.{key}"), cause));
            }
        }
        Ok(())
    }
}
