//! `glovebox session create`, `list`, `show`, `extend` and `delete`.

use anyhow::{Context, Result, bail};
use clap::builder::{ArgPredicate, NonEmptyStringValueParser};
use glovebox_client::pb;
use glovebox_common::{
    text::printable,
    units::{ByteSize, TimeSpan},
};
use serde_json::{Value, json};
use tonic::Status;

use super::listing::{self, FormatArg, Row, labels, timestamp, yes_or_no};
use crate::cli::execute::{
    connection::Executor,
    options::{Format, LabelArgs, LimitArgs, duration},
    stream::seconds,
};

pub const TOO_OLD: &str = "the executor is too old for this; upgrade it";

#[derive(clap::Args)]
pub struct CreateArgs {
    /// The language; with --from, it is the snapshot's unless you give one
    #[arg(
        short,
        long,
        default_value = "python",
        default_value_if("from", ArgPredicate::IsPresent, "")
    )]
    lang: String,
    /// Serve several commands at once, and keep processes running between them
    #[arg(long)]
    live: bool,
    /// Start with the files of this snapshot, and with its session's limits
    #[arg(long, value_name = "SNAPSHOT", value_parser = NonEmptyStringValueParser::new())]
    from: Option<String>,
    /// End the session after this long without a call
    #[arg(long, value_name = "TIME")]
    idle_timeout: Option<TimeSpan>,
    /// Connect the sandbox to this network from the executor's configuration
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    id: String,
    #[command(flatten)]
    format: FormatArg,
}

#[derive(clap::Args)]
pub struct ExtendArgs {
    id: String,
    /// From now on, end the session after this long without a call
    #[arg(long, value_name = "TIME")]
    idle_timeout: Option<TimeSpan>,
}

pub async fn create(executor: &mut Executor, args: CreateArgs) -> Result<()> {
    let needs_new_executor = args.live || args.from.is_some();
    let request = pb::CreateSessionRequest {
        language: args.lang,
        limits: Some(args.limits.message()),
        idle_timeout: duration(args.idle_timeout),
        network: args.network.unwrap_or_default(),
        live: args.live,
        snapshot_id: args.from.unwrap_or_default(),
        labels: args.labels.message(),
    };
    let created = executor.create_session(request).await?.into_inner();
    if needs_new_executor && created.session.is_none() {
        // If this fails, the idle timeout ends the session.
        let _ = delete(executor, created.session_id).await;
        bail!("the executor is too old for --live and --from; upgrade it");
    }
    println!("{}", printable(&created.session_id));
    Ok(())
}

pub async fn list(executor: &mut Executor, format: &FormatArg) -> Result<()> {
    let responses = executor.list_sessions(pb::ListSessionsRequest {}).await?;
    let sessions = format
        .print_stream(responses.into_inner(), |response| response.session)
        .await?;
    let holders = sessions.iter().map(|it| it.executor_address.as_str());
    listing::explain_reach("sessions", holders.collect()).await
}

pub async fn show(executor: &mut Executor, args: ShowArgs) -> Result<()> {
    let session = get(executor, &args.id).await?;
    match args.format.format {
        Format::Json => listing::print_json(&session.json())?,
        Format::Text => listing::print_table(
            details(&session)
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| vec![name.into(), value]),
        )?,
    }
    Ok(())
}

/// Prints the time at which the session now ends.
pub async fn extend(executor: &mut Executor, args: ExtendArgs) -> Result<()> {
    let request = pb::ExtendSessionRequest {
        session_id: args.id,
        idle_timeout: duration(args.idle_timeout),
    };
    let session = executor.extend_session(request).await?.into_inner().session;
    let end = session.and_then(|session| timestamp(session.expire_time));
    println!("{}", end.context("the executor gave no time")?);
    Ok(())
}

pub async fn delete(executor: &mut Executor, session_id: String) -> Result<()> {
    let request = pb::DeleteSessionRequest { session_id };
    executor.delete_session(request).await?;
    Ok(())
}

pub async fn get(executor: &mut Executor, id: &str) -> Result<pb::Session, Status> {
    let request = pb::GetSessionRequest {
        session_id: id.into(),
    };
    let response = executor.get_session(request).await?.into_inner();
    Ok(response.session.unwrap_or_default())
}

/// An empty value is one that does not apply.
fn details(session: &pb::Session) -> Vec<(&'static str, String)> {
    fn shown(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let limits = session.limits.unwrap_or_default();
    let time = |time: Option<_>| shown(time.map(|_| format!("{} s", seconds(time))));
    let size = |bytes: Option<u64>| shown(bytes.map(ByteSize));
    let cpu = |share: Option<u32>| shown(share.map(|share| format!("{share} millicores")));
    vec![
        ("id", session.session_id.clone()),
        ("language", session.language.clone()),
        ("live", yes_or_no(session.live)),
        ("executor", session.executor_address.clone()),
        ("from snapshot", session.snapshot_id.clone()),
        ("network", session.network.clone()),
        ("home", session.home_directory.clone()),
        ("labels", labels(&session.labels)),
        ("created", shown(timestamp(session.create_time))),
        ("expires", shown(timestamp(session.expire_time))),
        ("idle timeout", time(session.idle_timeout)),
        ("running processes", session.running_processes.to_string()),
        ("wall time", time(limits.wall_time)),
        ("CPU time", time(limits.cpu_time)),
        ("output limit", size(limits.output_bytes)),
        ("memory", size(limits.memory_bytes)),
        ("stack", size(limits.stack_bytes)),
        ("disk", size(limits.disk_bytes)),
        ("process limit", shown(limits.processes)),
        ("CPU share", cpu(limits.cpu_millicores)),
        ("background CPU held to", cpu(session.background_millicores)),
    ]
}

impl Row for pb::Session {
    const HEADINGS: &[&str] = &["ID", "LANGUAGE", "LIVE", "RUNNING", "EXPIRES", "LABELS"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.session_id.clone(),
            self.language.clone(),
            yes_or_no(self.live),
            self.running_processes.to_string(),
            timestamp(self.expire_time).unwrap_or_default(),
            labels(&self.labels),
        ]
    }

    fn json(&self) -> Value {
        let limits = self.limits.unwrap_or_default();
        let time = |time: Option<_>| time.map(|_| seconds(time));
        json!({
            "session_id": self.session_id,
            "language": self.language,
            "live": self.live,
            "executor_address": self.executor_address,
            "snapshot_id": self.snapshot_id,
            "network": self.network,
            "home_directory": self.home_directory,
            "labels": self.labels,
            "create_time": timestamp(self.create_time),
            "expire_time": timestamp(self.expire_time),
            "idle_timeout_seconds": time(self.idle_timeout),
            "running_processes": self.running_processes,
            "background_millicores": self.background_millicores,
            "limits": {
                "wall_time_seconds": time(limits.wall_time),
                "cpu_time_seconds": time(limits.cpu_time),
                "output_bytes": limits.output_bytes,
                "memory_bytes": limits.memory_bytes,
                "stack_bytes": limits.stack_bytes,
                "disk_bytes": limits.disk_bytes,
                "processes": limits.processes,
                "cpu_millicores": limits.cpu_millicores,
            },
        })
    }
}
