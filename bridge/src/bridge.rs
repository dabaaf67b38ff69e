//! The state that the webhook handler and the workers share.

use std::collections::BTreeMap;

use glovebox_client::{Replicas, Service, Target};
use glovebox_runtime::config::ConfigError;

use crate::{
    config::{self, Config},
    hosts::Site,
    mirror::Mirrors,
    queue::Queue,
};

pub(crate) struct Bridge {
    pub(crate) sites: BTreeMap<String, Site>,
    pub(crate) queue: Queue,
    pub(crate) mirrors: Mirrors,
    pub(crate) reviewer: Replicas,
    pub(crate) limits: config::Limits,
}

impl Bridge {
    pub(crate) fn open(config: &Config) -> Result<Self, ConfigError> {
        if config.hosts.is_empty() {
            return Err(ConfigError::new(
                "hosts",
                "add a table such as [hosts.github]",
            ));
        }
        let site = |(name, host): (&String, _)| Ok((name.clone(), Site::new(name, host)?));
        let sites = config
            .hosts
            .iter()
            .map(site)
            .collect::<Result<_, ConfigError>>()?;

        let config::Reviewer {
            address,
            ca,
            cert,
            key,
            identity,
        } = &config.reviewer;
        let target = Target::new(Service::Reviewer, address, ca, cert, key).identity(identity);
        let reviewer = target
            .balanced()
            .map_err(|cause| ConfigError::new("reviewer", cause))?;

        let state =
            |cause: &dyn std::fmt::Display| ConfigError::new(config.state_dir.display(), cause);
        let queue = Queue::open(&config.state_dir).map_err(|cause| state(&cause))?;
        queue
            .hold_interrupted(config.limits.retry_delay.0)
            .map_err(|cause| state(&cause))?;
        let mirrors = Mirrors::open(&config.state_dir, config.limits.max_repository_size);
        let mirrors = mirrors.map_err(|cause| state(&cause))?;
        Ok(Self {
            sites,
            queue,
            mirrors,
            reviewer,
            limits: config.limits.clone(),
        })
    }
}
