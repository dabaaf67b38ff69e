//! The outputs of runs that have ended. A process in the background may still write to them, and
//! would fail if they were closed, so they are read for as long as they are open.

use std::os::fd::OwnedFd;

use glovebox_supervisor::message::Stream;
use rustix::{event::PollFd, io::Errno};

use crate::process::Process;

/// Holds them as the outputs of a process that has nothing else.
#[derive(Default)]
pub struct Leftovers(Process);

impl Leftovers {
    pub fn adopt(&mut self, mut process: Process) {
        discard(&mut process.outputs);
        self.0.outputs.append(&mut process.outputs);
    }

    pub fn waits(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.0.output_waits()
    }

    pub fn discard(&mut self) {
        discard(&mut self.0.outputs);
    }
}

/// Reads once from each output, and forgets those that have ended.
pub fn discard(outputs: &mut Vec<(Stream, OwnedFd)>) {
    let mut buffer = [0; 16 << 10];
    outputs.retain(|(_, pipe)| {
        let outcome = rustix::io::read(pipe, &mut buffer);
        matches!(outcome, Ok(1..) | Err(Errno::AGAIN | Errno::INTR))
    });
}
