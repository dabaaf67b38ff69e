//! The executor that a command talks to: the one in `GLOVEBOX_EXECUTOR`, or an embedded one.

use anyhow::{Result, anyhow};
use glovebox_client::{
    Replicas, Service, Target, pb::executor_service_client::ExecutorServiceClient,
};
use glovebox_executor::{Config, Embedded, images::Freshness};
use glovebox_runtime::server::StopSignals;

use crate::cli::images;

pub type Executor = ExecutorServiceClient<Replicas>;

pub struct Connection {
    pub executor: Executor,
    embedded: Option<Embedded>,
}

pub fn remote() -> Result<Option<Executor>> {
    let target = Target::from_env(Service::Executor)?;
    Ok(target
        .map(|target| target.balanced())
        .transpose()?
        .map(glovebox_client::executor))
}

impl Connection {
    /// An embedded executor first builds those of the `needed` images that are missing.
    pub async fn open(config: Config, needed: &[String]) -> Result<Self> {
        if let Some(executor) = remote()? {
            return Ok(Self {
                executor,
                embedded: None,
            });
        }
        // This comes first, so that an unsuitable engine is refused before an image is built on it.
        let embedded = glovebox_executor::embedded(config.clone()).await?;
        images::build(&config, needed, Freshness::Present).await?;
        Ok(Self {
            executor: glovebox_client::executor(embedded.channel.clone().into()),
            embedded: Some(embedded),
        })
    }

    /// Runs `work` until it ends or a signal interrupts it, and then [closes](Self::close).
    pub async fn run_and_close<T>(
        mut self,
        work: impl AsyncFnOnce(&mut Executor) -> Result<T>,
    ) -> Result<T> {
        let mut signals = StopSignals::listen()?;
        let outcome = tokio::select! {
            outcome = work(&mut self.executor) => outcome,
            () = signals.next() => Err(anyhow!("interrupted")),
        };
        self.close().await;
        outcome
    }

    /// Leaves no container behind.
    pub async fn close(self) {
        if let Some(embedded) = self.embedded {
            embedded.shut_down().await;
        }
    }
}
