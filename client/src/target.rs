//! Where a service is, and how to prove who is calling.

use std::{path::PathBuf, time::Duration};

use glovebox_common::{identity, text, tls::Credentials};
use tonic::transport::Channel;

use crate::{Replicas, dial::Dialer, error::Error};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(10);

/// One of Glovebox's services.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Service {
    /// Runs code.
    Executor,
    /// Analyses code without running it.
    Reviewer,
}

/// A service's addresses, the identity it must have, and the caller's own credentials.
#[derive(Debug, Clone)]
pub struct Target {
    address: String,
    identity: String,
    credentials: Credentials,
    patience: Duration,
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
    /// `address` is `HOST:PORT`, or several with commas between. The paths name PEM files.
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
            patience: DEFAULT_PATIENCE,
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

    /// Sets the URI SAN that the server's certificate must have. Use it when that certificate was
    /// not issued by `glovebox certs`.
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

    /// The address, or addresses, as given.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Sets the retry timeout: how long [`Self::balanced`] keeps retrying a call that never
    /// started, counted from its first refusal. If the service is full, the timeout restarts
    /// whenever the service serves another of this client's calls.
    ///
    /// The default is ten seconds. With zero, each replica is still tried once. A request's own
    /// timeout always applies too.
    #[must_use]
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Spreads calls over every replica, and retries those that never started. Checks the
    /// addresses and credentials now, and connects at the first call.
    pub fn balanced(&self) -> Result<Replicas, Error> {
        Ok(Replicas::new(self.dialers()?, self.patience))
    }

    /// Connects now, to the first address that answers. The channel does not retry calls. It
    /// reconnects when the connection is lost, and reads the PEM files again each time.
    pub async fn connect(&self) -> Result<Channel, Error> {
        let mut causes = Vec::new();
        for dialer in self.dialers()? {
            match dialer.connect().await {
                Ok(channel) => return Ok(channel),
                Err(cause) => causes.push(text::error_chain(&cause)),
            }
        }
        Err(Error::Connect {
            address: self.address.clone(),
            cause: causes.join("; ").replace("transport error: ", ""),
        })
    }

    /// Checks the addresses and credentials now, and connects to the first address at the first call.
    pub fn connect_lazy(&self) -> Result<Channel, Error> {
        Ok(self.dialers()?[0].connect_lazy())
    }

    /// A dialer for each address. There is at least one.
    fn dialers(&self) -> Result<Vec<Dialer>, Error> {
        self.credentials
            .client(&self.identity)
            .map_err(|cause| Error::Credentials(cause.to_string()))?;
        let addresses = self.address.split([',', ' ']).map(str::trim);
        let dialers = addresses
            .filter(|address| !address.is_empty())
            .map(|address| Dialer::new(address, &self.credentials, &self.identity))
            .collect::<Result<Vec<_>, _>>()?;
        if dialers.is_empty() {
            return Err(Error::Address(self.address.clone()));
        }
        Ok(dialers)
    }
}

/// Trimmed, since a `client.env` that passed through Windows leaves a CR on each value.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
