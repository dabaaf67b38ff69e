//! What both services do around their handlers: mTLS, policy, health, reflection and a graceful stop.

mod accept;
mod bodies;
mod connection;
mod edge;
mod embedded;
mod guard;
mod lists;
mod settings;

use std::{io::Write, net::SocketAddr, sync::Arc, time::Duration};

use glovebox_common::{
    pb,
    tls::{ServerTls, TlsError},
};
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    sync::{Mutex, watch},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::service::Routes;
use tonic_health::{ServingStatus, server::HealthReporter};

pub use self::{
    embedded::embed,
    guard::{Call, Guard},
    lists::{LimitLists, ListLimits},
    settings::{Settings, TlsSettings},
};
use crate::reload::Watched;

/// Finds peers that vanished without closing their connection.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
/// Room for one request to arrive at full speed, and for a connection's requests not to starve.
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;

/// Why a server could not start or keep serving.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("server.tls needs `ca`, `cert` and `key`; `glovebox certs init` makes them")]
    NoCredentials,
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        address: SocketAddr,
        cause: std::io::Error,
    },
    #[error("cannot handle signals: {0}")]
    Signals(std::io::Error),
    #[error("cannot describe the contract for reflection: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
    #[error("the server failed: {0}")]
    Transport(#[from] tonic::transport::Error),
}

/// A bound port that does not serve yet.
pub struct Server {
    settings: Settings,
    listener: TcpListener,
    address: SocketAddr,
    tls: Arc<Watched<ServerTls>>,
    health: Health,
    guard: Guard,
}

/// What the standard health service says of this server.
#[derive(Clone)]
pub struct Health {
    reporter: HealthReporter,
    service: &'static str,
    draining: CancellationToken,
    /// Locked while the status is set, so that an older update cannot overwrite a newer one.
    causes: Arc<Mutex<Causes>>,
}

/// Why a server may not be serving.
#[derive(Default)]
struct Causes {
    service_failing: bool,
    audit_failing: bool,
}

impl Server {
    /// Loads the certificates and binds the port. `service` is the gRPC service's full name, and
    /// `default_port` is used on loopback when the settings name no address.
    pub async fn bind(
        settings: &Settings,
        service: &'static str,
        default_port: u16,
    ) -> Result<Self, ServerError> {
        let credentials = settings
            .tls
            .credentials()
            .ok_or(ServerError::NoCredentials)?;
        let crl = settings.tls.crl.clone();
        let load = move || credentials.server(crl.as_deref());
        let tls = Arc::new(Watched::new("the TLS files", settings.tls.files(), load)?);

        raise_descriptor_limit();
        let address = settings
            .listen
            .unwrap_or(([127, 0, 0, 1], default_port).into());
        let listen_error = |cause| ServerError::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(listen_error)?;
        let address = listener.local_addr().map_err(listen_error)?;
        let health = Health {
            reporter: HealthReporter::new(),
            service,
            draining: CancellationToken::new(),
            causes: Arc::default(),
        };
        health.set_serving(true).await;
        Ok(Self {
            settings: settings.clone(),
            listener,
            address,
            tls,
            health,
            guard: Guard::default(),
        })
    }

