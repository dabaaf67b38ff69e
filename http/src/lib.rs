//! Serves the HTTP APIs of Judge0, Piston and SandboxFusion, as an ordinary client of the executor.
//!
//! A request passes the [`edge`], which finds its token's account and reads its body. The module of
//! its API then turns it into a [`run::Job`], and words the result as that API does.

mod access;
mod api;
mod config;
mod edge;
mod json;
mod judge0;
mod languages;
mod limits;
mod piston;
mod query;
mod run;
mod sandboxfusion;

use std::sync::Arc;

use glovebox_common::tls;
use glovebox_runtime::{
    config::ConfigError,
    http::{Connections, Listener},
    server::StopSignals,
    telemetry,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::config::Config;
use crate::{
    access::Accounts, edge::Edge, judge0::Judge0, piston::Piston, run::Runner,
    sandboxfusion::SandboxFusion,
};

/// Serves until SIGTERM or SIGINT, and then finishes the runs that have begun. Submissions that
/// still wait stay in the store.
pub async fn serve(config: Config) -> Result<(), ConfigError> {
    telemetry::init(&config.telemetry)?;
    // The client that sends callbacks takes its cryptography from the process's default.
    let _ = Arc::unwrap_or_clone(tls::provider()).install_default();
    let mut signals = StopSignals::listen().map_err(|cause| ConfigError::new("signals", cause))?;
    let (stop, tasks) = (CancellationToken::new(), TaskTracker::new());

    let runner = Arc::new(Runner::new(&config.executor, &config.limits)?);
    let accounts = Accounts::new(&config.tokens, config.anonymous.as_ref(), &config.limits)?;
    let piston = Piston::new(&config.piston, &runner, &tasks)?;
    let sandboxfusion = SandboxFusion::new(&config.sandboxfusion, &runner)?;
    let judge0 = Arc::new(Judge0::open(&config.judge0, &config.store, &runner, &stop).await?);
    let tables = [
        &judge0.languages.mappings,
        piston.languages(),
        &sandboxfusion.languages,
    ];
    accounts.check_languages(&tables.iter().flat_map(|table| table.targets()).collect())?;

    let listener = Listener::bind(config.server.listen, config.server.tls.as_ref())?;
    let routes = judge0::routes(&judge0)
        .merge(piston.into_routes())
        .merge(sandboxfusion.into_routes());
    let all_accounts = accounts.all().cloned().collect();
    let edge = Edge::new(accounts, routes, &config)?;
    judge0::start_workers(&judge0, all_accounts, &tasks);
    telemetry::set_started();
    println!("listening on {}", listener.address());

    let connections = Connections {
        most: config.limits.connections.get(),
        single_request_within: None,
    };
    tasks.spawn(listener.serve(edge.into_router(), connections, stop.clone()));
    signals.next().await;
    telemetry::set_healthy(false);
    stop.cancel();
    tasks.close();
    tokio::select! {
        () = signals.next() => {}
        () = tasks.wait() => {}
    }
    Ok(())
}
