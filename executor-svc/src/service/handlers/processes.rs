//! The calls on a live session's detached processes.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use glovebox_common::pb::{self, attach_process_response};
use glovebox_runtime::status::invalid;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tonic::{Request, Response, Status};

use super::{Handlers, Reply, Responses, runs::run_job};
use crate::{
    service::{
        clearance::refuse_sessions,
        client::StallBudget,
        convert_session,
        session_call::{Responder, SessionCall},
        status::CallError,
        stream::{self, deadline_of},
        validate::{self, Detachment},
    },
    session::{DetachedProcess, InUse, Session, SessionError},
};

impl Handlers {
    pub(super) async fn detach(
        &self,
        request: Request<pb::StartProcessRequest>,
    ) -> Reply<pb::StartProcessResponse> {
        let validator = self.validator(&request)?;
        refuse_sessions(&validator.call)?;
        let asked = Detachment::new(request.into_inner())?;
        let session = validator.find_session(&asked.session_id)?;
        let (_in_use, processes) = (session.enter(), &session.live()?.processes);
        let stdin = (asked.request.stdin.clone(), asked.keep_stdin_open);
        let (execution, _, details) =
            self.check_run(&validator, asked.request, asked.terminal, true)?;
        let (executor, call) = (&self.executor, &validator.call);
        executor.sessions.admit_background_work(&call.caller)?;
        // It holds a slot only until it has started.
        let _slot = executor.admission.admit(&execution.caller, 0).await?;
        let memory = executor.admission.reserve(asked.kept_output.0)?;
        let mut recorder = details
            .into_recorder(call, &execution.program.language, &execution.limits)
            .await?;
        let mut lease = session.lease().await?;
        let channel = lease.detach()?;
        let (process, input) = processes.add(
            (channel, asked.description),
            stdin,
            (asked.kept_output.as_usize(), memory),
        )?;
        recorder.note("process_id", process.id.as_str());
        let mut events = stream::spawn(
            self.stop_conditions(None, Some(&session)),
            recorder,
            |executor, client| run_job(executor, Some(lease), execution, input, client).boxed(),
        );
        // From here on, nothing depends on this call: a process that has started is in the list.
        let (started, has_started) = oneshot::channel();
        let (kept, owner) = (process.clone(), session.clone());
        executor.engine.tasks().spawn(async move {
            match events
                .next()
                .await
                .unwrap_or_else(|| Err(CallError::Internal.into()))
            {
                Ok(event) => kept.observe(Ok(event)),
                Err(status) => {
                    kept.observe(Err(status.message().into()));
                    owner
                        .live()
                        .iter()
                        .for_each(|live| live.processes.remove(&kept));
                    return drop(started.send(Err(status)));
                }
            }
            drop((owner, started.send(Ok(()))));
            while let Some(event) = events.next().await {
                kept.observe(event.map_err(|status| status.message().into()));
            }
        });
        has_started.await.or(Err(CallError::Internal))??;
        let process = Some(convert_session::process(&process));
        Ok(Response::new(pb::StartProcessResponse { process }))
    }

    pub(super) async fn describe_processes(
        &self,
        request: Request<pb::ListProcessesRequest>,
    ) -> Reply<pb::ListProcessesResponse> {
        let (validator, session) = self.session_for(&request, &request.get_ref().session_id)?;
        let (_in_use, live) = (session.enter(), session.live()?);
        let call = self.begin(&validator, Some(&session), json!({})).await?;
        let processes = live
            .processes
            .all()
            .iter()
            .map(|it| convert_session::process(it))
            .collect();
        call.answer(pb::ListProcessesResponse { processes })
    }

