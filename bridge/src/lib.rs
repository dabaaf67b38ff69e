//! Reviews pull requests: webhooks in, review comments out.
//!
//! A webhook is only a signal that names a pull request. It becomes a row in the [`queue`]; a
//! [`worker`] then asks the configured host what the pull request is now, and makes the host's
//! comments and status agree with a fresh review. Every step can be repeated without harm, which is
//! what lets a job survive a redelivery, a failure or a kill.

mod comments;
mod config;
mod diff;
mod error;
mod hosts;
mod job;
mod listener;
mod mirror;
mod queue;
mod restore;
mod webhook;
mod worker;

use std::{collections::BTreeMap, sync::Arc};

pub use config::Config;
use glovebox_client::{Replicas, Service, Target};
use glovebox_common::tls;
use glovebox_runtime::{config::ConfigError, server::StopSignals, telemetry};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{
    hosts::Site,
    listener::Listener,
    mirror::Mirrors,
    queue::{Lane, Queue},
};

/// What the webhook handler and the workers share.
struct Bridge {
    sites: BTreeMap<String, Site>,
    queue: Queue,
    mirrors: Mirrors,
    reviewer: Replicas,
    limits: config::Limits,
}

/// Serves until SIGTERM or SIGINT. Unfinished jobs stay in the queue for the next start.
pub async fn serve(config: Config) -> Result<(), ConfigError> {
    telemetry::init(&config.telemetry)?;
    // The HTTP client takes its cryptography from the process's default.
    let _ = Arc::unwrap_or_clone(tls::provider()).install_default();
    let mut signals = StopSignals::listen().map_err(|cause| ConfigError::new("signals", cause))?;
    let bridge = Arc::new(Bridge::open(&config)?);
    let listener = Listener::bind(&config.server).await?;
    telemetry::set_started();
    println!("listening on {}", listener.address());

    let stop = CancellationToken::new();
    let mut tasks = JoinSet::new();
    tasks.spawn(listener.serve(webhook::routes(Arc::clone(&bridge)), stop.clone()));
    for lane in (0..config.limits.workers.get())
        .map(|_| Lane::Any)
        .chain([Lane::Quick])
    {
        tasks.spawn(worker::run(Arc::clone(&bridge), lane, stop.clone()));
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

impl Bridge {
    fn open(config: &Config) -> Result<Self, ConfigError> {
        if config.hosts.is_empty() {
            return Err(ConfigError::new(
                "hosts",
                "add a table such as [hosts.github]",
            ));
        }
        let site = |(name, host): (&String, _)| Ok((name.clone(), Site::new(name, host)?));
        let sites = config
            .hosts
            .iter()
            .map(site)
            .collect::<Result<_, ConfigError>>()?;

        let config::Reviewer {
            address,
            ca,
            cert,
            key,
            identity,
        } = &config.reviewer;
        let target = Target::new(Service::Reviewer, address, ca, cert, key).identity(identity);
        let reviewer = target
            .balanced()
            .map_err(|cause| ConfigError::new("reviewer", cause))?;

        let state =
            |cause: &dyn std::fmt::Display| ConfigError::new(config.state_dir.display(), cause);
        let queue = Queue::open(&config.state_dir).map_err(|cause| state(&cause))?;
        queue
            .hold_interrupted(config.limits.retry_delay.0)
            .map_err(|cause| state(&cause))?;
        let mirrors = Mirrors::open(&config.state_dir, config.limits.max_repository_size);
        let mirrors = mirrors.map_err(|cause| state(&cause))?;
        Ok(Self {
            sites,
            queue,
            mirrors,
            reviewer,
            limits: config.limits.clone(),
        })
    }
}
