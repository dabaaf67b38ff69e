//! The `[judge0]` table, and the limits that a submission may set.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What a submission gets for a limit that it does not set, and the most that it may ask for.
    defaults: BTreeMap<Limit, f64>,
    maximums: BTreeMap<Limit, f64>,
    /// How many unfinished submissions a token may have, and their size in the store.
    pub max_queue_size: u32,
    pub max_queue_bytes: glovebox_common::units::ByteSize,
    pub max_submission_batch_size: u32,
    /// The largest file in an archive, in KB.
    pub max_extract_size: u32,
    pub enable_submission_delete: bool,
    /// Each is `HOST`, for the default ports, or `HOST:PORT`.
    pub callback_hosts: Vec<String>,
    pub languages: toml::Table,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            defaults: BTreeMap::new(),
            maximums: BTreeMap::new(),
            max_queue_size: 10_000,
            max_queue_bytes: glovebox_common::units::ByteSize::mebibytes(1024),
            max_submission_batch_size: 20,
            max_extract_size: 10_240,
            enable_submission_delete: false,
            callback_hosts: Vec::new(),
            languages: toml::Table::new(),
        }
    }
}

impl Settings {
    pub fn default_of(&self, limit: Limit) -> f64 {
        let built_in = limit.built_in().default.min(self.maximum_of(limit));
        self.defaults.get(&limit).copied().unwrap_or(built_in)
    }

    pub fn maximum_of(&self, limit: Limit) -> f64 {
        self.maximums
            .get(&limit)
            .copied()
            .unwrap_or(limit.built_in().maximum)
    }

    /// Judge0's words for a value outside its range.
    pub fn check(&self, limit: Limit, value: f64) -> Result<(), String> {
        let (minimum, maximum) = (limit.built_in().minimum, self.maximum_of(limit));
        if value < minimum {
            Err(format!("must be greater than or equal to {minimum}"))
        } else if value <= maximum {
            Ok(())
        } else {
            Err(format!("must be less than or equal to {maximum}"))
        }
    }
}

/// Times are in seconds, and sizes in KB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "these are Judge0's names")]
pub enum Limit {
    CpuTimeLimit,
    CpuExtraTime,
    WallTimeLimit,
    MemoryLimit,
    StackLimit,
    MaxProcessesAndOrThreads,
    MaxFileSize,
    NumberOfRuns,
}

struct BuiltIn {
    name: &'static str,
    default: f64,
    minimum: f64,
    maximum: f64,
}

impl Limit {
    pub const ALL: [Self; 8] = [
        Self::CpuTimeLimit,
        Self::CpuExtraTime,
        Self::WallTimeLimit,
        Self::MemoryLimit,
        Self::StackLimit,
        Self::MaxProcessesAndOrThreads,
        Self::MaxFileSize,
        Self::NumberOfRuns,
    ];

    pub fn name(self) -> &'static str {
        self.built_in().name
    }

    /// The others are whole numbers.
    pub fn is_time(self) -> bool {
        matches!(
            self,
            Self::CpuTimeLimit | Self::CpuExtraTime | Self::WallTimeLimit
        )
    }

    fn built_in(self) -> BuiltIn {
        let (name, default, minimum, maximum) = match self {
            Self::CpuTimeLimit => ("cpu_time_limit", 5, 0, 15),
            Self::CpuExtraTime => ("cpu_extra_time", 1, 0, 5),
            Self::WallTimeLimit => ("wall_time_limit", 10, 1, 20),
            Self::MemoryLimit => ("memory_limit", 128_000, 2048, 512_000),
            Self::StackLimit => ("stack_limit", 64_000, 0, 128_000),
            Self::MaxProcessesAndOrThreads => ("max_processes_and_or_threads", 60, 1, 120),
            Self::MaxFileSize => ("max_file_size", 1024, 0, 4096),
            Self::NumberOfRuns => ("number_of_runs", 1, 1, 20),
        };
        BuiltIn {
            name,
            default: default.into(),
            minimum: minimum.into(),
            maximum: maximum.into(),
        }
    }
}
