//! The supervisor of a live session. It serves every call on a channel of its own, in one loop that
//! waits for nothing but the next event, and never suspends a process.

mod channel;
mod family;
mod host;
mod load;
mod port;
mod run;
mod usage;

use std::{
    collections::BTreeMap,
    io,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use glovebox_supervisor::message::{ChannelId, Command, Event, Mode};
use rustix::event::{PollFd, PollFlags};

use self::{channel::Channel, family::Family, host::Host, run::Run};
use crate::{link::Link, run::Runner, system};

/// A fork bomb's processes can end as fast as they are reaped.
const MAX_REAPED_AT_ONCE: usize = 256;

struct Session {
    link: Link,
    host: Host,
    channels: BTreeMap<ChannelId, Channel>,
    child_signals: OwnedFd,
    /// More children may have ended than were reaped.
    is_reaping: bool,
}

pub fn serve(link: Link, runner: Runner, disk_bytes: u64) -> io::Result<()> {
    let (meter, oom_score, child_signals) = runner.into_parts();
    let mut session = Session {
        link,
        host: Host::new(meter, oom_score, disk_bytes),
        channels: BTreeMap::new(),
        child_signals,
        is_reaping: false,
    };
    loop {
        session.take_commands()?;
        session.check_limits();
        for channel in session.channels.values_mut() {
            channel.advance(&mut session.host, &mut session.link.outbox)?;
        }
        let in_background = session.runs().all(|run| run.mode == Mode::Detached);
        let host = &mut session.host;
        host.load.set_in_background(in_background, &host.meter);
        session.link.flush()?;
        session.wait()?;
    }
}

impl Session {
    fn take_commands(&mut self) -> io::Result<()> {
        while let Some((command, data)) = self.link.buffered()? {
            match command {
                Command::Channel(id) => {
                    let channel = self.channels.entry(id);
                    let channel = channel.or_insert_with(|| Channel::new(id, &self.host));
                    channel.inbox.unread().extend_from_slice(&data);
                }
                Command::Credit(id, bytes) => {
                    let channel = self.channels.entry(id);
                    channel.and_modify(|channel| channel.credit += bytes as usize);
                }
                Command::Close(id) => {
                    if let Some(channel) = self.channels.remove(&id) {
                        channel.close(&mut self.host);
                    }
                }
                _ => return Err(io::Error::other("a command that is not for a live session")),
            }
        }
        Ok(())
    }

    fn check_limits(&mut self) {
        let (now, host) = (Instant::now(), &mut self.host);
        let is_due = |time: Option<Instant>| time.is_some_and(|time| time <= now);
        let sampling = is_due(host.load.next_sample(host.has_processes));
        for run in self.channels.values_mut().flat_map(|it| &mut it.run) {
            if run.exit.is_none() && (sampling || is_due(run.next_check())) {
                run.check(host);
            }
        }
        if !sampling {
            return;
        }
        if let Some(millicores) = host.load.sample(&host.meter) {
            self.link.queue(&Event::BackgroundLoad { millicores }, &[]);
        }
        let channels = || self.channels.values();
        let is_running = |family| {
            channels()
                .flat_map(|it| &it.run)
                .any(|run| run.family == family)
        };
        let interpreter = channels().find_map(|it| Some(it.interpreter.as_ref()?.pid));
        host.clear_flood(is_running, interpreter);
    }

    /// Waits until there is something to do, and reads what has arrived.
    fn wait(&mut self) -> io::Result<()> {
        let mut waits = vec![
            PollFd::new(&self.link.input, PollFlags::IN),
            PollFd::new(&self.child_signals, PollFlags::IN),
        ];
        if self.link.is_backed_up() {
            waits.push(PollFd::new(&self.link.output, PollFlags::OUT));
        }
        // Where the waits of each channel begin, and then those of the leftovers.
        let mut bounds = vec![waits.len()];
        for channel in self.channels.values() {
            channel.add_waits(&mut waits);
            bounds.push(waits.len());
        }
        waits.extend(self.host.leftovers.waits());
        bounds.push(waits.len());
        system::poll(&mut waits, self.timeout())?;
        let ready: Vec<bool> = waits.iter().map(|it| !it.revents().is_empty()).collect();
        let mut groups = bounds
            .windows(2)
            .map(|it| ready[it[0]..it[1]].contains(&true));

        if ready[0] {
            self.link.fill()?;
        }
        for (channel, is_ready) in self.channels.values_mut().zip(&mut groups) {
            if is_ready {
                channel.read_outputs();
            }
        }
        if groups.next() == Some(true) {
            self.host.leftovers.discard();
        }
        if ready[1] || self.is_reaping {
            self.reap();
        }
        Ok(())
    }

    fn timeout(&self) -> Option<Duration> {
        if self.is_reaping || self.channels.values().any(Channel::has_work) {
            return Some(Duration::ZERO);
        }
        let sample = self.host.load.next_sample(self.host.has_processes);
        let next = self.runs().filter_map(Run::next_check).chain(sample).min();
        next.map(|time| time.saturating_duration_since(Instant::now()))
    }

    /// Takes the children that have ended, each for the run that it came from.
    fn reap(&mut self) {
        system::clear_child_signals(&self.child_signals);
        for _ in 0..MAX_REAPED_AT_ONCE {
            let ended = system::ended_child();
            self.host.has_processes = ended.is_ok();
            self.is_reaping = matches!(ended, Ok(Some(_)));
            let Ok(Some(pid)) = ended else { return };
            let (family, before) = (Family::of(pid), self.host.meter.traffic_of_ended());
            let Ok(Some(child)) = system::reap_child(pid, 0) else {
                continue;
            };
            let traffic = self.host.meter.traffic_of_ended().since(before);
            for channel in self.channels.values_mut() {
                if let Some(interpreter) = channel.interpreter.take_if(|it| it.pid == pid) {
                    self.host.leftovers.adopt(interpreter);
                }
                let Some(run) = &mut channel.run else {
                    continue;
                };
                if run.process.pid == pid {
                    run.exit.get_or_insert(child.exit);
                }
                if run.process.pid == pid || family == Some(run.family) {
                    run.usage.add_ended(&child, traffic);
                }
            }
        }
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.channels.values().flat_map(|channel| &channel.run)
    }
}
