//! The executor's configuration. docs/configuration.md describes every key.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_runtime::{
    audit,
    config::{self, ConfigError},
    policy, server, telemetry,
};
use serde::Deserialize;

use crate::{
    language::Catalogue, limits::LimitChoices, sandbox::NetworkSettings, util::host_cores,
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: server::Settings,
    pub telemetry: telemetry::Settings,
    pub policy: policy::Settings,
    pub audit: audit::Settings,
    pub(crate) clearance: crate::service::clearance::Settings,
    pub engine: EngineSettings,
    pub admission: AdmissionSettings,
    pub pool: PoolSettings,
    /// The most that a request may ask for.
    pub(crate) ceilings: LimitChoices,
    pub calls: CallSettings,
    pub sessions: SessionSettings,
    pub images: ImageSettings,
    pub(crate) networks: BTreeMap<String, NetworkSettings>,
    /// Laid over the built-in languages.
    languages: toml::Table,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineSettings {
    /// Unset: `DOCKER_HOST`, or else the current Docker context's, or else the usual socket.
    pub host: Option<String>,
    /// A directory with `ca.pem`, `cert.pem` and `key.pem`, for an engine that speaks TLS.
    pub certificates: Option<PathBuf>,
    /// The OCI runtime, such as `runsc`. Unset: the engine's default.
    pub runtime: Option<String>,
    /// Labels this executor's containers, which it removes when it starts. Unset: the host's name
    /// and the port. Executors that share an engine must differ in it.
    pub instance: Option<String>,
    /// How long the engine, or a supervisor, may take to answer.
    pub timeout: TimeSpan,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdmissionSettings {
    /// Calls that run at once.
    pub slots: NonZeroUsize,
    /// Compilers that run at once.
    pub compile_slots: NonZeroUsize,
    /// Calls that wait for a slot.
    pub queue: usize,
    pub queue_timeout: TimeSpan,
    /// What the memory limits of all runs and sessions may add up to. Unset: 75% of the engine's.
    pub memory: Option<ByteSize>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSettings {
    /// Languages kept ready from the start. Others are after their first use.
    pub warm: Vec<String>,
    /// Ready containers of each shape: demand moves the number between these two.
    pub min_ready: usize,
    pub max_ready: usize,
    /// Combinations of image and limits that have containers ready.
    pub max_shapes: usize,
    pub idle_timeout: TimeSpan,
    /// Containers kept for reuse keys.
    pub max_reused: usize,
    pub reuse_idle_timeout: TimeSpan,
    /// Runs or cases after which a container is destroyed.
    pub max_runs_per_container: u32,
    /// Memory for compiled programs.
    pub compile_cache: ByteSize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallSettings {
    pub request_bytes: ByteSize,
    pub files: usize,
    pub cases: usize,
    /// How long, in all, a call may wait on a client that reads or writes slowly.
    pub client_stall: TimeSpan,
    pub batch_time: TimeSpan,
    pub collect_files: usize,
    pub collect_bytes: ByteSize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSettings {
    pub per_caller: usize,
    pub idle_timeout: TimeSpan,
    pub max_idle_timeout: TimeSpan,
    /// Where clients reach this executor in particular, when there are several.
    pub executor_address: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSettings {
    /// What the images are built on.
    pub base: String,
    /// The Debian release that stands in for `base` where no registry answers.
    suite: Option<String>,
    /// Whether an update pulls `base`, and a language's own `image`, again.
    pub pull_on_update: bool,
    /// Images are tagged `PREFIX/LANGUAGE`.
    pub prefix: String,
}

impl Config {
    /// Reads `file`, if any, and the `GLOVEBOX_EXECUTOR__*` variables.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let config: Self = config::load(file, "GLOVEBOX_EXECUTOR")?;
        config.catalogue()?;
        for (name, network) in &config.networks {
            network
                .check()
                .map_err(|cause| ConfigError::new(format!("networks.{name}"), cause))?;
        }
        if config.pool.min_ready > config.pool.max_ready {
            return Err(ConfigError::new(
                "pool.min_ready",
                "it is above pool.max_ready",
            ));
        }
        Ok(config)
    }

    pub fn has_networks(&self) -> bool {
        !self.networks.is_empty()
    }

    pub fn catalogue(&self) -> Result<Catalogue, ConfigError> {
        let catalogue = Catalogue::new(self.languages.clone(), &self.images.prefix)?;
        match self
            .pool
            .warm
            .iter()
            .find(|name| catalogue.find(name).is_none())
        {
            Some(name) => Err(ConfigError::new(
                "pool.warm",
                format!("`{name}` is not a language"),
            )),
            None => Ok(catalogue),
        }
    }
}

impl ImageSettings {
    /// Unless the operator has named a release, only Debian's own image has a stand-in.
    pub(crate) fn suite(&self) -> Option<&str> {
        let tag = self
            .base
            .trim_start_matches("docker.io/")
            .trim_start_matches("library/")
            .strip_prefix("debian:");
        let release = tag
            .map(|tag| tag.trim_end_matches("-slim"))
            .filter(|name| *name != "latest" && name.bytes().all(|byte| byte.is_ascii_lowercase()));
        self.suite.as_deref().or(release)
    }
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            host: None,
            certificates: None,
            runtime: None,
            instance: None,
            timeout: TimeSpan::seconds(30),
        }
    }
}

impl Default for AdmissionSettings {
    fn default() -> Self {
        let at_least_one = |count| NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        Self {
            slots: at_least_one((2 * host_cores()).max(8)),
            compile_slots: at_least_one(host_cores()),
            queue: 256,
            // Time for 64 runs to use their default 10 s on two cores.
            queue_timeout: TimeSpan::seconds(360),
            memory: None,
        }
    }
}

impl Default for PoolSettings {
    fn default() -> Self {
        Self {
            warm: Vec::new(),
            min_ready: 2,
            max_ready: 8,
            max_shapes: 16,
            idle_timeout: TimeSpan::seconds(600),
            max_reused: 64,
            reuse_idle_timeout: TimeSpan::seconds(60),
            max_runs_per_container: 1000,
            compile_cache: ByteSize::mebibytes(256),
        }
    }
}

impl Default for CallSettings {
    fn default() -> Self {
        Self {
            request_bytes: ByteSize::mebibytes(32),
            files: 1000,
            cases: 10_000,
            client_stall: TimeSpan::seconds(300),
            batch_time: TimeSpan::seconds(3600),
            collect_files: 1000,
            collect_bytes: ByteSize::mebibytes(256),
        }
    }
}

impl Default for SessionSettings {
    fn default() -> Self {
        Self {
            per_caller: 16,
            idle_timeout: TimeSpan::seconds(600),
            max_idle_timeout: TimeSpan::seconds(86_400),
            executor_address: String::new(),
        }
    }
}

impl Default for ImageSettings {
    fn default() -> Self {
        Self {
            base: "debian:trixie-slim".into(),
            suite: None,
            pull_on_update: true,
            prefix: "glovebox".into(),
        }
    }
}
