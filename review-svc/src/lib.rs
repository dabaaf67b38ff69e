//! Glovebox's reviewer service (internal: no stable API).
//!
//! A request flows one way. [`admission`] queues it, [`handlers`] validate it, [`review`] hands its
//! files to confined [`worker`] processes, and the handlers report what they found. Protobuf types
//! stop at the handlers, and no parser ever runs in this process.

mod admission;
mod allocator;
mod config;
mod disk;
mod handlers;
mod review;
pub mod rules;
pub mod worker;

use std::sync::Arc;

pub use config::Config;
pub use disk::{DiskCache, DiskCacheError};
use glovebox_common::pb::review_service_server::SERVICE_NAME;
use glovebox_runtime::server::{self, Guard, Server, ServerError};
use glovebox_runtime::{config::ConfigError, signing::SigningKey};
use handlers::clearance::Issuer;
use tonic::transport::Channel;
use worker::{Pool, Retention};

const DEFAULT_PORT: u16 = 50052;

/// Why the reviewer could not start or keep serving.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("the reviewer does not parse without confined workers: {0}")]
    Worker(#[from] worker::Failure),
}

/// Serves over mTLS until SIGTERM or SIGINT. The program's `main` must begin with
/// [`worker::run_if_worker`].
pub async fn serve(config: Config) -> Result<(), Error> {
    let server = Server::bind(&config.server, SERVICE_NAME, DEFAULT_PORT).await?;
    let pool = Pool::new(&config.workers, Retention::BetweenReviews);
    pool.check().await?;
    let issuer = Issuer::load(&config.clearance, &config.audit)?;
    let guard = Guard::open(&config.policy, &config.audit, "reviewer")?;
    let routes = handlers::routes(&config, pool.clone(), issuer, None);
    let served = server.guarded_by(&guard).serve(routes).await;
    guard.close().await;
    pool.stop_idle().await;
    Ok(served?)
}

/// A reviewer inside this process, with the `workers` and `limits` of `config`. The program's
/// `main` must begin with [`worker::run_if_worker`].
pub async fn embedded(config: Config, disk: Option<Arc<DiskCache>>) -> Result<Channel, Error> {
    let config = Config {
        workers: config.workers,
        limits: config.limits,
        ..Config::default()
    };
    let pool = Pool::new(&config.workers, Retention::OneReview);
    let key = SigningKey::ephemeral().map_err(|cause| ConfigError::new("clearance.key", cause))?;
    let issuer = Issuer::new(key, &config.clearance)?;
    let routes = handlers::routes(&config, pool, Some(issuer), disk);
    Ok(server::embed(routes))
}
