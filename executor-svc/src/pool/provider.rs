//! The [`SandboxProvider`] whose sandboxes are Docker containers.

use std::sync::Arc;

use async_trait::async_trait;
use glovebox_supervisor::message::Command;

use super::{PoolSettings, reuse::ReuseCache, warm::WarmPool};
use crate::{
    engine::{Engine, EngineError, EngineHealth, EngineInfo, Image},
    images::ImageTracker,
    language::{Catalogue, Language},
    limits::{LimitChoices, Limits},
    sandbox::{
        Isolation, Purpose, ReuseKey, Route, Sandbox, SandboxError, SandboxGuard, SandboxProvider,
        SandboxSpec, Shape, StandbySpec, Streams, WarmUp,
    },
};

/// How many times `acquire` tries if the engine does not find the image or the container.
const ATTEMPTS: usize = 4;

pub struct ContainerProvider {
    pub(super) engine: Engine,
    health: EngineHealth,
    pub(super) images: Arc<ImageTracker>,
    proxy_tag: String,
    /// Whether idle containers must fill their own file cache.
    needs_warm_up: bool,
    settings: PoolSettings,
    /// It has the containers for cells too, until a caller first uses them.
    pub(super) warm: WarmPool<Engine>,
    reused: ReuseCache<Sandbox>,
}

#[async_trait]
impl SandboxProvider for ContainerProvider {
    fn isolation(&self) -> Isolation {
        Isolation::Container
    }

    async fn image_id(&self, language: &Language) -> Result<String, SandboxError> {
        Ok(self.image(&language.name, &language.tag).await?.id.clone())
    }

    async fn prepare(&self, spec: SandboxSpec<'_>) -> Result<(), SandboxError> {
        // A run with a key is likely to find a container that has served it.
        if spec.reuse_key.is_none() {
            self.warm.prepare(&self.shape(spec).await?);
        }
        Ok(())
    }

