//! The configuration file, composed of each module's settings. `docs/http.md` describes each key.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use glovebox_runtime::{
    config::{self, ConfigError},
    http::TlsFiles,
    telemetry,
};
use serde::Deserialize;

use crate::{access, judge0, limits::Limits, piston, run, sandboxfusion};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub(crate) server: Server,
    pub(crate) executor: run::ExecutorSettings,
    pub(crate) store: judge0::StoreSettings,
    #[serde(default)]
    pub(crate) tokens: BTreeMap<String, access::Settings>,
    /// What a request without a token may do. If this is absent, it is refused.
    pub(crate) anonymous: Option<access::Settings>,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) judge0: judge0::Settings,
    #[serde(default)]
    pub(crate) piston: piston::Settings,
    #[serde(default)]
    pub(crate) sandboxfusion: sandboxfusion::Settings,
    #[serde(default)]
    pub(crate) telemetry: telemetry::Settings,
}

impl Config {
    /// Reads `file`, with `GLOVEBOX_HTTP__TABLE__KEY` variables laid over it.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let config: Self = config::load(file, "GLOVEBOX_HTTP")?;
        config.limits.check()?;
        Ok(config)
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
    /// The origins whose pages may call the service.
    pub cors_origins: Vec<String>,
    /// A header that may hold the token, besides the usual ones.
    pub token_header: Option<String>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 2358).into(),
            tls: None,
            cors_origins: Vec::new(),
            token_header: None,
        }
    }
}
