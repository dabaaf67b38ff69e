//! The framed stream to one supervisor. Whatever comes back is hostile until it is checked.
//!
//! Every method is cancel-safe: no bytes are lost in either direction.

use std::{io, pin::Pin};

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{FutureExt, StreamExt, stream::BoxStream};
use glovebox_supervisor::{
    frame::{self, MAX_EVENT_BYTES},
    message::{Command, Event},
};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::SandboxError;
use crate::engine::Pipes;

/// The supervisor writes one line to stderr, as it dies.
const MAX_STDERR_BYTES: usize = 1024;

pub struct Link {
    output: BoxStream<'static, Result<Bytes, Bytes>>,
    outgoing: Outgoing,
    incoming: BytesMut,
    stderr: Vec<u8>,
}

pub struct Outgoing {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    bytes: Vec<u8>,
    /// How many of `bytes` have been written.
    written: usize,
}

impl Link {
    pub fn new((input, output): Pipes) -> Self {
        Self {
            output,
            outgoing: Outgoing::new(input),
            incoming: BytesMut::new(),
            stderr: Vec::new(),
        }
    }

    /// Takes the sending side away, so that it can wait apart from the receiving one.
    pub fn take_outgoing(&mut self) -> Outgoing {
        std::mem::replace(
            &mut self.outgoing,
            Outgoing::new(Box::pin(tokio::io::sink())),
        )
    }

    /// Adds a command to those that the next `flush` or `receive` sends.
    pub fn queue(&mut self, command: &Command, data: &[u8]) {
        self.outgoing.queue(command, data);
    }

    pub fn queued_bytes(&self) -> usize {
        self.outgoing.bytes.len() - self.outgoing.written
    }

    pub async fn flush(&mut self) -> Result<(), SandboxError> {
        self.outgoing.send().await.map_err(|_| self.closed())
    }

    /// Waits for the next event, and meanwhile sends what is queued.
    pub async fn receive(&mut self) -> Result<(Event, Bytes), SandboxError> {
        loop {
            if let Some(frame) = frame::decode(&self.incoming, MAX_EVENT_BYTES)? {
                let mut data = self.incoming.split_to(frame.data.end);
                data.advance(frame.data.start);
                return Ok((frame.message, data.freeze()));
            }
            tokio::select! {
                biased;
                sent = self.outgoing.send(), if !self.outgoing.bytes.is_empty() => {
                    // What the supervisor said before it went is still worth reading.
                    if sent.is_err() {
                        self.outgoing.clear();
                    }
                }
                chunk = self.output.next() => match chunk {
                    Some(Ok(bytes)) => self.incoming.extend_from_slice(&bytes),
                    Some(Err(bytes)) if self.stderr.len() + bytes.len() <= MAX_STDERR_BYTES => {
                        self.stderr.extend_from_slice(&bytes);
                    }
                    Some(Err(_)) => return Err(SandboxError::Unexpected),
                    None => return Err(self.closed()),
                },
            }
        }
    }

    /// For a link on which no event is expected: whether it is still open and has received none.
    pub fn is_open_and_idle(&mut self) -> bool {
        self.receive().now_or_never().is_none()
    }

    fn closed(&self) -> SandboxError {
        SandboxError::Closed(String::from_utf8_lossy(&self.stderr).trim().into())
    }
}

impl Outgoing {
    fn new(input: Pin<Box<dyn AsyncWrite + Send>>) -> Self {
        Self {
            input,
            bytes: Vec::new(),
            written: 0,
        }
    }

    pub fn queue(&mut self, command: &Command, data: &[u8]) {
        frame::encode(&mut self.bytes, command, data);
    }

    pub async fn send(&mut self) -> io::Result<()> {
        while self.written < self.bytes.len() {
            match self.input.write(&self.bytes[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => self.written += count,
            }
        }
        // TLS holds back what the socket had no room for.
        self.input.flush().await?;
        self.clear();
        Ok(())
    }

    fn clear(&mut self) {
        (self.bytes, self.written) = (Vec::new(), 0);
    }
}
