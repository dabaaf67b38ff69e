//! One channel of a live session: the commands of one call, and what it has in progress.

use std::io;

use glovebox_supervisor::{
    build_dir_of,
    frame::{MAX_COMMAND_BYTES, MAX_DATA_BYTES},
    message::{CHANNEL_WINDOW_BYTES, ChannelId, Command, Event, Mode, WriteFailure},
};
use rustix::event::PollFd;

use super::{family::Family, host::Host, port::Connection, run::Run};
use crate::{
    buffers::{Inbox, Outbox},
    files::Files,
    leftovers,
    process::Process,
};

pub struct Channel {
    id: ChannelId,
    pub inbox: Inbox,
    outbox: Outbox,
    /// How many more bytes the executor has room for.
    pub credit: usize,
    files: Files,
    pub run: Option<Run>,
    connection: Option<Connection>,
    /// The interpreter, between its snippets.
    pub interpreter: Option<Process>,
}

impl Channel {
    pub fn new(id: ChannelId, host: &Host) -> Self {
        Self {
            id,
            inbox: Inbox::default(),
            outbox: Outbox::default(),
            credit: CHANNEL_WINDOW_BYTES,
            files: Files::new(host.area, build_dir_of(id)),
            run: None,
            connection: None,
            interpreter: None,
        }
    }

    /// Does all that can be done without waiting, and passes its events on to `link`.
    pub fn advance(&mut self, host: &mut Host, link: &mut Outbox) -> io::Result<()> {
        loop {
            if let Some(exit) = self.run.as_ref().and_then(|run| run.exit)
                && let Some(run) = self.run.take()
            {
                let survivor = run.finish(exit, host, &mut self.outbox)?;
                self.interpreter = survivor.or(self.interpreter.take());
            }
            self.files.work(&mut self.outbox);
            if self.files.is_busy() {
                break;
            }
            let Some((command, data)) = self.inbox.next(MAX_COMMAND_BYTES)? else {
                break;
            };
            self.handle(command, &data, host)?;
        }
        if let Some(run) = &mut self.run {
            run.pump.feed(&mut run.process, &mut self.outbox);
        }
        if let Some(connection) = &mut self.connection {
            connection.feed(&mut self.outbox);
        }
        let sendable = self.outbox.0.drain(..self.outbox.0.len().min(self.credit));
        self.credit -= sendable.len();
        for part in sendable.as_slice().chunks(MAX_DATA_BYTES) {
            link.queue(&Event::Channel(self.id), part);
        }
        Ok(())
    }

    /// Whether [`Self::advance`] has more to do at once.
    pub fn has_work(&self) -> bool {
        self.files.is_busy() && self.outbox.has_room()
    }

    /// While the executor is behind, the outputs are left to fill, and that slows the program.
    pub fn add_waits<'a>(&'a self, waits: &mut Vec<PollFd<'a>>) {
        let run = self.run.iter().map(|run| (&run.pump, &run.process));
        for (pump, process) in run.chain(self.connection.iter().map(|it| (&it.pump, &it.ends))) {
            waits.extend(process.output_waits().filter(|_| self.outbox.has_room()));
            waits.extend(pump.input_waits(process));
        }
        waits.extend(self.interpreter.iter().flat_map(Process::output_waits));
    }

    /// For when one of its waits is over.
    pub fn read_outputs(&mut self) {
        if let Some(interpreter) = &mut self.interpreter {
            leftovers::discard(&mut interpreter.outputs);
        }
        if !self.outbox.has_room() {
            return;
        }
        let (all, outbox) = (std::iter::repeat(true), &mut self.outbox);
        if let Some(run) = &mut self.run {
            run.pump.read_outputs(&mut run.process, all, outbox);
        } else if let Some(connection) = &mut self.connection {
            connection
                .pump
                .read_outputs(&mut connection.ends, all, outbox);
            if connection.ends.outputs.is_empty() {
                outbox.queue(&Event::Disconnected, &[]);
                self.connection = None;
            }
        }
    }

    pub fn close(self, host: &mut Host) {
        if let Some(run) = self.run {
            run.kill();
            host.leftovers.adopt(run.process);
        }
        self.files.close();
    }

    fn handle(&mut self, command: Command, data: &[u8], host: &mut Host) -> io::Result<()> {
        match self.files.handle(command, data, &mut self.outbox) {
            None => {}
            Some(Command::Start(launch)) if self.run.is_none() => {
                let interpreter = self
                    .interpreter
                    .take_if(|_| launch.mode == Mode::Interpreter);
                let family = host.new_family(self.id, launch.mode);
                self.run = Some(Run::start(launch, family, interpreter, host));
            }
            Some(Command::SignalLeftovers { of, signal }) => Family::of_channel(of).signal(signal),
            Some(Command::Connect(port)) => {
                let opened = Connection::open(port);
                let failure = opened.as_ref().err().map(|error| WriteFailure {
                    path: String::new(),
                    errno: error.raw_os_error().unwrap_or(libc::ETIMEDOUT),
                });
                self.connection = opened.ok();
                self.outbox.queue(&Event::Synced(failure), &[]);
            }
            Some(command) if command.is_for_a_run() => {
                if let Some(run) = &mut self.run {
                    run.handle(&command, data, &mut self.outbox);
                } else if let Some(connection) = &mut self.connection {
                    connection.handle(&command, data);
                }
            }
            Some(_) => return Err(io::Error::other("a command that is not for a channel")),
        }
        Ok(())
    }
}
