//! The tools for a live session's detached processes, and for the ports on which they listen.

use std::{num::NonZeroU16, time::Duration};

use anyhow::{Context, Result, anyhow};
use glovebox_client::{Code, Status, pb};
use glovebox_common::text::{printable, quote};
use rmcp::{
    handler::server::wrapper::Parameters,
    model::CallToolResult,
    schemars::{self, JsonSchema},
    tool, tool_router,
};
use serde::Deserialize;

use super::shared::{Call, Tools};
use crate::cli::{
    execute::session::signal_number,
    mcp::{
        arguments::{self, InSession},
        process_output::{self, state},
        sessions::Session,
    },
};

const MAX_WAIT: Duration = Duration::from_secs(600);
/// The wait when there is a text to wait for, and no time. Clients often give up after a minute.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const NOT_KEPT_OPEN: &str = "[glovebox: the executor's policy does not let this server keep the \
    session open. It ends after its idle_seconds without a call, even while this process runs.]";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadProcess {
    session_id: String,
    process_id: String,
    /// The byte at which to start: 0 (the default), or the last reply's next offset. A negative
    /// number counts from the end.
    #[serde(default)]
    offset: i64,
    /// First wait up to this long, at most 600, for the process to end or to write `wait_for`.
    wait_seconds: Option<f64>,
    /// Stop waiting once the output from `offset` on has this text, such as a server's "Listening".
    /// With it, the default wait is 30 seconds.
    #[serde(default)]
    wait_for: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendInput {
    session_id: String,
    process_id: String,
    /// Sent as it is, so end a line with \n.
    #[serde(default)]
    text: String,
    /// Close its stdin afterwards.
    #[serde(default)]
    close: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SignalProcess {
    session_id: String,
    process_id: String,
    /// Such as TERM (the default), INT, HUP or KILL. KILL also ends all that it has started.
    signal: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ForwardPort {
    session_id: String,
    /// The port on which a server in the session is listening.
    port: NonZeroU16,
}

#[tool_router(router = process_tools, vis = "pub(super)")]
impl Tools {
    /// Starts a server or a long job in a session, and returns its process_id at once. The session
    /// stays open while it runs. The last MiB of its output is kept for read_process, and its stdin
    /// stays open for send_input.
    #[tool(annotations(title = "Start a process"))]
    async fn start_process(
        &self,
        Parameters(start): Parameters<arguments::StartProcess>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&start.session_id).await?;
            let request = pb::StartProcessRequest {
                request: Some(start.into_request()?),
                keep_stdin_open: true,
                ..Default::default()
            };
            session.require_live("start_process").await?;
            let description = session.describe().await?;
            let may_list = match list(&session).await {
                Err(status) if status.code() == Code::PermissionDenied => false,
                listed => listed.map(|_| true)?,
            };
            let started = session.executor.clone().start_process(request).await?;
            let process = started.into_inner().process.unwrap_or_default();
            let mut blocks = self.text(&format!("process_id: {}", process.process_id));
            match description.filter(|_| may_list) {
                Some(description) => session.keep_alive(&description),
                None => blocks.extend(self.text(NOT_KEPT_OPEN)),
            }
            Ok(blocks)
        };
        self.answer(call, work).await
    }

    /// Lists what start_process has started in a session, and whether each still runs.
    #[tool(annotations(title = "List processes", read_only_hint = true))]
    async fn list_processes(
        &self,
        Parameters(InSession { session_id }): Parameters<InSession>,
        call: Call,
    ) -> CallToolResult {
        let line = |process: &pb::ProcessInfo| {
            printable(&format!(
                "process {}: {}; {} bytes of output; {}",
                process.process_id,
                quote(&process.description),
                process.end_offset,
                state(process),
            ))
        };
        let work = async {
            let session = self.sessions.get(&session_id).await?;
            let lines = Vec::from_iter(list(&session).await?.iter().map(line));
            Ok(match lines.is_empty() {
                true => self.text("no processes"),
                false => self.text(&lines.join("\n")),
            })
        };
        self.answer(call, work).await
    }

    /// Returns whether a started process runs or how it ended, its output from an offset, and the
    /// next offset. It can wait first, which does not disturb the process.
    #[tool(annotations(title = "Read a process's output", read_only_hint = true))]
    async fn read_process(
        &self,
        Parameters(read): Parameters<ReadProcess>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let patience = read.patience()?;
            let session = self.sessions.get(&read.session_id).await?;
            if !patience.is_zero() {
                let (executor, request) = (session.executor.clone(), read.request(&session).await?);
                let waiting = process_output::wait(executor, request, &read.wait_for);
                // When the time is over, the reply says that the process is still running.
                tokio::time::timeout(patience, waiting)
                    .await
                    .unwrap_or(Ok(()))?;
            }
            let request = read.request(&session).await?;
            process_output::read(session.executor.clone(), request, self.limit).await
        };
        self.answer(call, work).await
    }

    /// Writes to the stdin of a started process.
    #[tool(annotations(title = "Send input to a process"))]
    async fn send_input(
        &self,
        Parameters(input): Parameters<SendInput>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let request = pb::SendInputRequest {
                session_id: input.session_id,
                process_id: input.process_id,
                stdin: input.text.into(),
                close_stdin: input.close,
            };
            self.services.executor().await?.send_input(request).await?;
            Ok(self.text("sent"))
        };
        self.answer(call, work).await
    }

    /// Sends a signal to a started process, usually to stop it.
    #[tool(annotations(title = "Signal a process"))]
    async fn signal_process(
        &self,
        Parameters(signal): Parameters<SignalProcess>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let number = signal_number(signal.signal.as_deref().unwrap_or("TERM"));
            let request = pb::SignalProcessRequest {
                session_id: signal.session_id,
                process_id: signal.process_id,
                signal: number.map_err(|cause| anyhow!("signal: {cause}"))?,
            };
            let sent = self
                .services
                .executor()
                .await?
                .signal_process(request)
                .await?;
            let process = sent.into_inner().process.unwrap_or_default();
            Ok(match process.running {
                true => self.text("sent"),
                false => self.text(&format!(
                    "it had already ended: {}; the signal went to any process that it had left",
                    state(&process)
                )),
            })
        };
        self.answer(call, work).await
    }

    /// Lets the user reach a server that is running in a session, such as a web page that you have
    /// made. Returns an address on the user's own machine, which works until the session ends.
    #[tool(annotations(title = "Show a server to the user", destructive_hint = false))]
    async fn forward_port(
        &self,
        Parameters(ForwardPort { session_id, port }): Parameters<ForwardPort>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&session_id).await?;
            session.require_live("forward_port").await?;
            let forwards = &session.forwards;
            let address = forwards
                .open(&session.executor, &session_id, port.get())
                .await?;
            Ok(self.text(&format!("url: http://{address}/")))
        };
        self.answer(call, work).await
    }
}

