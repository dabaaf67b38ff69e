//! The operator's configuration. A project's own settings are [`glovebox_project::settings::Settings`].

pub mod clearance;

use std::num::NonZeroUsize;
use std::path::Path;

use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_runtime::config::{self, ConfigError};
use glovebox_runtime::{audit, policy, server, telemetry};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: server::Settings,
    pub telemetry: telemetry::Settings,
    pub policy: policy::Settings,
    pub audit: audit::Settings,
    pub clearance: clearance::Settings,
    pub workers: Workers,
    pub limits: Limits,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workers {
    /// How many workers run at once. It is also the most threads that one worker's solver uses.
    pub count: NonZeroUsize,
    /// The limit on each worker's address space.
    pub memory: ByteSize,
    /// CPU time for one file, or for loading or testing custom rules.
    pub file_time: TimeSpan,
    /// CPU time for following data across a whole project.
    pub solve_time: TimeSpan,
    /// How long an unused worker is kept for its caller.
    pub idle_time: TimeSpan,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub active_reviews: NonZeroUsize,
    pub queued_reviews: usize,
    /// The files of one review, with those of its baseline.
    pub files: NonZeroUsize,
    /// What one review may hold in memory: its source code and the lowered form of it.
    pub review_size: ByteSize,
    /// From a call's arrival to its last response.
    pub review_time: TimeSpan,
    /// How long a stream may stall between two parts.
    pub stream_idle_time: TimeSpan,
    /// The cache in memory, and the command line's on disk. Zero turns them off.
    pub cache_size: ByteSize,
}

impl Config {
    /// Reads the file, if any, and then the `GLOVEBOX_REVIEWER__*` variables.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let config: Self = config::load(file, "GLOVEBOX_REVIEWER")?;
        let times = [
            ("workers.file_time", config.workers.file_time),
            ("workers.solve_time", config.workers.solve_time),
            ("workers.idle_time", config.workers.idle_time),
            ("limits.review_time", config.limits.review_time),
            ("limits.stream_idle_time", config.limits.stream_idle_time),
        ];
        let is_sensible = |time: TimeSpan| (1..=86_400_000).contains(&time.0.as_millis());
        if let Some((key, _)) = times.iter().find(|(_, time)| !is_sensible(*time)) {
            return Err(ConfigError::new(key, "must be between 1 ms and 24 hours"));
        }
        if config.workers.memory < ByteSize::mebibytes(256) {
            return Err(ConfigError::new(
                "workers.memory",
                "must be at least 256 MiB",
            ));
        }
        let counts = [
            ("workers.count", config.workers.count.get()),
            ("limits.active_reviews", config.limits.active_reviews.get()),
            ("limits.queued_reviews", config.limits.queued_reviews),
        ];
        match counts.iter().find(|(_, count)| *count > 10_000) {
            Some((key, _)) => Err(ConfigError::new(key, "must be at most 10000")),
            None => Ok(config),
        }
    }
}

impl Default for Workers {
    fn default() -> Self {
        Self {
            count: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            memory: ByteSize::mebibytes(2048),
            file_time: TimeSpan::seconds(30),
            solve_time: TimeSpan::seconds(180),
            idle_time: TimeSpan::seconds(600),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            active_reviews: const { NonZeroUsize::new(4).unwrap() },
            queued_reviews: 32,
            files: const { NonZeroUsize::new(200_000).unwrap() },
            review_size: ByteSize::mebibytes(1024),
            review_time: TimeSpan::seconds(1800),
            stream_idle_time: TimeSpan::seconds(120),
            cache_size: ByteSize::mebibytes(256),
        }
    }
}
