//! The socket that code hosts, and anyone else who finds it, connect to.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::Router;
use glovebox_common::tls;
use glovebox_runtime::config::ConfigError;
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::config;

const MAX_CONNECTIONS: usize = 256;
/// A connection carries one delivery, and hosts give up on one after about this long.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(settings: &config::Server) -> Result<Self, ConfigError> {
        let tls = settings.tls.as_ref().map(acceptor).transpose();
        let tls = tls.map_err(|cause| ConfigError::new("server.tls", cause))?;
        let unusable =
            |cause| ConfigError::new(format!("server.listen {}", settings.listen), cause);
        let socket = TcpListener::bind(settings.listen).await.map_err(unusable)?;
        let address = socket.local_addr().map_err(unusable)?;
        Ok(Self {
            socket,
            address,
            tls,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then finishes the deliveries that have begun.
    pub async fn serve(self, routes: Router, stop: CancellationToken) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < MAX_CONNECTIONS => {
                    let Ok((socket, _)) = accepted else {
                        tokio::time::sleep(ACCEPT_RETRY).await;
                        continue;
                    };
                    let serving = connection(socket, self.tls.clone(), routes.clone());
                    connections.spawn(tokio::time::timeout(CONNECTION_TIMEOUT, serving));
                }
            }
        }
        drop(self.socket);
        while connections.join_next().await.is_some() {}
    }
}

async fn connection(socket: TcpStream, tls: Option<TlsAcceptor>, routes: Router) {
    match tls {
        None => answer(socket, routes).await,
        Some(tls) => match tls.accept(socket).await {
            Ok(stream) => answer(stream, routes).await,
            Err(cause) => tracing::debug!(%cause, "a TLS handshake failed"),
        },
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let service = TowerToHyperService::new(routes);
    let serving = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(cause) = serving.await {
        tracing::debug!(%cause, "a connection failed");
    }
}

fn acceptor(files: &config::ServerTls) -> Result<TlsAcceptor, tls::TlsError> {
    let key = tls::read_pem::<PrivateKeyDer>(&files.key)?.swap_remove(0);
    let config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(tls::read_pem(&files.cert)?, key)?;
    Ok(Arc::new(config).into())
}
