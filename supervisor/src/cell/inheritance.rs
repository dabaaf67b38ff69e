//! What a cell's supervisor gets from the container's, besides its link.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    process::Command,
};

use glovebox_supervisor::SUPERVISOR_PATH;

use crate::{meter::Outsiders, system};

/// The first argument of a cell's supervisor. A container's has none.
const IN_CELL: &str = "cell";

pub struct Inheritance {
    pub outsiders: Outsiders,
    /// Leads to the standby that the fork server puts in the cell.
    pub fork_socket: Option<OwnedFd>,
}

impl Inheritance {
    /// The command that starts a cell's supervisor with this.
    pub fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(SUPERVISOR_PATH);
        command.args([IN_CELL, &self.outsiders.memory_bytes.to_string()]);
        let mut descriptors = vec![self.outsiders.relay_times.as_fd()];
        descriptors.extend(self.fork_socket.as_ref().map(AsFd::as_fd));
        system::detach(&mut command, &descriptors, None)?;
        Ok(command)
    }

    /// `None` in a container's supervisor.
    pub fn take() -> io::Result<Option<Self>> {
        let mut args = std::env::args().skip(1);
        if args.next().as_deref() != Some(IN_CELL) {
            return Ok(None);
        }
        let memory_bytes = args.next().and_then(|bytes| bytes.parse().ok());
        let (Some(memory_bytes), Some(relay_times)) = (memory_bytes, system::inherit(3)) else {
            return Err(io::Error::other("only a supervisor can start a cell"));
        };
        Ok(Some(Self {
            outsiders: Outsiders {
                relay_times: relay_times.into(),
                memory_bytes,
            },
            fork_socket: system::inherit(4),
        }))
    }
}
