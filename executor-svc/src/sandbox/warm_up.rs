//! Fills an idle container's file cache with its toolchain.
//!
//! With most storage drivers, containers share the cache of their image's files. With the others,
//! such as rootless Docker's fuse-overlayfs, each would read its interpreter or compiler cold.

use glovebox_common::path::RelativePath;
use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Command, Launch, Root},
};

use super::Sandbox;

/// Made of the operator's data alone.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WarmUp {
    pub files: Vec<(RelativePath, String)>,
    pub launch: Launch,
}

impl Sandbox {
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
