//! The state that Judge0's routes and its workers share.

use std::sync::Arc;

use glovebox_common::units::ByteSize;
use glovebox_runtime::config::ConfigError;
use tokio_util::sync::CancellationToken;

use super::{
    archive::ArchiveLimits,
    callback::Callbacks,
    languages::Languages,
    settings::{Limit, Settings},
    store::{Store, StoreSettings},
};
use crate::run::Runner;

pub struct Service {
    pub settings: Settings,
    pub languages: Languages,
    pub callbacks: Callbacks,
    pub store: Store,
    pub runner: Arc<Runner>,
    pub stop: CancellationToken,
}

impl Service {
    pub async fn open(
        settings: &Settings,
        store: &StoreSettings,
        runner: &Arc<Runner>,
        stop: &CancellationToken,
    ) -> Result<Self, ConfigError> {
        for limit in Limit::ALL {
            let checked = settings.check(limit, settings.default_of(limit));
            checked.map_err(|cause| {
                ConfigError::new(format!("judge0: the default {}", limit.name()), cause)
            })?;
        }
        Ok(Self {
            settings: settings.clone(),
            languages: Languages::new(&settings.languages)?,
            callbacks: Callbacks::new(&settings.callback_hosts)?,
            store: Store::open(store)
                .await
                .map_err(|cause| ConfigError::new("store", cause))?,
            runner: runner.clone(),
            stop: stop.clone(),
        })
    }

    pub fn archive_limits(&self) -> ArchiveLimits {
        ArchiveLimits {
            file: ByteSize(u64::from(self.settings.max_extract_size) * 1024),
            total: self.runner.limits.request_bytes,
        }
    }
}
