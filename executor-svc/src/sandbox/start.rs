//! Starts a sandbox of a given shape, with its proxy if it has a network, and warms it up.

use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Command, Root},
};

use super::{Sandbox, SandboxError, Shape, proxy::Proxy};
use crate::engine::{Attachment, Engine};

impl Sandbox {
    pub async fn start(engine: &Engine, shape: &Shape) -> Result<Self, SandboxError> {
        let Some(route) = &shape.route else {
            return Self::start_container(engine, shape, Attachment::Offline).await;
        };
        let proxy = Proxy::start(engine, route).await?;
        let attachment = Attachment::Sandbox(proxy.network.name());
        let mut sandbox = Self::start_container(engine, shape, attachment).await?;
        sandbox.proxy = Some(proxy.address);
        sandbox.container.keep(proxy);
        Ok(sandbox)
    }

    /// Begins the shape's warm-up, if it has one. Nothing waits for it: the next command ends it.
    pub fn warm_up(&mut self) {
        let Some(warm_up) = self.shape.warm_up.clone() else {
            return;
        };
        self.queue(&Command::ClearBuild, &[]);
        for (path, content) in &warm_up.files {
            self.begin_file(Root::Work, path, false);
            for part in content.as_bytes().chunks(MAX_DATA_BYTES) {
                self.queue(&Command::Append, part);
            }
        }
        self.queue(&Command::WarmUp(warm_up.launch.clone()), &[]);
        // This sends the commands. A container that has died is noticed when it is taken.
        self.is_alive();
    }
}