    pub(super) async fn attach(
        &self,
        request: Request<pb::AttachProcessRequest>,
    ) -> Reply<Responses<pb::AttachProcessResponse>> {
        let pb::AttachProcessRequest {
            session_id,
            process_id,
            offset,
            follow,
        } = request.get_ref().clone();
        let check = |process: &DetachedProcess| match process.state.borrow().output.end_offset() {
            end if offset > end => Err(invalid(
                "offset",
                format!("{offset} is past the end of the output, at {end}"),
            )),
            _ => Ok(json!({ "offset": offset })),
        };
        let (call, process, in_use) = self
            .begin_on_process(&request, (&session_id, &process_id), check)
            .await?;
        call.stream(StallBudget::UNLIMITED, |responder| async move {
            send_output(in_use.session(), &process, offset, follow, responder).await
        })
    }

    pub(super) async fn signal(
        &self,
        request: Request<pb::SignalProcessRequest>,
    ) -> Reply<pb::SignalProcessResponse> {
        let pb::SignalProcessRequest {
            session_id,
            process_id,
            signal,
        } = request.get_ref();
        let check = |_: &DetachedProcess| Ok(json!({ "signal": validate::signal(*signal)? }));
        let (call, process, in_use) = self
            .begin_on_process(&request, (session_id, process_id), check)
            .await?;
        call.act(async {
            let described = Some(convert_session::process(&process));
            in_use.session().live()?.signal(&process, *signal).await?;
            Ok(pb::SignalProcessResponse { process: described })
        })
        .await
    }

    pub(super) async fn write_stdin(
        &self,
        request: Request<pb::SendInputRequest>,
    ) -> Reply<pb::SendInputResponse> {
        let pb::SendInputRequest {
            session_id,
            process_id,
            stdin,
            close_stdin,
        } = request.get_ref();
        let check = |_: &DetachedProcess| validate::input(stdin).map(|()| json!({}));
        let (call, process, _in_use) = self
            .begin_on_process(&request, (session_id, process_id), check)
            .await?;
        call.recorder.input().add(stdin);
        call.act(async {
            // Copied, so that a few bytes do not keep a connection's whole buffer alive.
            process.write(stdin.to_vec().into(), *close_stdin).await?;
            Ok(pb::SendInputResponse {})
        })
        .await
    }

    /// Finds a process by its session's id and its own. `check` validates the rest of the request,
    /// and gives what the audit trail says of that.
    async fn begin_on_process<T>(
        &self,
        request: &Request<T>,
        (session_id, process_id): (&str, &str),
        check: impl FnOnce(&DetachedProcess) -> Result<Value, Status>,
    ) -> Result<(SessionCall, Arc<DetachedProcess>, InUse), Status> {
        let (validator, session) = self.session_for(request, session_id)?;
        let (in_use, process) = (session.enter(), session.live()?.processes.find(process_id)?);
        let mut details = check(&process)?;
        details["process_id"] = process.id.as_str().into();
        let stop = self.open_ended(deadline_of(request), &session);
        let call = SessionCall::begin(&validator.call, Some(&session), details, stop).await?;
        Ok((call, process, in_use))
    }
}

/// Sends the output from `offset` on, and then the process as it was before the last of it was read.
async fn send_output(
    session: &Session,
    process: &DetachedProcess,
    mut offset: u64,
    follow: bool,
    mut responder: Responder<pb::AttachProcessResponse>,
) -> Result<(), Status> {
    let mut changes = process.state.subscribe();
    loop {
        changes.mark_unchanged();
        let described = convert_session::process(process);
        while offset < described.end_offset {
            let kept = process
                .state
                .borrow()
                .output
                .read(offset)
                .ok_or(CallError::Internal)?;
            let response = convert_session::attach_response(offset, kept);
            offset = response.next_offset;
            responder.send(response).await?;
        }
        // Its processes end with it, and that must not look like the end of this one alone.
        if session.ended.is_cancelled() {
            return Err(SessionError::NotFound.into());
        }
        if !(follow && described.running) {
            let event = Some(attach_process_response::Event::Process(described));
            return Ok(responder
                .send(pb::AttachProcessResponse {
                    next_offset: offset,
                    event,
                })
                .await?);
        }
        changes.changed().await.or(Err(CallError::Internal))?;
    }
}
