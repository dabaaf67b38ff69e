//! The executor service.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use glovebox_common::text::printable;
use glovebox_executor::Config;
use glovebox_runtime::telemetry;

/// Glovebox's executor: runs code in Docker containers, over gRPC.
#[derive(Parser)]
#[command(name = "glovebox-executor", version)]
struct Args {
    /// A TOML file; GLOVEBOX_EXECUTOR__* variables override its keys
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run(Args::parse()).await else {
        return ExitCode::SUCCESS;
    };
    let lines: Vec<String> = error.to_string().lines().map(printable).collect();
    eprintln!("glovebox-executor: {}", lines.join("\n  "));
    ExitCode::from(2)
}

async fn run(args: Args) -> anyhow::Result<()> {
    let config = Config::load(args.config.as_deref())?;
    telemetry::init(&config.telemetry)?;
    Ok(glovebox_executor::serve(config).await?)
}
