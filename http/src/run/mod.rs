//! Runs jobs on the executor, no more at once than the service and each account may.

mod finished;
mod job;

use std::{path::PathBuf, time::Duration};

use glovebox_client::{Code, Replicas, Service, Status, Target, never_started, pb};
use glovebox_common::{identity, units::TimeSpan};
use glovebox_runtime::config::ConfigError;
use pb::{execute_response::Event, executor_service_client::ExecutorServiceClient};
use serde::Deserialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};
use tokio_stream::{Stream, StreamExt};
use tonic::Streaming;

pub use self::{
    finished::{Ending, Finished, SIGKILL, Usage},
    job::{File, Job, seconds},
};
use crate::{access::Account, limits::Limits};

/// The `[executor]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecutorSettings {
    address: String,
    ca: PathBuf,
    cert: PathBuf,
    key: PathBuf,
    identity: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The request is at fault.
    #[error("{0}")]
    Invalid(String),
    /// The executor will not run it until its operator changes something.
    #[error("{0}")]
    Refused(String),
    /// It did not start, because the service is full or the executor is away.
    #[error("{0}")]
    NotStarted(String),
    /// The executor failed while it ran.
    #[error("{0}")]
    Interrupted(String),
}

pub struct Runner {
    pub limits: Limits,
    executor: ExecutorServiceClient<Replicas>,
    slots: std::sync::Arc<Semaphore>,
}

/// The right to have one run in progress.
pub struct Slot {
    _of_account: OwnedSemaphorePermit,
    _of_service: OwnedSemaphorePermit,
}

impl Runner {
    pub fn new(settings: &ExecutorSettings, limits: &Limits) -> Result<Self, ConfigError> {
        let ExecutorSettings {
            address,
            ca,
            cert,
            key,
            identity,
        } = settings;
        let replicas = Target::new(Service::Executor, address, ca, cert, key)
            .identity(identity.as_deref().unwrap_or(identity::EXECUTOR))
            .balanced()
            .map_err(|cause| ConfigError::new("executor", cause))?;
        Ok(Self {
            limits: limits.clone(),
            executor: glovebox_client::executor(replicas),
            slots: Semaphore::new(limits.concurrency.get().min(Semaphore::MAX_PERMITS)).into(),
        })
    }

    /// Accounts take turns: none can have more waiting for the service's slots than its `concurrency`.
    pub async fn slot(&self, account: &Account) -> Slot {
        let own = account.begin_run().await;
        let shared = self.slots.clone().acquire_owned().await;
        Slot {
            _of_account: own,
            _of_service: shared.expect("the semaphore is never closed"),
        }
    }

    /// Waits for a slot, and runs `job` unless it has not started `patience` after `arrived`.
    pub async fn queue_and_run(
        &self,
        account: &Account,
        job: &Job,
        arrived: Instant,
        patience: Duration,
    ) -> Result<Finished, RunError> {
        let start = async { Ok((self.slot(account).await, self.start(account, job).await)) };
        let (_slot, started) = within(arrived, patience, start).await?;
        let deadline = job.stop_after.and_then(|time| arrived.checked_add(time));
        finish(started, deadline).await
    }

    pub async fn run(&self, _: &Slot, account: &Account, job: &Job) -> Result<Finished, RunError> {
        finish(self.start(account, job).await, None).await
    }

    /// Waits for a slot, and starts `job` with its input open.
    pub async fn interact(
        &self,
        account: &Account,
        job: &Job,
        actions: impl Stream<Item = pb::interact_request::Action> + Send + 'static,
    ) -> Result<(Slot, Streaming<pb::InteractResponse>), RunError> {
        let start = pb::interact_request::Action::Start(pb::InteractStart {
            request: Some(job.request(account, &self.limits)),
            terminal: None,
        });
        let requests = tokio_stream::once(start)
            .chain(actions)
            .map(|action| pb::InteractRequest {
                action: Some(action),
            });
        let begin = async {
            let slot = self.slot(account).await;
            Ok((
                slot,
                self.executor.clone().interact(requests).await?.into_inner(),
            ))
        };
        within(Instant::now(), self.limits.queue_timeout.0, begin).await
    }

    /// Gives the events after `started`.
    async fn start(
        &self,
        account: &Account,
        job: &Job,
    ) -> Result<Streaming<pb::ExecuteResponse>, Status> {
        let request = job.request(account, &self.limits);
        let mut events = self.executor.clone().execute(request).await?.into_inner();
        events.message().await?;
        Ok(events)
    }
}

async fn within<T>(
    arrived: Instant,
    patience: Duration,
    start: impl Future<Output = Result<T, RunError>>,
) -> Result<T, RunError> {
    let late = |_| {
        RunError::NotStarted(format!(
            "the run did not get its turn within {}",
            TimeSpan(patience)
        ))
    };
    timeout_at(arrived + patience, start).await.map_err(late)?
}

async fn finish(
    started: Result<Streaming<pb::ExecuteResponse>, Status>,
    deadline: Option<Instant>,
) -> Result<Finished, RunError> {
    let mut events = match started {
        Err(status) if is_unreadable_source(&status) => {
            return Ok(Finished::unreadable(status.message()));
        }
        started => started?,
    };
    let (mut finished, began) = (Finished::default(), Instant::now());
    loop {
        let response = match deadline {
            Some(deadline) => timeout_at(deadline, events.message()).await,
            None => Ok(events.message().await),
        };
        let Ok(response) = response else {
            return Ok(finished.stopped_after(began.elapsed()));
        };
        match response?.ok_or_else(RunError::no_result)?.event {
            Some(Event::Result(result)) => {
                // To drop a stream before its end would cancel the call.
                let _ = events.message().await;
                return Ok(finished.end(result));
            }
            Some(event) => finished.add(event),
            None => {}
        }
    }
}

/// The executor refuses a source file that is not text. To the three APIs, that is a failed program.
fn is_unreadable_source(status: &Status) -> bool {
    let field = status.message().split(':').next().unwrap_or_default();
    status.code() == Code::InvalidArgument
        && field.starts_with("program.files")
        && field.ends_with(".content")
}

impl RunError {
    pub fn no_result() -> Self {
        Self::Interrupted("the executor gave no result".into())
    }
}

impl From<Status> for RunError {
    fn from(status: Status) -> Self {
        let message = status.message().to_owned();
        if status.code() != Code::InvalidArgument {
            tracing::warn!(code = ?status.code(), cause = message, "the executor did not finish a run");
        }
        match status.code() {
            Code::InvalidArgument => Self::Invalid(message),
            Code::PermissionDenied | Code::Unauthenticated | Code::FailedPrecondition => {
                Self::Refused(message)
            }
            _ if never_started(&status) => Self::NotStarted(message),
            _ => Self::Interrupted(message),
        }
    }
}
