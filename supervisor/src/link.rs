//! A framed stream to the executor, or to a cell. Whatever it waits for, it also watches for the
//! other end to close.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd},
    time::{Duration, Instant},
};

use glovebox_supervisor::frame::{MAX_COMMAND_BYTES, MAX_DATA_BYTES};
use rustix::{
    buffer::spare_capacity,
    event::{PollFd, PollFlags},
    io::Errno,
    stdio::{stdin, stdout},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    buffers::{Inbox, Outbox},
    system::{poll, set_nonblocking},
};

pub struct Link<Fd = BorrowedFd<'static>> {
    pub input: Fd,
    pub output: Fd,
    /// The largest frame that may come in.
    limit: usize,
    inbox: Inbox,
    pub outbox: Outbox,
}

impl Link {
    /// The link on which our own commands arrive.
    pub fn standard() -> io::Result<Self> {
        Self::new(stdin(), stdout(), MAX_COMMAND_BYTES)
    }
}

impl<Fd: AsFd> Link<Fd> {
    pub fn new(input: Fd, output: Fd, limit: usize) -> io::Result<Self> {
        set_nonblocking(&input)?;
        set_nonblocking(&output)?;
        Ok(Self {
            input,
            output,
            limit,
            inbox: Inbox::default(),
            outbox: Outbox::default(),
        })
    }

    /// Waits for the next message, and fails with `TimedOut` if it does not come within `timeout`.
    pub fn receive<M: DeserializeOwned>(
        &mut self,
        timeout: Option<Duration>,
    ) -> io::Result<(M, Vec<u8>)> {
        let start = Instant::now();
        loop {
            if let Some(message) = self.buffered()? {
                return Ok(message);
            }
            let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            poll(&mut [PollFd::new(&self.input, PollFlags::IN)], left)?;
            self.fill()?;
        }
    }

    /// The next message, if it has already arrived.
    pub fn buffered<M: DeserializeOwned>(&mut self) -> io::Result<Option<(M, Vec<u8>)>> {
        self.inbox.next(self.limit)
    }

    /// Whether any part of a message has been read and not yet taken.
    pub fn has_unread(&self) -> bool {
        self.inbox.has_unread()
    }

    /// Reads what the input has now. Its end is `UnexpectedEof`.
    pub fn fill(&mut self) -> io::Result<()> {
        let unread = self.inbox.unread();
        unread.reserve(MAX_DATA_BYTES);
        match rustix::io::read(&self.input, spare_capacity(unread)) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Sends a message, and waits until it and all before it have left.
    pub fn send(&mut self, message: &impl Serialize, data: &[u8]) -> io::Result<()> {
        self.queue(message, data);
        self.send_queued()
    }

    /// Waits until all that is queued has left.
    pub fn send_queued(&mut self) -> io::Result<()> {
        self.flush()?;
        while self.is_backed_up() {
            let mut waits = [
                PollFd::new(&self.input, PollFlags::RDHUP),
                PollFd::new(&self.output, PollFlags::OUT),
            ];
            poll(&mut waits, None)?;
            if !waits[0].revents().is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.flush()?;
        }
        Ok(())
    }

    pub fn queue(&mut self, message: &impl Serialize, data: &[u8]) {
        self.outbox.queue(message, data);
    }

    /// Writes as much as the output takes now.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.is_backed_up() {
            match rustix::io::write(&self.output, &self.outbox.0) {
                Ok(written) => drop(self.outbox.0.drain(..written)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    pub fn is_backed_up(&self) -> bool {
        !self.outbox.0.is_empty()
    }

    pub fn queued_bytes(&self) -> usize {
        self.outbox.0.len()
    }
}
