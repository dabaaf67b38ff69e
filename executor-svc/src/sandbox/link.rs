//! The framed stream to one supervisor. Whatever comes back is hostile until it is checked.
//!
//! Every method may be cancelled without losing its place in either direction.

use std::pin::Pin;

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
const MAX_LAST_WORDS_BYTES: usize = 1024;

pub struct Link {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: BoxStream<'static, Result<Bytes, Bytes>>,
    outgoing: Vec<u8>,
    /// How much of `outgoing` has been written.
    written: usize,
    incoming: BytesMut,
    last_words: Vec<u8>,
}

impl Link {
    pub fn new((input, output): Pipes) -> Self {
        Self {
            input,
            output,
            outgoing: Vec::new(),
            written: 0,
            incoming: BytesMut::new(),
            last_words: Vec::new(),
        }
    }

    /// Adds a command to those that the next `flush` or `receive` sends.
    pub fn queue(&mut self, command: &Command, data: &[u8]) {
        frame::encode(&mut self.outgoing, command, data);
    }

    pub fn queued_bytes(&self) -> usize {
        self.outgoing.len() - self.written
    }

    pub async fn flush(&mut self) -> Result<(), SandboxError> {
        while self.queued_bytes() > 0 {
            let written = self.input.write(&self.outgoing[self.written..]).await;
            self.note_written(written)?;
        }
        Ok(())
    }

    /// Waits for the next event, and meanwhile sends what is queued.
    pub async fn receive(&mut self) -> Result<(Event, Bytes), SandboxError> {
        loop {
            if let Some(frame) = frame::decode(&self.incoming, MAX_EVENT_BYTES)? {
                let mut data = self.incoming.split_to(frame.data.end);
                data.advance(frame.data.start);
                return Ok((frame.message, data.freeze()));
            }
            let unsent = &self.outgoing[self.written..];
            tokio::select! {
                biased;
                written = self.input.write(unsent), if !unsent.is_empty() => {
                    // What the supervisor said before it went is still worth reading.
                    if self.note_written(written).is_err() {
                        (self.outgoing, self.written) = (Vec::new(), 0);
                    }
                }
                chunk = self.output.next() => match chunk {
                    Some(Ok(bytes)) => self.incoming.extend_from_slice(&bytes),
                    Some(Err(bytes)) if self.last_words.len() + bytes.len() <= MAX_LAST_WORDS_BYTES => {
                        self.last_words.extend_from_slice(&bytes);
                    }
                    Some(Err(_)) => return Err(SandboxError::Unexpected),
                    None => return Err(self.closed()),
                },
            }
        }
    }

    /// For a link on which nothing is awaited: whether it is still open, and silent.
    pub fn is_quiet(&mut self) -> bool {
        self.receive().now_or_never().is_none()
    }

    fn note_written(&mut self, written: std::io::Result<usize>) -> Result<(), SandboxError> {
        self.written += written
            .ok()
            .filter(|count| *count > 0)
            .ok_or_else(|| self.closed())?;
        if self.written == self.outgoing.len() {
            (self.outgoing, self.written) = (Vec::new(), 0);
        }
        Ok(())
    }

    fn closed(&self) -> SandboxError {
        SandboxError::Closed(String::from_utf8_lossy(&self.last_words).trim().into())
    }
}
