//! The frame of a call on a session that runs no code: it is recorded before it acts, and ends when
//! the session, the executor or its client does.

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use glovebox_runtime::{server::Call, status::mark_started};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status};
use tracing::Instrument;

use super::{audit::AuditRecorder, client::StallBudget, status::CallError, stream::StopConditions};
use crate::{random, sandbox::Isolation, session::Session};

const BUFFERED_RESPONSES: usize = 4;

pub struct SessionCall {
    /// As the audit trail has it.
    pub id: String,
    pub recorder: AuditRecorder,
    pub stop: StopConditions,
}

/// Sends a streaming call's responses.
pub struct Responder<T> {
    responses: mpsc::Sender<T>,
    stall_budget: StallBudget,
}

impl SessionCall {
    /// Returns once the call is in the audit trail, with the members of `details`.
    pub async fn begin(
        call: &Call,
        session: Option<&Session>,
        details: Value,
        stop: StopConditions,
    ) -> Result<Self, Status> {
        let (id, mut recorder) = (random::id(), AuditRecorder::new(call, details));
        match session {
            Some(session) => {
                recorder.note("session_id", session.id.as_str());
                recorder
                    .begin(&id, session.image_id(), Isolation::Container)
                    .await?;
            }
            None => recorder.begin_without_sandbox(&id).await?,
        }
        Ok(Self { id, recorder, stop })
    }

    /// For `work` that changes something. If it fails, it is not safe to try again.
    pub async fn act<T>(
        self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<Response<T>, Status> {
        let outcome = self.stop.enforce(work).await.map_err(mark_started);
        self.finish(outcome)
    }

    /// For `work` that only reads.
    pub async fn read<T>(
        self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<Response<T>, Status> {
        let outcome = self.stop.enforce(work).await;
        self.finish(outcome)
    }

    /// For an answer that is already at hand.
    pub fn answer<T>(self, response: T) -> Result<Response<T>, Status> {
        self.finish(Ok(response))
    }

    /// Runs `work` in a task of its own, so that it can be stopped while its client does not read.
    pub fn stream<T, Work>(
        self,
        stall_budget: StallBudget,
        work: impl FnOnce(Responder<T>) -> Work,
    ) -> Result<Response<BoxStream<'static, Result<T, Status>>>, Status>
    where
        T: Send + 'static,
        Work: Future<Output = Result<(), Status>> + Send + 'static,
    {
        let (responses, sent) = mpsc::channel(BUFFERED_RESPONSES);
        let (finish, finished) = oneshot::channel();
        let (client, executor) = (responses.clone(), self.stop.executor.clone());
        let work = work(Responder {
            responses,
            stall_budget,
        });
        let task = async move {
            let outcome = tokio::select! {
                outcome = self.stop.enforce(work) => outcome,
                () = client.closed() => Err(CallError::Cancelled.into()),
            };
            self.recorder.finish_call(&outcome);
            let _ = finish.send(outcome);
        };
        executor.engine.tasks().spawn(task.in_current_span());
        let failure = async {
            finished
                .await
                .unwrap_or_else(|_| Err(CallError::Internal.into()))
                .err()
                .map(Err)
        };
        let failure = stream::once(failure).filter_map(std::future::ready);
        Ok(Response::new(
            ReceiverStream::new(sent).map(Ok).chain(failure).boxed(),
        ))
    }

    fn finish<T>(self, outcome: Result<T, Status>) -> Result<Response<T>, Status> {
        self.recorder.finish_call(&outcome);
        outcome.map(Response::new)
    }
}

impl<T> Responder<T> {
    /// Waits while the client is behind.
    pub async fn send(&mut self, response: T) -> Result<(), CallError> {
        let sent = self
            .stall_budget
            .wait(self.responses.send(response))
            .await?;
        sent.or(Err(CallError::Cancelled))
    }
}
