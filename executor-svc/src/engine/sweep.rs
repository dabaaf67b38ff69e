//! Removes what carries this executor's label and has no owner: what an earlier process left when
//! it was killed, and what could not be removed while the engine was away.

use std::collections::HashMap;

use bollard::{
    models::ContainerSummaryStateEnum as State,
    query_parameters::{ListContainersOptions, ListNetworksOptions},
};
use time::OffsetDateTime;

use super::{EMBEDDED_INSTANCE, Engine, EngineError, INSTANCE_LABEL};

/// Embedded executors share one label, so they remove only what is not running and is this old. A
/// container that was started removes itself.
const EMBEDDED_AGE_SECONDS: i64 = 300;

impl Engine {
    pub(crate) async fn sweep(&self) -> Result<(), EngineError> {
        let shared_label = self.0.instance == EMBEDDED_INSTANCE;
        let label = format!("{INSTANCE_LABEL}={}", self.0.instance);
        let filters = Some(HashMap::from([("label".to_owned(), vec![label])]));
        let is_stray = |name: &str| !self.0.owned.lock().contains(name);

        let options = ListContainersOptions {
            all: true,
            filters: filters.clone(),
            ..Default::default()
        };
        let containers = self
            .call(self.docker().list_containers(Some(options)))
            .await?;
        let mut others_are_running = false;
        for container in containers {
            let age = OffsetDateTime::now_utc().unix_timestamp() - container.created.unwrap_or(0);
            if shared_label
                && (container.state == Some(State::RUNNING) || age < EMBEDDED_AGE_SECONDS)
            {
                others_are_running = true;
                continue;
            }
            let name = container
                .names
                .iter()
                .flatten()
                .next()
                .map(|name| name.trim_start_matches('/'));
            if let Some(name) = name.filter(|name| is_stray(name)) {
                self.remove_container(name).await;
            }
        }
        if !others_are_running {
            let networks = self
                .call(
                    self.docker()
                        .list_networks(Some(ListNetworksOptions { filters })),
                )
                .await?;
            for name in networks.into_iter().filter_map(|network| network.name) {
                if is_stray(&name) {
                    self.remove_network(&name).await;
                }
            }
        }
        Ok(())
    }
}
