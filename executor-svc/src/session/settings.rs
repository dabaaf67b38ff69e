//! Limits on sessions.

use glovebox_common::units::TimeSpan;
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
