//! The bridge's configuration file. `docs/code-hosts.md` describes each key.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use glovebox_common::{
    identity,
    units::{ByteSize, TimeSpan},
};
use glovebox_runtime::{
    config::{self, ConfigError},
    http::TlsFiles,
    telemetry,
};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(crate) state_dir: PathBuf,
    #[serde(default)]
    pub(crate) server: Server,
    pub(crate) reviewer: Reviewer,
    #[serde(default)]
    pub(crate) hosts: BTreeMap<String, Host>,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) telemetry: telemetry::Settings,
}

impl Config {
    /// Reads `file`, with `GLOVEBOX_BRIDGE__TABLE__KEY` variables laid over it.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        config::load(file, "GLOVEBOX_BRIDGE")
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8480).into(),
            tls: None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reviewer {
    pub address: String,
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
    #[serde(default = "reviewer_identity")]
    pub identity: String,
}

fn reviewer_identity() -> String {
    identity::REVIEWER.to_owned()
}

/// No URL has a default: the bridge talks only to what the operator wrote down.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub kind: Kind,
    pub url: String,
    pub api_url: Option<String>,
    pub webhook_secret_file: PathBuf,
    pub token_file: Option<PathBuf>,
    pub app: Option<App>,
    pub repositories: Option<Vec<String>>,
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub allow_plain_http: bool,
    pub write_interval: Option<TimeSpan>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Github,
    Gitlab,
    #[serde(alias = "forgejo")]
    Gitea,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    pub id: u64,
    pub key_file: PathBuf,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub workers: NonZeroU32,
    pub max_comments: usize,
    pub max_attempts: NonZeroU32,
    pub retry_delay: TimeSpan,
    pub review_timeout: TimeSpan,
    pub max_repository_size: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            workers: const { NonZeroU32::new(2).unwrap() },
            max_comments: 20,
            max_attempts: const { NonZeroU32::new(12).unwrap() },
            retry_delay: TimeSpan::seconds(5),
            review_timeout: TimeSpan::seconds(20 * 60),
            max_repository_size: ByteSize::mebibytes(10 << 10),
        }
    }
}
