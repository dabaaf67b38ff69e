//! Opens mTLS connections to one address.

use std::{io, sync::Arc, time::Duration};

use glovebox_common::tls::Credentials;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::{io::AsyncBufReadExt, net::TcpStream};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tonic::transport::{Channel, Endpoint, Uri};

use crate::error::Error;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
/// Room for each of a server's 256 calls on a connection to fill its own window of 2 MiB, so that
/// a stream which nobody reads does not stop the others.
const CONNECTION_WINDOW: u32 = 512 << 20;

type Connection = TokioIo<TlsStream<TcpStream>>;

#[derive(Debug, Clone)]
pub(crate) struct Dialer {
    /// The address that the socket connects to.
    address: String,
    /// The host name that the server's certificate must be valid for.
    name: ServerName<'static>,
    endpoint: Endpoint,
    credentials: Credentials,
    identity: String,
}

impl Dialer {
    pub(crate) fn new(
        address: &str,
        credentials: &Credentials,
        identity: &str,
    ) -> Result<Self, Error> {
        let invalid = || Error::Address(address.to_owned());
        // The scheme is `http` because the connector below does the TLS, not tonic.
        let endpoint = Endpoint::from_shared(format!("http://{address}"))
            .ok()
            .filter(|endpoint| {
                endpoint.uri().port().is_some() && !address.contains(['/', '@', '?', '#'])
            })
            .ok_or_else(invalid)?;
        let host = endpoint
            .uri()
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        Ok(Self {
            address: address.to_owned(),
            name: ServerName::try_from(host.to_owned()).map_err(|_| invalid())?,
            endpoint: endpoint
                .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
                .initial_connection_window_size(CONNECTION_WINDOW),
            credentials: credentials.clone(),
            identity: identity.to_owned(),
        })
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// The address as it was given, which may be a name.
    pub(crate) fn label(&self) -> &str {
        self.endpoint
            .uri()
            .authority()
            .map_or(&self.address, |authority| authority.as_str())
    }

    /// Dials `address` instead, and expects the same name in the certificate.
    pub(crate) fn via(&self, address: String) -> Self {
        Self {
            address,
            ..self.clone()
        }
    }

    pub(crate) async fn connect(&self) -> Result<Channel, tonic::transport::Error> {
        self.endpoint.connect_with_connector(self.connector()).await
    }

    pub(crate) fn connect_lazy(&self) -> Channel {
        self.endpoint.connect_with_connector_lazy(self.connector())
    }

    fn connector(
        &self,
    ) -> impl tower::Service<Uri, Response = Connection, Error = io::Error, Future: Send> + Send + use<>
    {
        let dialer = Arc::new(self.clone());
        tower::service_fn(move |_: Uri| {
            let dialer = dialer.clone();
            async move { tokio::time::timeout(CONNECT_TIMEOUT, dialer.open()).await? }
        })
    }

    async fn open(&self) -> io::Result<Connection> {
        let socket = TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        let config = self
            .credentials
            .client(&self.identity)
            .map_err(io::Error::other)?;
        let tls = TlsConnector::from(Arc::new(config));
        let mut stream = tls.connect(self.name.clone(), socket).await?;
        // In TLS 1.3 the client finishes the handshake before the server has checked its
        // certificate. Wait for the server's HTTP/2 settings, so that a refused certificate or a
        // closing port is a failure to connect, and not a call that may have started.
        if stream.fill_buf().await?.is_empty() {
            return Err(io::Error::other("the server closed the connection"));
        }
        Ok(TokioIo::new(stream))
    }
}
