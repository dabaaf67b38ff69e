//! The `[audit]` table of a service's configuration.

use std::path::PathBuf;

use glovebox_common::units::{ByteSize, TimeSpan};
use serde::Deserialize;

/// The `[audit]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A directory that no other process writes to. Unset: nothing is recorded.
    pub dir: Option<PathBuf>,
    /// The Ed25519 key that signs the records.
    pub key: Option<PathBuf>,
    /// The size at which a new file is begun.
    pub file_size: ByteSize,
    /// How often a checkpoint and the counts are written, if anything has happened.
    pub checkpoint_interval: TimeSpan,
    /// A caller's refusals past this many in one interval are counted, not recorded singly.
    pub refusals_per_interval: u32,
    pub retain_source: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dir: None,
            key: None,
            file_size: ByteSize::mebibytes(16),
            checkpoint_interval: TimeSpan::seconds(10),
            refusals_per_interval: 200,
            retain_source: false,
        }
    }
}
