//! The command line: one module for each command.

mod audit;
mod certs;
mod manual;
mod review;
mod rules;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use glovebox_common::text::printable;

/// The exit code of a command that could not do its job.
const ERROR: u8 = 2;

/// Runs and reviews code that nobody trusts.
#[derive(Parser)]
#[command(name = "glovebox", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check and read audit trails
    Audit(audit::Args),
    /// Make, renew and revoke the certificates for mTLS
    Certs(certs::Args),
    /// Find vulnerabilities, malicious code and secrets, without running anything
    Review(review::Args),
    /// List, explain and test the reviewer's rules
    Rules(rules::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages into a directory
    #[command(hide = true)]
    Manual(manual::Pages),
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A read of stdin cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        report(&error);
        ExitCode::from(ERROR)
    })
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Audit(args) => audit::run(args),
            Self::Certs(args) => certs::run(args),
            Self::Review(args) => review::run(args).await,
            Self::Completions(args) => manual::completions(&args),
            Self::Manual(args) => manual::pages(&args),
            Self::Rules(args) => rules::run(args).await,
        }
    }
}

/// Prints `error` with its causes. Any of them may repeat text from a file or a server.
fn report(error: &anyhow::Error) {
    let message = match error.downcast_ref::<tonic::Status>() {
        Some(status) => describe(status),
        None => format!("{error:#}"),
    };
    let lines: Vec<String> = message.lines().map(printable).collect();
    eprintln!("glovebox: {}", lines.join("\n  "));
}

fn describe(status: &tonic::Status) -> String {
    match (
        glovebox_client::reason(status),
        std::error::Error::source(status),
    ) {
        (Some(reason), _) => format!("{} ({reason})", status.message()),
        (None, Some(cause)) => glovebox_common::text::error_chain(cause),
        (None, None) => format!("{} ({:?})", status.message(), status.code()),
    }
}
