//! The Docker engine. This is the only module that uses bollard.

mod archive;
mod build;
mod container;
mod endpoint;
mod error;
mod health;
mod network;
mod pull;
mod seccomp;
mod security;
mod settings;
mod sweep;
mod volume;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use bollard::Docker;
use parking_lot::Mutex;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use self::endpoint::Endpoint;
pub(crate) use self::{
    archive::tar_archive,
    build::BuildSpec,
    container::{Attachment, Container, ContainerSpec, Pipes, Resources},
    health::EngineHealth,
    network::{Network, SUBNET_PREFIX},
};
pub use self::{
    error::EngineError,
    pull::PullError,
    security::{APPARMOR_PROFILE, APPARMOR_PROFILE_NAME},
    settings::EngineSettings,
};
use crate::{random, tasks::Tasks};

/// Docker 20.10. We use no field that is newer.
const OLDEST_API: (usize, usize) = (1, 41);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const LONG_TIMEOUT: Duration = Duration::from_secs(3600);
const PODMAN: &str = "it is Podman, which reads a seccomp profile only from a file on its own host, \
    and not from a request. Use Docker, which can also run rootless";
/// On every container and network that an executor makes.
const INSTANCE_LABEL: &str = "dev.glovebox.instance";
/// On every image that we build. Its value is [`Image::recipe`].
const RECIPE_LABEL: &str = "dev.glovebox.recipe";
/// The instance name of every executor that is embedded in the command line.
pub(crate) const EMBEDDED_INSTANCE: &str = "embedded";

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    docker: Docker,
    host: String,
    settings: EngineSettings,
    instance: String,
    /// The containers and networks that this process still owns. A sweep removes the others.
    owned: Mutex<HashSet<String>>,
    /// Removals, and whatever else must end before the process does.
    tasks: Tasks,
    /// Set by the first check that passes.
    info: OnceLock<EngineInfo>,
    volume_path: tokio::sync::OnceCell<String>,
    /// Held while the supervisor's volume is being filled.
    filling: tokio::sync::Mutex<()>,
}

/// What the engine reports about itself, once it has passed [`Engine::check`].
#[derive(Debug, Clone)]
pub struct EngineInfo {
    pub host: String,
    pub version: String,
    pub cgroup_version: String,
    pub cores: u32,
    pub memory_bytes: u64,
    /// Whether containers of one image share the cache of its files.
    pub shares_file_cache: bool,
    pub has_apparmor: bool,
}

/// An image, identified by its id. Its tag may move to a newer image while its containers still run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Image {
    pub id: String,
    pub created: Option<OffsetDateTime>,
    pub size_bytes: u64,
    /// A digest of the recipe that we built it from.
    pub recipe: Option<String>,
    /// Whether a registry has it. If not, it was built or loaded here.
    pub from_registry: bool,
    /// The paths at which the engine would give a container writable space on the host's disk.
    pub(crate) volumes: Vec<String>,
}

impl Engine {
    /// Connects. `instance` labels what this executor makes, unless the settings name another.
    pub async fn connect(settings: &EngineSettings, instance: &str) -> Result<Self, EngineError> {
        let endpoint = Endpoint::find(settings)?;
        let negotiated = endpoint.connect(settings)?.negotiate_version().await;
        let host = endpoint.host;
        let docker = negotiated.map_err(|error| EngineError::new(&host, error))?;
        Ok(Self(Arc::new(Shared {
            docker,
            host,
            settings: settings.clone(),
            instance: settings.instance.clone().unwrap_or(instance.into()),
            owned: Mutex::default(),
            tasks: Tasks::default(),
            info: OnceLock::new(),
            volume_path: tokio::sync::OnceCell::new(),
            filling: tokio::sync::Mutex::default(),
        })))
    }

