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

use crate::{
    error::Error,
    executor::Executor,
    job::{Client, Event},
    witness::Witness,
};

/// Events that wait for a slow client. Each has at most one frame's data, or one case's.
const BUFFERED_EVENTS: usize = 8;

pub type Events = BoxStream<'static, Result<Event, Status>>;

/// What can end a job from outside, besides its client going away.
pub struct Bounds {
    pub executor: Arc<Executor>,
    pub deadline: Option<Instant>,
    pub aborted: CancellationToken,
    /// Of the session that the job is in.
    pub session_ended: Option<CancellationToken>,
}

impl Bounds {
    /// Runs `work`, and drops it if a bound is reached. Dropping a job kills its program.
    pub async fn enforce<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let session_ended = self.session_ended.clone().unwrap_or_default();
        tokio::select! {
            biased;
            () = self.aborted.cancelled() => Err(Error::Stopping),
            () = tokio::time::sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => Err(Error::Deadline),
            outcome = work => outcome,
            error = self.executor.engine_lost() => Err(error.into()),
            () = session_ended.cancelled() => Err(Error::SessionNotFound),
        }
    }
}

/// Starts `job`, which gives the stream's last event. Whatever it holds is released before that is sent.
pub fn spawn<Job>(bounds: Bounds, witness: Witness, job: Job) -> Events
where
    Job: for<'a> FnOnce(&'a Executor, &'a mut Client) -> BoxFuture<'a, Result<Option<Event>, Error>>
        + Send
        + 'static,
{
    let executor = bounds.executor.clone();
    let (sender, events) = mpsc::channel(BUFFERED_EVENTS);
    let (finish, finished) = oneshot::channel();
    let mut client = Client::new(sender.clone(), executor.config.calls.client_stall, witness);
    let span = tracing::info_span!("job", id = client.execution_id);
    let task = async move {
        let outcome = tokio::select! {
            outcome = bounds.enforce(job(&bounds.executor, &mut client)) => outcome,
            () = sender.closed() => Err(Error::Cancelled),
        };
        let started = client.has_started();
        let outcome = outcome.map_err(|error| {
            if started {
                mark_started(error.into())
            } else {
                error.into()
            }
        });
        client.witness.finish(outcome.as_ref().map(Option::as_ref));
        let _ = finish.send(outcome);
        bounds.executor.pool.resume();
    };
    executor.engine.spawn(task.instrument(span));
    let last = async {
        let lost = || {
            mark_started(glovebox_runtime::status::refuse(
                tonic::Code::Internal,
                "INTERNAL",
                "the job failed",
            ))
        };
        finished.await.unwrap_or_else(|_| Err(lost())).transpose()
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
