//! The executor's parts, put together and kept in good order.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use glovebox_runtime::{config::ConfigError, server::ServerError};
use tokio::sync::{Semaphore, watch};

use crate::{
    admission::Admission,
    config::Config,
    engine::{Engine, EngineError, Facts, Image},
    error::Error,
    images::{self, tracker::Tracker},
    job::{CompileCache, Versions, warm_up},
    language::{Catalogue, Language},
    limits::{LimitChoices, Limits},
    pool::Pool,
    reuse::Reuse,
    sandbox::{NetworkSettings, Route, Sandbox, Shape},
    session::Sessions,
};

const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(2);
/// Maintenance rounds between sweeps for stray containers.
const ROUNDS_PER_SWEEP: u32 = 30;

/// Why the executor refuses to start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error("the self-test in a sandbox failed: {0}")]
    SelfTest(String),
}

pub struct Executor {
    pub config: Config,
    pub catalogue: Catalogue,
    pub networks: BTreeMap<String, Arc<NetworkSettings>>,
    pub ceiling: Limits,
    pub facts: Facts,
    pub engine: Engine,
    /// Whether the engine answered when it was last asked.
    pub engine_up: watch::Sender<bool>,
    pub images: Tracker,
    pub admission: Admission,
    pub compilers: Semaphore,
    pub pool: Pool,
    pub reuse: Reuse,
    pub compiled: CompileCache,
    pub versions: Versions,
    pub sessions: Sessions,
}

impl Executor {
    /// `instance` labels its containers, unless the configuration names another.
    pub async fn new(config: Config, instance: &str) -> Result<Arc<Self>, StartError> {
        let catalogue = config.catalogue()?;
        let engine = Engine::connect(&config.engine, instance).await?;
        let facts = engine.check().await?;
        let memory = config
            .admission
            .memory
            .map_or(facts.memory_bytes / 4 * 3, |size| size.0);
        let mut ceiling = Limits::CEILING.with(&config.ceilings);
        ceiling.memory_bytes = ceiling.memory_bytes.min(memory);
        ceiling.cpu_millicores = ceiling.cpu_millicores.min(facts.cores.saturating_mul(1000));
        for language in catalogue.all() {
            let limits = language.toolchain_limits(&LimitChoices::default(), &ceiling);
            limits.map_err(|error| {
                ConfigError::new("ceilings", format!("{}: {}", error.field, error.cause))
            })?;
        }
        let executor = Arc::new(Self {
            catalogue,
            networks: config
                .networks
                .iter()
                .map(|(name, settings)| (name.clone(), settings.clone().into()))
                .collect(),
            ceiling,
            facts,
            engine_up: watch::Sender::new(true),
            images: Tracker::new(engine.clone()),
            admission: Admission::new(&config.admission, memory),
            compilers: Semaphore::new(config.admission.compile_slots.get()),
            pool: Pool::new(engine.clone(), config.pool.clone()),
            reuse: Reuse::new(config.pool.clone()),
            compiled: CompileCache::new(config.pool.compile_cache),
            versions: Versions::default(),
            sessions: Sessions::default(),
            engine,
            config,
        });
        tokio::spawn(maintain(Arc::downgrade(&executor)));
        Ok(executor)
    }

    /// Starts and checks one container, of the first language that has an image. Says which.
    pub async fn self_test(&self) -> Result<Option<&str>, StartError> {
        for language in self.catalogue.all() {
            if let Some(image) = self.images.get(&language.tag).await? {
                let shape = Shape::new(image, &Limits::RUN.capped(&self.ceiling), None);
                let test = async { Sandbox::start(&self.engine, &shape).await?.sync().await };
                test.await
                    .map_err(|error| StartError::SelfTest(error.to_string()))?;
                return Ok(Some(&language.name));
            }
        }
        Ok(None)
    }

