//! The framed stream to the executor. Whatever it waits for, it also watches for stdin to close.

use std::io;

use glovebox_supervisor::{
    frame::{self, MAX_COMMAND_BYTES, MAX_DATA_BYTES},
    message::{Command, Event},
};
use rustix::{
    buffer::spare_capacity,
    event::{PollFd, PollFlags},
    io::Errno,
    stdio::{stdin, stdout},
};

use crate::system::{poll, set_nonblocking};

pub struct Link {
    incoming: Vec<u8>,
    /// How much of `incoming` has been decoded.
    consumed: usize,
    outgoing: Vec<u8>,
}

impl Link {
    pub fn new() -> io::Result<Self> {
        set_nonblocking(stdin())?;
        set_nonblocking(stdout())?;
        Ok(Self {
            incoming: Vec::new(),
            consumed: 0,
            outgoing: Vec::new(),
        })
    }

    /// Waits for the next command.
    pub fn receive(&mut self) -> io::Result<(Command, Vec<u8>)> {
        loop {
            if let Some(command) = self.buffered()? {
                return Ok(command);
            }
            poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None)?;
            self.fill()?;
        }
    }

    /// The next command, if it has already arrived.
    pub fn buffered(&mut self) -> io::Result<Option<(Command, Vec<u8>)>> {
        let unread = &self.incoming[self.consumed..];
        let Some(frame) = frame::decode(unread, MAX_COMMAND_BYTES).map_err(io::Error::other)?
        else {
            return Ok(None);
        };
        self.consumed += frame.data.end;
        Ok(Some((frame.message, unread[frame.data].to_vec())))
    }

    /// Whether any part of a command has been read and not yet taken.
    pub fn has_unread(&self) -> bool {
        self.consumed < self.incoming.len()
    }

    /// Reads what stdin has now. Its end is `UnexpectedEof`.
    pub fn fill(&mut self) -> io::Result<()> {
        self.incoming.drain(..self.consumed);
        self.consumed = 0;
        self.incoming.reserve(MAX_DATA_BYTES);
        match rustix::io::read(stdin(), spare_capacity(&mut self.incoming)) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Sends an event, and waits until it and all before it have left.
    pub fn send(&mut self, event: &Event, data: &[u8]) -> io::Result<()> {
        self.queue(event, data);
        self.flush()?;
        while self.is_backed_up() {
            let (input, output) = (stdin(), stdout());
            let mut waits = [
                PollFd::new(&input, PollFlags::RDHUP),
                PollFd::new(&output, PollFlags::OUT),
            ];
            poll(&mut waits, None)?;
            if !waits[0].revents().is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.flush()?;
        }
        Ok(())
    }

    pub fn queue(&mut self, event: &Event, data: &[u8]) {
        frame::encode(&mut self.outgoing, event, data);
    }

    /// Writes as much as stdout takes now.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.is_backed_up() {
            match rustix::io::write(stdout(), &self.outgoing) {
                Ok(written) => drop(self.outgoing.drain(..written)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    pub fn is_backed_up(&self) -> bool {
        !self.outgoing.is_empty()
    }
}
