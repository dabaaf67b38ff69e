//! `glovebox session run`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use glovebox_client::pb::{self, execute_request::Placement};
use glovebox_common::{text::printable, units::ByteSize};
use glovebox_executor::Config;
use tonic::Code;

use super::lifecycle;
use crate::cli::execute::{connection::Executor, run::RunArgs, stream, terminal};

#[derive(clap::Args)]
pub struct Args {
    id: String,
    /// In a live session, start in this directory
    #[arg(long, value_name = "DIR", value_parser = NonEmptyStringValueParser::new())]
    cwd: Option<String>,
    /// In a live session, leave the program running, and print its process id
    #[arg(short, long, conflicts_with_all = ["collect", "usage", "all_displays"])]
    detach: bool,
    /// Leave a detached process's stdin open, for `glovebox session input`
    #[arg(long, requires = "detach")]
    keep_stdin: bool,
    /// How much of the end of a detached process's output is kept [default: 1MiB]
    #[arg(long, value_name = "SIZE", requires = "detach")]
    keep_output: Option<ByteSize>,
    /// Save every form of a displayed value, such as a table's HTML, and not only pictures
    #[arg(long)]
    all_displays: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub async fn run(executor: &mut Executor, mut args: Args) -> Result<ExitCode> {
    let catalogue = Config::default().catalogue()?;
    let mut request = match args.detach {
        true => args.run.plain_request(&catalogue).await?,
        false => args.run.request(&catalogue).await?,
    };
    request.placement = Some(Placement::SessionId(args.id.clone()));
    request.working_directory = args.cwd.clone().unwrap_or_default();
    if args.detach {
        return detach(executor, request, &args).await;
    }
    if args.cwd.is_some() {
        // An executor from before live sessions would ignore the directory, and run the program.
        let session = lifecycle::get(executor, &args.id).await;
        let is_too_old = session.is_err_and(|status| status.code() == Code::Unimplemented);
        ensure!(!is_too_old, lifecycle::TOO_OLD);
    }
    args.run.stream.all_displays = args.all_displays;
    stream::run(executor, request, &args.run.stream).await
}

async fn detach(
    executor: &mut Executor,
    request: pb::ExecuteRequest,
    args: &Args,
) -> Result<ExitCode> {
    let request = pb::StartProcessRequest {
        request: Some(request),
        keep_stdin_open: args.keep_stdin,
        terminal: args.run.stream.tty.then(terminal::size),
        kept_output_bytes: args.keep_output.map(|size| size.0),
    };
    let response = executor.start_process(request).await?.into_inner();
    let process = response.process.context("the executor gave no process")?;
    println!("{}", printable(&process.process_id));
    Ok(ExitCode::SUCCESS)
}
