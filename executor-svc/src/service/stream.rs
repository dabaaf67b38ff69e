//! Runs a job behind a streaming response. tonic's own timeouts end with the response's head, so
//! deadlines and cancellation are watched here, for as long as the job runs.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use glovebox_common::units::grpc_timeout;
use glovebox_runtime::status::mark_started;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Status};
use tracing::Instrument;

use super::{audit::AuditRecorder, client::StreamClient, executor::Executor, status::CallError};
use crate::{
    job::{Event, JobError},
    sandbox::SandboxError,
    session::SessionError,
};

/// Events that wait for a slow client. Each has at most one frame's data, or one case's.
const BUFFERED_EVENTS: usize = 8;

pub type Events = BoxStream<'static, Result<Event, Status>>;

/// What can end a job from outside, besides its client going away.
pub struct StopConditions {
    pub executor: Arc<Executor>,
    pub deadline: Option<Instant>,
    pub shutdown: CancellationToken,
    /// Set if the job runs in a session.
    pub session_ended: Option<CancellationToken>,
}

impl StopConditions {
    /// Runs `work`, and drops it if a condition is met. Dropping a job kills its program.
    pub async fn enforce<T>(
        &self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let session_ended = self.session_ended.clone().unwrap_or_default();
        let deadline = tokio::time::sleep_until(self.deadline.unwrap_or_else(Instant::now));
        tokio::select! {
            biased;
            () = self.shutdown.cancelled() => Err(SandboxError::Stopping.into()),
            () = deadline, if self.deadline.is_some() => Err(CallError::Deadline.into()),
            outcome = work => outcome,
            error = self.executor.health.lost() => Err(error.into()),
            () = session_ended.cancelled() => Err(SessionError::NotFound.into()),
        }
    }
}

/// Starts `job`, which gives the stream's last event. Whatever it holds is released before that is sent.
pub fn spawn<Job>(stop: StopConditions, recorder: AuditRecorder, job: Job) -> Events
where
    Job: for<'a> FnOnce(
            &'a Executor,
            &'a mut StreamClient,
        ) -> BoxFuture<'a, Result<Option<Event>, JobError>>
        + Send
        + 'static,
{
    let executor = stop.executor.clone();
    let (sender, events) = mpsc::channel(BUFFERED_EVENTS);
    let (finish, finished) = oneshot::channel();
    let mut client =
        StreamClient::new(sender.clone(), executor.config.calls.client_stall, recorder);
    let span = tracing::info_span!("job", id = client.execution_id);
    let task = async move {
        let work = async {
            let outcome = job(&stop.executor, &mut client).await;
            outcome.map_err(|error| client.abort_reason.status_of(error))
        };
        let mut outcome = tokio::select! {
            outcome = stop.enforce(work) => outcome,
            () = sender.closed() => Err(CallError::Cancelled.into()),
        };
        if client.has_started() {
            outcome = outcome.map_err(mark_started);
        }
        client.recorder.finish(outcome.as_ref().map(Option::as_ref));
        let _ = finish.send(outcome);
        stop.executor.containers.job_ended();
    };
    executor.engine.tasks().spawn(task.instrument(span));
    let last = async {
        let lost = |_| Err(mark_started(CallError::Internal.into()));
        finished.await.unwrap_or_else(lost).transpose()
    };
    ReceiverStream::new(events)
        .map(Ok)
        .chain(stream::once(last).filter_map(std::future::ready))
        .boxed()
}

/// When the caller's `grpc-timeout` runs out.
pub fn deadline_of<T>(request: &Request<T>) -> Option<Instant> {
    let timeout = request.metadata().get("grpc-timeout")?.to_str().ok()?;
    Instant::now().checked_add(grpc_timeout(timeout)?)
}
