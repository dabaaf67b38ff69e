//! `glovebox languages`.

use std::process::ExitCode;

use anyhow::Result;
use glovebox_client::pb;
use glovebox_common::{text::printable, units::ByteSize};

use super::{connection::Connection, stream::seconds};
use crate::cli::{config::load_for_calls, images::ConfigArg};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut connection = Connection::open(load_for_calls(&args.config)?, &[]).await?;
    let listed = connection
        .executor
        .list_languages(pb::ListLanguagesRequest {})
        .await;
    connection.close().await;
    let languages = listed?.into_inner().languages;
    if languages.is_empty() {
        eprintln!("No language has an image yet; `glovebox images build` makes them.");
    }
    for language in languages {
        let limits = language.default_limits.unwrap_or_default();
        let limits = format!(
            "{} s, {}",
            seconds(limits.wall_time),
            ByteSize(limits.memory_bytes())
        );
        println!(
            "{:12}  {limits:14}  {}",
            printable(&language.name),
            printable(&language.version)
        );
    }
    Ok(ExitCode::SUCCESS)
}
