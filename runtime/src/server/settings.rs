//! The `[server]` table of a service's configuration.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf};

use glovebox_common::{
    identity,
    tls::Credentials,
    units::{ByteSize, TimeSpan},
};
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Port 0 takes a free one. Unset: the service's own port, on loopback.
    pub listen: Option<SocketAddr>,
    pub tls: TlsSettings,
    /// Callers that are turned away although their certificate is good. The server's own identity
    /// always is.
    pub refused_identities: Vec<String>,
    pub handshake_timeout: TimeSpan,
    pub max_connections: NonZeroU32,
    pub max_connections_per_caller: NonZeroU32,
    pub max_calls_per_connection: NonZeroU32,
    /// A policy's `concurrency` can only lower it.
    pub max_calls_per_caller: NonZeroU32,
    /// What the largest messages of one caller's calls in progress may add up to.
    pub max_request_memory_per_caller: ByteSize,
    /// After this, a connection is asked to move, so that a TCP balancer can spread it.
    pub max_connection_age: Option<TimeSpan>,
    /// How long after the signal to stop the port closes and connections are asked to move, which a
    /// TCP balancer needs. Unset: when the accepted calls have ended. Until then, calls are refused.
    pub drain_delay: Option<TimeSpan>,
    /// How long accepted calls have to end after the signal to stop.
    pub drain_timeout: TimeSpan,
}

/// PEM files. They are loaded again when they change.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Revocation lists. If set, each CA in a client's chain needs a current one.
    pub crl: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: None,
            tls: TlsSettings::default(),
            refused_identities: vec![identity::EXECUTOR.into(), identity::REVIEWER.into()],
            handshake_timeout: TimeSpan::seconds(10),
            max_connections: const { NonZeroU32::new(1024).unwrap() },
            max_calls_per_connection: const { NonZeroU32::new(256).unwrap() },
            max_connections_per_caller: const { NonZeroU32::new(512).unwrap() },
            max_calls_per_caller: const { NonZeroU32::new(1024).unwrap() },
            max_request_memory_per_caller: ByteSize::mebibytes(1024),
            max_connection_age: None,
            drain_delay: None,
            drain_timeout: TimeSpan::seconds(330),
        }
    }
}

impl TlsSettings {
    pub(super) fn credentials(&self) -> Option<Credentials> {
        let Self { ca, cert, key, .. } = self.clone();
        let complete = [&ca, &cert, &key]
            .iter()
            .all(|path| !path.as_os_str().is_empty());
        complete.then_some(Credentials { ca, cert, key })
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        [&self.ca, &self.cert, &self.key]
            .into_iter()
            .chain(&self.crl)
            .cloned()
            .collect()
    }
}
