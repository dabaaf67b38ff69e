//! What goes to a running program: its stdin, and an interactive caller's signals.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::{StreamExt, future::OptionFuture, stream::BoxStream};
use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Command, INPUT_WINDOW_BYTES, Port, TerminalSize},
};

use tokio::sync::mpsc;

use super::Aborted;
use crate::sandbox::Sandbox;

/// Past this much unread stdin, the caller's stream is not read, which slows the caller down.
const MAX_BACKLOG_BYTES: usize = 8 << 20;
const MAX_BACKLOG_MESSAGES: usize = 64 << 10;

pub type Controls = BoxStream<'static, Result<Control, Aborted>>;

/// A message from an interactive client to its running program.
pub enum Control {
    Stdin(Bytes),
    CloseStdin,
    Signal(i32),
    Resize(TerminalSize),
}

#[derive(Default)]
pub struct Input {
    backlog: VecDeque<(Port, Bytes)>,
    backlog_bytes: usize,
    in_flight_bytes: usize,
    /// Close stdin once the backlog is sent.
    closing: bool,
    closed: bool,
    controls: Option<Controls>,
    /// Unlike those among `controls`, these overtake stdin that the program does not read.
    signals: Option<mpsc::Receiver<i32>>,
    /// Unset, it is `MAX_BACKLOG_BYTES`.
    max_backlog_bytes: Option<usize>,
}

impl Input {
    /// `stdin`, and then its end.
    pub fn fixed(stdin: Bytes) -> Self {
        let mut input = Self {
            closing: true,
            ..Self::default()
        };
        input.push(stdin);
        input
    }

    /// `stdin`, and then whatever `controls` brings. Their end closes stdin.
    pub fn live(stdin: Bytes, controls: Controls) -> Self {
        Self {
            closing: false,
            controls: Some(controls),
            ..Self::fixed(stdin)
        }
    }

    /// As [`Self::live`], but `controls` is read only a little ahead of the program. This is for what
    /// holds no slot, and so can be many.
    pub fn unbuffered(
        stdin: Bytes,
        controls: Controls,
        signals: Option<mpsc::Receiver<i32>>,
    ) -> Self {
        Self {
            signals,
            max_backlog_bytes: Some(INPUT_WINDOW_BYTES),
            ..Self::live(stdin, controls)
        }
    }

    /// Stays open until [`Self::close`].
    pub(super) fn open() -> Self {
        Self::default()
    }

    /// Adds to stdin. The bytes are copied, so that a few do not keep a connection's whole buffer alive.
    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.push(Bytes::copy_from_slice(bytes));
    }

    /// Closes stdin once all that was written has been sent.
    pub(super) fn close(&mut self) {
        self.closing = true;
    }

    pub fn is_live(&self) -> bool {
        self.controls.is_some()
    }

    /// Sends `request` to a session's interpreter, ahead of all else.
    pub fn after_request(mut self, request: Bytes) -> Self {
        self.backlog_bytes += request.len();
        self.backlog.push_front((Port::Requests, request));
        self
    }

    /// Queues as much as the supervisor has room for.
    pub(super) fn feed(&mut self, sandbox: &mut Sandbox) {
        while self.in_flight_bytes < INPUT_WINDOW_BYTES
            && let Some((port, bytes)) = self.backlog.front_mut()
        {
            let part = bytes.split_to(
                bytes
                    .len()
                    .min(MAX_DATA_BYTES)
                    .min(INPUT_WINDOW_BYTES - self.in_flight_bytes),
            );
            sandbox.queue(&Command::Input(*port), &part);
            self.in_flight_bytes += part.len();
            self.backlog_bytes -= part.len();
            if bytes.is_empty() {
                self.backlog.pop_front();
            }
        }
        if self.closing && self.backlog.is_empty() && !std::mem::replace(&mut self.closed, true) {
            sandbox.queue(&Command::CloseStdin, &[]);
        }
    }

    pub(super) fn note_taken(&mut self, bytes: u32) {
        self.in_flight_bytes = self.in_flight_bytes.saturating_sub(bytes as usize);
    }

    /// Waits for the caller's next message, and gives the command that it calls for at once, if any.
    pub(super) async fn next_control(&mut self) -> Result<Option<Command>, Aborted> {
        let room = self.backlog_bytes < self.max_backlog_bytes.unwrap_or(MAX_BACKLOG_BYTES)
            && self.backlog.len() < MAX_BACKLOG_MESSAGES;
        let control =
            OptionFuture::from(self.controls.as_mut().filter(|_| room).map(StreamExt::next));
        let signal = OptionFuture::from(self.signals.as_mut().map(mpsc::Receiver::recv));
        let control = tokio::select! {
            Some(Some(signal)) = signal => Some(Control::Signal(signal)),
            Some(control) = control => control.transpose()?,
            else => std::future::pending().await,
        };
        match control {
            Some(Control::Signal(signal)) => return Ok(Some(Command::Signal(signal))),
            Some(Control::Resize(size)) => return Ok(Some(Command::Resize(size))),
            Some(Control::Stdin(bytes)) => self.write(&bytes),
            Some(Control::CloseStdin) => self.close(),
            None => (self.closing, self.controls) = (true, None),
        }
        Ok(None)
    }

    fn push(&mut self, stdin: Bytes) {
        if !stdin.is_empty() {
            self.backlog_bytes += stdin.len();
            self.backlog.push_back((Port::Stdin, stdin));
        }
    }
}