impl ReadProcess {
    fn patience(&self) -> Result<Duration> {
        match self.wait_seconds.map(Duration::try_from_secs_f64) {
            None if self.wait_for.is_empty() => Ok(Duration::ZERO),
            None => Ok(DEFAULT_WAIT),
            Some(time) => time.ok().filter(|time| *time <= MAX_WAIT).with_context(|| {
                format!("wait_seconds: it must be from 0 to {}", MAX_WAIT.as_secs())
            }),
        }
    }

    async fn request(&self, session: &Session) -> Result<pb::AttachProcessRequest> {
        let mut offset = self.offset.unsigned_abs();
        if self.offset < 0 {
            let processes = list(session).await?;
            let process = processes.iter().find(|it| it.process_id == self.process_id);
            // If there is none, attaching gives the error.
            offset = process.map_or(0, |it| it.end_offset.saturating_sub(offset));
        }
        Ok(pb::AttachProcessRequest {
            session_id: self.session_id.clone(),
            process_id: self.process_id.clone(),
            offset,
            follow: false,
        })
    }
}

async fn list(session: &Session) -> Result<Vec<pb::ProcessInfo>, Status> {
    let request = pb::ListProcessesRequest {
        session_id: session.id.clone(),
    };
    let listed = session.executor.clone().list_processes(request).await?;
    Ok(listed.into_inner().processes)
}
