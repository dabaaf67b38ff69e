//! The reviewer service.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use glovebox_common::text::printable;
use glovebox_review::Config;
use glovebox_runtime::telemetry;

/// Glovebox's reviewer: analyses code over gRPC without running it.
#[derive(Parser)]
#[command(name = "glovebox-review", version)]
struct Args {
    /// A TOML file; GLOVEBOX_REVIEWER__* variables override its keys
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn main() -> ExitCode {
    glovebox_review::worker::run_if_worker();
    match run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let lines: Vec<String> = error.to_string().lines().map(printable).collect();
            eprintln!("glovebox-review: {}", lines.join("\n  "));
            ExitCode::from(2)
        }
    }
}

fn run(args: &Args) -> anyhow::Result<()> {
    let config = Config::load(args.config.as_deref())?;
    telemetry::init(&config.telemetry)?;
    let runtime = tokio::runtime::Runtime::new()?;
    Ok(runtime.block_on(glovebox_review::serve(config))?)
}
