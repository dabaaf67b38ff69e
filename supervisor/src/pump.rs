//! Moves bytes between the executor and a program, without ever blocking on either.

use std::{
    collections::VecDeque,
    io,
    os::fd::{AsFd, OwnedFd},
};

use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Event, INPUT_WINDOW_BYTES, Port},
};
use rustix::{
    event::{PollFd, PollFlags},
    io::{Errno, read, write},
};

use crate::{buffers::Outbox, process::Process};

/// Ctrl-D: a terminal cannot be half closed.
const END_OF_FILE_KEY: u8 = 4;
/// A terminal does not say how much it holds, but it is less than this.
const TERMINAL_BUFFER_BYTES: usize = 128 << 10;
/// Less is not reported, because an event for each line would slow a dialogue down.
const MIN_TAKEN_BYTES: usize = INPUT_WINDOW_BYTES / 8;

pub struct Pump {
    stdin: VecDeque<u8>,
    requests: VecDeque<u8>,
    /// Input that has left us, of which the executor has not been told.
    taken: usize,
    closing: bool,
    mid_line: bool,
    buffer: Vec<u8>,
}

impl Default for Pump {
    fn default() -> Self {
        Self {
            stdin: VecDeque::new(),
            requests: VecDeque::new(),
            taken: 0,
            closing: false,
            mid_line: false,
            buffer: Vec::with_capacity(MAX_DATA_BYTES),
        }
    }
}

impl Pump {
    pub fn push(&mut self, port: Port, data: &[u8]) {
        match port {
            Port::Stdin => {
                self.mid_line = !data.ends_with(b"\n");
                self.stdin.extend(data);
            }
            Port::Requests => self.requests.extend(data),
        }
    }

    /// Closes the program's stdin once all that is queued has gone in.
    pub fn close_stdin(&mut self, process: &Process) {
        if process.terminal.is_none() {
            self.closing = true;
            return;
        }
        // In the middle of a line, the first press only hands that line over.
        let presses = if self.mid_line { 2 } else { 1 };
        self.stdin
            .extend(std::iter::repeat_n(END_OF_FILE_KEY, presses));
    }

    /// Writes the input that the program's pipes take now.
    pub fn feed(&mut self, process: &mut Process, outbox: &mut Outbox) {
        self.taken += feed(&mut self.stdin, &mut process.stdin)
            + feed(&mut self.requests, &mut process.requests);
        if self.taken >= MIN_TAKEN_BYTES {
            let taken = std::mem::take(&mut self.taken);
            outbox.queue(&Event::Taken(u32::try_from(taken).unwrap_or(u32::MAX)), &[]);
        }
        if self.closing && self.stdin.is_empty() {
            process.stdin = None;
        }
    }

    /// The pipes for which input is waiting.
    pub fn input_waits<'a>(
        &self,
        process: &'a Process,
    ) -> impl Iterator<Item = PollFd<'a>> + use<'a> {
        let stdin = process.stdin.as_ref().filter(|_| !self.stdin.is_empty());
        let requests = process
            .requests
            .as_ref()
            .filter(|_| !self.requests.is_empty());
        stdin
            .into_iter()
            .chain(requests)
            .map(|pipe| PollFd::new(pipe, PollFlags::OUT))
    }

    /// Reads once from each of the program's outputs that is `ready`.
    pub fn read_outputs(
        &mut self,
        process: &mut Process,
        mut ready: impl Iterator<Item = bool>,
        outbox: &mut Outbox,
    ) {
        process.outputs.retain(|(stream, pipe)| {
            if ready.next() != Some(true) {
                return true;
            }
            let open = self.read(pipe);
            if !self.buffer.is_empty() {
                outbox.queue(&Event::Output(*stream), &self.buffer);
            }
            open
        });
    }

    /// Queues what the program wrote before it ended, but not what a survivor writes from now on.
    pub fn drain(&mut self, process: &Process, outbox: &mut Outbox) -> io::Result<()> {
        for (stream, pipe) in &process.outputs {
            let mut left = match process.terminal {
                Some(_) => TERMINAL_BUFFER_BYTES,
                None => usize::try_from(rustix::io::ioctl_fionread(pipe)?).unwrap_or(0),
            };
            while left > 0 && self.read(pipe) && !self.buffer.is_empty() {
                outbox.queue(&Event::Output(*stream), &self.buffer);
                left = left.saturating_sub(self.buffer.len());
            }
        }
        Ok(())
    }

    /// Fills the buffer with what `pipe` has. Says whether it is still open.
    fn read(&mut self, pipe: impl AsFd) -> bool {
        self.buffer.clear();
        let outcome = read(pipe, rustix::buffer::spare_capacity(&mut self.buffer));
        matches!(outcome, Ok(1..) | Err(Errno::AGAIN | Errno::INTR))
    }
}

/// Writes what `pipe` takes now, and gives the count. Input to a closed pipe is dropped.
fn feed(queue: &mut VecDeque<u8>, pipe: &mut Option<OwnedFd>) -> usize {
    if queue.is_empty() {
        return 0;
    }
    let count = match pipe.as_ref().map(|pipe| write(pipe, queue.as_slices().0)) {
        Some(Ok(count)) => count,
        Some(Err(Errno::AGAIN | Errno::INTR)) => 0,
        Some(Err(_)) | None => {
            *pipe = None;
            queue.len()
        }
    };
    queue.drain(..count);
    count
}
