//! How the executor reaches its Docker engine.

use std::path::PathBuf;

use glovebox_common::units::TimeSpan;
use serde::Deserialize;

/// The `[engine]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineSettings {
    /// Unset: `DOCKER_HOST`, or else the current Docker context's, or else the usual socket.
    pub host: Option<String>,
    /// A directory with `ca.pem`, `cert.pem` and `key.pem`, for an engine that speaks TLS.
    pub certificates: Option<PathBuf>,
    /// The OCI runtime, such as `runsc`. Unset: the engine's default.
    pub runtime: Option<String>,
    /// Labels this executor's containers, which it removes when it starts. Unset: the host's name
    /// and the port. Executors that share an engine must differ in it.
    pub instance: Option<String>,
    /// How long the engine, or a supervisor, may take to answer.
    pub timeout: TimeSpan,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            host: None,
            certificates: None,
            runtime: None,
            instance: None,
            timeout: TimeSpan::seconds(30),
        }
    }
}
