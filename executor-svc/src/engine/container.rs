//! A container with the supervisor as PID 1. All that confines it is in [`Engine::configuration`].

use std::{collections::HashMap, pin::Pin, time::Duration};

use bollard::{
    container::LogOutput,
    models::{
        ContainerCreateBody, ContainerUpdateBody, HealthConfig, HostConfig,
        HostConfigCgroupnsModeEnum, HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
    },
    query_parameters::{
        AttachContainerOptions, CreateContainerOptions, EventsOptions, RemoveContainerOptions,
        WaitContainerOptions,
    },
};
use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use glovebox_supervisor::{
    HOME_DIR, SUPERVISOR_PATH, WRITABLE_DIRS,
    confinement::{USER, tmpfs_options},
};
use parking_lot::Mutex;
use tokio::io::AsyncWrite;

use super::{Engine, EngineError, Image, security::Security, volume};

const CPU_PERIOD_MICROSECONDS: i64 = 100_000;
/// runc needs about this many threads to start a container, so a lower limit is set afterwards.
const PROCESSES_TO_START: u32 = 32;
/// gVisor's own threads count against the process limit, and it dies if it is denied one.
const GVISOR_THREADS: i64 = 256;
const MEMORY_TO_START: u64 = 32 << 20;
const START_ATTEMPTS: u32 = 3;
/// A program may raise this, since its stack counts as memory.
const STACK_BYTES: i64 = 64 << 20;
const UNLIMITED: i64 = -1;
const OPEN_FILES: i64 = 4096;
/// How long a container has to stop by itself once its stdin is closed.
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// How long the engine has to report that a container has died.
const DIE_EVENT_TIMEOUT: Duration = Duration::from_secs(5);

/// The limits that can be changed while a container runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Resources {
    pub memory_bytes: u64,
    /// For the program. The supervisor is one more.
    pub processes: u32,
    pub cpu_millicores: u32,
}

pub struct ContainerSpec<'a> {
    pub image: &'a Image,
    pub resources: Resources,
    pub disk_bytes: u64,
    /// Whether it has a home directory among its writable ones.
    pub has_home: bool,
    pub attachment: Attachment<'a>,
}

