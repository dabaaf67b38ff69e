//! `glovebox run`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use glovebox_client::pb::{self, execute_request::Placement};
use glovebox_common::units::TimeSpan;
use glovebox_executor::language::Catalogue;

use super::{
    clearance,
    connection::Connection,
    files::read_named,
    options::{IsolationArgs, LabelArgs, LimitArgs, duration},
    program::{ProgramArgs, Source, require_language},
    stream::{self, StreamArgs},
};
use crate::cli::{
    config::load_for_calls,
    images::{ConfigArg, PROXY},
};

/// A person at a prompt needs more than the usual wall time. This is the executor's default ceiling.
const TERMINAL_WALL_TIME: TimeSpan = TimeSpan::seconds(300);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    isolation: IsolationArgs,
    /// Let runs with this key share a container, which is wiped between them
    #[arg(long, value_name = "KEY")]
    reuse_key: Option<String>,
    /// Connect the sandbox to this network from the executor's configuration
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// Review the program first, and run it only if it passes
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    run: RunArgs,
}

/// What `run` and `session run` share.
#[derive(clap::Args)]
pub struct RunArgs {
    /// A source file, a directory, or - for stdin
    #[arg(value_name = "FILE|DIR|-")]
    source: Option<PathBuf>,
    /// The program's text, in place of a file
    #[arg(short, long, conflicts_with = "source", allow_hyphen_values = true)]
    code: Option<String>,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
    /// A file for the working directory that the compiler does not see, so that changing it
    /// does not compile the program again
    #[arg(long = "run-file", value_name = "FILE")]
    run_files: Vec<PathBuf>,
    /// Let the program buffer its output as usual, so that it appears only when it is flushed
    #[arg(long)]
    buffered: bool,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub stream: StreamArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = load_for_calls(&args.config)?;
    let mut request = args.run.request(&config.catalogue()?).await?;
    let program = request.program.get_or_insert_default();
    require_language(program)?;
    let images: Vec<String> = [program.language.clone()]
        .into_iter()
        .chain(args.network.iter().map(|_| PROXY.into()))
        .collect();
    request.placement = args.reuse_key.map(Placement::ReuseKey);
    request.set_isolation(args.isolation.message());
    request.network = args.network.unwrap_or_default();
    if args.review {
        clearance::obtain(&mut request).await?;
    }

    let mut connection = Connection::open(config, &images).await?;
    let outcome = stream::run(&mut connection.executor, request, &args.run.stream).await;
    connection.close().await;
    outcome
}

impl RunArgs {
    /// The request for a run that this command waits for.
    pub async fn request(&self, catalogue: &Catalogue) -> Result<pb::ExecuteRequest> {
        let mut request = self.plain_request(catalogue).await?;
        let limits = request.limits.get_or_insert_default();
        limits.wall_time = limits
            .wall_time
            .or(duration(self.stream.tty.then_some(TERMINAL_WALL_TIME)));
        Ok(request)
    }

    /// The request with no limits but those that the flags give.
    pub async fn plain_request(&self, catalogue: &Catalogue) -> Result<pb::ExecuteRequest> {
        let source = match (&self.source, &self.code) {
            (Some(path), _) => Source::Path(path),
            (None, Some(code)) => Source::Code(code),
            (None, None) => Source::Nothing,
        };
        Ok(pb::ExecuteRequest {
            program: Some(self.program.read(source, &self.args, catalogue).await?),
            limits: Some(self.limits.message()),
            collect: self.stream.collect.clone(),
            labels: self.labels.message(),
            run_files: self
                .run_files
                .iter()
                .map(|path| read_named(path))
                .collect::<Result<_>>()?,
            buffered_output: self.buffered,
            ..Default::default()
        })
    }
}
