//! The RPCs. Each one authenticates, validates, admits, acts and reports, in that order.

use std::{sync::Arc, time::SystemTime};

use bytes::Bytes;
use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::try_join_all, stream::BoxStream,
};
use glovebox_common::pb::{self, executor_service_server::ExecutorService};
use glovebox_runtime::{server::Call, status::invalid};
use glovebox_supervisor::message::{Root, TerminalSize};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::{
    audit::{AuditRecorder, RequestDetails},
    clearance::{ClearanceCheck, refuse_sessions},
    client::{StallBudget, StreamClient},
    convert,
    executor::Executor,
    on_demand::ensure_image,
    stream::{self, Events, StopConditions, deadline_of},
    validate::{Upload, Validator},
};
use crate::{
    engine::EngineError,
    job::{self, CollectLimits, Collection, Control, Controls, Event, Input},
    random,
    sandbox::Isolation,
    session::{EndReason, Session},
};

type Reply<T> = Result<Response<T>, Status>;
type Responses<T> = BoxStream<'static, Result<T, Status>>;

pub struct Handlers {
    pub executor: Arc<Executor>,
    /// Cancelled when the executor stops waiting for calls to finish.
    pub shutdown: CancellationToken,
    pub clearance: ClearanceCheck,
}

/// What `Interact` adds to `Execute`.
struct Interaction {
    terminal: Option<TerminalSize>,
    controls: BoxStream<'static, Result<Control, Status>>,
}

#[tonic::async_trait]
impl ExecutorService for Handlers {
    type ExecuteStream = Responses<pb::ExecuteResponse>;
    type InteractStream = Responses<pb::InteractResponse>;
    type ExecuteBatchStream = Responses<pb::ExecuteBatchResponse>;
    type JudgeStream = Responses<pb::JudgeResponse>;
    type ListSessionsStream = Responses<pb::ListSessionsResponse>;
    type ListFilesStream = Responses<pb::ListFilesResponse>;
    type AttachProcessStream = Responses<pb::AttachProcessResponse>;
    type ForwardPortStream = Responses<pb::ForwardPortResponse>;
    type ListSnapshotsStream = Responses<pb::ListSnapshotsResponse>;
    type ReadFilesStream = Responses<pb::ReadFilesResponse>;

