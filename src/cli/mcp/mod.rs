//! `glovebox mcp`: running, sessions and review as tools of the Model Context Protocol, on stdio.
//!
//! No tool takes a path of this machine: a model sends text, and gets text and images back.

mod arguments;
mod attachment;
mod displays;
mod listing;
mod ports;
mod process_output;
mod progress;
mod reply;
mod services;
mod sessions;
mod text_file;
mod tools;
mod transfer;
mod trim;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};
use glovebox_common::units::ByteSize;
use glovebox_executor::Config;
use glovebox_runtime::server::StopSignals;
use rmcp::{ServiceExt, service::ServerInitializeError};

use self::{
    arguments::DEFAULT_LANGUAGE,
    services::Services,
    sessions::Sessions,
    tools::{Offer, Tools},
};
use super::{config::load_for_calls, images::ConfigArg};

const MAX_READY_CONTAINERS: usize = 5;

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
    /// Let the model open listeners on 127.0.0.1 that lead to ports of its sessions
    #[arg(long, conflicts_with = "review")]
    forward_ports: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut signals = StopSignals::listen()?;
    let offer = match (args.review, args.forward_ports) {
        (true, _) => Offer::ReviewedRuns,
        (false, false) => Offer::Sessions,
        (false, true) => Offer::SessionsAndPorts,
    };
    let mut config = load_for_calls(&args.config)?;
    size_pool(&mut config, args.network.is_some(), offer);
    let services = Arc::new(Services::new(config, args.network)?);
    let sessions = Arc::new(Sessions::new(services.clone()));
    let tools = Tools::new(
        services.clone(),
        sessions.clone(),
        args.trim.as_usize(),
        offer,
    );
    let outcome = tokio::select! {
        outcome = serve(tools) => outcome,
        () = signals.next() => Ok(()),
    };
    sessions.close().await;
    services.close().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

/// An embedded executor serves one agent, on a machine that may run several such servers.
fn size_pool(config: &mut Config, has_network: bool, offer: Offer) {
    let pool = &mut config.pool;
    (pool.min_ready, pool.max_ready) = (1, 1);
    pool.max_shapes = pool.max_shapes.min(MAX_READY_CONTAINERS);
    // These lists are for containers with no network. Others are kept ready after their first use.
    let ahead = |wanted: bool| Vec::from_iter(wanted.then(|| DEFAULT_LANGUAGE.to_owned()));
    pool.warm = ahead(!has_network);
    pool.warm_live_sessions = ahead(!has_network && offer != Offer::ReviewedRuns);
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
