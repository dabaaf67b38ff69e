//! Makes one cell, and destroys it.

use std::{
    convert::Infallible,
    fs::File,
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    time::Duration,
};

use glovebox_supervisor::{confinement::NAMESPACE_FLAGS, frame::MAX_EVENT_BYTES, message::Event};
use rustix::pipe::{PipeFlags, pipe_with};

use super::{
    filter::Filter,
    inheritance::Inheritance,
    layout::{Layout, step},
};
use crate::{link::Link, standby, system};

/// Longer than a cell's supervisor waits for its standby.
const REPLY_TIME: Duration = standby::START_TIME.saturating_add(Duration::from_secs(5));
const MAX_LAST_WORDS_BYTES: u64 = 512;

/// Dropping it kills every process in it, and waits until they are gone.
pub struct Cell {
    /// Of its supervisor, as we see it.
    pub pid: i32,
    pub link: Link<OwnedFd>,
    stderr: File,
}

impl Cell {
    /// Returns when the cell's supervisor is ready.
    pub fn start(layout: &Layout, filter: &Filter, inheritance: &Inheritance) -> io::Result<Self> {
        let (stdin, commands) = pipe_with(PipeFlags::CLOEXEC)?;
        let (events, stdout) = pipe_with(PipeFlags::CLOEXEC)?;
        let (last_words, stderr) = pipe_with(PipeFlags::CLOEXEC)?;
        system::set_nonblocking(&last_words)?;
        let link = Link::new(events, commands, MAX_EVENT_BYTES)?;
        let flags = NAMESPACE_FLAGS.into_iter().sum();
        let Some(pid) = step("have namespaces", system::fork_into_namespaces(flags))? else {
            // A new program has nothing of our memory, through which earlier runs' data has passed.
            let become_supervisor = || -> io::Result<Infallible> {
                layout.apply()?;
                step("filter its system calls", filter.apply())?;
                let mut command = inheritance.command()?;
                command.stdin(stdin).stdout(stdout);
                step("start", Err(command.stderr(stderr.try_clone()?).exec()))
            };
            let Err(error) = become_supervisor();
            let _ = write!(File::from(stderr), "{error}");
            system::exit_child();
        };
        drop((stdin, stdout, stderr));
        let mut cell = Self {
            pid,
            link,
            stderr: last_words.into(),
        };
        cell.reply()?;
        Ok(cell)
    }

    /// Waits for the supervisor of a cell in which nothing has run.
    pub fn reply(&mut self) -> io::Result<()> {
        match self.link.receive::<Event>(Some(REPLY_TIME)) {
            Ok(_) => Ok(()),
            Err(error) => Err(self.explain(&error)),
        }
    }

    /// For a link that has failed: what the cell's supervisor said as it died, or else `error`.
    pub fn explain(&self, error: &io::Error) -> io::Error {
        // It closes its link before it says why.
        let _ = system::is_readable(&self.stderr, Some(Duration::from_secs(1)));
        let mut said = Vec::new();
        let _ = (&self.stderr)
            .take(MAX_LAST_WORDS_BYTES)
            .read_to_end(&mut said);
        io::Error::other(match String::from_utf8_lossy(&said).trim() {
            "" => format!("a cell's supervisor failed: {error}"),
            said => said.to_owned(),
        })
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        system::kill(self.pid, libc::SIGKILL);
        // PID 1 of a namespace ends only after every other process in it.
        while matches!(system::reap(0), Ok(Some(child)) if child.pid != self.pid) {}
    }
}
