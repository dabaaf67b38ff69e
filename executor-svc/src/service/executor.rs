//! Assembles the executor from its parts, and runs their periodic maintenance.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use glovebox_common::identity::Caller;
use glovebox_runtime::{config::ConfigError, server::ServerError};

use super::Config;
use crate::{
    admission::Admission,
    cpu_budget::CpuBudget,
    engine::{Engine, EngineError, EngineHealth, EngineInfo},
    images::{ImageTracker, proxy_tag},
    job::{CollectLimits, Compilers, JobContext, Versions},
    language::{Catalogue, Language},
    limits::{LimitChoices, Limits},
    pool::{Cells, ContainerProvider},
    sandbox::{Isolation, NetworkSettings, ReuseKey, SandboxProvider, SandboxSpec},
    session::{Sessions, Snapshots},
    test_data::TestDataStore,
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
    pub engine_info: EngineInfo,
    pub engine: Engine,
    pub health: EngineHealth,
    pub admission: Admission,
    pub containers: Arc<ContainerProvider>,
    pub cells: Cells,
    pub versions: Versions,
    pub sessions: Sessions,
    pub snapshots: Snapshots,
    pub images: Arc<ImageTracker>,
    /// Held while an image is built on demand.
    pub image_builds: tokio::sync::Mutex<()>,
    compilers: Compilers,
    test_data: TestDataStore,
}

impl Executor {
    /// `instance` labels its containers, unless the configuration names another.
    pub async fn new(config: Config, instance: &str) -> Result<Arc<Self>, StartError> {
        let catalogue = config.catalogue()?;
        let engine = Engine::connect(&config.engine, instance).await?;
        let engine_info = engine.check().await?;
        let memory = config
            .admission
            .memory
            .map_or(engine_info.memory_bytes / 4 * 3, |size| size.0);
        let mut ceiling = Limits::CEILING.with(&config.ceilings);
        ceiling.memory_bytes = ceiling.memory_bytes.min(memory);
        ceiling.cpu_millicores = ceiling
            .cpu_millicores
            .min(engine_info.cores.saturating_mul(1000));
        for language in catalogue.all() {
            let limits = language.toolchain_limits(&LimitChoices::default(), &ceiling);
            limits.map_err(|error| {
                ConfigError::new("ceilings", format!("{}: {}", error.field, error.cause))
            })?;
        }
        let health = EngineHealth::new(engine.clone());
        let images = Arc::new(ImageTracker::new(engine.clone()));
        let admission = Admission::new(&config.admission, memory);
        let background = config.admission.background_millicores;
        let cpu_budget =
            CpuBudget::new(background.map_or(engine_info.cores.saturating_mul(500), Into::into));
        let containers = Arc::new(ContainerProvider::new(
            &engine,
            &engine_info,
            health.clone(),
            images.clone(),
            proxy_tag(&config.images),
            config.pool.clone(),
        ));
        let executor = Arc::new(Self {
            catalogue,
            networks: config
                .networks
                .iter()
                .map(|(name, settings)| (name.clone(), settings.clone().into()))
                .collect(),
            ceiling,
            engine_info,
            health,
            cells: Cells::new(containers.clone(), config.cells.clone()),
            containers,
            versions: Versions::new(&ceiling),
            sessions: Sessions::new(
                &config.sessions,
                admission.clone(),
                cpu_budget,
                engine.tasks().clone(),
            ),
            snapshots: Snapshots::new(&config.snapshots),
            admission,
            images,
            image_builds: Default::default(),
            compilers: Compilers::new(config.admission.compile_slots, config.pool.compile_cache),
            test_data: TestDataStore::new(&config.test_data),
            engine,
            config,
        });
        tokio::spawn(maintain(Arc::downgrade(&executor)));
        Ok(executor)
    }

    /// Where a call of `caller` gets its sandboxes.
    pub fn sandboxes<'a>(
        &'a self,
        isolation: Isolation,
        caller: &'a Caller,
        reuse_key: Option<&'a ReuseKey>,
    ) -> Arc<dyn SandboxProvider + 'a> {
        match isolation {
            Isolation::Container => self.containers.clone(),
            Isolation::Cell => Arc::new(self.cells.provider(caller, reuse_key)),
        }
    }

    /// The parts that a job uses.
    pub fn job_context<'a>(&'a self, sandboxes: &'a dyn SandboxProvider) -> JobContext<'a> {
        JobContext {
            sandboxes,
            compilers: &self.compilers,
            test_data: &self.test_data,
            collect_limits: CollectLimits {
                files: self.config.calls.collect_files,
                bytes: self.config.calls.collect_bytes.0,
            },
        }
    }

    /// Starts and checks one container, of the first language that has an image. Returns that
    /// language.
    pub async fn self_test(&self) -> Result<Option<&Language>, StartError> {
        let limits = Limits::RUN.capped(&self.ceiling);
        for language in self.catalogue.all() {
            if self.images.get(&language.tag).await?.is_some() {
                let spec = SandboxSpec::new(language, &limits);
                let test = async { self.containers.acquire_once(spec).await?.sync().await };
                test.await
                    .map_err(|error| StartError::SelfTest(error.to_string()))?;
                return Ok(Some(language));
            }
        }
        Ok(None)
    }

    /// Adds the gauges of each part to the process's metrics. Call it at most once in a process.
    pub fn export_gauges(&self) {
        self.admission.export_gauges();
        self.sessions.export_gauges();
        self.images.export_gauges(&self.catalogue);
    }

    pub async fn keep_warm(&self) {
        self.containers
            .keep_warm(&self.catalogue, &self.ceiling)
            .await;
    }

    /// Destroys every idle container, and waits until all are gone.
    pub async fn shut_down(&self) {
        self.containers.close();
        self.cells.close();
        self.sessions.shut_down();
        self.engine.wait_for_tasks().await;
    }

    async fn maintenance_round(&self, sweep: bool) -> Result<(), EngineError> {
        self.sessions.expire();
        self.snapshots.expire();
        self.containers.expire_reused();
        self.cells.expire();
        self.test_data.expire();
        self.engine.ping().await?;
        self.containers.refresh_images().await?;
        self.keep_warm().await;
        self.containers.maintain_pool();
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
        let was_up = executor.health.is_up();
        let outcome = executor
            .maintenance_round(round == ROUNDS_PER_SWEEP || !was_up)
            .await;
        match &outcome {
            Err(error) if was_up => tracing::error!(%error, "the engine is away"),
            Ok(()) if !was_up => tracing::info!("the engine is back"),
            _ => continue,
        }
        executor.health.set_up(outcome.is_ok());
    }
}
