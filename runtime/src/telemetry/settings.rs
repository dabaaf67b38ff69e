//! The `[telemetry]` table of a service's configuration.

use std::{net::SocketAddr, path::PathBuf};

use serde::Deserialize;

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
    /// The share of calls that are traced, among those whose caller sent no sampling decision.
    pub trace_ratio: f64,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}
