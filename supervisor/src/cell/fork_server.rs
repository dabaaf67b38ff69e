//! An interpreter that stays outside the cells, and forks a standby into each. It never sees a
//! caller's code or input: those reach the standby after the fork, through its cell's supervisor.
//!
//! Its descriptor 3 is a socket, on which it sends a byte when it is ready. Each request on that
//! socket is the cell's seccomp filter, with two descriptors: a pidfd of the cell's supervisor, and a
//! socket to that. The answer is a byte, sent once the standby is a child of the cell's supervisor.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::fd::{AsFd, OwnedFd},
    process::{Child, Stdio},
    time::Instant,
};

use glovebox_supervisor::{WRITABLE_DIRS, message::Launch};
use rustix::{
    event::{PollFd, PollFlags},
    process::{Pid, PidfdFlags, pidfd_open},
    thread::{
        CapabilitySet, CapabilitySets, capabilities, configure_capability_in_ambient_set,
        set_capabilities,
    },
};

use super::filter::Filter;
use crate::{
    cgroup::field,
    process::{self, command_for},
    standby::START_TIME,
    stdin_file::StdinFile,
    system::{self, is_readable, poll, send_descriptors, socket_pair},
};

/// How much of the end of its output is kept, to say why it failed.
const MAX_OUTPUT_BYTES: usize = 512;

pub struct ForkServer {
    socket: File,
    child: Child,
    /// What it holds, and shares with each standby.
    pub memory_bytes: u64,
}

impl ForkServer {
    pub fn start(launch: &Launch) -> io::Result<Self> {
        // A kernel without this call can still make cells.
        pidfd_open(Pid::INIT, PidfdFlags::empty())?;
        pass_on_capability()?;
        let (socket, theirs) = socket_pair()?;
        let (output, writer) = io::pipe()?;
        let mut command = command_for(launch)?;
        // It looks at its standard streams once, so they must be of the same kinds as a standby's.
        let stdin_file = StdinFile::default().for_process(launch)?;
        command.stdin(stdin_file.map_or_else(Stdio::piped, Stdio::from));
        command.stdout(writer.try_clone()?).stderr(writer);
        system::detach(&mut command, &[theirs], launch.stack_bytes)?;
        let mut server = Self {
            socket: socket.into(),
            child: command.spawn()?,
            memory_bytes: 0,
        };
        drop(command);
        server.child.stdin = None;
        server.wait_until_ready(&output)?;
        server.memory_bytes = server.inspect()?;
        Ok(server)
    }

    /// Puts a standby in the cell whose supervisor is `pid`, if the cell's limits have room for one.
    pub fn fork_into(&mut self, pid: i32, socket: OwnedFd, filter: &Filter) -> io::Result<()> {
        let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?;
        let cell = pidfd_open(pid, PidfdFlags::empty())?;
        let descriptors = [cell.as_fd(), socket.as_fd()];
        send_descriptors(&self.socket, &filter.to_bytes(), &descriptors)?;
        if is_readable(&self.socket, Some(START_TIME))? && self.socket.read(&mut [0])? == 1 {
            return Ok(());
        }
        Err(io::Error::other("the fork server does not answer"))
    }

    fn wait_until_ready(&mut self, mut output: &io::PipeReader) -> io::Result<()> {
        let (start, mut said, mut buffer) = (Instant::now(), Vec::new(), [0; 4096]);
        while let Some(left) = START_TIME.checked_sub(start.elapsed()) {
            let mut waits = [
                PollFd::new(output, PollFlags::IN),
                PollFd::new(&self.socket, PollFlags::IN),
            ];
            poll(&mut waits, Some(left))?;
            let [has_output, has_answer] = waits.map(|wait| !wait.revents().is_empty());
            let count = if has_output {
                output.read(&mut buffer)?
            } else {
                0
            };
            said.extend_from_slice(&buffer[..count]);
            said.drain(..said.len().saturating_sub(MAX_OUTPUT_BYTES));
            if has_answer && count == 0 {
                if self.socket.read(&mut [0])? == 1 {
                    return Ok(());
                }
                let said = String::from_utf8_lossy(&said);
                let last_line = said.trim().lines().next_back().unwrap_or_default();
                return Err(io::Error::other(format!("it exited: {last_line}")));
            }
        }
        let seconds = START_TIME.as_secs();
        Err(io::Error::other(format!("it was not ready in {seconds} s")))
    }

    /// Refuses a server whose children could not be kept apart. Gives its memory.
    fn inspect(&self) -> io::Result<u64> {
        let read = |name| fs::read_to_string(format!("/proc/{}/{name}", self.child.id()));
        let status = read("status")?;
        if field(&status, "Threads:") != Some(1) || process::others().count() != 1 {
            return Err(io::Error::other(
                "an import left a thread or process running",
            ));
        }
        if fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count() != 4 {
            return Err(io::Error::other("an import left a file open"));
        }
        if let Some(line) = read("maps")?.lines().find(|line| can_be_changed(line)) {
            return Err(io::Error::other(format!(
                "an import maps shared memory: {line}"
            )));
        }
        Ok(field(&status, "RssAnon:").unwrap_or(0) << 10)
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        // With whatever its imports have started. No cell exists when this is dropped.
        system::kill(-1, libc::SIGKILL);
        while let Ok(Some(_)) = system::reap(0) {}
    }
}

/// To have a child born in a cell's PID namespace, the server needs this one capability in our own
/// user namespace. It means nothing outside that, and a child loses it as it enters the cell's.
fn pass_on_capability() -> io::Result<()> {
    let sets = CapabilitySets {
        inheritable: CapabilitySet::SYS_ADMIN,
        ..capabilities(None)?
    };
    set_capabilities(None, sets)?;
    Ok(configure_capability_in_ambient_set(
        CapabilitySet::SYS_ADMIN,
        true,
    )?)
}

/// Whether a line of /proc/PID/maps is memory through which one child could write to another. Only
/// a file of the read-only image may be mapped as shared.
fn can_be_changed(mapping: &str) -> bool {
    let fields: Vec<&str> = mapping.split_whitespace().collect();
    let path = fields.get(5).copied().unwrap_or_default();
    let is_in_image = path.starts_with('/')
        && !mapping.ends_with("(deleted)")
        && !WRITABLE_DIRS.iter().any(|(it, _)| path.starts_with(it))
        && !path.starts_with("/dev/");
    fields.get(1).is_some_and(|access| access.ends_with('s')) && !is_in_image
}

#[cfg(test)]
mod tests {
    use super::can_be_changed;

    #[test]
    fn only_the_images_files_may_be_shared() {
        let changeable = |access, path| can_be_changed(&format!("1-2 {access} 0 00:01 7   {path}"));
        assert!(!changeable("rw-p", "[heap]"));
        assert!(!changeable("r--s", "/usr/lib/gconv/gconv-modules.cache"));
        assert!(changeable("rw-s", "/dev/zero (deleted)"));
        assert!(changeable("r--s", "/memfd:a (deleted)"));
        assert!(changeable("r--s", "/tmp/a"));
        assert!(changeable("rw-s", "[anon_shmem:a]"));
    }
}