    async fn execute(&self, request: Request<pb::ExecuteRequest>) -> Reply<Self::ExecuteStream> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        let events = self
            .run(&validator, deadline, request.into_inner(), None)
            .await?;
        Ok(Response::new(
            events.map_ok(convert::execute_response).boxed(),
        ))
    }

    async fn interact(
        &self,
        request: Request<Streaming<pb::InteractRequest>>,
    ) -> Reply<Self::InteractStream> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        let mut messages = request.into_inner();
        let first = self.stall_budget().wait(messages.message()).await??;
        let (request, terminal) = super::validate::interact_start(first)?;
        let controls = super::validate::controls(messages, terminal.is_some());
        let events = self
            .run(
                &validator,
                deadline,
                request,
                Some(Interaction { terminal, controls }),
            )
            .await?;
        let respond = |event| pb::InteractResponse {
            response: Some(convert::execute_response(event)),
        };
        Ok(Response::new(events.map_ok(respond).boxed()))
    }

    async fn execute_batch(
        &self,
        request: Request<pb::ExecuteBatchRequest>,
    ) -> Reply<Self::ExecuteBatchStream> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        let events = self
            .batch(&validator, deadline, request.into_inner(), None)
            .await?;
        Ok(Response::new(
            events.map_ok(convert::batch_response).boxed(),
        ))
    }

    async fn judge(
        &self,
        request: Request<Streaming<pb::JudgeRequest>>,
    ) -> Reply<Self::JudgeStream> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        let mut messages = request.into_inner();
        let first = self.stall_budget().wait(messages.message()).await??;
        let request = super::validate::judge_start(first)?;
        let data = super::validate::data_parts(messages);
        let events = self
            .batch(&validator, deadline, request, Some(data))
            .await?;
        Ok(Response::new(
            events.map_ok(convert::judge_response).boxed(),
        ))
    }

    async fn create_session(
        &self,
        request: Request<pb::CreateSessionRequest>,
    ) -> Reply<pb::CreateSessionResponse> {
        let validator = self.validator(&request)?;
        refuse_sessions(&validator.call)?;
        let details = RequestDetails::of_session(request.get_ref());
        let spec = validator.session(request.into_inner())?;
        self.check_ready(&validator.call)?;
        ensure_image(&self.executor, &spec.language).await?;
        let recorder = details
            .into_recorder(&validator.call, &spec.language, &spec.limits)
            .await?;
        let creation = async {
            let (executor, mut recorder) = (&self.executor, recorder);
            let new = executor
                .sessions
                .create(&*executor.containers, spec)
                .await?;
            recorder
                .begin(
                    &new.session.id,
                    new.sandbox.image_id(),
                    Isolation::Container,
                )
                .await?;
            let end = new.session.wait_for_end();
            let record_end = async { recorder.finish_session(end.await) };
            executor.engine.tasks().spawn(record_end);
            Ok(new.open())
        };
        let session = self.stop_conditions(None, None).enforce(creation).await?;
        Ok(Response::new(pb::CreateSessionResponse {
            session_id: session.id.clone(),
            session: None,
            executor_address: self.executor.config.sessions.executor_address.clone(),
            expire_time: Some((SystemTime::now() + session.spec.idle_timeout).into()),
        }))
    }

    async fn write_files(
        &self,
        request: Request<Streaming<pb::WriteFilesRequest>>,
    ) -> Reply<pb::WriteFilesResponse> {
        let validator = self.validator(&request)?;
        refuse_sessions(&validator.call)?;
        let (mut messages, mut stall_budget) = (request.into_inner(), self.stall_budget());
        let first = stall_budget.wait(messages.message()).await??;
        let first = first.ok_or_else(|| invalid("session_id", "the stream has no message"))?;
        let session = validator.find_session(&first.session_id)?;
        let mut lease = session.lease().await?;
        let mut recorder = AuditRecorder::new(&validator.call, json!({ "session_id": session.id }));
        recorder
            .begin(&random::id(), lease.image_id(), Isolation::Container)
            .await?;
        let (mut upload, input) = (Upload::new(&session), recorder.input());
        let write = async {
            let mut next = Some(first);
            while let Some(message) = next {
                if let Some(chunk) = message.chunk {
                    let sandbox = lease.sandbox();
                    if let Some(path) = upload.accept(&chunk)? {
                        sandbox.begin_file(Root::Work, &path, chunk.executable);
                        input.begin_file(path.as_str());
                    }
                    input.add(&chunk.data);
                    sandbox.append(&chunk.data).await?;
                    if chunk.last {
                        sandbox.sync().await?;
                    }
                }
                next = stall_budget.wait(messages.message()).await??;
            }
            upload.finish()
        };
        let written = self
            .stop_conditions(None, Some(&session))
            .enforce(write)
            .await;
        recorder.finish(written.as_ref().map(|()| None));
        written?;
        lease.release();
        Ok(Response::new(pb::WriteFilesResponse::default()))
    }

    async fn read_files(
        &self,
        request: Request<pb::ReadFilesRequest>,
    ) -> Reply<Self::ReadFilesStream> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        let request = request.into_inner();
        if request.globs.is_empty() {
            return Err(invalid(
                "globs",
                "at least one is needed; `**` matches every file",
            ));
        }
        let globs = super::validate::globs("globs", &request.globs)?;
        let session = validator.find_session(&request.session_id)?;
        let mut lease = session.lease().await?;
        let mut recorder = AuditRecorder::new(&validator.call, json!({ "session_id": session.id }));
        recorder
            .begin(&random::id(), lease.image_id(), Isolation::Container)
            .await?;
        let events = stream::spawn(
            self.stop_conditions(deadline, Some(&session)),
            recorder,
            |_, client| {
                async move {
                    // Only sparse files can add up to more than the disk.
                    let limits = CollectLimits {
                        files: usize::MAX,
                        bytes: lease.session().spec.limits.disk_bytes,
                    };
                    let collection = Collection::new(&globs, limits);
                    let omitted = collection.send(lease.sandbox(), client).await?;
                    lease.release();
                    Ok((omitted.count > 0).then_some(Event::Omitted(omitted.paths)))
                }
                .boxed()
            },
        );
        Ok(Response::new(events.map_ok(convert::read_response).boxed()))
    }

    async fn delete_session(
        &self,
        request: Request<pb::DeleteSessionRequest>,
    ) -> Reply<pb::DeleteSessionResponse> {
        let session = self
            .validator(&request)?
            .find_session(&request.get_ref().session_id)?;
        self.executor.sessions.delete(&session, EndReason::Deleted);
        Ok(Response::new(pb::DeleteSessionResponse {}))
    }

    async fn get_session(
        &self,
        _: Request<pb::GetSessionRequest>,
    ) -> Reply<pb::GetSessionResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn list_sessions(
        &self,
        _: Request<pb::ListSessionsRequest>,
    ) -> Reply<Self::ListSessionsStream> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn extend_session(
        &self,
        _: Request<pb::ExtendSessionRequest>,
    ) -> Reply<pb::ExtendSessionResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn stat_files(&self, _: Request<pb::StatFilesRequest>) -> Reply<pb::StatFilesResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn list_files(&self, _: Request<pb::ListFilesRequest>) -> Reply<Self::ListFilesStream> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn make_directories(
        &self,
        _: Request<pb::MakeDirectoriesRequest>,
    ) -> Reply<pb::MakeDirectoriesResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn move_files(&self, _: Request<pb::MoveFilesRequest>) -> Reply<pb::MoveFilesResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn delete_files(
        &self,
        _: Request<pb::DeleteFilesRequest>,
    ) -> Reply<pb::DeleteFilesResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn start_process(
        &self,
        _: Request<pb::StartProcessRequest>,
    ) -> Reply<pb::StartProcessResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn list_processes(
        &self,
        _: Request<pb::ListProcessesRequest>,
    ) -> Reply<pb::ListProcessesResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn attach_process(
        &self,
        _: Request<pb::AttachProcessRequest>,
    ) -> Reply<Self::AttachProcessStream> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn signal_process(
        &self,
        _: Request<pb::SignalProcessRequest>,
    ) -> Reply<pb::SignalProcessResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn send_input(&self, _: Request<pb::SendInputRequest>) -> Reply<pb::SendInputResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn forward_port(
        &self,
        _: Request<Streaming<pb::ForwardPortRequest>>,
    ) -> Reply<Self::ForwardPortStream> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn create_snapshot(
        &self,
        _: Request<pb::CreateSnapshotRequest>,
    ) -> Reply<pb::CreateSnapshotResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn list_snapshots(
        &self,
        _: Request<pb::ListSnapshotsRequest>,
    ) -> Reply<Self::ListSnapshotsStream> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn delete_snapshot(
        &self,
        _: Request<pb::DeleteSnapshotRequest>,
    ) -> Reply<pb::DeleteSnapshotResponse> {
        Err(Status::unimplemented("not served yet"))
    }

    async fn list_languages(
        &self,
        request: Request<pb::ListLanguagesRequest>,
    ) -> Reply<pb::ListLanguagesResponse> {
        let validator = self.validator(&request)?;
        let mut all: Vec<_> = self.executor.catalogue.all().collect();
        all.retain(|language| validator.call.grant.allows_language(&language.name));
        let context = self.executor.job_context(&*self.executor.containers);
        let versions = &self.executor.versions;
        let versions =
            try_join_all(all.iter().map(|language| versions.get(context, language))).err_into();
        let versions = self.stop_conditions(None, None).enforce(versions).await?;
        let describe = |(language, version): (&Arc<_>, Option<String>)| {
            Some(convert::language(language, version?, &validator.ceiling))
        };
        let languages = all.into_iter().zip(versions).filter_map(describe).collect();
        Ok(Response::new(pb::ListLanguagesResponse { languages }))
    }
}

