//! The [`SandboxProvider`] whose sandboxes are cells. Where the host cannot make one, it gives a new
//! container, and never a wiped one.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use glovebox_common::identity::Caller;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    CellSettings, ContainerProvider,
    cell_pool::{CellPool, Tenancy},
    metrics::{count_cell_fallback, register_cell_counters},
};
use crate::{
    language::Language,
    sandbox::{
        Isolation, NoCells, ReuseKey, Sandbox, SandboxError, SandboxGuard, SandboxProvider,
        SandboxSpec, Shape,
    },
};

/// After the host has refused a cell, this long passes before another is tried.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// What all callers' cells share.
pub struct Cells {
    containers: Arc<ContainerProvider>,
    enabled: bool,
    pool: CellPool<Sandbox>,
    /// When the host last refused to make a cell.
    refused_at: Mutex<Option<Instant>>,
}

/// The cells of one call.
struct CellProvider<'a> {
    cells: &'a Cells,
    caller: &'a Caller,
    reuse_key: Option<&'a ReuseKey>,
}

impl Cells {
    pub fn new(containers: Arc<ContainerProvider>, settings: CellSettings) -> Self {
        register_cell_counters();
        Self {
            enabled: settings.enabled,
            pool: CellPool::new(settings, containers.engine.tasks().clone()),
            containers,
            refused_at: Mutex::default(),
        }
    }

    /// Its containers serve no other caller, and no run with another reuse key.
    pub fn provider<'a>(
        &'a self,
        caller: &'a Caller,
        reuse_key: Option<&'a ReuseKey>,
    ) -> impl SandboxProvider + 'a {
        CellProvider {
            cells: self,
            caller,
            reuse_key,
        }
    }

    /// Makes one cell, to find out whether that works.
    pub async fn try_one(&self, spec: SandboxSpec<'_>) -> Result<(), SandboxError> {
        if !self.enabled {
            return Err(NoCells::Disabled.into());
        }
        let shape = self.shape(spec).await?;
        Sandbox::start(&self.containers.engine, &shape)
            .await?
            .sync()
            .await
    }

    /// Destroys the containers that are of no further use.
    pub fn expire(&self) {
        self.pool
            .expire(|image| self.containers.images.is_current(image));
    }

    pub fn close(&self) {
        self.pool.close();
    }

    fn are_available(&self) -> bool {
        let refused_at = *self.refused_at.lock();
        self.enabled && refused_at.is_none_or(|time| time.elapsed() > RETRY_AFTER)
    }

    async fn shape(&self, spec: SandboxSpec<'_>) -> Result<Shape, SandboxError> {
        let language = spec.language;
        let image = self.containers.image(&language.name, &language.tag).await?;
        Ok(Shape {
            isolation: Isolation::Cell,
            standby: spec.standby.cloned(),
            ..Shape::new(image, spec.limits, None)
        })
    }
}

#[async_trait]
impl SandboxProvider for CellProvider<'_> {
    fn isolation(&self) -> Isolation {
        if self.cells.are_available() {
            Isolation::Cell
        } else {
            Isolation::Container
        }
    }

    async fn image_id(&self, language: &Language) -> Result<String, SandboxError> {
        self.cells.containers.image_id(language).await
    }

    async fn prepare(&self, spec: SandboxSpec<'_>) -> Result<(), SandboxError> {
        if !self.cells.are_available() {
            return self.cells.containers.prepare(spec).await;
        }
        let tenancy = self.tenancy(spec).await?;
        if !self.cells.pool.has_spare(&tenancy) {
            self.cells.containers.warm.prepare(&tenancy.shape);
        }
        Ok(())
    }

    async fn acquire(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError> {
        let containers = &self.cells.containers;
        if self.cells.are_available() {
            match containers.with_current_image(|| self.take_cell(spec)).await {
                Err(SandboxError::NoCells(cause)) => {
                    tracing::warn!(%cause, "runs that ask for a cell get a new container");
                    *self.cells.refused_at.lock() = Some(Instant::now());
                }
                outcome => return outcome,
            }
        }
        count_cell_fallback();
        let unused = SandboxSpec {
            reuse_key: None,
            ..spec
        };
        containers.acquire(unused).await
    }

    async fn acquire_once(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError> {
        self.cells.containers.acquire_once(spec).await
    }

    /// Nothing is wiped: the next run gets a new sandbox.
    fn wipe(&self, _: SandboxGuard) -> Option<SandboxGuard> {
        None
    }

    fn keep(&self, _: &ReuseKey, _: SandboxGuard) {}
}

impl CellProvider<'_> {
    async fn take_cell(&self, spec: SandboxSpec<'_>) -> Result<SandboxGuard, SandboxError> {
        let (tenancy, pool) = (self.tenancy(spec).await?, self.cells.pool.clone());
        let unused = self.cells.containers.take_unused(&tenancy.shape);
        let sandbox = pool.take(&tenancy, unused).await?;
        Ok(SandboxGuard::lent(sandbox, move |used| {
            pool.give_back(tenancy, used);
        }))
    }

    async fn tenancy(&self, spec: SandboxSpec<'_>) -> Result<Tenancy, SandboxError> {
        Ok(Tenancy {
            caller: self.caller.clone(),
            reuse_key: self.reuse_key.map(|reuse| reuse.key.clone()),
            purpose: spec.purpose,
            shape: self.cells.shape(spec).await?,
        })
    }
}
