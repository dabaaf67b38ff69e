//! A runtime that is started before its program is known, and then becomes that program.
//!
//! It writes a byte to its descriptor 4 when it is ready, and reads a command line from descriptor 3.
//! Then it either writes a second byte and runs the program, or exits. docs/warm-start.md has the details.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::fd::{AsFd, OwnedFd},
    time::Duration,
};

use glovebox_supervisor::message::{Launch, Mode};

use crate::{
    cgroup::field,
    meter::Traffic,
    process::{self, HIGHEST_OOM_SCORE, OomScore, Process},
    system::{is_readable, send_descriptors},
};

/// How long a cell waits for its standby. It is less than the executor waits for the cell.
pub const START_TIME: Duration = Duration::from_secs(20);
/// The lines of /proc/PID/status in which a forked standby must not differ from us.
const PRIVILEGES: [&str; 10] = [
    "Uid:",
    "Gid:",
    "CapInh:",
    "CapPrm:",
    "CapEff:",
    "CapBnd:",
    "CapAmb:",
    "NoNewPrivs:",
    "Seccomp:",
    "Seccomp_filters:",
];
const NAMESPACES: [&str; 7] = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"];

pub struct Standby {
    process: Process,
    requests: File,
    replies: File,
    is_ready: bool,
    /// Set if it was forked: how much of its memory it shares with the fork server.
    inherited_bytes: Option<u64>,
}

/// What a standby had done and held before it became the program.
#[derive(Clone, Copy)]
pub struct HeadStart {
    pub traffic: Traffic,
    pub inherited_bytes: u64,
}

impl Standby {
    pub fn spawn(
        launch: &Launch,
        stdin_file: Option<OwnedFd>,
        oom_score: &OomScore,
    ) -> io::Result<Self> {
        let launch = Launch {
            mode: Mode::Interpreter,
            ..launch.clone()
        };
        Self::new(Process::spawn(&launch, stdin_file, oom_score)?, None)
    }

    /// Gives its pipes to the process that the fork server has put in our cell, and that waits at
    /// the other end of `socket`. `None` if it has died.
    pub fn adopt(
        socket: Option<OwnedFd>,
        stdin_file: Option<OwnedFd>,
        inherited_bytes: u64,
    ) -> io::Result<Option<Self>> {
        let (Some(socket), [pid]) = (socket, &process::others().collect::<Vec<_>>()[..]) else {
            return Ok(None);
        };
        let (mut process, ends) = Process::on_pipes(Mode::Interpreter, stdin_file)?;
        process.pid = *pid;
        let ends: Vec<_> = ends.iter().map(AsFd::as_fd).collect();
        let adopted = fs::write(format!("/proc/{pid}/oom_score_adj"), HIGHEST_OOM_SCORE)
            .and_then(|()| send_descriptors(socket, &[0], &ends))
            .and_then(|()| Self::new(process, Some(inherited_bytes)));
        Ok(adopted.ok())
    }

    /// Waits until it is ready. `None` if it fails, or is less confined than a child of ours would be.
    pub fn once_ready(mut self) -> Option<Self> {
        self.is_ready = self.replies_within(Some(START_TIME));
        let is_ours = self.inherited_bytes.is_none();
        (self.is_ready && (is_ours || is_confined(self.process.pid))).then_some(self)
    }

    /// Whether it has said by now that it is ready.
    pub fn is_ready(&mut self) -> bool {
        self.is_ready = self.is_ready || self.replies_within(Some(Duration::ZERO));
        self.is_ready
    }

    /// `None` if it is not ready or declines. None of the program has run then.
    pub fn hand_over(mut self, argv: &[String]) -> Option<(Process, HeadStart)> {
        if !self.is_ready() {
            return None;
        }
        let request = argv.join("\0");
        let handover = Traffic {
            read_bytes: request.len() as u64,
            written_bytes: 1,
        };
        let head_start = HeadStart {
            traffic: Traffic::of(self.process.pid).plus(handover),
            inherited_bytes: self.inherited_bytes.unwrap_or(0),
        };
        rustix::io::ioctl_fionbio(&self.requests, false).ok()?;
        self.requests.write_all(request.as_bytes()).ok()?;
        drop(self.requests);
        // With a timeout, a standby that accepted just too late would run the program a second time.
        read_byte(&self.replies, None).then_some((self.process, head_start))
    }

    fn new(mut process: Process, inherited_bytes: Option<u64>) -> io::Result<Self> {
        let pipes = process.take_control_pipes();
        let (requests, replies) = pipes.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Self {
            process,
            requests: requests.into(),
            replies: replies.into(),
            is_ready: false,
            inherited_bytes,
        })
    }

    fn replies_within(&self, timeout: Option<Duration>) -> bool {
        read_byte(&self.replies, timeout)
    }
}

fn read_byte(mut pipe: &File, timeout: Option<Duration>) -> bool {
    is_readable(pipe, timeout).unwrap_or(false) && matches!(pipe.read(&mut [0]), Ok(1))
}

/// A forked standby has confined itself. This checks the result before it gets a caller's code:
/// our privileges, filters and namespaces, one thread, and no descriptor but the five that we gave it.
fn is_confined(pid: i32) -> bool {
    let status = |process: &str| fs::read_to_string(format!("/proc/{process}/status"));
    let (Ok(ours), Ok(theirs)) = (status("self"), status(&pid.to_string())) else {
        return false;
    };
    let has_our_line = |key: &&str| {
        let [ours, theirs] =
            [&ours, &theirs].map(|it| it.lines().find(|line| line.starts_with(key)));
        ours.is_some() && ours == theirs
    };
    let is_in_our = |namespace: &&str| {
        let [ours, theirs] = [1, pid].map(|it| fs::read_link(format!("/proc/{it}/ns/{namespace}")));
        ours.is_ok() && ours.ok() == theirs.ok()
    };
    PRIVILEGES.iter().all(has_our_line)
        && NAMESPACES.iter().all(is_in_our)
        && field(&theirs, "Threads:") == Some(1)
        && fs::read_dir(format!("/proc/{pid}/fd")).is_ok_and(|all| all.count() == 5)
}
