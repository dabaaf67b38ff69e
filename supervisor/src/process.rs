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
    message::{Exit, Launch, Mode, Stream, TerminalSize},
};
use rustix::{
    event::{PollFd, PollFlags},
    fs::OFlags,
    pipe::{PipeFlags, pipe_with},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

use crate::system::{self, set_nonblocking};

/// The score of a process that the OOM killer takes before any other.
pub const HIGHEST_OOM_SCORE: &[u8] = b"1000";

#[derive(Default)]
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
        set(HIGHEST_OOM_SCORE);
        let spawned = spawn();
        set(b"0");
        spawned
    }
}

impl Process {
    pub fn spawn(
        launch: &Launch,
        stdin_file: Option<OwnedFd>,
        oom_score: &OomScore,
    ) -> io::Result<Self> {
        let (mut process, mut ends) = match launch.terminal {
            Some(size) => Self::on_terminal(size)?,
            None => Self::on_pipes(launch.mode, stdin_file)?,
        };
        let mut command = command_for(launch)?;
        let extra = ends.split_off(3);
        let [stdin, stdout, stderr] = ends.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        system::detach(&mut command, &extra, launch.stack_bytes)?;
        drop(extra);
        process.pid = oom_score.raised(|| command.spawn())?.id().cast_signed();
        Ok(process)
    }

    /// A process that is yet to start, and the descriptors that it must have from 0 up.
    pub fn on_pipes(mode: Mode, stdin_file: Option<OwnedFd>) -> io::Result<(Self, Vec<OwnedFd>)> {
        let mut process = Self::default();
        let reader = match stdin_file {
            Some(file) => file,
            None => {
                let (reader, writer) = input_pipe()?;
                process.stdin = Some(writer);
                reader
            }
        };
        let stdout = process.output_pipe(Stream::Stdout)?;
        let mut ends = vec![reader, stdout, process.output_pipe(Stream::Stderr)?];
        if mode == Mode::Interpreter {
            process.stdin_reader = Some(ends[0].try_clone()?);
            let (requests, writer) = input_pipe()?;
            process.requests = Some(writer);
            ends.extend([requests, process.output_pipe(Stream::Replies)?]);
        }
        Ok((process, ends))
    }

    fn on_terminal(size: TerminalSize) -> io::Result<(Self, Vec<OwnedFd>)> {
        let (ours, theirs) = open_terminal(size)?;
        let process = Self {
            stdin: Some(ours.try_clone()?),
            outputs: vec![(Stream::Stdout, ours.try_clone()?)],
            terminal: Some(ours),
            ..Self::default()
        };
        Ok((
            process,
            vec![theirs.try_clone()?, theirs.try_clone()?, theirs],
        ))
    }

    /// Makes a process that has an interpreter's pipes an ordinary one, and gives our ends of its
    /// descriptors 3 and 4.
    pub fn take_control_pipes(&mut self) -> Option<(OwnedFd, OwnedFd)> {
        self.stdin_reader = None;
        let replies = self.outputs.pop_if(|(it, _)| *it == Stream::Replies)?;
        Some((self.requests.take()?, replies.1))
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

    /// One for each of its outputs, in their order.
    pub fn output_waits(&self) -> impl Iterator<Item = PollFd<'_>> {
        let pipes = self.outputs.iter();
        pipes.map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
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

/// The command of `launch`, with its arguments, environment and directory.
pub fn command_for(launch: &Launch) -> io::Result<Command> {
    let (program, args) = launch
        .argv
        .split_first()
        .ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(launch.directory.as_deref().unwrap_or(WORK_DIR))
        .env_remove("HOSTNAME")
        .envs(launch.env.clone());
    Ok(command)
}

/// The end of a program that could not be started.
pub fn not_started(error: &io::Error) -> Exit {
    Exit::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL))
}

/// Every process in the sandbox but us.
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
