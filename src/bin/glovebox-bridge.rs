//! The `glovebox-bridge` service.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use glovebox_bridge::Config;

/// Reviews pull requests on GitHub, GitLab, Gitea and Forgejo.
#[derive(Parser)]
#[command(name = "glovebox-bridge", version)]
struct Args {
    /// The configuration file; GLOVEBOX_BRIDGE__TABLE__KEY variables override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    let served = async { glovebox_bridge::serve(Config::load(args.config.as_deref())?).await };
    match served.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("glovebox-bridge: {error}");
            ExitCode::from(2)
        }
    }
}
