//! Reviews pull requests: webhooks in, review comments out.
//!
//! A webhook is only a signal that names a pull request. It becomes a row in the [`queue`]; a
//! [`worker`] then asks the configured host what the pull request is now, and makes the host's
//! comments and status agree with a fresh review. Every step can be repeated without harm, which is
//! what lets a job survive a redelivery, a failure or a kill.

mod bridge;
mod comments;
mod config;
mod diff;
mod error;
mod hosts;
mod job;
mod mirror;
mod queue;
mod restore;
mod reviewed;
mod webhook;
mod worker;

use std::{sync::Arc, time::Duration};

use glovebox_common::tls;
use glovebox_runtime::{
    config::ConfigError,
    http::{Connections, Listener},
    server::StopSignals,
    telemetry,
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use crate::config::Config;
use crate::{bridge::Bridge, queue::WorkerKind};

/// A connection carries one delivery, and hosts give up on one after about ten seconds.
const CONNECTIONS: Connections = Connections {
    most: 256,
    single_request_within: Some(Duration::from_secs(10)),
};

/// Serves until SIGTERM or SIGINT. Unfinished jobs stay in the queue for the next start.
pub async fn serve(config: Config) -> Result<(), ConfigError> {
    telemetry::init(&config.telemetry)?;
    // The HTTP client takes its cryptography from the process's default.
    let _ = Arc::unwrap_or_clone(tls::provider()).install_default();
    let mut signals = StopSignals::listen().map_err(|cause| ConfigError::new("signals", cause))?;
    let bridge = Arc::new(Bridge::open(&config)?);
    let listener = Listener::bind(config.server.listen, config.server.tls.as_ref())?;
    telemetry::set_started();
    println!("listening on {}", listener.address());

    let stop = CancellationToken::new();
    let mut tasks = JoinSet::new();
    tasks.spawn(listener.serve(
        webhook::routes(Arc::clone(&bridge)),
        CONNECTIONS,
        stop.clone(),
    ));
    for kind in (0..config.limits.workers.get())
        .map(|_| WorkerKind::General)
        .chain([WorkerKind::RestoreOnly])
    {
        tasks.spawn(worker::run(Arc::clone(&bridge), kind, stop.clone()));
    }
    tokio::select! {
        () = signals.next() => stop.cancel(),
        _ = tasks.join_next() => return Err(ConfigError::new("bridge", "a task ended unexpectedly")),
    }
    tokio::select! {
        () = signals.next() => {}
        _ = tasks.join_all() => {}
    }
    Ok(())
}
