//! The caller's end of a streaming call.

use std::time::Duration;

use bytes::Bytes;
use glovebox_common::{path::RelativePath, units::TimeSpan};
use tokio::{
    sync::mpsc::{self, error::TrySendError},
    time::Instant,
};

use super::{BatchResult, CaseResult, Piece, RunResult, replies::Display};
use crate::{engine::Image, error::Error, util::random_id, witness::Witness};

pub enum Event {
    Started { execution_id: String },
    CompileOutput(Bytes),
    Stdout(Bytes),
    Stderr(Bytes),
    Display(Display),
    File(FileChunk),
    Omitted(Vec<String>),
    Result(Box<RunResult>),
    Case(Box<CaseResult>),
    BatchResult(Box<BatchResult>),
}

pub struct FileChunk {
    pub path: RelativePath,
    pub data: Bytes,
    pub last: bool,
    pub executable: bool,
}

pub struct Client {
    pub execution_id: String,
    events: mpsc::Sender<Event>,
    started: bool,
    admitted: Instant,
    patience: Patience,
    pub witness: Witness,
}

/// How much longer a call may wait on its client.
pub struct Patience {
    limit: TimeSpan,
    left: Duration,
}

impl Client {
    pub fn new(events: mpsc::Sender<Event>, stall_limit: TimeSpan, witness: Witness) -> Self {
        Self {
            execution_id: random_id(),
            events,
            started: false,
            admitted: Instant::now(),
            patience: Patience::new(stall_limit),
            witness,
        }
    }

    /// Comes before every compiler and program, and fails unless the audit trail has the call. From
    /// the first time on, the call must not be retried.
    pub async fn begin(&mut self, image: &Image) -> Result<(), Error> {
        self.witness.begin(&self.execution_id, &image.id).await?;
        if !std::mem::replace(&mut self.started, true) {
            crate::metrics::started(self.admitted.elapsed());
            self.send(Event::Started {
                execution_id: self.execution_id.clone(),
            })
            .await?;
        }
        Ok(())
    }

    pub fn has_started(&self) -> bool {
        self.started
    }

    /// Waits while the client is behind.
    pub async fn send(&mut self, event: Event) -> Result<(), Error> {
        self.witness.observe(&event);
        match self.events.try_send(event) {
            Ok(()) => Ok(()),
            Err(TrySendError::Closed(_)) => Err(Error::Cancelled),
            Err(TrySendError::Full(event)) => self
                .patience
                .wait(self.events.send(event))
                .await?
                .map_err(|_| Error::Cancelled),
        }
    }

    pub async fn send_piece(&mut self, piece: Piece) -> Result<(), Error> {
        let event = match piece {
            Piece::Stdout(bytes) => Event::Stdout(bytes),
            Piece::Stderr(bytes) => Event::Stderr(bytes),
            Piece::Display(display) => Event::Display(display),
        };
        self.send(event).await
    }
}

impl Patience {
    pub fn new(limit: TimeSpan) -> Self {
        Self {
            limit,
            left: limit.0,
        }
    }

    pub async fn wait<T>(&mut self, for_client: impl Future<Output = T>) -> Result<T, Error> {
        let start = Instant::now();
        let outcome = tokio::time::timeout(self.left, for_client).await;
        self.left = self.left.saturating_sub(start.elapsed());
        outcome.map_err(|_| Error::ClientStalled(self.limit))
    }
}
