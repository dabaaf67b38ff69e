//! The gRPC edge. Protobuf types and statuses stop here.

pub mod clearance;
mod convert;
mod handlers;
mod statement;
mod status;
mod stream;
mod validate;

use std::sync::Arc;

use glovebox_common::pb::executor_service_server::{ExecutorServiceServer, SERVICE_NAME};
use glovebox_runtime::server::{self, Guard, LimitLists, ListLimits, Server};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{service::Routes, transport::Channel};

use self::{clearance::Customs, handlers::Handlers};
use crate::{
    config::Config,
    engine::EMBEDDED_INSTANCE,
    executor::{Executor, StartError},
};

const DEFAULT_PORT: u16 = 50051;
/// Above the largest request, so that one slightly too large is told its language's own limit.
const DECODING_MARGIN_BYTES: usize = 1 << 20;
/// Every case of a batch has lists of its own. Together they may be as long as this many.
const LISTS_IN_A_MESSAGE: usize = 32;

/// Serves over mTLS until SIGTERM, and then removes every container.
pub async fn serve(config: Config) -> Result<(), StartError> {
    let server = Server::bind(&config.server, SERVICE_NAME, DEFAULT_PORT).await?;
    let customs = Customs::load(&config.clearance)?;
    let guard = Guard::open(&config.policy, &config.audit, "executor")?;
    // Two live executors cannot have the same host and port, and a restarted one has the same.
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let executor = Executor::new(config, &format!("{host}/{}", server.address())).await?;
    crate::metrics::watch(&executor);
    let aborted = CancellationToken::new();
    let served = async {
        executor.engine.sweep().await?;
        if executor.self_test().await?.is_none() {
            tracing::warn!("no language has an image yet; `glovebox images build` makes them");
        }
        executor.keep_warm().await;
        let (health, mut engine_up) = (server.health(), executor.engine_up.subscribe());
        let _health = AbortOnDropHandle::new(tokio::spawn(async move {
            while engine_up.changed().await.is_ok() {
                let up = *engine_up.borrow_and_update();
                health.set_serving(up).await;
            }
        }));
        Ok(server
            .guarded_by(&guard)
            .serve(routes(&executor, &aborted, customs))
            .await?)
    };
    let outcome = served.await;
    aborted.cancel();
    executor.shut_down().await;
    guard.close().await;
    outcome
}

/// An executor inside a command's own process.
pub struct Embedded {
    pub channel: Channel,
    executor: Arc<Executor>,
    aborted: CancellationToken,
}

/// Starts one. It keeps no container ready, since a command makes one call.
pub async fn embedded(mut config: Config) -> Result<Embedded, StartError> {
    (
        config.pool.min_ready,
        config.pool.max_ready,
        config.pool.warm,
    ) = (0, 0, Vec::new());
    // The one reader may be a pager, and holds up nobody else.
    config.calls.client_stall = glovebox_common::units::TimeSpan::seconds(86_400);
    // A server's own instance name would make this one sweep that server's containers away.
    config.engine.instance = None;
    let executor = Executor::new(config, EMBEDDED_INSTANCE).await?;
    executor.engine.sweep().await?;
    let aborted = CancellationToken::new();
    Ok(Embedded {
        channel: server::embed(routes(&executor, &aborted, Customs::default())),
        executor,
        aborted,
    })
}

impl Embedded {
    /// Ends every call, and waits until every container is gone.
    pub async fn shut_down(self) {
        self.aborted.cancel();
        self.executor.shut_down().await;
    }
}

fn routes(executor: &Arc<Executor>, aborted: &CancellationToken, customs: Customs) -> Routes {
    let largest = executor
        .catalogue
        .all()
        .filter_map(|language| language.request_bytes);
    let largest = largest.fold(executor.config.calls.request_bytes, Ord::max);
    let handlers = Handlers {
        executor: executor.clone(),
        aborted: aborted.clone(),
        customs,
    };
    let server = ExecutorServiceServer::new(handlers)
        .max_decoding_message_size(largest.as_usize() + DECODING_MARGIN_BYTES);
    let calls = &executor.config.calls;
    let lists = ListLimits::above(calls.cases.max(calls.files), LISTS_IN_A_MESSAGE);
    Routes::new(LimitLists::new(server, lists))
}