    /// Puts every call under `guard`'s policy and into its audit trail.
    #[must_use]
    pub fn guarded_by(mut self, guard: &Guard) -> Self {
        self.guard = guard.clone();
        self
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Prints `listening on ADDRESS` to stdout and serves `routes` until SIGTERM or SIGINT. Then it
    /// refuses new calls, and returns when the accepted ones have ended or their time is up, or at
    /// a second signal.
    pub async fn serve(self, routes: Routes) -> Result<(), ServerError> {
        let Self {
            settings,
            listener,
            address,
            tls,
            health,
            guard,
        } = self;
        let served = tls.clone();
        crate::telemetry::metrics::watch_certificate(move || served.current().subject.expires);
        let mut signals = StopSignals::listen()?;
        let routes = with_standard_services(routes, &health)?;
        let incoming = accept::connections(listener, tls.clone(), &settings, guard.audit.clone());
        let _audit_watch = guard
            .audit
            .writable()
            .map(|writable| health.follow_audit(writable));
        let edge = edge::EdgeLayer::new(tls, &settings, health.draining.clone(), guard);
        let calls = edge.calls();

        let mut builder = tonic::transport::Server::builder()
            .max_concurrent_streams(settings.max_calls_per_connection.get())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL));
        if let Some(age) = settings.max_connection_age {
            builder = builder.max_connection_age(age.0);
        }
        let drain = async {
            health.draining.cancelled().await;
            // Keep the port open while calls drain. A refusal tells a client that its call never
            // started, and a closed port does not.
            calls.close();
            match settings.drain_delay {
                Some(delay) => tokio::time::sleep(delay.0).await,
                None => calls.wait().await,
            }
            health.end_watches().await;
        };
        let overdue = async {
            signals.next().await;
            tracing::info!("draining: new calls are refused");
            health.begin_drain().await;
            let _ = tokio::time::timeout(settings.drain_timeout.0, signals.next()).await;
        };
        crate::telemetry::set_started();
        // A closed stdout only means that nobody is waiting for the address.
        let _ = writeln!(std::io::stdout(), "listening on {address}");
        tracing::info!(%address, service = health.service, "serving");
        let router = builder.layer(edge).add_routes(routes);
        tokio::select! {
            served = router.serve_with_incoming_shutdown(incoming, drain) => served?,
            () = overdue => tracing::warn!("stopping without waiting for open connections"),
        }
        crate::telemetry::flush();
        Ok(())
    }
}

impl Health {
    /// Reports whether the service can do its work. Once draining has begun, it never can.
    pub async fn set_serving(&self, serving: bool) {
        self.update(|causes| causes.service_failing = !serving)
            .await;
    }

    /// Cancelled when the server begins to drain. A call that could last for ever must end then.
    pub fn draining(&self) -> CancellationToken {
        self.draining.clone()
    }

    fn follow_audit(&self, mut writable: watch::Receiver<bool>) -> AbortOnDropHandle<()> {
        let health = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            while writable.changed().await.is_ok() {
                let failing = !*writable.borrow_and_update();
                health.update(|causes| causes.audit_failing = failing).await;
            }
        }))
    }

    async fn update(&self, change: impl FnOnce(&mut Causes)) {
        let mut causes = self.causes.lock().await;
        change(&mut causes);
        let failing = causes.service_failing || causes.audit_failing;
        let status = if !failing && !self.draining.is_cancelled() {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        };
        crate::telemetry::set_healthy(status == ServingStatus::Serving);
        for name in ["", self.service] {
            self.reporter.set_service_status(name, status).await;
        }
    }

    async fn begin_drain(&self) {
        self.draining.cancel();
        self.set_serving(false).await;
    }

    /// A health watch never ends by itself, and would hold up the stop.
    async fn end_watches(&self) {
        for name in ["", self.service] {
            self.reporter.clone().clear_service_status(name).await;
        }
    }
}

/// Receives each SIGTERM and SIGINT that arrives after it is created.
pub struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    pub fn listen() -> Result<Self, ServerError> {
        Ok(Self {
            terminate: signal(SignalKind::terminate()).map_err(ServerError::Signals)?,
            interrupt: signal(SignalKind::interrupt()).map_err(ServerError::Signals)?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// The usual soft limit of 1024 is below what `max_connections` and unfinished handshakes may take.
pub(crate) fn raise_descriptor_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

fn with_standard_services(routes: Routes, health: &Health) -> Result<Routes, ServerError> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(pb::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name(health.service)
            .with_service_name("grpc.health.v1.Health")
    };
    let checks = tonic_health::server::HealthService::from_health_reporter(health.reporter.clone());
    Ok(routes
        .add_service(tonic_health::pb::health_server::HealthServer::new(checks))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
}