    /// Fails, naming what is missing, unless the engine can enforce every limit.
    pub async fn check(&self) -> Result<EngineInfo, EngineError> {
        let docker = self.docker();
        let (info, version) =
            tokio::try_join!(self.call(docker.info()), self.call(docker.version()))?;
        let mut parts = version.components.iter().flatten();
        if parts.any(|part| part.name.contains("Podman")) {
            return Err(EngineError::Unfit(PODMAN.into()));
        }
        let api = self.0.docker.client_version();
        let options = info.security_options.unwrap_or_default();
        let has_option = |name| options.iter().any(|option| option.contains(name));
        let runtimes = info.runtimes.unwrap_or_default();
        let has_runtime = self
            .0
            .settings
            .runtime
            .iter()
            .all(|name| runtimes.contains_key(name));
        let missing: Vec<&str> = [
            (
                (api.major_version, api.minor_version) >= OLDEST_API,
                "the API of Docker 20.10 or later",
            ),
            (info.os_type.as_deref() == Some("linux"), "Linux containers"),
            (
                info.memory_limit == Some(true),
                "memory limits (the memory cgroup controller)",
            ),
            (
                info.swap_limit == Some(true),
                "swap limits (boot with swapaccount=1)",
            ),
            (
                info.cpu_cfs_quota == Some(true),
                "CPU quotas (the cpu cgroup controller)",
            ),
            (
                info.pids_limit == Some(true),
                "process limits (the pids cgroup controller)",
            ),
            (has_option("seccomp"), "seccomp"),
            (has_runtime, "the runtime that engine.runtime names"),
        ]
        .into_iter()
        .filter_map(|(present, feature)| (!present).then_some(feature))
        .collect();
        if !missing.is_empty() {
            return Err(EngineError::Unfit(format!(
                "it lacks {}",
                missing.join(", ")
            )));
        }
        let checked = EngineInfo {
            host: self.0.host.clone(),
            version: info.server_version.unwrap_or_default(),
            cgroup_version: info
                .cgroup_version
                .map(|version| version.to_string())
                .unwrap_or_default(),
            cores: info
                .ncpu
                .and_then(|cores| cores.try_into().ok())
                .unwrap_or(1),
            memory_bytes: info.mem_total.unwrap_or(0).unsigned_abs(),
            shares_file_cache: info.driver.is_some_and(|name| name.starts_with("overlay")),
            has_apparmor: has_option("apparmor"),
        };
        self.0.info.get_or_init(|| checked.clone());
        Ok(checked)
    }

    /// Whether the engine runs with `userns-remap`.
    async fn remaps_users(&self) -> Result<bool, EngineError> {
        let options = self.call(self.0.docker.info()).await?.security_options;
        Ok(options
            .iter()
            .flatten()
            .any(|option| option == "name=userns"))
    }

    pub(crate) async fn ping(&self) -> Result<(), EngineError> {
        let ping = tokio::time::timeout(PING_TIMEOUT, self.call(self.0.docker.ping())).await;
        ping.map_err(|_| EngineError::Timeout)?.map(drop)
    }

    /// `tag` is the operator's, never a caller's.
    pub async fn image(&self, tag: &str) -> Result<Option<Image>, EngineError> {
        let image = match self.call(self.0.docker.inspect_image(tag)).await {
            Err(error) if error.is_not_found() => return Ok(None),
            answer => answer?,
        };
        let config = image.config.unwrap_or_default();
        let mut volumes = config.volumes.unwrap_or_default();
        volumes.sort();
        Ok(Some(Image {
            id: image.id.unwrap_or_default(),
            created: image
                .created
                .and_then(|text| OffsetDateTime::parse(&text, &Rfc3339).ok()),
            size_bytes: image.size.unwrap_or(0).unsigned_abs(),
            recipe: config
                .labels
                .and_then(|mut labels| labels.remove(RECIPE_LABEL)),
            from_registry: image
                .repo_digests
                .is_some_and(|digests| !digests.is_empty()),
            volumes,
        }))
    }

    /// How long the engine, or a supervisor behind it, may take to answer.
    pub(crate) fn timeout(&self) -> Duration {
        self.0.settings.timeout.0
    }

    pub(crate) fn has_custom_runtime(&self) -> bool {
        self.0.settings.runtime.is_some()
    }

    pub(crate) fn uses_gvisor(&self) -> bool {
        let runtime = self.0.settings.runtime.as_deref();
        runtime.is_some_and(|name| name.contains("runsc"))
    }

    /// The background tasks that [`Self::wait_for_tasks`] waits for.
    pub(crate) fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }

    /// Waits until every container and network that was dropped has been removed.
    pub(crate) async fn wait_for_tasks(&self) {
        if tokio::time::timeout(self.timeout(), self.0.tasks.wait())
            .await
            .is_err()
        {
            tracing::warn!("some containers were not removed; the next start will remove them");
        }
    }

    fn docker(&self) -> &Docker {
        &self.0.docker
    }

    /// A client for pulls and builds, which may send nothing for a long time.
    fn docker_with_long_timeout(&self) -> Docker {
        self.0.docker.clone().with_timeout(LONG_TIMEOUT)
    }

    fn explain(&self, error: bollard::errors::Error) -> EngineError {
        EngineError::new(&self.0.host, error)
    }

    /// bollard's own timeout ends with the response's head; this one covers the body too.
    async fn call<T>(
        &self,
        request: impl Future<Output = Result<T, bollard::errors::Error>>,
    ) -> Result<T, EngineError> {
        let answer = tokio::time::timeout(self.timeout(), request).await;
        answer
            .map_err(|_| EngineError::Timeout)?
            .map_err(|error| self.explain(error))
    }

    fn labels(&self) -> Option<HashMap<String, String>> {
        Some([(INSTANCE_LABEL.into(), self.0.instance.clone())].into())
    }

    /// A new name for a container or network. It is marked as owned before the engine creates the
    /// object, so that a sweep cannot remove the object in between.
    fn claim_name(&self) -> String {
        let name = format!("glovebox-{}", &random::id()[..20]);
        self.0.owned.lock().insert(name.clone());
        name
    }

    fn disown(&self, name: &str) {
        self.0.owned.lock().remove(name);
    }
}
