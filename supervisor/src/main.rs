//! PID 1 of a container or of a cell. It takes commands on stdin and answers on stdout, and exits
//! when stdin closes, which ends every process beside it.
//!
//! It has one thread, maps no file's content, and has no capability while a program runs.

mod cell;
mod cgroup;
mod files;
mod guard;
mod link;
mod meter;
mod process;
mod run;
mod standby;
mod stdin_file;
mod system;
mod wipe;
mod writer;

use std::{io, os::fd::OwnedFd, process::ExitCode};

use glovebox_supervisor::message::{Command, Confinement, Event};

use crate::{
    cell::Inheritance, link::Link, meter::Meter, run::Runner, wipe::InitialState, writer::Writer,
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
    let mut writer = Writer::default();
    loop {
        let (command, data) = link.receive(None)?;
        match command {
            Command::Create {
                root,
                path,
                executable,
            } => {
                runner.dismiss_unready_standby();
                writer.create(root, path, executable);
            }
            Command::Append => writer.append(&data),
            Command::Abandon => writer.abandon(),
            Command::MakeDirectory { root, path } => writer.make_directories(root, path),
            Command::AppendStdin => runner.stdin_file.append(&data)?,
            Command::ClearBuild => writer.clear_build(),
            Command::Sync => link.send(&Event::Synced(writer.finish()), &[])?,
            Command::List(root, purpose) => files::list(root, purpose, &mut link)?,
            Command::Read { root, path } => files::read(root, &path, &mut link)?,
            Command::Start(launch) => runner.run(&launch, &mut link)?,
            Command::Wipe if let Place::Container(initial_state) = &place => {
                runner.dismiss_standby();
                runner.stdin_file = Default::default();
                initial_state.restore()?;
            }
            Command::WarmUp { command, standby }
                if let Place::Container(initial_state) = &place =>
            {
                writer.finish();
                command.map_or(Ok(()), |launch| runner.warm_up(&launch, &link))?;
                initial_state.restore()?;
                standby.map_or(Ok(()), |launch| runner.start_standby(&launch, &link))?;
            }
            Command::HoldCells(spec) if let Place::Container(_) = place => {
                return cell::hold(&spec, link);
            }
            Command::AwaitStandby(standby) if let Place::Cell(fork_socket) = &mut place => {
                runner.await_standby(&standby, fork_socket.take())?;
                link.send(&Event::Synced(None), &[])?;
            }
            Command::Wipe
            | Command::WarmUp { .. }
            | Command::HoldCells(_)
            | Command::NewCell
            | Command::AwaitStandby(_) => {
                return Err(io::Error::other("a command for another kind of sandbox"));
            }
            Command::Input(_)
            | Command::CloseStdin
            | Command::Signal(_)
            | Command::Resize(_)
            | Command::AskTimes
            | Command::AskActivity
            | Command::Stop
            | Command::Finish => {}
        }
    }
}
