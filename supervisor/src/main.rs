//! PID 1 of a sandbox. It takes commands on stdin and answers on stdout, and exits when stdin
//! closes, which ends every process in the container.
//!
//! It has one thread, no privilege that the program lacks, and holds no file in memory.

mod cgroup;
mod files;
mod guard;
mod link;
mod meter;
mod process;
mod run;
mod system;
mod wipe;
mod writer;

use std::{io, process::ExitCode};

use glovebox_supervisor::message::{Command, Event};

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
    // These open files in /proc/self, which even we cannot open after `protect_self`.
    let mut runner = run::Runner::new()?;
    let initial_state = wipe::InitialState::record()?;
    guard::protect_self()?;

    let mut link = link::Link::new()?;
    let mut writer = writer::Writer::default();
    link.send(&Event::Ready(runner.confinement()), &[])?;
    loop {
        let (command, data) = link.receive()?;
        match command {
            Command::Create {
                root,
                path,
                executable,
            } => writer.create(root, path, executable),
            Command::Append => writer.append(&data),
            Command::Abandon => writer.abandon(),
            Command::ClearBuild => writer.clear_build(),
            Command::Sync => link.send(&Event::Synced(writer.finish()), &[])?,
            Command::List(root, purpose) => files::list(root, purpose, &mut link)?,
            Command::Read { root, path } => files::read(root, &path, &mut link)?,
            Command::Wipe => initial_state.restore()?,
            Command::Start(launch) => runner.run(&launch, &mut link)?,
            Command::WarmUp(launch) => {
                writer.finish();
                runner.warm_up(&launch, &link)?;
                initial_state.restore()?;
            }
            Command::Input(_)
            | Command::CloseStdin
            | Command::Signal(_)
            | Command::Resize(_)
            | Command::AskTimes
            | Command::Stop
            | Command::Finish => {}
        }
    }
}
