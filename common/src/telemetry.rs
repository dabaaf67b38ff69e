//! Logs.

use std::io::IsTerminal;

use serde::Deserialize;
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use crate::config::ConfigError;

/// The `[telemetry]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A level, or `tracing` filter directives.
    pub log_level: String,
    pub log_format: LogFormat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            log_level: "info".into(),
            log_format: LogFormat::Text,
        }
    }
}

/// Sends this process's logs to stderr.
pub fn init(settings: &Settings) -> Result<(), ConfigError> {
    let invalid = |cause: &dyn std::fmt::Display| ConfigError::new("telemetry.log_level", cause);
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .parse(&settings.log_level)
        .map_err(|cause| invalid(&cause))?
        // Below this level, bollard logs request bodies.
        .add_directive("bollard=warn".parse().map_err(|cause| invalid(&cause))?);
    let builder = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    match settings.log_format {
        LogFormat::Text => builder.try_init(),
        LogFormat::Json => builder.json().flatten_event(true).try_init(),
    }
    .map_err(|cause| ConfigError::new("telemetry", cause))
}
