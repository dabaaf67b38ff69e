//! A live session's detached processes, and what is kept of each.

use std::{sync::Arc, time::SystemTime};

use bytes::Bytes;
use futures_util::StreamExt;
use glovebox_supervisor::message::{ChannelId, Command, Stream};
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;

use super::{SessionError, kept_output::KeptOutput};
use crate::{
    admission::Permit,
    job::{Control, Event, Input, RunResult},
    sandbox::{Channels, SandboxError},
};

/// Running and ended ones together.
const MAX_PROCESSES: usize = 64;
/// Signals that wait for a process that is still being compiled.
const MAX_WAITING_SIGNALS: usize = 64;

#[derive(Default)]
pub struct Processes(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// Oldest first.
    processes: Vec<Arc<DetachedProcess>>,
    started: u64,
}

pub struct DetachedProcess {
    pub id: String,
    pub description: String,
    pub started: SystemTime,
    pub state: watch::Sender<ProcessState>,
    channel: ChannelId,
    /// Absent once its stdin is closed. The lock keeps concurrent writes in order.
    stdin: tokio::sync::Mutex<Option<mpsc::Sender<Bytes>>>,
    signals: mpsc::Sender<i32>,
    /// For its kept output.
    _memory: Permit,
}

pub struct ProcessState {
    /// Empty until it has started.
    pub execution_id: String,
    pub output: KeptOutput,
    /// Its result, or why it has none. Absent while it runs.
    pub ending: Option<Result<RunResult, String>>,
}

impl Processes {
    /// Enters a process that is about to start, and gives the input for its run.
    pub fn add(
        &self,
        (channel, description): (ChannelId, String),
        (stdin, keep_stdin_open): (Bytes, bool),
        (kept_bytes, memory): (usize, Permit),
    ) -> Result<(Arc<DetachedProcess>, Input), SessionError> {
        let mut table = self.0.lock();
        if table.processes.len() >= MAX_PROCESSES {
            let ended = table.processes.iter().position(|it| !it.is_running());
            table
                .processes
                .remove(ended.ok_or(SessionError::TooManyProcesses(MAX_PROCESSES))?);
        }
        let (writes, written) = mpsc::channel(1);
        let (signals, signalled) = mpsc::channel(MAX_WAITING_SIGNALS);
        table.started += 1;
        let process = Arc::new(DetachedProcess {
            id: format!("p{}", table.started),
            description,
            channel,
            started: SystemTime::now(),
            state: watch::Sender::new(ProcessState {
                execution_id: String::new(),
                output: KeptOutput::new(kept_bytes),
                ending: None,
            }),
            stdin: keep_stdin_open.then_some(writes).into(),
            signals,
            _memory: memory,
        });
        table.processes.push(process.clone());
        let controls = ReceiverStream::new(written).map(|bytes| Ok(Control::Stdin(bytes)));
        Ok((
            process,
            Input::unbuffered(stdin, controls.boxed(), Some(signalled)),
        ))
    }

    /// For one that never started.
    pub fn remove(&self, process: &DetachedProcess) {
        self.0
            .lock()
            .processes
            .retain(|other| other.id != process.id);
    }

    pub fn find(&self, id: &str) -> Result<Arc<DetachedProcess>, SessionError> {
        let found = self.all().into_iter().find(|process| process.id == id);
        found.ok_or_else(|| SessionError::NoProcess(id.into()))
    }

    pub fn all(&self) -> Vec<Arc<DetachedProcess>> {
        self.0.lock().processes.clone()
    }
}

impl DetachedProcess {
    pub fn is_running(&self) -> bool {
        self.state.borrow().ending.is_none()
    }

    /// Takes the next event of its run, or the reason why there will be no result.
    pub fn observe(&self, event: Result<Event, String>) {
        self.state.send_modify(|state| match event {
            Ok(Event::Started { execution_id }) => state.execution_id = execution_id,
            Ok(Event::Stdout(bytes)) => state.output.push(Stream::Stdout, &bytes),
            Ok(Event::Stderr(bytes) | Event::CompileOutput(bytes)) => {
                state.output.push(Stream::Stderr, &bytes)
            }
            Ok(Event::Result(result)) => state.ending = Some(Ok(*result)),
            Ok(_) => {}
            Err(cause) => state.ending = Some(Err(cause)),
        });
    }

    /// If it has ended, the signal goes to what it has left in the session of `channels`.
    pub(super) async fn signal(
        &self,
        signal: i32,
        channels: &Channels,
    ) -> Result<(), SandboxError> {
        let was_running = self.is_running() && self.signals.send(signal).await.is_ok();
        // It may end by itself before the signal reaches it, and a kill must miss nothing.
        if was_running && signal != Signal::KILL.as_raw() {
            return Ok(());
        }
        let (_, mut channel) = channels.open()?;
        channel.queue(
            &Command::SignalLeftovers {
                of: self.channel,
                signal,
            },
            &[],
        );
        channel.sync().await
    }

    /// Waits while the process is behind with its input.
    pub async fn write(&self, bytes: Bytes, then_close: bool) -> Result<(), SessionError> {
        let mut stdin = self.stdin.lock().await;
        if !bytes.is_empty() {
            let open = stdin.as_ref().ok_or(SessionError::StdinClosed)?;
            open.send(bytes).await.or(Err(SessionError::StdinClosed))?;
        }
        stdin.take_if(|_| then_close);
        Ok(())
    }
}
