//! Starts a program, and holds our ends of its pipes or its terminal.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::FileExt,
    },
    process::Command,
};

use glovebox_supervisor::{
    WORK_DIR,
    message::{Launch, Mode, Stream, TerminalSize},
};
use rustix::{
    fs::OFlags,
    pipe::{PipeFlags, pipe_with},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

use crate::system::{self, set_nonblocking};

/// Above the descriptors that an interpreter is given.
const FIRST_SPARE_DESCRIPTOR: i32 = 10;

pub struct Process {
    pub pid: i32,
    pub stdin: Option<OwnedFd>,
    pub outputs: Vec<(Stream, OwnedFd)>,
    pub terminal: Option<OwnedFd>,
    /// An interpreter's descriptor 3.
    pub requests: Option<OwnedFd>,
    /// An interpreter's own end of its stdin, through which the pipe is opened again for each run.
    stdin_reader: Option<OwnedFd>,
}

/// Our /proc/self/oom_score_adj.
pub struct OomScore(Option<File>);

impl OomScore {
    pub fn open() -> Self {
        Self(
            File::options()
                .write(true)
                .open("/proc/self/oom_score_adj")
                .ok(),
        )
    }

    /// Runs `spawn` with our score at its highest, so that the child inherits that and is what the
    /// OOM killer takes.
    fn raised<T>(&self, spawn: impl FnOnce() -> T) -> T {
        let set = |score: &[u8]| self.0.as_ref().map(|file| file.write_at(score, 0));
        set(b"1000");
        let spawned = spawn();
        set(b"0");
        spawned
    }
}

impl Process {
    pub fn spawn(launch: &Launch, oom_score: &OomScore) -> io::Result<Self> {
        let (program, args) = launch
            .argv
            .split_first()
            .ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(WORK_DIR)
            .env_remove("HOSTNAME")
            .envs(launch.env.clone());
        let mut process = Self {
            pid: 0,
            stdin: None,
            outputs: Vec::new(),
            terminal: None,
            requests: None,
            stdin_reader: None,
        };
        let mut extra = Vec::new();
        if let Some(size) = launch.terminal {
            let (ours, theirs) = open_terminal(size)?;
            command
                .stdin(theirs.try_clone()?)
                .stdout(theirs.try_clone()?)
                .stderr(theirs);
            process.stdin = Some(ours.try_clone()?);
            process.outputs.push((Stream::Stdout, ours.try_clone()?));
            process.terminal = Some(ours);
        } else {
            let (reader, writer) = input_pipe()?;
            process.stdin = Some(writer);
            if launch.mode == Mode::Interpreter {
                process.stdin_reader = Some(reader.try_clone()?);
                let (requests, writer) = input_pipe()?;
                process.requests = Some(writer);
                for end in [requests, process.output_pipe(Stream::Replies)?] {
                    extra.push(rustix::io::fcntl_dupfd_cloexec(
                        end,
                        FIRST_SPARE_DESCRIPTOR,
                    )?);
                }
            }
            command.stdin(reader);
            command.stdout(process.output_pipe(Stream::Stdout)?);
            command.stderr(process.output_pipe(Stream::Stderr)?);
        }
        system::detach(&mut command, extra);
        process.pid = oom_score.raised(|| command.spawn())?.id().cast_signed();
        Ok(process)
    }

    /// Gives an interpreter an empty, open stdin for its next run. The end of a pipe is not final:
    /// it lasts only while the pipe has no writer.
    pub fn reopen_stdin(&mut self) -> io::Result<()> {
        let reader = self
            .stdin_reader
            .as_ref()
            .ok_or(io::ErrorKind::InvalidInput)?;
        let path = format!("/proc/self/fd/{}", reader.as_raw_fd());
        let open = |access| {
            let flags = access | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::open(&path, flags, rustix::fs::Mode::empty())
        };
        self.stdin = Some(open(OFlags::WRONLY)?);
        let unread = rustix::io::ioctl_fionread(reader)?;
        let mut stale = io::Read::take(File::from(open(OFlags::RDONLY)?), unread);
        io::copy(&mut stale, &mut io::sink()).map(drop)
    }

    /// Signals the program's group: on a terminal, the group in the foreground.
    pub fn signal(&self, signal: i32) {
        let foreground = self
            .terminal
            .as_ref()
            .and_then(|fd| rustix::termios::tcgetpgrp(fd).ok());
        system::kill(
            -foreground.map_or(self.pid, |group| group.as_raw_nonzero().get()),
            signal,
        );
    }

    pub fn resize(&self, size: TerminalSize) {
        if let Some(terminal) = &self.terminal {
            // It fails only if the program has closed the terminal.
            let _ = set_size(terminal, size);
        }
    }

    /// Keeps the reading end of a new pipe, and gives the other.
    fn output_pipe(&mut self, stream: Stream) -> io::Result<OwnedFd> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        set_nonblocking(&reader)?;
        self.outputs.push((stream, reader));
        Ok(writer)
    }
}

/// Every process in the container but us.
pub fn others() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|pid| *pid != 1)
}

fn input_pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
    set_nonblocking(&writer)?;
    Ok((reader, writer))
}

fn open_terminal(size: TerminalSize) -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let name = pty::ptsname(&ours, Vec::new())?;
    let theirs = rustix::fs::open(name, flags, rustix::fs::Mode::empty())?;
    set_size(&ours, size)?;
    set_nonblocking(&ours)?;
    Ok((ours, theirs))
}

fn set_size(terminal: &OwnedFd, size: TerminalSize) -> rustix::io::Result<()> {
    let size = Winsize {
        ws_row: size.rows,
        ws_col: size.columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(terminal, size)
}
