//! Passes frames between the executor and a cell, without ever blocking on either.

use std::{io, os::fd::AsFd};

use glovebox_supervisor::message::{Command, Event, INPUT_WINDOW_BYTES};
use rustix::event::{PollFd, PollFlags};

use super::start::Cell;
use crate::{link::Link, system::poll};

/// Past this, the executor's commands wait until the cell has taken some.
const MAX_BACKLOG_BYTES: usize = 2 * INPUT_WINDOW_BYTES;

/// Returns when the executor asks for a new cell.
pub fn relay(executor: &mut Link, cell: &mut Cell) -> io::Result<()> {
    loop {
        while let Some((command, data)) = executor.buffered()? {
            match command {
                Command::NewCell => return Ok(()),
                command => cell.link.queue(&command, &data),
            }
        }
        pass_events(&mut cell.link, executor).map_err(|error| cell.explain(&error))?;
        executor.flush()?;

        let when = |wanted, flags| if wanted { flags } else { PollFlags::empty() };
        let has_room = cell.link.queued_bytes() < MAX_BACKLOG_BYTES;
        let mut waits = [
            (
                executor.input,
                when(has_room, PollFlags::IN) | PollFlags::RDHUP,
            ),
            (
                cell.link.input.as_fd(),
                when(!executor.is_backed_up(), PollFlags::IN),
            ),
            (
                executor.output,
                when(executor.is_backed_up(), PollFlags::OUT),
            ),
            (
                cell.link.output.as_fd(),
                when(cell.link.is_backed_up(), PollFlags::OUT),
            ),
        ]
        .map(|(descriptor, flags)| PollFd::from_borrowed_fd(descriptor, flags));
        poll(&mut waits, None)?;
        let [from_executor, from_cell, ..] = waits.map(|wait| !wait.revents().is_empty());
        if from_executor {
            executor.fill()?;
        }
        if from_cell {
            cell.link.fill().map_err(|error| cell.explain(&error))?;
        }
    }
}

/// Only whole frames pass, and none of the events that are ours to send. So even a cell whose
/// supervisor has been taken over cannot pose as the next cell.
fn pass_events(cell: &mut Link<impl AsFd>, executor: &mut Link<impl AsFd>) -> io::Result<()> {
    while let Some((event, data)) = cell.buffered()? {
        match event {
            Event::Ready(_) | Event::Reserved(_) | Event::NoCells | Event::CellReady { .. } => {
                return Err(io::Error::other("it sent an event that is not a cell's"));
            }
            event => executor.queue(&event, &data),
        }
    }
    cell.flush()
}

#[cfg(test)]
mod tests {
    use std::{io::Write, os::unix::net::UnixStream};

    use glovebox_supervisor::{
        frame::{self, MAX_EVENT_BYTES},
        message::Stream,
    };

    use super::*;

    /// How many bytes reach the executor, if a cell sends `event` less its last `cut` bytes.
    fn passed(event: &Event, cut: usize) -> io::Result<usize> {
        let (mut theirs, ours) = UnixStream::pair()?;
        let mut bytes = Vec::new();
        frame::encode(&mut bytes, event, b"data");
        theirs.write_all(&bytes[..bytes.len() - cut])?;
        let mut cell = Link::new(&ours, &ours, MAX_EVENT_BYTES)?;
        let mut executor = Link::new(&ours, &ours, 0)?;
        cell.fill()?;
        pass_events(&mut cell, &mut executor).map(|()| executor.queued_bytes())
    }

    #[test]
    fn a_cell_can_send_neither_part_of_a_frame_nor_the_news_of_the_next_cell() {
        let output = Event::Output(Stream::Stdout);
        assert_eq!(passed(&output, 0).unwrap(), 10);
        assert_eq!(passed(&output, 1).unwrap(), 0);
        assert!(passed(&Event::CellReady { memory_bytes: 0 }, 0).is_err());
    }
}
