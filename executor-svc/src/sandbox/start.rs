//! Starts a sandbox of a given shape, with its proxy if it has a network, and warms it up.

use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Command, Root},
};

use super::{Isolation, Sandbox, SandboxError, Shape, proxy::Proxy};
use crate::engine::{Attachment, Engine};

impl Sandbox {
    pub async fn start(engine: &Engine, shape: &Shape) -> Result<Self, SandboxError> {
        if shape.isolation == Isolation::Cell {
            return Self::start_cells(engine, shape).await;
        }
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

    /// Begins the shape's warm-up and then its standby. Nothing waits for either: the next command
    /// ends a warm-up, and a program starts anew if the standby is not ready.
    pub fn warm_up(&mut self) {
        let (warm_up, standby) = (self.shape.warm_up.clone(), self.shape.standby.clone());
        // A cell's standby is part of making the cell.
        if self.shape.isolation == Isolation::Cell || (warm_up.is_none() && standby.is_none()) {
            return;
        }
        self.queue(&Command::ClearBuild, &[]);
        for (path, content) in warm_up.iter().flat_map(|warm_up| &warm_up.files) {
            self.begin_file(Root::Work, path.as_str(), false);
            for part in content.as_bytes().chunks(MAX_DATA_BYTES) {
                self.queue(&Command::Append, part);
            }
        }
        let command = Command::WarmUp {
            command: warm_up.map(|warm_up| warm_up.launch.clone()),
            standby: standby.as_ref().map(|standby| standby.in_container()),
        };
        self.queue(&command, &[]);
        self.standby = standby;
        // This sends the commands. A container that has died is noticed when it is taken.
        self.is_alive();
    }
}
