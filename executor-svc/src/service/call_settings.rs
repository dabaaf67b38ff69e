//! Limits on the size and duration of one call.

use glovebox_common::units::{ByteSize, TimeSpan};
use serde::Deserialize;

/// The `[calls]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallSettings {
    pub request_bytes: ByteSize,
    pub files: usize,
    pub cases: usize,
    /// How long, in all, a call may wait on a client that reads or writes slowly.
    pub client_stall: TimeSpan,
    pub batch_time: TimeSpan,
    /// The ceiling on a case's output, which is held in memory with its answer until it is judged.
    pub case_output: ByteSize,
    pub collect_files: usize,
    pub collect_bytes: ByteSize,
}

impl Default for CallSettings {
    fn default() -> Self {
        Self {
            request_bytes: ByteSize::mebibytes(32),
            files: 1000,
            cases: 10_000,
            client_stall: TimeSpan::seconds(300),
            batch_time: TimeSpan::seconds(3600),
            case_output: ByteSize::mebibytes(64),
            collect_files: 1000,
            collect_bytes: ByteSize::mebibytes(256),
        }
    }
}