impl Handlers {
    async fn run(
        &self,
        validator: &Validator<'_>,
        deadline: Option<Instant>,
        request: pb::ExecuteRequest,
        interaction: Option<Interaction>,
    ) -> Result<Events, Status> {
        let terminal = interaction
            .as_ref()
            .and_then(|interaction| interaction.terminal);
        let call = &validator.call;
        let stdin = match (request.seekable_stdin, &interaction) {
            (false, _) => request.stdin.clone(),
            (true, None) => Bytes::new(),
            (true, Some(_)) => {
                return Err(invalid("seekable_stdin", "a file cannot take live input"));
            }
        };
        let details = RequestDetails::of_execution(call, &request);
        let cleared = self
            .clearance
            .execution(call, &self.executor.catalogue, &request)?;
        let details = details.cleared_by(cleared);
        let (execution, session) = validator.execution(request, terminal)?;
        self.check_ready(call)?;
        if session.is_none() {
            ensure_image(&self.executor, &execution.program.language).await?;
        }
        // A session's memory was set aside when it was created.
        let (lease, memory) = match &session {
            Some(session) => (Some(session.lease().await?), 0),
            None => (None, execution.memory_bytes()),
        };
        let permit = self
            .executor
            .admission
            .admit(&execution.caller, memory)
            .await?;
        let recorder = details
            .into_recorder(call, &execution.program.language, &execution.limits)
            .await?;
        let stop = self.stop_conditions(deadline, session.as_deref());
        Ok(stream::spawn(stop, recorder, |executor, client| {
            async move {
                let _permit = permit;
                let input = match interaction {
                    Some(interaction) => Input::live(stdin, interaction.into_controls(client)),
                    None => Input::fixed(stdin),
                };
                let key = execution.reuse_key.as_ref();
                let sandboxes = executor.sandboxes(execution.isolation, &execution.caller, key);
                let (context, sessions) = (executor.job_context(&*sandboxes), &executor.sessions);
                let result = match lease {
                    Some(lease) => {
                        lease
                            .run(context, sessions, &execution, input, client)
                            .await?
                    }
                    None => job::execute(context, &execution, input, client).await?,
                };
                let language = &execution.program.language.name;
                tracing::info!(language, outcome = ?result.outcome, "ran");
                Ok(Some(Event::Result(result.into())))
            }
            .boxed()
        }))
    }

