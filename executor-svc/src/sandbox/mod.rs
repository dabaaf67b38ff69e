//! A running container, and the conversation with its supervisor.

mod link;
mod proxy;
mod transfer;
mod warm_up;

use std::{net::SocketAddrV4, sync::Arc};

use bytes::Bytes;
use glovebox_common::text::quote;
use glovebox_supervisor::{
    frame::FrameError,
    message::{Command, Confinement, Event},
};

use self::link::Link;
pub use self::{
    proxy::{NetworkSettings, Route},
    transfer::{File, Part},
    warm_up::WarmUp,
};
use crate::{
    engine::{Attachment, Container, ContainerSpec, Engine, EngineError, Image, Resources},
    error::Error,
    limits::Limits,
};

#[derive(Debug, Clone, thiserror::Error)]
pub enum SandboxError {
    #[error("the sandbox stopped unexpectedly{}", if .0.is_empty() { String::new() } else { format!(": {}", quote(.0)) })]
    Closed(String),
    #[error("the sandbox does not answer")]
    Silent,
    #[error("the sandbox broke the protocol: {0}")]
    Frame(#[from] FrameError),
    #[error("the sandbox broke the protocol: it sent what was not asked for")]
    Unexpected,
}

/// All that is fixed when a container starts. Runs of one shape can use each other's containers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub image: Arc<Image>,
    pub resources: Resources,
    pub disk_bytes: u64,
    pub route: Option<Route>,
    pub warm_up: Option<Arc<WarmUp>>,
}

/// Dropping it destroys the container and everything in it.
pub struct Sandbox {
    // Before `container`, so that the supervisor's stdin closes before the removal begins.
    link: Link,
    container: Container,
    shape: Shape,
    proxy: Option<SocketAddrV4>,
    /// Commands whose last event has not come yet.
    unanswered: usize,
    runs: u32,
}

impl Shape {
    pub fn new(image: Arc<Image>, limits: &Limits, route: Option<Route>) -> Self {
        let resources = Resources {
            memory_bytes: limits.memory_bytes,
            processes: limits.processes,
            cpu_millicores: limits.cpu_millicores,
        };
        Self {
            image,
            resources,
            disk_bytes: limits.disk_bytes,
            route,
            warm_up: None,
        }
    }

    /// Whether a container of this shape can be turned into one of `other`.
    pub fn can_become(&self, other: &Self) -> bool {
        (&self.image, self.disk_bytes, &self.route)
            == (&other.image, other.disk_bytes, &other.route)
    }
}

impl Sandbox {
    pub async fn start(engine: &Engine, shape: &Shape) -> Result<Self, Error> {
        let Some(route) = &shape.route else {
            return Self::launch(engine, shape, Attachment::Offline).await;
        };
        let proxy = route.start(engine).await?;
        let mut sandbox =
            Self::launch(engine, shape, Attachment::Sandbox(proxy.network.name())).await?;
        sandbox.proxy = Some(proxy.address);
        sandbox.container.keep(proxy);
        Ok(sandbox)
    }

    async fn launch(
        engine: &Engine,
        shape: &Shape,
        attachment: Attachment<'_>,
    ) -> Result<Self, Error> {
        let Shape {
            resources,
            disk_bytes,
            ..
        } = *shape;
        let (container, pipes) = engine
            .start(&ContainerSpec {
                image: &shape.image,
                resources,
                disk_bytes,
                attachment,
            })
            .await?;
        let shape = Shape {
            resources: resources.to_start(),
            ..shape.clone()
        };
        let mut sandbox = Self {
            link: Link::new(pipes),
            container,
            shape,
            proxy: None,
            unanswered: 0,
            runs: 0,
        };
        let (Event::Ready(found), _) = sandbox.reply().await? else {
            return Err(SandboxError::Unexpected.into());
        };
        // Another runtime, such as gVisor, keeps to the limits from outside and shows no cgroup.
        if !engine.has_custom_runtime() {
            check_confinement(&found, sandbox.shape.resources)?;
        }
        sandbox.set_resources(resources).await?;
        Ok(sandbox)
    }

    /// Gives an unused sandbox a shape that it [can become](Shape::can_become).
    pub async fn reshape(&mut self, shape: &Shape) -> Result<(), Error> {
        if self.shape.warm_up.is_some() && self.shape.resources != shape.resources {
            // A warm-up that is still running may hold more memory than the new limit.
            self.sync().await?;
        }
        self.set_resources(shape.resources).await?;
        self.shape.warm_up.clone_from(&shape.warm_up);
        Ok(())
    }

    async fn set_resources(&mut self, resources: Resources) -> Result<(), EngineError> {
        if resources != self.shape.resources {
            self.container.set_resources(resources).await?;
            self.shape.resources = resources;
        }
        Ok(())
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Where the program finds its network's proxy.
    pub fn proxy(&self) -> Option<SocketAddrV4> {
        self.proxy
    }

    /// How many programs it has started.
    pub fn runs(&self) -> u32 {
        self.runs
    }

    pub fn container(&self) -> &Container {
        &self.container
    }

    /// For an idle sandbox: whether it still seems to be there.
    pub fn is_alive(&mut self) -> bool {
        self.link.is_quiet()
    }

    /// Whether a command is still waiting for its last event.
    pub fn is_busy(&self) -> bool {
        self.unanswered > 0
    }

    pub fn queue(&mut self, command: &Command, data: &[u8]) {
        use Command::{List, Read, Start, Sync};
        self.runs += u32::from(matches!(command, Start(_)));
        self.unanswered += usize::from(matches!(command, Start(_) | Sync | List(..) | Read { .. }));
        self.link.queue(command, data);
    }

    pub async fn flush(&mut self) -> Result<(), SandboxError> {
        let timeout = self.container.engine().timeout();
        tokio::time::timeout(timeout, self.link.flush())
            .await
            .unwrap_or(Err(SandboxError::Silent))
    }

    /// The next event, however long it takes.
    pub async fn receive(&mut self) -> Result<(Event, Bytes), SandboxError> {
        let received = self.link.receive().await?;
        if matches!(
            received.0,
            Event::Ended(_) | Event::Synced(_) | Event::Done { .. }
        ) {
            self.unanswered = self
                .unanswered
                .checked_sub(1)
                .ok_or(SandboxError::Unexpected)?;
        }
        Ok(received)
    }

    /// The next event, which is due at once.
    pub async fn reply(&mut self) -> Result<(Event, Bytes), SandboxError> {
        let timeout = self.container.engine().timeout();
        tokio::time::timeout(timeout, self.receive())
            .await
            .unwrap_or(Err(SandboxError::Silent))
    }
}

/// The engine accepted the limits; this checks that the kernel has them.
fn check_confinement(found: &Confinement, asked: Resources) -> Result<(), EngineError> {
    let missing = if found
        .memory_bytes
        .is_none_or(|bytes| bytes > asked.memory_bytes)
    {
        "a container's cgroup does not show its memory limit"
    } else if found
        .processes
        .is_none_or(|count| count > u64::from(asked.processes) + 1)
    {
        "a container's cgroup does not show its process limit"
    } else if found.cgroup_is_writable {
        "a container can write to its own cgroup"
    } else if !found.counters {
        "a container cannot read its cgroup's counters of CPU time, OOM kills and denied forks"
    } else {
        return Ok(());
    };
    Err(EngineError::Unfit(missing.into()))
}
