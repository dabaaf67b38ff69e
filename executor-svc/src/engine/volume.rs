//! The read-only volume that brings the supervisor into any image.

use std::sync::LazyLock;

use bollard::{
    body_full,
    models::{
        ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions, VolumeCreateRequest,
    },
    query_parameters::{ContainerArchiveInfoOptions, UploadToContainerOptions},
};
use ring::digest::{Context, SHA256};

use super::{Engine, EngineError, Image};
use crate::util::{hex, tar_archive};

const MOUNT_POINT: &str = "/.glovebox";
pub const SUPERVISOR_PATH: &str = "/.glovebox/supervisor";
/// With networking off the engine leaves /etc/hosts empty, so this is bound over it.
pub const HOSTS: &str = "hosts";
/// `HOSTS` is written last, so where it is found the rest is whole.
const FILES: [(&str, &[u8]); 4] = [
    (
        "supervisor",
        include_bytes!(concat!(env!("OUT_DIR"), "/supervisor")),
    ),
    (
        "interpreter.py",
        include_bytes!("../../data/runtime/interpreter.py"),
    ),
    (
        "interpreter.js",
        include_bytes!("../../data/runtime/interpreter.js"),
    ),
    (HOSTS, b"127.0.0.1 localhost sandbox\n::1 ip6-localhost\n"),
];

/// Named after its content, so that executors of any versions can share an engine.
static NAME: LazyLock<String> = LazyLock::new(|| {
    let mut digest = Context::new(&SHA256);
    FILES.iter().for_each(|(_, content)| digest.update(content));
    format!(
        "glovebox-supervisor-{}",
        hex(&digest.finish().as_ref()[..8])
    )
});

pub fn mount(read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(NAME.clone()),
        target: Some(MOUNT_POINT.into()),
        read_only: Some(read_only),
        // Or an image could put a supervisor of its own into the empty volume.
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

    /// Fills the volume unless it is full. Files reach it through a container that mounts it, which
    /// is never started and may be of any `image`.
    pub(super) async fn fill_volume(&self, image: &Image) -> Result<(), EngineError> {
        let _one_at_a_time = self.0.filling.lock().await;
        let carrier = self
            .create(ContainerCreateBody {
                image: Some(image.id.clone()),
                entrypoint: Some(vec![SUPERVISOR_PATH.into()]),
                network_disabled: Some(true),
                labels: self.labels(),
                host_config: Some(HostConfig {
                    mounts: Some(vec![mount(false)]),
                    ..Default::default()
                }),
                ..Default::default()
            })
            .await?;
        let last = ContainerArchiveInfoOptions {
            path: format!("{MOUNT_POINT}/{HOSTS}"),
        };
        if self
            .call(
                self.docker()
                    .get_container_archive_info(&carrier.name, Some(last)),
            )
            .await
            .is_ok()
        {
            return Ok(());
        }
        let options = UploadToContainerOptions {
            path: MOUNT_POINT.into(),
            ..Default::default()
        };
        let archive = body_full(tar_archive(FILES).into());
        self.call(
            self.docker()
                .upload_to_container(&carrier.name, Some(options), archive),
        )
        .await
    }
}
