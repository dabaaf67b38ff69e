//! The services behind the tools: those that the environment names, or else our own.
//!
//! Each is started by the first call that needs it, so review works on a machine without Docker,
//! and a failure to start reaches the model as that call's error.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use glovebox_client::{Replicas, pb::review_service_client::ReviewServiceClient};
use glovebox_common::text::quote;
use glovebox_executor::{Config, Embedded, images::Freshness};
use tokio::sync::{Mutex, OnceCell};

use super::progress;
use crate::cli::{
    execute::connection::{self, Executor},
    images, review,
};

pub struct Services {
    config: Config,
    network: Option<String>,
    remote: Option<Executor>,
    embedded: Mutex<Option<Embedded>>,
    /// The languages whose images are known to be there.
    built: parking_lot::Mutex<HashSet<String>>,
    /// Images share their lower layers, so they are built one at a time.
    building: Mutex<()>,
    reviewer: OnceCell<ReviewServiceClient<Replicas>>,
}

impl Services {
    pub fn new(config: Config, network: Option<String>) -> Result<Self> {
        Ok(Self {
            config,
            network,
            remote: connection::remote()?,
            embedded: Mutex::default(),
            built: Default::default(),
            building: Mutex::default(),
            reviewer: OnceCell::new(),
        })
    }

    pub fn network(&self) -> String {
        self.network.clone().unwrap_or_default()
    }

    pub fn executor_is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// The executor. If it is embedded, the image of `language` is built first.
    pub async fn executor_for(self: &Arc<Self>, language: &str) -> Result<Executor> {
        if self.remote.is_none() && !self.built.lock().contains(language) {
            progress::report(format!(
                "preparing the image for {}, which takes minutes if it has to be built",
                quote(language)
            ));
            // Build in a separate task, so that the build continues if the client times out and
            // retries.
            let (this, language) = (self.clone(), language.to_owned());
            tokio::spawn(async move { this.build(language).await }).await??;
        }
        progress::report("waiting for a sandbox");
        self.executor().await
    }

    pub async fn executor(self: &Arc<Self>) -> Result<Executor> {
        if let Some(remote) = &self.remote {
            return Ok(remote.clone());
        }
        // A cancelled call must not drop an executor that has begun to start containers.
        let this = self.clone();
        tokio::spawn(async move { this.embed().await }).await?
    }

    pub async fn reviewer(&self) -> Result<ReviewServiceClient<Replicas>> {
        Ok(self
            .reviewer
            .get_or_try_init(review::connect)
            .await?
            .clone())
    }

    /// Leaves no container of an embedded executor behind.
    pub async fn close(&self) {
        if let Some(embedded) = self.embedded.lock().await.take() {
            embedded.shut_down().await;
        }
    }

    async fn embed(&self) -> Result<Executor> {
        let mut slot = self.embedded.lock().await;
        let embedded = match &mut *slot {
            Some(embedded) => embedded,
            None => slot.insert(glovebox_executor::embedded_with_pool(self.config.clone()).await?),
        };
        Ok(glovebox_client::executor(embedded.channel.clone().into()))
    }

    async fn build(&self, language: String) -> Result<()> {
        let _turn = self.building.lock().await;
        let proxy = self.network.iter().map(|_| images::PROXY.to_owned());
        let names = Vec::from_iter(proxy.chain([language.clone()]));
        images::build(&self.config, &names, Freshness::Present).await?;
        self.built.lock().insert(language);
        Ok(())
    }
}