    async fn acquire(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError> {
        let acquired = self.with_current_image(|| self.try_acquire(spec)).await;
        acquired.map(SandboxGuard::from)
    }

    async fn acquire_once(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError> {
        let started = Sandbox::start(&self.engine, &self.shape(spec).await?).await;
        started.map(SandboxGuard::from)
    }

    /// Nothing waits for the wipe. If it fails, the supervisor exits, and so never answers the `sync`
    /// that comes before every run.
    fn wipe(&self, mut sandbox: SandboxGuard) -> Option<SandboxGuard> {
        // A proxy remembers names and connections, and cannot be wiped.
        if sandbox.runs() >= self.settings.max_runs_per_container || sandbox.shape().route.is_some()
        {
            return None;
        }
        sandbox.queue(&Command::Wipe, &[]);
        // This sends the command too.
        sandbox.is_alive().then_some(sandbox)
    }

    fn keep(&self, key: &ReuseKey, sandbox: SandboxGuard) {
        self.reused.keep(key.clone(), sandbox.into_inner());
    }
}

impl ContainerProvider {
    /// `proxy_tag` names the image of the proxy for named networks.
    pub fn new(
        engine: &Engine,
        info: &EngineInfo,
        health: EngineHealth,
        images: Arc<ImageTracker>,
        proxy_tag: String,
        settings: PoolSettings,
    ) -> Self {
        Self {
            engine: engine.clone(),
            health,
            images,
            proxy_tag,
            needs_warm_up: !info.shares_file_cache,
            warm: WarmPool::new(engine.clone(), engine.tasks().clone(), settings.clone()),
            reused: ReuseCache::new(&settings),
            settings,
        }
    }

    /// Tells the pool that a job has ended, so that starting containers does not slow it down.
    pub fn job_ended(&self) {
        self.warm.job_ended();
    }

    /// Keeps containers with the default limits ready for the languages in `pool.warm` and
    /// `pool.warm_live_sessions`.
    pub async fn keep_warm(&self, catalogue: &Catalogue, ceiling: &Limits) {
        if self.settings.max_ready == 0 {
            return;
        }
        for language in self
            .settings
            .warm
            .iter()
            .filter_map(|name| catalogue.find(name))
        {
            let nothing = LimitChoices::default();
            let all_limits = [
                language.run_limits(&nothing, ceiling),
                language.toolchain_limits(&nothing, ceiling),
            ];
            for limits in all_limits.iter().flatten() {
                // A language may have no image yet. Whoever asks for it gets the error.
                let _ = self.prepare(SandboxSpec::new(language, limits)).await;
            }
        }
        let names = self.settings.warm_live_sessions.iter();
        for language in names.filter_map(|name| catalogue.find(name)) {
            if let Ok(limits) = language.live_limits(&LimitChoices::default(), ceiling) {
                let _ = self
                    .prepare(SandboxSpec::for_live_session(language, &limits))
                    .await;
            }
        }
    }

    /// Looks up every tag again, and moves the pool to the images that are new.
    pub async fn refresh_images(&self) -> Result<(), EngineError> {
        for (old, new) in self.images.refresh().await? {
            self.warm.replace_image(&old, &new);
        }
        Ok(())
    }

    /// Destroys the containers of reuse keys that have been idle too long.
    pub fn expire_reused(&self) {
        self.reused.expire();
    }

    /// Destroys the ready containers that are not wanted, and starts those that are missing.
    pub fn maintain_pool(&self) {
        self.warm.maintain(|image| self.images.is_current(image));
    }

    /// Destroys every idle container. The pool starts none after this.
    pub fn close(&self) {
        self.warm.close();
        self.reused.clear();
    }

    /// Makes `attempt` again if its image was replaced and removed since the tag was last looked up.
    pub(super) async fn with_current_image<T, Attempt>(
        &self,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, SandboxError>
    where
        Attempt: Future<Output = Result<T, SandboxError>>,
    {
        for _ in 1..ATTEMPTS {
            match attempt().await {
                Err(SandboxError::Engine(error)) if error.is_not_found() => {}
                outcome => return outcome,
            }
            self.refresh_images().await?;
        }
        attempt().await
    }

    /// A container that no caller has used.
    pub(super) async fn take_unused(&self, shape: &Shape) -> Result<Sandbox, SandboxError> {
        tokio::select! {
            biased;
            () = self.health.down() => Err(EngineError::Timeout.into()),
            taken = self.warm.take(shape) => taken,
        }
    }

    async fn try_acquire(&self, spec: SandboxSpec<'_>) -> Result<Sandbox, SandboxError> {
        let shape = self.shape(spec).await?;
        if let Some(sandbox) = spec.reuse_key.and_then(|key| self.reused.take(key, &shape)) {
            return Ok(sandbox);
        }
        self.take_unused(&shape).await
    }

    async fn shape(&self, spec: SandboxSpec<'_>) -> Result<Shape, SandboxError> {
        let route = match spec.network {
            Some(settings) => Some(Route {
                settings: settings.clone(),
                proxy_image: self.image("proxy", &self.proxy_tag).await?,
            }),
            None => None,
        };
        let image = self.image(&spec.language.name, &spec.language.tag).await?;
        let mut shape = Shape::new(image, spec.limits, route);
        shape.live = spec.purpose == Purpose::LiveSession;
        if self.needs_warm_up {
            shape.warm_up = WarmUp::new(spec.language, spec.limits).map(Arc::new);
        }
        // It does not depend on the request, so that one pool serves every request with these limits.
        // Behind a proxy, a program's variables are not known ahead.
        let limits = Limits {
            stack_bytes: None,
            ..*spec.limits
        };
        shape.standby = match spec.network {
            Some(_) => None,
            None if shape.live => None,
            None if spec.language.has_room_to_compile(spec.limits) => {
                StandbySpec::for_compiler(spec.language, &limits)
            }
            None => StandbySpec::for_program(spec.language, &limits, Streams::LIVE),
        };
        Ok(shape)
    }

    pub(super) async fn image(&self, name: &str, tag: &str) -> Result<Arc<Image>, SandboxError> {
        let missing = || SandboxError::ImageMissing {
            language: name.into(),
            image: tag.into(),
        };
        self.images.get(tag).await?.ok_or_else(missing)
    }
}
