//! `glovebox session`: drives a sandbox that lasts between commands.

mod attach;
mod download;
mod failures;
mod forward;
mod lifecycle;
mod listing;
mod paths;
mod processes;
mod run;
mod snapshots;
mod upload;

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::Subcommand;
use tonic::{Code, Status};

pub use self::{forward::forward_connections, processes::signal_number};
use super::{
    connection::{self, Executor},
    stream::end_quietly_on_broken_pipe,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Open a session, and print its id
    Create(Box<lifecycle::CreateArgs>),
    /// List your sessions, on every executor
    List(listing::FormatArg),
    /// Show a session's limits, and when it ends
    Show(lifecycle::ShowArgs),
    /// Start a session's idle timeout again, or change it
    Extend(lifecycle::ExtendArgs),
    /// End a session, and delete its files
    Delete { id: String },
    /// Run a snippet, a file or a command in a session; exit codes are those of `glovebox run`
    Run(Box<run::Args>),
    /// List a live session's detached processes
    Ps(processes::ListArgs),
    /// Print a detached process's output until it ends; exit codes are those of `glovebox run`
    Attach(attach::Args),
    /// Send a signal to a detached process
    Signal(processes::SignalArgs),
    /// Send a line, or this command's stdin, to a detached process
    Input(processes::InputArgs),
    /// Copy files and directories into a session; a directory keeps its name
    Put(upload::Args),
    /// Copy files out of a session, by globs or by absolute paths
    Get(download::Args),
    /// List a directory of a session
    Ls(paths::ListArgs),
    /// Show the kind, size, mode and time of paths in a session
    Stat(paths::StatArgs),
    /// Make directories in a session, with those above them
    Mkdir(paths::MakeArgs),
    /// Move or rename files and directories in a session
    Mv(paths::MoveArgs),
    /// Delete files and directories in a session
    Rm(paths::DeleteArgs),
    /// Save a session's files, so that new sessions can start from them
    #[command(subcommand)]
    Snapshot(snapshots::Action),
    /// Forward a port on 127.0.0.1 to a live session's port, until interrupted
    Forward(forward::Args),
}

impl Args {
    pub fn runs_a_program(&self) -> bool {
        matches!(self.action, Action::Run(_) | Action::Attach(_))
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let advice = "a session needs an executor that outlasts the command: start `glovebox dev` and load its client.env";
    let mut executor = connection::remote()?.context(advice)?;
    let outcome = act(&mut executor, args.action).await;
    outcome.or_else(|error| match error.downcast_ref::<Status>() {
        // An executor gives no message for an RPC that it does not have.
        Some(status) if status.code() == Code::Unimplemented && status.message().is_empty() => {
            Err(anyhow!(lifecycle::TOO_OLD))
        }
        _ => end_quietly_on_broken_pipe(error),
    })
}

async fn act(executor: &mut Executor, action: Action) -> Result<ExitCode> {
    match action {
        Action::Run(args) => return run::run(executor, *args).await,
        Action::Attach(args) => return attach::run(executor, args).await,
        Action::Create(args) => lifecycle::create(executor, *args).await,
        Action::List(format) => lifecycle::list(executor, &format).await,
        Action::Show(args) => lifecycle::show(executor, args).await,
        Action::Extend(args) => lifecycle::extend(executor, args).await,
        Action::Delete { id } => lifecycle::delete(executor, id).await,
        Action::Ps(args) => processes::list(executor, args).await,
        Action::Signal(args) => processes::signal(executor, args).await,
        Action::Input(args) => processes::input(executor, args).await,
        Action::Put(args) => upload::run(executor, args).await,
        Action::Get(args) => download::run(executor, args).await,
        Action::Ls(args) => paths::list(executor, args).await,
        Action::Stat(args) => paths::stat(executor, args).await,
        Action::Mkdir(args) => paths::make(executor, args).await,
        Action::Mv(args) => paths::rename(executor, args).await,
        Action::Rm(args) => paths::delete(executor, args).await,
        Action::Snapshot(action) => snapshots::run(executor, action).await,
        Action::Forward(args) => forward::run(executor, args).await,
    }
    .map(|()| ExitCode::SUCCESS)
}
