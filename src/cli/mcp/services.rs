//! The services behind the tools: those that the environment names, or else our own.
//!
//! Each is started by the first call that needs it, so review works on a machine without Docker,
//! and a failure to start reaches the model as that call's error.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::Result;
use glovebox_client::{Replicas, pb, pb::review_service_client::ReviewServiceClient};
use glovebox_executor::{Config, Embedded, images::Freshness};
use tokio::sync::{Mutex, OnceCell};

use crate::cli::{
    execute::connection::{self, Executor},
    images, review,
};

/// How long to wait at exit for a remote executor to delete our sessions. They expire in any case.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Services {
    config: Config,
    network: Option<String>,
    remote: Option<Executor>,
    embedded: Mutex<Option<Embedded>>,
    /// The languages whose images are known to be there.
    built: Mutex<HashSet<String>>,
    reviewer: OnceCell<ReviewServiceClient<Replicas>>,
    sessions: Mutex<HashSet<String>>,
}

impl Services {
    pub fn new(config: Config, network: Option<String>) -> Result<Self> {
        Ok(Self {
            config,
            network,
            remote: connection::remote()?,
            embedded: Mutex::default(),
            built: Mutex::default(),
            reviewer: OnceCell::new(),
            sessions: Mutex::default(),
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
        if self.remote.is_none() {
            // Build in a separate task, so that the build continues if the client times out and
            // retries.
            let (this, language) = (self.clone(), language.to_owned());
            tokio::spawn(async move { this.build(language).await }).await??;
        }
        self.executor().await
    }

    pub async fn executor(&self) -> Result<Executor> {
        if let Some(remote) = &self.remote {
            return Ok(remote.clone());
        }
        let mut slot = self.embedded.lock().await;
        let embedded = match &mut *slot {
            Some(embedded) => embedded,
            None => slot.insert(glovebox_executor::embedded(self.config.clone()).await?),
        };
        Ok(glovebox_client::executor(embedded.channel.clone().into()))
    }

    pub async fn reviewer(&self) -> Result<ReviewServiceClient<Replicas>> {
        Ok(self
            .reviewer
            .get_or_try_init(review::connect)
            .await?
            .clone())
    }

    pub async fn create_session(
        self: &Arc<Self>,
        mut request: pb::CreateSessionRequest,
    ) -> Result<String> {
        request.network = self.network();
        let mut executor = self.executor_for(&request.language).await?;
        let id = executor
            .create_session(request)
            .await?
            .into_inner()
            .session_id;
        self.sessions.lock().await.insert(id.clone());
        Ok(id)
    }

    pub async fn delete_session(&self, session_id: String) -> Result<()> {
        let request = pb::DeleteSessionRequest {
            session_id: session_id.clone(),
        };
        self.executor().await?.delete_session(request).await?;
        self.sessions.lock().await.remove(&session_id);
        Ok(())
    }

    /// Leaves no container behind.
    pub async fn close(&self) {
        if let Some(embedded) = self.embedded.lock().await.take() {
            return embedded.shut_down().await;
        }
        let sessions = self.sessions.lock().await.clone();
        let delete_all = async {
            for id in sessions {
                // It may have expired.
                let _ = self.delete_session(id).await;
            }
        };
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, delete_all).await;
    }

    async fn build(&self, language: String) -> Result<()> {
        let mut built = self.built.lock().await;
        if !built.contains(&language) {
            let proxy = self.network.iter().map(|_| images::PROXY.to_owned());
            let names = Vec::from_iter(proxy.chain([language.clone()]));
            images::build(&self.config, &names, Freshness::Present).await?;
            built.insert(language);
        }
        Ok(())
    }
}
