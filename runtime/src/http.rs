//! An HTTP/1.1 socket with optional TLS, for the services that clients reach without a certificate.

use std::{net::SocketAddr, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use axum::Router;
use glovebox_common::tls;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde::Deserialize;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::{config::ConfigError, reload::Watched, server::raise_descriptor_limit};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection may go without a whole request head. It is longer than the minute for which
/// proxies commonly keep an idle connection, so that they close it first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a client may take none of a response before the kernel closes its connection.
const STALL_TIMEOUT_MS: u32 = 60_000;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// A training loop opens hundreds of connections in the same instant.
const BACKLOG: u32 = 4096;

/// A `server.tls` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Connections {
    /// Further ones wait to be accepted.
    pub most: usize,
    /// If set, a connection carries one request, and lasts at most this long.
    pub single_request_within: Option<Duration>,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Watched<ServerConfig>>,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<&TlsFiles>) -> Result<Self, ConfigError> {
        let watch = |files: &TlsFiles| {
            let (files, paths) = (files.clone(), vec![files.cert.clone(), files.key.clone()]);
            Watched::new("the TLS files", paths, move || server_config(&files))
        };
        let tls = tls.map(watch).transpose();
        let tls = tls.map_err(|cause| ConfigError::new("server.tls", cause))?;
        raise_descriptor_limit();
        let unusable = |cause| ConfigError::new(format!("server.listen {address}"), cause);
        let socket = listen(address).map_err(unusable)?;
        Ok(Self {
            address: socket.local_addr().map_err(unusable)?,
            socket,
            tls,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then finishes the requests that have begun.
    pub async fn serve(self, routes: Router, limits: Connections, stop: CancellationToken) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < limits.most => {
                    let Ok((socket, _)) = accepted else {
                        tokio::time::sleep(ACCEPT_RETRY).await;
                        continue;
                    };
                    let connection = Connection {
                        routes: routes.clone(),
                        keep_alive: limits.single_request_within.is_none(),
                        stop: stop.clone(),
                    };
                    let serving = connection.serve(socket, self.tls.as_ref().map(Watched::current));
                    let lifetime = limits.single_request_within.unwrap_or(Duration::MAX);
                    connections.spawn(timeout(lifetime, serving));
                    if connections.len() == limits.most {
                        tracing::warn!(limit = limits.most, "new connections wait, as the limit is reached");
                    }
                }
            }
        }
        drop(self.socket);
        while connections.join_next().await.is_some() {}
    }
}

struct Connection {
    routes: Router,
    keep_alive: bool,
    stop: CancellationToken,
}

impl Connection {
    async fn serve(self, socket: TcpStream, tls: Option<Arc<ServerConfig>>) {
        let _ = socket.set_nodelay(true);
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&socket, STALL_TIMEOUT_MS);
        let Some(tls) = tls else {
            return self.answer(socket).await;
        };
        match timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(socket)).await {
            Ok(Ok(stream)) => self.answer(stream).await,
            Ok(Err(cause)) => tracing::debug!(%cause, "a TLS handshake failed"),
            Err(_) => tracing::debug!("a TLS handshake timed out"),
        }
    }

    async fn answer(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let mut serving = pin!(
            http1::Builder::new()
                .keep_alive(self.keep_alive)
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_TIMEOUT)
                .serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.routes))
                .with_upgrades()
        );
        let served = tokio::select! {
            served = &mut serving => served,
            () = self.stop.cancelled(), if self.keep_alive => {
                serving.as_mut().graceful_shutdown();
                serving.await
            }
        };
        if let Err(cause) = served {
            tracing::debug!(%cause, "a connection failed");
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn server_config(files: &TlsFiles) -> Result<ServerConfig, tls::TlsError> {
    let key = tls::read_pem::<PrivateKeyDer>(&files.key)?.swap_remove(0);
    Ok(ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(tls::read_pem(&files.cert)?, key)?)
}
