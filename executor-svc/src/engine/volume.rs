//! The read-only volume that brings the supervisor into any image.

use std::{sync::LazyLock, time::Duration};

use bollard::{
    body_full,
    models::{
        ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions, VolumeCreateRequest,
    },
    query_parameters::{
        ContainerArchiveInfoOptions, CreateContainerOptions, UploadToContainerOptions,
    },
};
use glovebox_supervisor::SUPERVISOR_PATH;
use ring::digest::{Context, SHA256};
use tokio::time::Instant;

use super::{Engine, EngineError, Image, tar_archive};

/// A file of `data/runtime`, with its name in the volume.
macro_rules! script {
    ($name:literal) => {
        ($name, include_bytes!(concat!("../../data/runtime/", $name)))
    };
}

const MOUNT_POINT: &str = "/.glovebox";
/// With networking off the engine leaves /etc/hosts empty, so this is bound over it.
pub const HOSTS: &str = "hosts";
/// `HOSTS` is written last, so if it is there, the other files are complete.
const FILES: [(&str, &[u8]); 35] = [
    (
        "supervisor",
        include_bytes!(concat!(env!("OUT_DIR"), "/supervisor")),
    ),
    script!("blocking_output.js"),
    script!("check_each.sh"),
    script!("glovebox_notebook/__init__.py"),
    script!("glovebox_notebook/calls.py"),
    script!("glovebox_notebook/displays.py"),
    script!("glovebox_notebook/evaluation.py"),
    script!("glovebox_notebook/forms.py"),
    script!("glovebox_notebook/imports.py"),
    script!("glovebox_notebook/magics.py"),
    script!("glovebox_notebook/reloading.py"),
    script!("glovebox_notebook/replies.py"),
    script!("glovebox_notebook/shell.py"),
    script!("glovebox_notebook/stand_in.py"),
    script!("glovebox_notebook/syntax.py"),
    script!("glovebox_notebook/timing.py"),
    script!("glovebox_notebook/workspace.py"),
    script!("interpreter.py"),
    script!("interpreter.js"),
    script!("offline_pip.py"),
    script!("suites/go.jq"),
    script!("suites/go.sh"),
    script!("suites/jest_reporter.js"),
    script!("suites/junit.sh"),
    script!("suites/junit/GloveboxReporter.java"),
    script!("suites/junit/META-INF/services/org.junit.platform.launcher.TestExecutionListener"),
    script!("suites/run_pytest.py"),
    script!("warm_start/forking.py"),
    script!("warm_start/launching.py"),
    script!("warm_start/native.py"),
    script!("warm_start/node.js"),
    script!("warm_start/preloading.py"),
    script!("warm_start/python.py"),
    script!("warm_start/teardown.py"),
    (HOSTS, b"127.0.0.1 localhost sandbox\n::1 ip6-localhost\n"),
];

/// An uploader that stays this long belongs to an executor that was killed.
const UPLOADER_MAX_AGE: Duration = Duration::from_secs(10);
const UPLOADER_POLL: Duration = Duration::from_millis(50);

/// Named after its content, so that executors of any versions can share an engine.
static NAME: LazyLock<String> = LazyLock::new(|| {
    let mut digest = Context::new(&SHA256);
    FILES.iter().for_each(|(_, content)| digest.update(content));
    format!(
        "glovebox-supervisor-{}",
        hex::encode(&digest.finish().as_ref()[..8])
    )
});

pub fn mount(read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(NAME.clone()),
        target: Some(MOUNT_POINT.into()),
        read_only: Some(read_only),
        // Otherwise an image could put a supervisor of its own into the empty volume.
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(true),
            ..Default::default()
        }),
        ..Default::default()
    }
}

impl Engine {
    /// Where the volume is on the engine's host. It is made if need be, and may be empty.
    pub(super) async fn volume_path(&self) -> Result<&str, EngineError> {
        let create = async || {
            let request = VolumeCreateRequest {
                name: Some(NAME.clone()),
                ..Default::default()
            };
            Ok(self
                .call(self.docker().create_volume(request))
                .await?
                .mountpoint)
        };
        self.0
            .volume_path
            .get_or_try_init(create)
            .await
            .map(String::as_str)
    }

    /// Fills the volume unless it is full. Files reach it through an uploader: a container that mounts
    /// it, is never started, and may be of any `image`.
    pub(super) async fn fill_volume(&self, image: &Image) -> Result<(), EngineError> {
        let _one_at_a_time = self.0.filling.lock().await;
        // Executors of every version must agree on this name, since it is their lock.
        let name = format!("{}-carrier", *NAME);
        self.0.owned.lock().insert(name.clone());
        let fill = async {
            let uploader = self.create_uploader(&name, image).await?;
            let uploaded = self.upload_unless_full(&uploader).await;
            self.remove_container(&uploader).await;
            uploaded
        };
        let filled = fill.await;
        self.disown(&name);
        filled
    }

    /// Makes the uploader and gives its id. Only one container can have `name`, so this is a lock
    /// among all the engine's executors. Breaking it is safe even if its holder is only slow: the
    /// engine finishes an upload before it removes the container, and refuses one after.
    async fn create_uploader(&self, name: &str, image: &Image) -> Result<String, EngineError> {
        let body = ContainerCreateBody {
            image: Some(image.id.clone()),
            entrypoint: Some(vec![SUPERVISOR_PATH.into()]),
            network_disabled: Some(true),
            labels: self.labels(),
            host_config: Some(HostConfig {
                mounts: Some(vec![mount(false)]),
                ..Default::default()
            }),
            ..Default::default()
        };
        let options = CreateContainerOptions {
            name: Some(name.into()),
            ..Default::default()
        };
        let (mut holder, mut held_since) = (None, Instant::now());
        loop {
            let creation = self
                .docker()
                .create_container(Some(options.clone()), body.clone());
            let taken = match self.call(creation).await {
                Err(error) if error.is_conflict() => error,
                created => return Ok(created?.id),
            };
            let inspected = self.call(self.docker().inspect_container(name, None)).await;
            let id = inspected.ok().and_then(|container| container.id);
            if id != holder {
                (holder, held_since) = (id, Instant::now());
            } else if held_since.elapsed() > UPLOADER_MAX_AGE + self.timeout() {
                return Err(taken);
            } else if let Some(id) = id.filter(|_| held_since.elapsed() > UPLOADER_MAX_AGE) {
                self.remove_container(&id).await;
            }
            tokio::time::sleep(UPLOADER_POLL).await;
        }
    }

    async fn upload_unless_full(&self, uploader: &str) -> Result<(), EngineError> {
        let last = ContainerArchiveInfoOptions {
            path: format!("{MOUNT_POINT}/{HOSTS}"),
        };
        let docker = self.docker();
        match self
            .call(docker.get_container_archive_info(uploader, Some(last)))
            .await
        {
            Err(error) if error.is_not_found() => {}
            found => return found.map(drop),
        }
        let options = UploadToContainerOptions {
            path: MOUNT_POINT.into(),
            ..Default::default()
        };
        let archive = body_full(tar_archive(FILES).into());
        self.call(docker.upload_to_container(uploader, Some(options), archive))
            .await
    }
}