    /// `data` has the test data that the client of a `Judge` call sends.
    async fn batch(
        &self,
        validator: &Validator<'_>,
        deadline: Option<Instant>,
        request: pb::ExecuteBatchRequest,
        data: Option<BoxStream<'static, Result<Bytes, Status>>>,
    ) -> Result<Events, Status> {
        let call = &validator.call;
        let details = RequestDetails::of_batch(call, &request);
        let cleared = self
            .clearance
            .batch(call, &self.executor.catalogue, &request)?;
        let details = details.cleared_by(cleared);
        let batch = validator.batch(request, data.is_some())?;
        self.check_ready(call)?;
        for each in batch.programs().collect::<Vec<_>>() {
            ensure_image(&self.executor, &each.program.language).await?;
        }
        let permit = self
            .executor
            .admission
            .admit(&batch.caller, batch.memory_bytes())
            .await?;
        let recorder = details
            .into_recorder(
                call,
                &batch.solution.program.language,
                &batch.solution.limits,
            )
            .await?;
        let latest = Instant::now() + self.executor.config.calls.batch_time.0;
        let stop = self.stop_conditions(
            Some(deadline.map_or(latest, |deadline| deadline.min(latest))),
            None,
        );
        Ok(stream::spawn(stop, recorder, |executor, client| {
            async move {
                let _permit = permit;
                if let Some(data) = data {
                    client.data = data;
                }
                let sandboxes =
                    executor.sandboxes(batch.isolation, &batch.caller, batch.reuse_key.as_ref());
                let context = executor.job_context(&*sandboxes);
                let result = job::run_batch(context, &batch, client).await?;
                tracing::info!(
                    language = batch.solution.program.language.name,
                    result.passed,
                    result.failed,
                    "judged"
                );
                Ok(Some(Event::BatchResult(result.into())))
            }
            .boxed()
        }))
    }

    fn validator<T>(&self, request: &Request<T>) -> Result<Validator<'_>, Status> {
        let (call, own) = (Call::of(request)?, self.executor.ceiling);
        Ok(Validator {
            executor: &self.executor,
            ceiling: own.with(&call.grant.ceilings).capped(&own),
            call,
        })
    }

    /// Refuses at once what would only fail after it had queued and used up a container.
    fn check_ready(&self, call: &Call) -> Result<(), Status> {
        if !self.executor.health.is_up() {
            return Err(EngineError::Timeout.into());
        }
        call.audit.check_writable()
    }

    fn stall_budget(&self) -> StallBudget {
        StallBudget::new(self.executor.config.calls.client_stall)
    }

    fn stop_conditions(
        &self,
        deadline: Option<Instant>,
        session: Option<&Session>,
    ) -> StopConditions {
        StopConditions {
            executor: self.executor.clone(),
            deadline,
            shutdown: self.shutdown.clone(),
            session_ended: session.map(|session| session.ended.clone()),
        }
    }
}

impl Interaction {
    /// The client's later messages. Its stdin is hashed for the audit trail, and a bad message
    /// aborts the job.
    fn into_controls(self, client: &StreamClient) -> Controls {
        let (input, abort_reason) = (client.recorder.input(), client.abort_reason.clone());
        let hash = move |control: &Control| {
            if let Control::Stdin(bytes) = control {
                input.add(bytes)
            }
        };
        let abort = move |status| abort_reason.set(status);
        self.controls.inspect_ok(hash).map_err(abort).boxed()
    }
}
