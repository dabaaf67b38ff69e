//! The gRPC service, with its configuration and start-up. Protobuf types and statuses stop here.

mod audit;
mod call_settings;
mod clearance;
mod client;
mod config;
mod convert;
mod convert_session;
pub mod doctor;
mod executor;
mod handlers;
mod on_demand;
mod session_call;
mod status;
mod stream;
mod validate;

use std::sync::Arc;

use glovebox_common::{
    pb::executor_service_server::{ExecutorServiceServer, SERVICE_NAME},
    units::{ByteSize, TimeSpan},
};
use glovebox_runtime::server::{self, Guard, LimitLists, ListLimits, Server};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{service::Routes, transport::Channel};

use self::{clearance::ClearanceCheck, executor::Executor, handlers::Handlers};
pub use self::{config::Config, executor::StartError};
use crate::engine::EMBEDDED_INSTANCE;

const DEFAULT_PORT: u16 = 50051;
/// Added to the largest request that any language allows. A request that is slightly too large is
/// then decoded, and its error can name its language's limit.
const DECODING_MARGIN_BYTES: usize = 1 << 20;
/// Every case of a batch has lists of its own. All the lists in a message may together be this many
/// times as long as the limit for one.
const LISTS_IN_A_MESSAGE: usize = 32;

/// Serves over mTLS until SIGTERM, and then removes every container.
pub async fn serve(config: Config) -> Result<(), StartError> {
    let server = Server::bind(&config.server, SERVICE_NAME, DEFAULT_PORT).await?;
    let clearance = ClearanceCheck::load(&config.clearance)?;
    let guard = Guard::open(&config.policy, &config.audit, "executor")?;
    // The host and port make a good instance name: they differ between running executors, and stay
    // the same across a restart.
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let executor = Executor::new(config, &format!("{host}/{}", server.address())).await?;
    executor.export_gauges();
    let shutdown = CancellationToken::new();
    let served = async {
        executor.engine.sweep().await?;
        if executor.self_test().await?.is_none() {
            tracing::warn!("no language has an image yet; `glovebox images build` makes them");
        }
        executor.keep_warm().await;
        let (health, mut engine_up) = (server.health(), executor.health.subscribe());
        let draining = health.draining();
        let _health = AbortOnDropHandle::new(tokio::spawn(async move {
            while engine_up.changed().await.is_ok() {
                let up = *engine_up.borrow_and_update();
                health.set_serving(up).await;
            }
        }));
        Ok(server
            .guarded_by(&guard)
            .serve(routes(&executor, &shutdown, draining, clearance))
            .await?)
    };
    let outcome = served.await;
    shutdown.cancel();
    executor.shut_down().await;
    guard.close().await;
    outcome
}

/// An executor that runs inside the command line's process.
pub struct Embedded {
    pub channel: Channel,
    executor: Arc<Executor>,
    shutdown: CancellationToken,
}

/// Starts an embedded executor. It keeps no container ready, since a command makes one call.
pub async fn embedded(mut config: Config) -> Result<Embedded, StartError> {
    (
        config.pool.min_ready,
        config.pool.max_ready,
        config.pool.warm,
    ) = (0, 0, Vec::new());
    config.pool.warm_live_sessions.clear();
    embedded_with_pool(config).await
}

/// Starts an embedded executor that keeps containers ready, as `config.pool` says.
pub async fn embedded_with_pool(mut config: Config) -> Result<Embedded, StartError> {
    // The only client may be piping its output to a pager, and nobody else is waiting.
    config.calls.client_stall = TimeSpan::seconds(86_400);
    config.calls.case_output = config.calls.case_output.max(ByteSize::mebibytes(1024));
    // A server's own instance name would make this one sweep that server's containers away.
    config.engine.instance = None;
    let executor = Executor::new(config, EMBEDDED_INSTANCE).await?;
    executor.engine.sweep().await?;
    executor.keep_warm().await;
    let shutdown = CancellationToken::new();
    Ok(Embedded {
        channel: server::embed(routes(
            &executor,
            &shutdown,
            shutdown.clone(),
            ClearanceCheck::default(),
        )),
        executor,
        shutdown,
    })
}

impl Embedded {
    /// Ends every call, and waits until every container is gone.
    pub async fn shut_down(self) {
        self.shutdown.cancel();
        self.executor.shut_down().await;
    }
}

fn routes(
    executor: &Arc<Executor>,
    shutdown: &CancellationToken,
    draining: CancellationToken,
    clearance: ClearanceCheck,
) -> Routes {
    let largest = executor
        .catalogue
        .all()
        .filter_map(|language| language.request_bytes);
    let largest = largest.fold(executor.config.calls.request_bytes, Ord::max);
    let handlers = Handlers {
        executor: executor.clone(),
        shutdown: shutdown.clone(),
        draining,
        clearance,
    };
    let server = ExecutorServiceServer::new(handlers)
        .max_decoding_message_size(largest.as_usize() + DECODING_MARGIN_BYTES);
    let calls = &executor.config.calls;
    let lists = ListLimits::above(calls.cases.max(calls.files), LISTS_IN_A_MESSAGE);
    Routes::new(LimitLists::new(server, lists))
}
