//! How many idle containers are kept, and for how long.

use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_runtime::config::ConfigError;
use serde::Deserialize;

use crate::{
    language::Catalogue,
    sandbox::{Isolation, Shape},
};

/// The `[pool]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSettings {
    /// Languages kept ready from the start. Others are kept ready after their first use.
    pub warm: Vec<String>,
    /// Likewise, for live sessions with the default limits.
    pub warm_live_sessions: Vec<String>,
    /// Ready containers of each shape: demand moves the number between these two.
    pub min_ready: usize,
    pub max_ready: usize,
    /// Combinations of image and limits that have containers ready.
    pub max_shapes: usize,
    pub idle_timeout: TimeSpan,
    /// Containers kept for reuse keys.
    pub max_reused: usize,
    pub reuse_idle_timeout: TimeSpan,
    /// Runs or cases after which a container is destroyed.
    pub max_runs_per_container: u32,
    /// Memory for compiled programs.
    pub compile_cache: ByteSize,
}

/// The `[cells]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CellSettings {
    /// If this is off, a run that asks for a cell gets a new container.
    pub enabled: bool,
    /// Containers that wait for their caller's next run, and the memory that they may hold together.
    pub max_idle: usize,
    pub max_idle_memory: ByteSize,
    pub idle_timeout: TimeSpan,
    /// Runs or cases after which a container is replaced.
    pub max_runs_per_container: u32,
}

impl Default for CellSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            max_idle: 256,
            max_idle_memory: ByteSize::mebibytes(2048),
            idle_timeout: TimeSpan::seconds(300),
            max_runs_per_container: 10_000,
        }
    }
}

impl Default for PoolSettings {
    fn default() -> Self {
        Self {
            warm: Vec::new(),
            warm_live_sessions: Vec::new(),
            min_ready: 2,
            max_ready: 8,
            max_shapes: 16,
            idle_timeout: TimeSpan::seconds(600),
            max_reused: 64,
            reuse_idle_timeout: TimeSpan::seconds(60),
            max_runs_per_container: 1000,
            compile_cache: ByteSize::mebibytes(256),
        }
    }
}

impl PoolSettings {
    /// The fewest and the most unused containers to keep ready. One for cells serves thousands of
    /// runs, so a single spare is enough.
    pub(super) fn ready_bounds(&self, shape: &Shape) -> (usize, usize) {
        match shape.isolation {
            Isolation::Container => (self.min_ready, self.max_ready),
            Isolation::Cell => (self.min_ready.min(1), self.max_ready.min(1)),
        }
    }

    pub(crate) fn check_sizes(&self) -> Result<(), ConfigError> {
        if self.min_ready > self.max_ready {
            return Err(ConfigError::new(
                "pool.min_ready",
                "it is above pool.max_ready",
            ));
        }
        Ok(())
    }

    pub(crate) fn check_languages(&self, catalogue: &Catalogue) -> Result<(), ConfigError> {
        for (key, names) in [
            ("pool.warm", &self.warm),
            ("pool.warm_live_sessions", &self.warm_live_sessions),
        ] {
            if let Some(name) = names.iter().find(|name| catalogue.find(name).is_none()) {
                return Err(ConfigError::new(key, format!("`{name}` is not a language")));
            }
        }
        Ok(())
    }
}
