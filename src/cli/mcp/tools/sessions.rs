//! The tools that open, describe, save and end sessions.

use std::time::{Duration, SystemTime};

use glovebox_client::pb;
use glovebox_common::units::ByteSize;
use rmcp::{
    handler::server::wrapper::Parameters,
    model::CallToolResult,
    schemars::{self, JsonSchema},
    tool, tool_router,
};
use serde::Deserialize;

use super::shared::{Call, Tools};
use crate::cli::mcp::{
    arguments::{self, InSession, duration},
    sessions::Kind,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExtendSession {
    session_id: String,
    /// How long it lasts without a call from now on. By default that stays as it is.
    idle_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeleteSnapshot {
    snapshot_id: String,
}

#[tool_router(router = session_tools, vis = "pub(super)")]
impl Tools {
    /// Opens a sandbox whose files, variables and background processes last from one call to the
    /// next, and returns its session_id. It serves several calls at once.
    #[tool(annotations(title = "Open a session", destructive_hint = false))]
    async fn create_session(
        &self,
        Parameters(session): Parameters<arguments::CreateSession>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.open(session.into_request()?).await?;
            let mut blocks = self.text(&format!("session_id: {}", session.id));
            let cause = match session.kind().await? {
                Kind::Live => return Ok(blocks),
                Kind::Plain => "the executor's policy denies live ones",
                Kind::Older => "the executor is too old for live ones",
            };
            blocks.extend(self.text(&format!(
                "[glovebox: this is a plain session, because {cause}. Calls take turns, and a \
                 background process is suspended between them. It has no start_process, \
                 working_directory or ports, and files can be sent only to /work.]"
            )));
            Ok(blocks)
        };
        self.answer(call, work).await
    }

    /// Lists the sessions and snapshots that you have made, with their limits and when each ends.
    #[tool(annotations(title = "List sessions and snapshots", read_only_hint = true))]
    async fn list_sessions(&self, call: Call) -> CallToolResult {
        let work = async {
            let sessions = self.sessions.list().await?.into_iter();
            let mut lines = Vec::from_iter(sessions.map(|(id, session)| match session {
                Some(session) => describe(&session),
                None => format!("session {id}: the executor does not say whether it has ended"),
            }));
            lines.extend(self.sessions.snapshots().iter().map(|snapshot| {
                format!("snapshot {}: {}", snapshot.snapshot_id, summary(snapshot))
            }));
            if lines.is_empty() {
                lines.push("no sessions".into());
            }
            Ok(self.text(&lines.join("\n")))
        };
        self.answer(call, work).await
    }

    /// Changes how long a session lasts without a call, as before a long pause.
    #[tool(annotations(title = "Extend a session", destructive_hint = false))]
    async fn extend_session(
        &self,
        Parameters(extend): Parameters<ExtendSession>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&extend.session_id).await?;
            let request = pb::ExtendSessionRequest {
                idle_timeout: duration("idle_seconds", extend.idle_seconds)?,
                session_id: extend.session_id,
            };
            let extended = session.executor.clone().extend_session(request).await?;
            let extended = extended.into_inner().session.unwrap_or_default();
            if extended.running_processes > 0 {
                session.keep_alive(&extended);
            }
            Ok(self.text(&describe(&extended)))
        };
        self.answer(call, work).await
    }

    /// Ends a session, with its files and processes.
    #[tool(annotations(title = "End a session"))]
    async fn delete_session(
        &self,
        Parameters(session): Parameters<InSession>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            self.sessions.delete(&session.session_id).await?;
            Ok(self.text("deleted"))
        };
        self.answer(call, work).await
    }

    /// Saves a session's files, installed packages included, and returns a snapshot_id from which
    /// create_session starts copies. Variables and processes are not saved.
    #[tool(annotations(title = "Save a snapshot", destructive_hint = false))]
    async fn create_snapshot(
        &self,
        Parameters(InSession { session_id }): Parameters<InSession>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let request = pb::CreateSnapshotRequest {
                session_id,
                ..Default::default()
            };
            let snapshot = self.sessions.snapshot(request).await?;
            let id = self.text(&format!("snapshot_id: {}", snapshot.snapshot_id));
            Ok([id, self.text(&summary(&snapshot))].concat())
        };
        self.answer(call, work).await
    }

    /// Deletes a snapshot. Sessions that started from it are not affected.
    #[tool(annotations(title = "Delete a snapshot"))]
    async fn delete_snapshot(
        &self,
        Parameters(snapshot): Parameters<DeleteSnapshot>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            self.sessions.delete_snapshot(&snapshot.snapshot_id).await?;
            Ok(self.text("deleted"))
        };
        self.answer(call, work).await
    }
}

fn describe(session: &pb::Session) -> String {
    let limits = session.limits.unwrap_or_default();
    let mut line = format!(
        "session {}: {}, {}, {} of memory, {} of disk, up to {} processes; ",
        session.session_id,
        session.language,
        if session.live { "live" } else { "plain" },
        ByteSize(limits.memory_bytes()),
        ByteSize(limits.disk_bytes()),
        limits.processes(),
    );
    line += &match session.running_processes {
        0 => format!(
            "without a call it ends in {} s",
            seconds_until(session.expire_time)
        ),
        count => format!("started processes that still run: {count}"),
    };
    if let Some(millicores) = session.background_millicores {
        line += &format!("; between calls it is held to {millicores} millicores");
    }
    line
}

fn summary(snapshot: &pb::Snapshot) -> String {
    format!(
        "{}, {} bytes; it expires in {} s",
        snapshot.language,
        snapshot.size_bytes,
        seconds_until(snapshot.expire_time)
    )
}

fn seconds_until(time: Option<prost_types::Timestamp>) -> u64 {
    let time = time.and_then(|time| SystemTime::try_from(time).ok());
    let left = time.and_then(|time| time.duration_since(SystemTime::now()).ok());
    left.unwrap_or(Duration::ZERO).as_secs()
}
