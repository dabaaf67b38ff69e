//! The client of a streaming call, as a job sees it.

use std::{sync::LazyLock, time::Duration};

use bytes::Bytes;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use glovebox_common::units::TimeSpan;
use glovebox_runtime::{
    status::invalid,
    telemetry::metrics::{Histogram, SECONDS},
};
use tokio::{
    sync::mpsc::{self, error::TrySendError},
    time::Instant,
};
use tonic::Status;

use super::{
    audit::AuditRecorder,
    status::{AbortReason, CallError},
};
use crate::{
    job::{Aborted, Client, Control, Controls, Event},
    random,
    sandbox::Isolation,
};

static START_LATENCY: LazyLock<Histogram<0>> = LazyLock::new(|| {
    Histogram::new(
        "start_latency_seconds",
        "Time from having a slot to starting code",
        [],
        SECONDS,
    )
});

pub struct StreamClient {
    pub execution_id: String,
    pub recorder: AuditRecorder,
    pub abort_reason: AbortReason,
    /// The parts of test data that the client sends. Only `Judge` has any.
    pub data: BoxStream<'static, Result<Bytes, Status>>,
    events: mpsc::Sender<Event>,
    started: bool,
    admitted: Instant,
    stall_budget: StallBudget,
}

/// How much longer a call may wait, in all, for a client that reads or writes slowly.
pub struct StallBudget {
    limit: TimeSpan,
    left: Duration,
}

impl StreamClient {
    pub fn new(
        events: mpsc::Sender<Event>,
        stall_limit: TimeSpan,
        recorder: AuditRecorder,
    ) -> Self {
        Self {
            execution_id: random::id(),
            recorder,
            abort_reason: AbortReason::default(),
            data: stream::empty().boxed(),
            events,
            started: false,
            admitted: Instant::now(),
            stall_budget: StallBudget::new(stall_limit),
        }
    }

    /// For a call that holds no slot, and so may wait for its client for any length of time.
    pub fn wait_without_limit(&mut self) {
        self.stall_budget = StallBudget::UNLIMITED;
    }

    /// Takes the client's later messages. What it sends is hashed for the audit trail, and a bad
    /// message aborts the job.
    pub fn watch(&self, controls: BoxStream<'static, Result<Control, Status>>) -> Controls {
        let (input, abort_reason) = (self.recorder.input(), self.abort_reason.clone());
        let hash = move |control: &Control| {
            if let Control::Stdin(bytes) = control {
                input.add(bytes)
            }
        };
        let abort = move |status| abort_reason.set(status);
        controls.inspect_ok(hash).map_err(abort).boxed()
    }

    pub fn has_started(&self) -> bool {
        self.started
    }
}

impl Client for StreamClient {
    async fn record(&mut self, image_id: &str, isolation: Isolation) -> Result<(), Aborted> {
        let recorded = self
            .recorder
            .begin(&self.execution_id, image_id, isolation)
            .await;
        recorded.map_err(|status| self.abort_reason.set(status))
    }

    async fn begin(&mut self, image_id: &str, isolation: Isolation) -> Result<(), Aborted> {
        self.record(image_id, isolation).await?;
        if !std::mem::replace(&mut self.started, true) {
            START_LATENCY.observe_time([], self.admitted.elapsed());
            let execution_id = self.execution_id.clone();
            self.send(Event::Started { execution_id }).await?;
        }
        Ok(())
    }

    async fn send(&mut self, event: Event) -> Result<(), Aborted> {
        self.recorder.observe(&event);
        let sent = match self.events.try_send(event) {
            Ok(()) => Ok(()),
            Err(TrySendError::Closed(_)) => Err(CallError::Cancelled),
            Err(TrySendError::Full(event)) => {
                let waited = self.stall_budget.wait(self.events.send(event)).await;
                waited.and_then(|sent| sent.map_err(|_| CallError::Cancelled))
            }
        };
        sent.map_err(|error| self.abort_reason.set(error))
    }

    async fn receive_data(&mut self) -> Result<Bytes, Aborted> {
        let received = match self.stall_budget.wait(self.data.next()).await {
            Ok(Some(part)) => part,
            Ok(None) => Err(invalid(
                "data",
                "the stream ended before the wanted test data did",
            )),
            Err(error) => Err(error.into()),
        };
        received.map_err(|status| self.abort_reason.set(status))
    }
}

impl StallBudget {
    pub const UNLIMITED: Self = Self {
        limit: TimeSpan(Duration::MAX),
        left: Duration::MAX,
    };

    pub fn new(limit: TimeSpan) -> Self {
        Self {
            limit,
            left: limit.0,
        }
    }

    pub async fn wait<T>(&mut self, for_client: impl Future<Output = T>) -> Result<T, CallError> {
        let start = Instant::now();
        let outcome = tokio::time::timeout(self.left, for_client).await;
        self.left = self.left.saturating_sub(start.elapsed());
        outcome.map_err(|_| CallError::ClientStalled(self.limit))
    }
}
