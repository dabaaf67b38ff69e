//! PID 1 of a container or of a cell. It takes commands on stdin and answers on stdout, and exits
//! when stdin closes, which ends every process beside it.
//!
//! It has one thread, maps no file's content, and has no capability while a program runs.

mod buffers;
mod cell;
mod cgroup;
mod directory;
mod files;
mod guard;
mod leftovers;
mod link;
mod live;
mod meter;
mod process;
mod pump;
mod run;
mod standby;
mod stdin_file;
mod system;
mod wipe;

use std::{io, os::fd::OwnedFd, process::ExitCode};

use glovebox_supervisor::{
    BUILD_DIR,
    message::{Command, Confinement, Event},
};

use crate::{
    cell::Inheritance,
    files::{Area, Files},
    link::Link,
    meter::Meter,
    run::Runner,
    wipe::InitialState,
};

fn main() -> ExitCode {
    match supervise() {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn supervise() -> io::Result<()> {
    // It signals "every process" and empties /tmp, which must never happen outside a container.
    if !rustix::process::getpid().is_init() {
        return Err(io::Error::other(
            "the supervisor runs only as PID 1 of a sandbox",
        ));
    }
    let mut link = Link::standard()?;
    // `Runner` and `InitialState` open files in /proc/self, which even we cannot open after `guard`.
    if let Some(inherited) = Inheritance::take()? {
        let runner = Runner::new(Meter::new(Some(inherited.outsiders)))?;
        guard::hide_self()?;
        link.send(&Event::Ready(Confinement::default()), &[])?;
        serve(link, runner, Place::Cell(inherited.fork_socket))
    } else {
        let runner = Runner::new(Meter::new(None))?;
        let initial_state = InitialState::record()?;
        guard::hide_self()?;
        guard::protect_first_process()?;
        link.send(&Event::Ready(runner.confinement()), &[])?;
        serve(link, runner, Place::Container(initial_state))
    }
}

/// What we are PID 1 of.
enum Place {
    Container(InitialState),
    /// With the socket to the standby that is forked into it, if there is to be one.
    Cell(Option<OwnedFd>),
}

fn serve(mut link: Link, mut runner: Runner, mut place: Place) -> io::Result<()> {
    let mut files = Files::new(Area::default(), BUILD_DIR.into());
    loop {
        let (command, data) = link.receive(None)?;
        if matches!(command, Command::Create { .. } | Command::Import) {
            runner.dismiss_unready_standby();
        }
        let Some(command) = files.handle(command, &data, &mut link.outbox) else {
            while files.is_busy() || link.is_backed_up() {
                files.work(&mut link.outbox);
                link.send_queued()?;
            }
            continue;
        };
        match command {
            Command::AppendStdin => runner.stdin_file.append(&data)?,
            Command::Start(launch) => runner.run(&launch, &mut link)?,
            Command::Wipe if let Place::Container(initial_state) = &place => {
                runner.dismiss_standby();
                runner.stdin_file = Default::default();
                initial_state.restore()?;
            }
            Command::WarmUp { command, standby }
                if let Place::Container(initial_state) = &place =>
            {
                files.finish_writing();
                command.map_or(Ok(()), |launch| runner.warm_up(&launch, &link))?;
                initial_state.restore()?;
                standby.map_or(Ok(()), |launch| runner.start_standby(&launch, &link))?;
            }
            Command::HoldCells(spec) if let Place::Container(_) = place => {
                return cell::hold(&spec, link);
            }
            Command::ServeChannels { disk_bytes } if let Place::Container(_) = place => {
                return live::serve(link, runner, disk_bytes);
            }
            Command::AwaitStandby(standby) if let Place::Cell(fork_socket) = &mut place => {
                runner.await_standby(&standby, fork_socket.take())?;
                link.send(&Event::Synced(None), &[])?;
            }
            // Its run has ended.
            command if command.is_for_a_run() => {}
            _ => return Err(io::Error::other("a command for another kind of sandbox")),
        }
    }
}
