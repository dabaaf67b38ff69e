//! Limits on sessions and their snapshots.

use std::path::PathBuf;

use glovebox_common::units::{ByteSize, TimeSpan};
use serde::Deserialize;

/// The `[sessions]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSettings {
    pub per_caller: usize,
    pub idle_timeout: TimeSpan,
    pub max_idle_timeout: TimeSpan,
    /// Where clients reach this executor in particular, when there are several.
    pub executor_address: String,
}

impl Default for SessionSettings {
    fn default() -> Self {
        Self {
            per_caller: 16,
            idle_timeout: TimeSpan::seconds(600),
            max_idle_timeout: TimeSpan::seconds(86_400),
            executor_address: String::new(),
        }
    }
}

/// The `[snapshots]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotSettings {
    pub directory: PathBuf,
    /// What all snapshots may take together.
    pub size: ByteSize,
    pub per_caller: usize,
    pub size_per_caller: ByteSize,
    pub lifetime: TimeSpan,
    pub max_lifetime: TimeSpan,
}

impl Default for SnapshotSettings {
    fn default() -> Self {
        Self {
            // /tmp is often held in memory.
            directory: "/var/tmp".into(),
            size: ByteSize::mebibytes(8192),
            per_caller: 256,
            size_per_caller: ByteSize::mebibytes(4096),
            lifetime: TimeSpan::seconds(86_400),
            max_lifetime: TimeSpan::seconds(7 * 86_400),
        }
    }
}
