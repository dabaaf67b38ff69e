//! `glovebox session snapshot`.

use anyhow::{Context, Result};
use glovebox_client::pb;
use glovebox_common::{text::printable, units::TimeSpan};
use serde_json::{Value, json};

use super::listing::{self, FormatArg, Row, labels, timestamp, yes_or_no};
use crate::cli::execute::{
    connection::Executor,
    options::{LabelArgs, duration},
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Save a session's files, and print the snapshot's id
    Create {
        /// The session
        id: String,
        /// Keep the snapshot for this long [default: the operator's choice]
        #[arg(long, value_name = "TIME")]
        lifetime: Option<TimeSpan>,
        #[command(flatten)]
        labels: LabelArgs,
    },
    /// List your snapshots, on every executor
    List(FormatArg),
    /// Delete a snapshot; sessions that started from it keep their files
    Delete { snapshot: String },
}

pub async fn run(executor: &mut Executor, action: Action) -> Result<()> {
    match action {
        Action::Create {
            id,
            lifetime,
            labels,
        } => {
            let request = pb::CreateSnapshotRequest {
                session_id: id,
                lifetime: duration(lifetime),
                labels: labels.message(),
            };
            let response = executor.create_snapshot(request).await?.into_inner();
            let snapshot = response.snapshot.context("the executor gave no snapshot")?;
            println!("{}", printable(&snapshot.snapshot_id));
        }
        Action::List(format) => {
            let responses = executor.list_snapshots(pb::ListSnapshotsRequest {}).await?;
            let snapshots = format
                .print_stream(responses.into_inner(), |response| response.snapshot)
                .await?;
            let holders = snapshots.iter().map(|it| it.executor_address.as_str());
            listing::explain_reach("snapshots", holders.collect()).await?;
        }
        Action::Delete { snapshot } => {
            let request = pb::DeleteSnapshotRequest {
                snapshot_id: snapshot,
            };
            executor.delete_snapshot(request).await?;
        }
    }
    Ok(())
}

impl Row for pb::Snapshot {
    const HEADINGS: &[&str] = &["ID", "LANGUAGE", "LIVE", "BYTES", "EXPIRES", "LABELS"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.snapshot_id.clone(),
            self.language.clone(),
            yes_or_no(self.live),
            self.size_bytes.to_string(),
            timestamp(self.expire_time).unwrap_or_default(),
            labels(&self.labels),
        ]
    }

    fn json(&self) -> Value {
        json!({
            "snapshot_id": self.snapshot_id,
            "language": self.language,
            "live": self.live,
            "size_bytes": self.size_bytes,
            "create_time": timestamp(self.create_time),
            "expire_time": timestamp(self.expire_time),
            "executor_address": self.executor_address,
            "labels": self.labels,
        })
    }
}
