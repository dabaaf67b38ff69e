//! Logs, traces, metrics and probes. docs/monitoring.md describes what an operator sees.

pub mod metrics;
mod probes;
mod readiness;
mod settings;
mod thread;
mod traces;

use std::io::IsTerminal;

use tracing_subscriber::{
    EnvFilter, Layer, filter::LevelFilter, layer::SubscriberExt, util::SubscriberInitExt,
};

pub use self::{
    readiness::{set_healthy, set_started},
    settings::{LogFormat, Settings},
    traces::{call_span, flush},
};
use crate::config::ConfigError;

/// Sends this process's logs to stderr, and starts whatever else `settings` ask for.
pub fn init(settings: &Settings) -> Result<(), ConfigError> {
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    let logs = match settings.log_format {
        LogFormat::Text => logs.boxed(),
        LogFormat::Json => logs.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(logs.with_filter(log_filter(&settings.log_level)?))
        .with(traces::layer(settings)?)
        .try_init()
        .map_err(|cause| ConfigError::new("telemetry", cause))?;
    settings.listen.map_or(Ok(()), probes::start)
}

fn log_filter(level: &str) -> Result<EnvFilter, ConfigError> {
    let invalid = |cause: &dyn std::fmt::Display| ConfigError::new("telemetry.log_level", cause);
    Ok(EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .parse(level)
        .map_err(|cause| invalid(&cause))?
        // Audit checkpoints are logged at any level, because the log is their only copy outside the
        // trail.
        .add_directive(
            "glovebox_checkpoint=info"
                .parse()
                .map_err(|cause| invalid(&cause))?,
        )
        // Below this level, bollard logs request bodies.
        .add_directive("bollard=warn".parse().map_err(|cause| invalid(&cause))?))
}
