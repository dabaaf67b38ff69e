//! The executor's configuration, composed of each module's settings. docs/configuration.md
//! describes every key.

use std::{collections::BTreeMap, path::Path};

use glovebox_runtime::{
    audit,
    config::{self, ConfigError},
    policy, server, telemetry,
};
use serde::Deserialize;

use super::{call_settings::CallSettings, clearance};
use crate::{
    admission::AdmissionSettings,
    engine::EngineSettings,
    images::ImageSettings,
    language::Catalogue,
    limits::LimitChoices,
    pool::{CellSettings, PoolSettings},
    sandbox::NetworkSettings,
    session::{SessionSettings, SnapshotSettings},
    test_data::TestDataSettings,
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: server::Settings,
    pub telemetry: telemetry::Settings,
    pub policy: policy::Settings,
    pub audit: audit::Settings,
    pub(crate) clearance: clearance::Settings,
    pub engine: EngineSettings,
    pub admission: AdmissionSettings,
    pub pool: PoolSettings,
    pub cells: CellSettings,
    /// The most that a request may ask for.
    pub(crate) ceilings: LimitChoices,
    pub calls: CallSettings,
    pub sessions: SessionSettings,
    pub snapshots: SnapshotSettings,
    pub test_data: TestDataSettings,
    pub images: ImageSettings,
    pub(crate) networks: BTreeMap<String, NetworkSettings>,
    /// Overrides and additions to the built-in languages.
    languages: toml::Table,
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
        config.pool.check_sizes()?;
        Ok(config)
    }

    pub fn has_networks(&self) -> bool {
        !self.networks.is_empty()
    }

    pub fn catalogue(&self) -> Result<Catalogue, ConfigError> {
        let catalogue = Catalogue::new(self.languages.clone(), &self.images.prefix)?;
        self.pool.check_languages(&catalogue)?;
        Ok(catalogue)
    }
}
