//! The command line: one module for each command.

mod audit;
mod certs;
mod config;
mod dev;
mod doctor;
mod execute;
mod images;
mod manual;
mod mcp;
mod messages;
mod review;
mod rules;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::messages::report;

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
    /// Run a program in a sandbox
    ///
    /// Exits with the program's code; 1 if it does not compile, 124 on a time limit, 128+N on signal
    /// N, 137 on another limit, and 125 when Glovebox itself fails.
    Run(Box<execute::run::Args>),
    /// Run a program on a directory of test cases, and check its output
    ///
    /// Exits 0 if every case passed, 1 if not, and 2 on an error.
    Test(Box<execute::test::Args>),
    /// Judge the submissions of an ICPC problem package, and check them against their labels
    ///
    /// Exits 0 if every verdict fits its label, 1 if not, and 2 on an error.
    Judge(Box<execute::judge::Args>),
    /// Run a pytest, JUnit, Go or Jest suite, and show the result of each test
    ///
    /// Exits 0 if the suite is complete and nothing failed, 1 if not, and 2 on an error.
    Suite(Box<execute::suite::Args>),
    /// Manage sessions: sandboxes that keep files and variables between runs
    Session(execute::session::Args),
    /// List the languages that the executor can run now
    Languages(execute::languages::Args),
    /// Build, list and update the sandboxes' images
    Images(images::Args),
    /// Start both services on this machine, with certificates
    Dev(dev::Args),
    /// Check that running and reviewing will work
    Doctor(doctor::Args),
    /// Check and read audit trails
    Audit(audit::Args),
    /// Make, renew and revoke the certificates for mTLS
    Certs(certs::Args),
    /// Find vulnerabilities, malicious code and secrets, without running anything
    Review(review::Args),
    /// List, explain and test the reviewer's rules
    Rules(rules::Args),
    /// Serve running, sessions and review to an AI agent, as MCP tools on stdio
    Mcp(mcp::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages into a directory
    #[command(hide = true)]
    Manual(manual::Pages),
}

pub fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        // A wrong flag must not look like a program that exited with 2.
        Err(error)
            if error.use_stderr()
                && std::env::args_os().nth(1).is_some_and(|name| name == "run") =>
        {
            let _ = error.print();
            return execute::GLOVEBOX_FAILED.into();
        }
        Err(error) => error.exit(),
    };
    let failure = command.failure_code();
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A read of stdin cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        report(&error);
        ExitCode::from(failure)
    })
}

impl Command {
    fn failure_code(&self) -> u8 {
        match self {
            Self::Run(_) => execute::GLOVEBOX_FAILED,
            Self::Session(args) if args.runs_a_program() => execute::GLOVEBOX_FAILED,
            _ => ERROR,
        }
    }

    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => execute::run::run(*args).await,
            Self::Test(args) => execute::test::run(*args).await,
            Self::Judge(args) => execute::judge::run(*args).await,
            Self::Suite(args) => execute::suite::run(*args).await,
            Self::Session(args) => execute::session::run(args).await,
            Self::Languages(args) => execute::languages::run(args).await,
            Self::Images(args) => images::run(args).await,
            Self::Dev(args) => dev::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Audit(args) => audit::run(args),
            Self::Certs(args) => certs::run(args),
            Self::Review(args) => review::run(args).await,
            Self::Mcp(args) => mcp::run(args).await,
            Self::Completions(args) => manual::completions(&args, Cli::command()),
            Self::Manual(args) => manual::pages(&args, Cli::command()),
            Self::Rules(args) => rules::run(args).await,
        }
    }
}
