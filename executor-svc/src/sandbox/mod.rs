//! A running sandbox and the exchange with its supervisor. Jobs get one from a [`SandboxProvider`].

mod cells;
mod channels;
mod error;
mod files;
mod guard;
mod launch;
mod link;
mod network;
mod provider;
mod proxy;
mod shape;
mod standby;
mod start;
mod transfer;
mod warm_up;

use std::{net::SocketAddrV4, sync::Arc};

use bytes::Bytes;
use glovebox_supervisor::message::{Command, Confinement, Event};

use self::link::Link;
pub use self::{
    cells::RUNS_WORTH_A_SPARE,
    channels::Channels,
    error::{NoCells, SandboxError},
    files::{FileError, FileFailure, FileReply},
    guard::SandboxGuard,
    launch::{Streams, language_environment, launch_for},
    network::NetworkSettings,
    provider::{Purpose, ReuseKey, SandboxProvider, SandboxSpec},
    shape::{Isolation, Route, Shape},
    standby::StandbySpec,
    transfer::{File, MAX_FETCHED_FILES, Part},
    warm_up::WarmUp,
};
use crate::engine::{Attachment, Container, ContainerSpec, Engine, EngineError, Resources};

/// Dropping it destroys the container and everything in it.
pub struct Sandbox {
    // Before `container`, so that the supervisor's stdin closes before the removal begins.
    link: Link,
    /// The channels of a live session share it.
    container: Arc<Container>,
    shape: Shape,
    proxy: Option<SocketAddrV4>,
    /// Commands whose last event has not come yet.
    unanswered: usize,
    runs: u32,
    /// How its standby was started, if it has one.
    standby: Option<Arc<StandbySpec>>,
    /// What it holds between cells, by its own account.
    idle_memory_bytes: u64,
    /// Its supervisor has broken the protocol or failed to answer.
    faulty: bool,
}

impl Sandbox {
    /// Starts a container, and waits until its supervisor is ready.
    async fn start_container(
        engine: &Engine,
        shape: &Shape,
        attachment: Attachment<'_>,
    ) -> Result<Self, SandboxError> {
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
                has_home: shape.live,
                attachment,
            })
            .await?;
        let shape = Shape {
            resources: resources.to_start(),
            ..shape.clone()
        };
        let mut sandbox = Self::new(Link::new(pipes), container.into(), shape);
        let (Event::Ready(found), _) = sandbox.reply().await? else {
            return Err(SandboxError::Unexpected);
        };
        // Another runtime, such as gVisor, enforces the limits from outside and shows no cgroup.
        if !engine.has_custom_runtime() {
            check_confinement(&found, sandbox.shape.resources)?;
        }
        sandbox.set_resources(resources).await?;
        Ok(sandbox)
    }

    fn new(link: Link, container: Arc<Container>, shape: Shape) -> Self {
        Self {
            link,
            container,
            shape,
            proxy: None,
            unanswered: 0,
            runs: 0,
            standby: None,
            idle_memory_bytes: 0,
            faulty: false,
        }
    }

    /// Gives an unused sandbox a shape that it [can become](Shape::can_become).
    pub async fn reshape(&mut self, shape: &Shape) -> Result<(), SandboxError> {
        let is_busy = self.shape.warm_up.is_some() || self.standby.is_some();
        if is_busy && self.shape.resources != shape.resources {
            // A warm-up or standby may hold more memory than the new limit, and has sized itself
            // for the old one.
            self.standby = None;
            self.queue(&Command::Wipe, &[]);
            self.sync().await?;
        }
        self.set_resources(shape.resources).await?;
        self.shape.clone_from(shape);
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

    /// The id of the image that it runs.
    pub fn image_id(&self) -> &str {
        &self.shape.image.id
    }

    pub fn isolation(&self) -> Isolation {
        self.shape.isolation
    }

    /// Whether it has a standby that was started as `wanted` says.
    pub fn has_standby(&self, wanted: Option<&Arc<StandbySpec>>) -> bool {
        wanted.is_some() && self.standby.as_ref() == wanted
    }

    /// Notes that its supervisor has misbehaved, so that its container serves no other run.
    pub fn distrust(&mut self, error: SandboxError) -> SandboxError {
        self.faulty = true;
        error
    }

    /// For a sandbox whose supervisor has gone: whether the OOM killer took it.
    pub async fn died_of_memory(&mut self) -> Result<bool, SandboxError> {
        Ok(self.container.died_of_memory().await?)
    }

    /// For a sandbox whose supervisor does not answer: fails if the engine does not answer either.
    pub async fn check_engine(&mut self) -> Result<(), SandboxError> {
        self.faulty = true;
        Ok(self.container.engine().ping().await?)
    }

    /// For an idle sandbox: whether it still seems to be there.
    pub fn is_alive(&mut self) -> bool {
        self.link.is_open_and_idle()
    }

    /// Whether a command is still waiting for its last event.
    pub fn is_busy(&self) -> bool {
        self.unanswered > 0
    }

    pub fn queue(&mut self, command: &Command, data: &[u8]) {
        use Command::{Connect, Files, List, Read, Start, Sync};
        self.runs += u32::from(matches!(command, Start(_)));
        self.unanswered += usize::from(matches!(
            command,
            Start(_) | Sync | List(..) | Read { .. } | Files(_) | Connect(_)
        ));
        self.link.queue(command, data);
    }

    pub async fn flush(&mut self) -> Result<(), SandboxError> {
        let timeout = self.container.engine().timeout();
        let flushed = tokio::time::timeout(timeout, self.link.flush()).await;
        flushed.unwrap_or_else(|_| Err(self.distrust(SandboxError::Timeout)))
    }

    /// The next event, however long it takes.
    pub async fn receive(&mut self) -> Result<(Event, Bytes), SandboxError> {
        let received = self.link.receive().await?;
        if matches!(
            received.0,
            Event::Ended(_) | Event::Synced(_) | Event::Done { .. }
        ) {
            let left = self.unanswered.checked_sub(1);
            self.unanswered = left.ok_or_else(|| self.distrust(SandboxError::Unexpected))?;
        }
        Ok(received)
    }

    /// The next event, which must come within the engine's timeout.
    pub async fn reply(&mut self) -> Result<(Event, Bytes), SandboxError> {
        let timeout = self.container.engine().timeout();
        let received = tokio::time::timeout(timeout, self.receive()).await;
        received.unwrap_or_else(|_| Err(self.distrust(SandboxError::Timeout)))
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
