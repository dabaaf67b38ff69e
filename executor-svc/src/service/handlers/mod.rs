//! The RPCs. Each one authenticates, validates, admits, acts and reports, in that order.

mod files;
mod ports;
mod processes;
mod runs;
mod sessions;
mod snapshots;

use std::sync::Arc;

use futures_util::{
    StreamExt, TryFutureExt, TryStreamExt, future::try_join_all, stream::BoxStream,
};
use glovebox_common::pb::{self, executor_service_server::ExecutorService};
use glovebox_runtime::server::Call;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::{
    clearance::{ClearanceCheck, refuse_sessions},
    client::StallBudget,
    convert,
    executor::Executor,
    session_call::SessionCall,
    stream::{StopConditions, deadline_of},
    validate::{self, Validator},
};
use crate::{engine::EngineError, session::Session};

type Reply<T> = Result<Response<T>, Status>;
type Responses<T> = BoxStream<'static, Result<T, Status>>;

pub struct Handlers {
    pub executor: Arc<Executor>,
    /// Cancelled when the executor stops waiting for calls to finish.
    pub shutdown: CancellationToken,
    /// Cancelled when it begins to wait for them.
    pub draining: CancellationToken,
    pub clearance: ClearanceCheck,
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
        let events = self
            .run_interactively(&validator, deadline, request.into_inner())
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
        let request = validate::judge_start(first)?;
        let data = validate::data_parts(messages);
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
        self.open_session(request).await
    }

    async fn get_session(
        &self,
        request: Request<pb::GetSessionRequest>,
    ) -> Reply<pb::GetSessionResponse> {
        self.describe_session(request).await
    }

    async fn list_sessions(
        &self,
        request: Request<pb::ListSessionsRequest>,
    ) -> Reply<Self::ListSessionsStream> {
        self.describe_sessions(request).await
    }

    async fn extend_session(
        &self,
        request: Request<pb::ExtendSessionRequest>,
    ) -> Reply<pb::ExtendSessionResponse> {
        self.renew_session(request).await
    }

    async fn delete_session(
        &self,
        request: Request<pb::DeleteSessionRequest>,
    ) -> Reply<pb::DeleteSessionResponse> {
        self.end_session(request).await
    }

    async fn write_files(
        &self,
        request: Request<Streaming<pb::WriteFilesRequest>>,
    ) -> Reply<pb::WriteFilesResponse> {
        self.receive_files(request).await
    }

    async fn read_files(
        &self,
        request: Request<pb::ReadFilesRequest>,
    ) -> Reply<Self::ReadFilesStream> {
        self.send_files(request).await
    }

    async fn stat_files(
        &self,
        request: Request<pb::StatFilesRequest>,
    ) -> Reply<pb::StatFilesResponse> {
        self.describe_files(request).await
    }

    async fn list_files(
        &self,
        request: Request<pb::ListFilesRequest>,
    ) -> Reply<Self::ListFilesStream> {
        self.describe_directory(request).await
    }

    async fn make_directories(
        &self,
        request: Request<pb::MakeDirectoriesRequest>,
    ) -> Reply<pb::MakeDirectoriesResponse> {
        self.add_directories(request).await
    }

    async fn move_files(
        &self,
        request: Request<pb::MoveFilesRequest>,
    ) -> Reply<pb::MoveFilesResponse> {
        self.rename_files(request).await
    }

    async fn delete_files(
        &self,
        request: Request<pb::DeleteFilesRequest>,
    ) -> Reply<pb::DeleteFilesResponse> {
        self.remove_files(request).await
    }

    async fn start_process(
        &self,
        request: Request<pb::StartProcessRequest>,
    ) -> Reply<pb::StartProcessResponse> {
        self.detach(request).await
    }

    async fn list_processes(
        &self,
        request: Request<pb::ListProcessesRequest>,
    ) -> Reply<pb::ListProcessesResponse> {
        self.describe_processes(request).await
    }

    async fn attach_process(
        &self,
        request: Request<pb::AttachProcessRequest>,
    ) -> Reply<Self::AttachProcessStream> {
        self.attach(request).await
    }

    async fn signal_process(
        &self,
        request: Request<pb::SignalProcessRequest>,
    ) -> Reply<pb::SignalProcessResponse> {
        self.signal(request).await
    }

    async fn send_input(
        &self,
        request: Request<pb::SendInputRequest>,
    ) -> Reply<pb::SendInputResponse> {
        self.write_stdin(request).await
    }

    async fn forward_port(
        &self,
        request: Request<Streaming<pb::ForwardPortRequest>>,
    ) -> Reply<Self::ForwardPortStream> {
        self.connect(request).await
    }

    async fn create_snapshot(
        &self,
        request: Request<pb::CreateSnapshotRequest>,
    ) -> Reply<pb::CreateSnapshotResponse> {
        self.save_snapshot(request).await
    }

    async fn list_snapshots(
        &self,
        request: Request<pb::ListSnapshotsRequest>,
    ) -> Reply<Self::ListSnapshotsStream> {
        self.describe_snapshots(request).await
    }

    async fn delete_snapshot(
        &self,
        request: Request<pb::DeleteSnapshotRequest>,
    ) -> Reply<pb::DeleteSnapshotResponse> {
        self.remove_snapshot(request).await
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
    fn validator<T>(&self, request: &Request<T>) -> Result<Validator<'_>, Status> {
        let (call, own) = (Call::of(request)?, self.executor.ceiling);
        Ok(Validator {
            executor: &self.executor,
            ceiling: own.with(&call.grant.ceilings).capped(&own),
            call,
        })
    }

    /// For a call that uses a session without running code. A caller that needs a clearance has none
    /// of these, since each could start, feed or change what was not reviewed.
    fn session_for<T>(
        &self,
        request: &Request<T>,
        id: &str,
    ) -> Result<(Validator<'_>, Arc<Session>), Status> {
        let validator = self.validator(request)?;
        refuse_sessions(&validator.call)?;
        let session = validator.find_session(id)?;
        Ok((validator, session))
    }

    /// Records a call that runs no code.
    async fn begin(
        &self,
        validator: &Validator<'_>,
        session: Option<&Session>,
        details: Value,
    ) -> Result<SessionCall, Status> {
        SessionCall::begin(
            &validator.call,
            session,
            details,
            self.stop_conditions(None, session),
        )
        .await
    }

    /// For a call that can last as long as its session, and that draining therefore does not wait for.
    fn open_ended(&self, deadline: Option<Instant>, session: &Session) -> StopConditions {
        StopConditions {
            shutdown: self.draining.clone(),
            ..self.stop_conditions(deadline, Some(session))
        }
    }

    fn executor_address(&self) -> &str {
        &self.executor.config.sessions.executor_address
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
