//! `glovebox mcp`: running, sessions and review as tools of the Model Context Protocol, on stdio.
//!
//! No tool takes a path of this machine: a model sends text, and gets text and images back.

mod arguments;
mod reply;
mod services;
mod tools;
mod trim;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};
use glovebox_common::units::ByteSize;
use glovebox_runtime::server::StopSignals;
use rmcp::{ServiceExt, service::ServerInitializeError};

use self::{services::Services, tools::Tools};
use super::{config::load_for_calls, images::ConfigArg};

#[derive(clap::Args)]
pub struct Args {
    /// The most of each output that a reply shows; the middle of a longer one is left out
    #[arg(long, value_name = "SIZE", default_value = "16KiB", value_parser = trim_size)]
    trim: ByteSize,
    /// Give every sandbox this network, which the executor defines; the default is none
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// Run only what passes review, and offer no sessions
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut signals = StopSignals::listen()?;
    let services = Arc::new(Services::new(load_for_calls(&args.config)?, args.network)?);
    let tools = Tools::new(services.clone(), args.trim.as_usize(), args.review);
    let outcome = tokio::select! {
        outcome = serve(tools) => outcome,
        () = signals.next() => Ok(()),
    };
    services.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Until the client closes our stdin.
async fn serve(tools: Tools) -> Result<()> {
    match tools.serve(rmcp::transport::stdio()).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error).context("stdin does not come from an MCP client"),
    }
}

/// Below a kibibyte, errors and session ids would be cut too.
fn trim_size(text: &str) -> Result<ByteSize> {
    let size: ByteSize = text.parse()?;
    ensure!(size.0 >= 1 << 10, "it must be at least 1KiB");
    Ok(size)
}