    pub async fn shape(
        &self,
        language: &Language,
        limits: &Limits,
        network: Option<&Arc<NetworkSettings>>,
    ) -> Result<Shape, Error> {
        let route = match network {
            Some(settings) => {
                let proxy_image = self
                    .image("proxy", &images::proxy_tag(&self.config.images))
                    .await?;
                Some(Route {
                    settings: settings.clone(),
                    proxy_image,
                })
            }
            None => None,
        };
        let image = self.image(&language.name, &language.tag).await?;
        let mut shape = Shape::new(image, limits, route);
        if !self.facts.shares_file_cache {
            shape.warm_up = warm_up(language, limits).map(Arc::new);
        }
        Ok(shape)
    }

    /// An unused container. This fails as soon as the engine is seen to be away.
    pub async fn fresh_sandbox(&self, shape: &Shape) -> Result<Sandbox, Error> {
        let mut engine_up = self.engine_up.subscribe();
        tokio::select! {
            biased;
            _ = engine_up.wait_for(|up| !up) => Err(EngineError::Timeout.into()),
            taken = self.pool.take(shape) => taken,
        }
    }

    /// Returns once the engine has failed two checks in a row. A hung one closes no stream, so
    /// without this a run would wait out its whole wall time.
    pub async fn engine_lost(&self) -> EngineError {
        let mut engine_up = self.engine_up.subscribe();
        loop {
            let _ = engine_up.wait_for(|up| !up).await;
            match self.engine.ping().await {
                Ok(()) => tokio::time::sleep(MAINTENANCE_INTERVAL).await,
                Err(error) => return error,
            }
        }
    }

    pub async fn follow_images(&self) -> Result<(), EngineError> {
        for (old, new) in self.images.refresh().await? {
            self.pool.replace_image(&old, &new);
        }
        Ok(())
    }

    pub async fn keep_warm(&self) {
        if self.config.pool.max_ready == 0 {
            return;
        }
        for language in self
            .config
            .pool
            .warm
            .iter()
            .filter_map(|name| self.catalogue.find(name))
        {
            let nothing = LimitChoices::default();
            let all_limits = [
                language.run_limits(&nothing, &self.ceiling),
                language.toolchain_limits(&nothing, &self.ceiling),
            ];
            for limits in all_limits.iter().flatten() {
                if let Ok(shape) = self.shape(language, limits, None).await {
                    self.pool.anticipate(&shape);
                }
            }
        }
    }

    /// Destroys every idle container, and waits until all are gone.
    pub async fn shut_down(&self) {
        self.pool.close();
        self.reuse.clear();
        self.sessions.clear();
        self.engine.settle().await;
    }

    async fn image(&self, name: &str, tag: &str) -> Result<Arc<Image>, Error> {
        let missing = || Error::ImageMissing {
            language: name.into(),
            image: tag.into(),
        };
        self.images.get(tag).await?.ok_or_else(missing)
    }

    async fn maintenance_round(&self, sweep: bool) -> Result<(), EngineError> {
        self.sessions.expire();
        self.reuse.maintain();
        self.engine.ping().await?;
        self.follow_images().await?;
        self.keep_warm().await;
        self.pool.maintain(|image| self.images.is_current(image));
        if sweep {
            self.engine.sweep().await
        } else {
            Ok(())
        }
    }
}

async fn maintain(executor: Weak<Executor>) {
    for round in (1..=ROUNDS_PER_SWEEP).cycle() {
        tokio::time::sleep(MAINTENANCE_INTERVAL).await;
        let Some(executor) = executor.upgrade() else {
            return;
        };
        let was_up = *executor.engine_up.borrow();
        let outcome = executor
            .maintenance_round(round == ROUNDS_PER_SWEEP || !was_up)
            .await;
        match &outcome {
            Err(error) if was_up => tracing::error!(%error, "the engine is away"),
            Ok(()) if !was_up => tracing::info!("the engine is back"),
            _ => continue,
        }
        executor.engine_up.send_replace(outcome.is_ok());
    }
}
