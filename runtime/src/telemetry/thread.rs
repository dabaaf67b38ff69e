//! The thread that serves probes and exports traces.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};

use crate::config::ConfigError;

/// Telemetry has a thread of its own, so that a service that is starting, flooded or stopping
/// still reports on itself.
pub(super) fn runtime() -> Result<&'static Runtime, ConfigError> {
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
