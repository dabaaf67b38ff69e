//! Logs, traces, metrics and probes. docs/monitoring.md describes what an operator sees.

pub mod metrics;
mod probes;
mod traces;

use std::{io::IsTerminal, net::SocketAddr, path::PathBuf, sync::OnceLock};

use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};
use tracing_subscriber::{
    EnvFilter, Layer, filter::LevelFilter, layer::SubscriberExt, util::SubscriberInitExt,
};

pub use self::{
    probes::{set_healthy, set_started},
    traces::{call_span, flush},
};
use crate::config::ConfigError;

/// The `[telemetry]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A level, or `tracing` filter directives.
    pub log_level: String,
    pub log_format: LogFormat,
    /// Serves `/metrics`, `/livez` and `/readyz` over plain HTTP. Unset: no such port.
    pub listen: Option<SocketAddr>,
    /// An OTLP/gRPC collector, as `http://HOST:PORT` or `https://HOST:PORT`. Unset: no traces.
    pub otlp_endpoint: Option<String>,
    /// The CAs that an `https` collector's certificate must chain to.
    pub otlp_ca: Option<PathBuf>,
    /// The share of calls that are traced, of those whose caller has not decided.
    pub trace_ratio: f64,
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
            listen: None,
            otlp_endpoint: None,
            otlp_ca: None,
            trace_ratio: 1.0,
        }
    }
}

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
        // The copy of the checkpoints that is held elsewhere must not depend on the level.
        .add_directive(
            "glovebox_checkpoint=info"
                .parse()
                .map_err(|cause| invalid(&cause))?,
        )
        // Below this level, bollard logs request bodies.
        .add_directive("bollard=warn".parse().map_err(|cause| invalid(&cause))?))
}

/// Telemetry has a thread of its own, so that a service that is starting, flooded or stopping
/// still reports on itself.
fn runtime() -> Result<&'static Runtime, ConfigError> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let build = || {
        Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("telemetry")
            .enable_all()
            .build()
    };
    RUNTIME
        .get_or_init(build)
        .as_ref()
        .map_err(|cause| ConfigError::new("telemetry", cause))
}
