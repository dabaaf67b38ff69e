//! The thread that decides when the trail is written, synced, rotated and checkpointed.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use tokio::sync::{oneshot, watch};

use super::{
    counts::Counts,
    log::Log,
    record::{Event, Kind},
    settings::Settings,
};

/// How long a record that nobody waits for stays unsynced, and how often a failed disk is tried.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// The most messages that share one write.
const MAX_GROUP: usize = 1024;

pub(super) enum Message {
    Append(Event),
    /// Answered once the event is on disk. Dropped unanswered if that fails.
    Commit(Event, oneshot::Sender<()>),
    Close(oneshot::Sender<()>),
}

pub(super) struct Writer {
    log: Log,
    file_size: u64,
    interval: Duration,
    counts: Arc<Counts>,
    writable: watch::Sender<bool>,
    checkpoint_due: Instant,
    /// The number of the last checkpoint's record.
    checkpointed: u64,
    sync_due: Option<Instant>,
}

impl Writer {
    pub fn new(
        log: Log,
        settings: &Settings,
        counts: Arc<Counts>,
        writable: watch::Sender<bool>,
    ) -> Self {
        let interval = settings.checkpoint_interval.0;
        Self {
            checkpointed: log.sequence(),
            log,
            file_size: settings.file_size.0,
            interval,
            counts,
            writable,
            checkpoint_due: Instant::now() + interval,
            sync_due: None,
        }
    }

    /// Serves `inbox` until it is told to close, or nobody is left to send.
    pub fn run(mut self, inbox: &Receiver<Message>) {
        let (mut closing, mut closers) = (false, Vec::new());
        while !closing {
            let due = self
                .sync_due
                .unwrap_or(self.checkpoint_due)
                .min(self.checkpoint_due);
            let first = inbox.recv_timeout(due.saturating_duration_since(Instant::now()));
            closing = matches!(first, Err(RecvTimeoutError::Disconnected));
            let mut waiting = Vec::new();
            for message in first.into_iter().chain(inbox.try_iter().take(MAX_GROUP)) {
                match message {
                    Message::Append(event) => self.log.push(event),
                    Message::Commit(event, done) => {
                        self.log.push(event);
                        waiting.push(done);
                    }
                    Message::Close(done) => {
                        closing = true;
                        closers.push(done);
                    }
                }
            }
            self.write_group(waiting);
            self.checkpoint_and_rotate();
        }
        self.close();
        answer(closers);
    }

    fn write_group(&mut self, waiting: Vec<oneshot::Sender<()>>) {
        if !waiting.is_empty() || self.sync_due.is_some_and(|due| due <= Instant::now()) {
            if self.attempt(Log::sync) {
                answer(waiting);
            }
        } else if *self.writable.borrow() {
            self.attempt(Log::write);
        }
        if !self.log.is_synced() {
            self.sync_due.get_or_insert(Instant::now() + RETRY_INTERVAL);
        }
    }

    fn checkpoint_and_rotate(&mut self) {
        let is_due = self.checkpoint_due <= Instant::now();
        if is_due {
            self.checkpoint_due = Instant::now() + self.interval;
        }
        if !*self.writable.borrow() {
            self.sync_due.get_or_insert(Instant::now() + RETRY_INTERVAL);
            return;
        }
        if is_due {
            self.counts.take().for_each(|event| self.log.push(event));
        }
        let has_new_records = !self.log.is_synced() || self.log.sequence() > self.checkpointed;
        let is_full = self.log.bytes() >= self.file_size;
        if has_new_records
            && (is_due || is_full)
            && self.attempt(|log| log.checkpoint(Kind::Checkpoint))
        {
            if is_full && let Err(error) = self.log.rotate() {
                tracing::warn!(%error, "cannot begin a new audit file; the current one grows on");
            }
            self.checkpointed = self.log.sequence();
        }
    }

    fn close(mut self) {
        self.counts.take().for_each(|event| self.log.push(event));
        self.log.interrupt_all();
        if let Err(error) = self.log.checkpoint(Kind::Closed) {
            tracing::error!(%error, "cannot close the audit trail; its last records are lost");
        }
    }

    /// Runs `step`, and tells the service when the disk fails and when it has caught up.
    fn attempt(&mut self, step: impl FnOnce(&mut Log) -> io::Result<()>) -> bool {
        let outcome = step(&mut self.log);
        let was_writable = *self.writable.borrow();
        match &outcome {
            Ok(()) if self.log.is_synced() => {
                self.sync_due = None;
                if !was_writable {
                    tracing::info!("the audit trail can be written again");
                    self.writable.send_replace(true);
                }
            }
            Ok(()) => {}
            Err(error) => {
                self.sync_due = Some(Instant::now() + RETRY_INTERVAL);
                if was_writable {
                    tracing::error!(%error, "cannot write the audit trail; calls are refused");
                    self.writable.send_replace(false);
                }
            }
        }
        outcome.is_ok()
    }
}

fn answer(waiting: Vec<oneshot::Sender<()>>) {
    for done in waiting {
        // The call may have been cancelled meanwhile.
        let _ = done.send(());
    }
}
