//! Where a service is, and how to prove who is calling.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use glovebox_common::{identity, text, tls::Credentials};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tonic::transport::{Channel, Endpoint, Uri};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);

/// Why a service cannot be reached.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{missing} must be set when {address_variable} is")]
    MissingVariable {
        missing: &'static str,
        address_variable: &'static str,
    },
    #[error("{} is not an address of the form HOST:PORT", text::quote(.0))]
    Address(String),
    #[error("{0}")]
    Credentials(String),
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: String },
}

/// One of Glovebox's services.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Service {
    Executor,
    Reviewer,
}

/// A service's address, the identity it must have, and the caller's own credentials.
#[derive(Debug, Clone)]
pub struct Target {
    address: String,
    identity: String,
    credentials: Credentials,
}

impl Service {
    /// The environment variable that holds the service's address.
    pub fn address_variable(self) -> &'static str {
        match self {
            Self::Executor => "GLOVEBOX_EXECUTOR",
            Self::Reviewer => "GLOVEBOX_REVIEWER",
        }
    }

    fn default_identity(self) -> &'static str {
        match self {
            Self::Executor => identity::EXECUTOR,
            Self::Reviewer => identity::REVIEWER,
        }
    }
}

impl Target {
    /// `address` is `HOST:PORT`, and the paths name PEM files.
    pub fn new(
        service: Service,
        address: impl Into<String>,
        ca: impl Into<PathBuf>,
        cert: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        Self {
            address: address.into(),
            identity: service.default_identity().to_owned(),
            credentials: Credentials {
                ca: ca.into(),
                cert: cert.into(),
                key: key.into(),
            },
        }
    }

    /// Reads `GLOVEBOX_EXECUTOR` or `GLOVEBOX_REVIEWER`, then `GLOVEBOX_CA`, `GLOVEBOX_CERT` and
    /// `GLOVEBOX_KEY`. The address variable's name with `_IDENTITY` added sets [`Self::identity`].
    /// Gives `None` when no address is set.
    pub fn from_env(service: Service) -> Result<Option<Self>, Error> {
        let address_variable = service.address_variable();
        let Some(address) = variable(address_variable) else {
            return Ok(None);
        };
        let path = |missing| {
            variable(missing).ok_or(Error::MissingVariable {
                missing,
                address_variable,
            })
        };
        let (ca, cert, key) = (
            path("GLOVEBOX_CA")?,
            path("GLOVEBOX_CERT")?,
            path("GLOVEBOX_KEY")?,
        );
        let target = Self::new(service, address, ca, cert, key);
        Ok(Some(
            match variable(&format!("{address_variable}_IDENTITY")) {
                Some(identity) => target.identity(identity),
                None => target,
            },
        ))
    }

    /// Expects this URI SAN of the server, where its certificate is not from `glovebox certs`.
    #[must_use]
    pub fn identity(mut self, identity: impl Into<String>) -> Self {
        self.identity = identity.into();
        self
    }

    /// The same service and credentials at another address.
    #[must_use]
    pub fn at(mut self, address: impl Into<String>) -> Self {
        self.address = address.into();
        self
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Connects now. The channel reconnects when it must, reading the PEM files afresh each time.
    pub async fn connect(&self) -> Result<Channel, Error> {
        let connecting = self.endpoint()?;
        connecting
            .connect_with_connector(self.connector())
            .await
            .map_err(|cause| Error::Connect {
                address: self.address.clone(),
                cause: text::error_chain(&cause).replace("transport error: ", ""),
            })
    }

    /// Checks the address and credentials now, and connects at the first call.
    pub fn connect_lazy(&self) -> Result<Channel, Error> {
        Ok(self
            .endpoint()?
            .connect_with_connector_lazy(self.connector()))
    }

    fn endpoint(&self) -> Result<Endpoint, Error> {
        self.tls()?;
        // The scheme is `http` because the connector below does the TLS, not tonic.
        let endpoint = Endpoint::from_shared(format!("http://{}", self.address))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some() && !self.address.contains('/'))
            .ok_or_else(|| Error::Address(self.address.clone()))?;
        Ok(endpoint
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE_INTERVAL))
    }

    fn tls(&self) -> Result<TlsConnector, Error> {
        match self.credentials.client(&self.identity) {
            Ok(config) => Ok(Arc::new(config).into()),
            Err(cause) => Err(Error::Credentials(cause.to_string())),
        }
    }

    fn connector(
        &self,
    ) -> impl tower::Service<
        Uri,
        Response = TokioIo<TlsStream<TcpStream>>,
        Error = io::Error,
        Future: Send,
    > + Send
    + use<> {
        let target = self.clone();
        tower::service_fn(move |uri: Uri| {
            let target = target.clone();
            async move {
                let host = uri
                    .host()
                    .unwrap_or_default()
                    .trim_matches(['[', ']'])
                    .to_owned();
                let name = ServerName::try_from(host).map_err(io::Error::other)?;
                let socket = TcpStream::connect(&target.address).await?;
                socket.set_nodelay(true)?;
                let tls = target.tls().map_err(io::Error::other)?;
                Ok(TokioIo::new(tls.connect(name, socket).await?))
            }
        })
    }
}

/// Trimmed, since a `client.env` that passed through Windows leaves a CR on each value.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
