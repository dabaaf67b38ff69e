//! The `glovebox-http` service.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use glovebox_http::Config;

/// Runs code for the clients of Judge0, Piston and SandboxFusion.
#[derive(Parser)]
#[command(name = "glovebox-http", version)]
struct Args {
    /// The configuration file; GLOVEBOX_HTTP__TABLE__KEY variables override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let config = Config::load(Args::parse().config.as_deref());
    if let Err(error) = async { glovebox_http::serve(config?).await }.await {
        eprintln!("glovebox-http: {error}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}