#[derive(Clone, Copy)]
pub enum Attachment<'a> {
    /// Loopback alone.
    Offline,
    /// As `Offline`, for a container that holds cells. Each of those has a loopback of its own.
    Cells,
    /// A sandbox's own network, on which the only other member is its proxy.
    Sandbox(&'a str),
    /// The network through which a proxy reaches the outside.
    Uplink(&'a str),
}

/// Dropping it removes the container. Drop the [`Pipes`] first, or that takes longer.
pub struct Container {
    engine: Engine,
    pub(super) name: String,
    /// Dropped once the container is gone.
    dependents: Mutex<Vec<Box<dyn Send + Sync>>>,
}

/// The supervisor's stdin, and its stdout (`Ok`) and stderr (`Err`).
pub type Pipes = (
    Pin<Box<dyn AsyncWrite + Send>>,
    BoxStream<'static, Result<Bytes, Bytes>>,
);

impl Engine {
    pub(crate) async fn start(
        &self,
        spec: &ContainerSpec<'_>,
    ) -> Result<(Container, Pipes), EngineError> {
        let volume_path = self.volume_path().await?;
        let mut attempts_left = START_ATTEMPTS;
        loop {
            attempts_left -= 1;
            match self.start_with(spec, volume_path).await {
                // The volume may be new or pruned, or another executor may be filling it just now.
                Err(EngineError::Rejected { .. }) if attempts_left > 0 => {
                    self.fill_volume(spec.image).await?
                }
                started => return started,
            }
        }
    }

    async fn start_with(
        &self,
        spec: &ContainerSpec<'_>,
        volume_path: &str,
    ) -> Result<(Container, Pipes), EngineError> {
        let docker = self.docker();
        let container = self.create(self.configuration(spec, volume_path)).await?;
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self
            .call(docker.attach_container(&container.name, Some(options)))
            .await?;
        self.call(docker.start_container(&container.name, None))
            .await?;
        let output = attached.output.map(|frame| match frame {
            Ok(LogOutput::StdOut { message }) => Some(Ok(message)),
            Ok(LogOutput::StdErr { message }) => Some(Err(message)),
            // Anything else is the engine's own error, or a frame that was cut short.
            _ => None,
        });
        let output = tokio_stream::StreamExt::map_while(output, |frame| frame)
            .fuse()
            .boxed();
        Ok((container, (attached.input, output)))
    }

    async fn create(&self, body: ContainerCreateBody) -> Result<Container, EngineError> {
        let container = Container {
            engine: self.clone(),
            name: self.claim_name(),
            dependents: Mutex::default(),
        };
        let options = CreateContainerOptions {
            name: Some(container.name.clone()),
            ..Default::default()
        };
        let created = self
            .call(self.docker().create_container(Some(options), body))
            .await?;
        // The engine drops a limit that it cannot enforce, and only warns.
        match created
            .warnings
            .iter()
            .find(|warning| !is_about_networking(warning))
        {
            Some(warning) => Err(EngineError::Unfit(warning.clone())),
            None => Ok(container),
        }
    }

    fn configuration(&self, spec: &ContainerSpec<'_>, volume_path: &str) -> ContainerCreateBody {
        let resources = spec.resources.to_start().as_update(self);
        let mut mounts = vec![volume::mount(true)];
        if !matches!(spec.attachment, Attachment::Uplink(_)) {
            mounts.push(Mount {
                typ: Some(MountType::BIND),
                source: Some(format!("{volume_path}/{}", volume::HOSTS)),
                target: Some("/etc/hosts".into()),
                read_only: Some(true),
                ..Default::default()
            });
        }
        let (network, security) = match spec.attachment {
            Attachment::Offline => (None, Security::offline()),
            Attachment::Cells => (None, Security::for_cells(self.0.info.get())),
            Attachment::Sandbox(network) => (Some(network), Security::networked()),
            // A proxy looks names up, over UDP.
            Attachment::Uplink(network) => (Some(network), Security::offline()),
        };
        let ulimit = |(name, soft, hard): (&str, i64, i64)| ResourcesUlimits {
            name: Some(name.into()),
            soft: Some(soft),
            hard: Some(hard),
        };
        let sysctls = network.map(|_| [("net.ipv4.ip_forward".into(), "0".into())].into());
        let host_config = HostConfig {
            memory: resources.memory,
            memory_swap: resources.memory_swap,
            pids_limit: resources.pids_limit,
            cpu_period: resources.cpu_period,
            cpu_quota: resources.cpu_quota,
            ulimits: Some(
                [
                    ("core", 0, 0),
                    ("nofile", OPEN_FILES, OPEN_FILES),
                    ("stack", STACK_BYTES, UNLIMITED),
                ]
                .map(ulimit)
                .into(),
            ),
            // The supervisor exits when we are killed, and then nobody else would remove it.
            auto_remove: Some(true),
            readonly_rootfs: Some(true),
            readonly_paths: Some(security.read_only_paths),
            masked_paths: security.masked_paths,
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(security.options),
            network_mode: Some(network.unwrap_or("none").into()),
            // The engine's resolver must not pass a sandbox's questions on.
            dns: matches!(spec.attachment, Attachment::Sandbox(_))
                .then(|| vec!["127.0.0.1".into()]),
            sysctls,
            // A private namespace, without the engine's own /dev/shm.
            ipc_mode: Some("none".into()),
            cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
            tmpfs: Some(writable_space(spec)),
            mounts: Some(mounts),
            init: Some(false),
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            runtime: self.0.settings.runtime.clone(),
            ..Default::default()
        };
        ContainerCreateBody {
            image: Some(spec.image.id.clone()),
            entrypoint: Some(vec![SUPERVISOR_PATH.into()]),
            cmd: Some(Vec::new()),
            user: Some(format!("{USER}:{USER}")),
            hostname: Some("sandbox".into()),
            working_dir: Some("/".into()),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            // The supervisor's stdin closes with our connection, and then it exits.
            open_stdin: Some(true),
            stdin_once: Some(true),
            tty: Some(false),
            // This still gives a private namespace with loopback, and is much quicker than "none" alone.
            network_disabled: Some(network.is_none()),
            labels: self.labels(),
            host_config: Some(host_config),
            ..Default::default()
        }
    }

    pub(super) async fn remove_container(&self, name: &str) {
        let options = RemoveContainerOptions {
            force: true,
            v: true,
            ..Default::default()
        };
        match self
            .call(self.docker().remove_container(name, Some(options)))
            .await
        {
            Err(error) if error.is_conflict() => self.wait(name, "removed", self.timeout()).await,
            Err(error) if !error.is_not_found() => {
                tracing::warn!(name, %error, "cannot remove a container")
            }
            _ => {}
        }
    }

    /// Waits for the container to be in the state that the engine calls `condition`, or gone.
    async fn wait(&self, name: &str, condition: &str, timeout: Duration) {
        let options = WaitContainerOptions {
            condition: condition.into(),
        };
        let mut exits = self.docker().wait_container(name, Some(options));
        let _ = tokio::time::timeout(timeout, exits.next()).await;
    }
}

impl Container {
    pub async fn set_resources(&self, resources: Resources) -> Result<(), EngineError> {
        self.engine
            .call(
                self.engine
                    .docker()
                    .update_container(&self.name, resources.as_update(&self.engine)),
            )
            .await
    }

    /// For a container whose supervisor has gone: whether the OOM killer took it. The container
    /// removes itself, so this asks for its past events.
    pub async fn died_of_memory(&self) -> Result<bool, EngineError> {
        let options = EventsOptions {
            since: Some("1".into()),
            filters: Some([("container".into(), vec![self.name.clone()])].into()),
            ..Default::default()
        };
        let mut events = self.engine.docker().events(Some(options));
        let (mut died, mut out_of_memory) = (false, false);
        let watch = async {
            while !(died && out_of_memory)
                && let Some(event) = events.next().await
            {
                match event?.action.as_deref() {
                    Some("die") => died = true,
                    Some("oom") => out_of_memory = true,
                    Some("destroy") => break,
                    _ => {}
                }
            }
            Ok(())
        };
        match tokio::time::timeout(DIE_EVENT_TIMEOUT, watch).await {
            Ok(watched) => watched.map_err(|error| self.engine.explain(error))?,
            Err(_) => self.engine.ping().await?,
        }
        Ok(died && out_of_memory)
    }

    /// Keeps `dependent` until this container has been removed.
    pub fn keep(&self, dependent: impl Send + Sync + 'static) {
        self.dependents.lock().push(Box::new(dependent));
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let (engine, name) = (self.engine.clone(), std::mem::take(&mut self.name));
        let dependents = std::mem::take(self.dependents.get_mut());
        self.engine.tasks().spawn(async move {
            engine.wait(&name, "not-running", EXIT_GRACE).await;
            engine.remove_container(&name).await;
            engine.disown(&name);
            drop(dependents);
        });
    }
}

impl Resources {
    /// What a container starts with. If it differs from `self`, it must be lowered before use.
    pub fn to_start(self) -> Self {
        Self {
            processes: self.processes.max(PROCESSES_TO_START),
            memory_bytes: self.memory_bytes.max(MEMORY_TO_START),
            cpu_millicores: self.cpu_millicores.max(1000),
        }
    }

    fn as_update(self, engine: &Engine) -> ContainerUpdateBody {
        let overhead = if engine.uses_gvisor() {
            GVISOR_THREADS
        } else {
            1
        };
        let memory = Some(self.memory_bytes.cast_signed());
        ContainerUpdateBody {
            memory,
            // The sum of memory and swap: so, no swap.
            memory_swap: memory,
            pids_limit: Some(i64::from(self.processes) + overhead),
            cpu_period: Some(CPU_PERIOD_MICROSECONDS),
            cpu_quota: Some(CPU_PERIOD_MICROSECONDS * i64::from(self.cpu_millicores) / 1000),
            ..Default::default()
        }
    }
}

fn writable_space(spec: &ContainerSpec<'_>) -> HashMap<String, String> {
    let options = format!("rw,exec,nosuid,nodev,{}", tmpfs_options(spec.disk_bytes));
    let covered = spec
        .image
        .volumes
        .iter()
        .map(|path| (path.trim_end_matches('/').into(), "ro,size=4k".into()));
    covered
        .chain(WRITABLE_DIRS.map(|(path, _)| (path.into(), options.clone())))
        .chain(
            spec.has_home
                .then(|| (HOME_DIR.into(), format!("{options},mode=755"))),
        )
        .collect()
}

/// The engine also warns of forwarding that is off and of resolvers on loopback. We want both.
fn is_about_networking(warning: &str) -> bool {
    warning.contains("forwarding") || warning.contains("DNS")
}
