//! The supervisor of a container that holds cells, one at a time.

use std::{
    fs::File,
    io,
    time::{Duration, Instant},
};

use glovebox_supervisor::message::{CellSpec, Command, Event, Reserve, Standby};

use super::{
    filter::Filter,
    fork_server::ForkServer,
    inheritance::Inheritance,
    layout::{Layout, drop_capabilities},
    relay::relay,
    root,
    start::Cell,
};
use crate::{cgroup::Cgroup, link::Link, meter::Outsiders, system::socket_pair};

/// For ourselves, and for the kernel's structures of a cell's namespaces.
const OWN_MEMORY_BYTES: u64 = 2 << 20;
/// A run begins only when those before it hold less than this share of the memory limit, or less
/// than `MIN_LEFTOVER_BYTES`.
const LEFTOVER_DIVISOR: u64 = 16;
const MIN_LEFTOVER_BYTES: u64 = 4 << 20;
const LEFTOVER_TIME: Duration = Duration::from_secs(2);
const LEFTOVER_POLL: Duration = Duration::from_millis(5);

struct Host {
    layout: Layout,
    filter: Filter,
    standby: Option<Standby>,
    fork_server: Option<ForkServer>,
    own_times: File,
    cgroup: Cgroup,
}

/// Serves cells until the executor goes. After any failure the container must be replaced.
pub fn hold(spec: &CellSpec, mut link: Link) -> io::Result<()> {
    // The first cell is only a trial of the host.
    let tried = Host::new(spec).and_then(|mut host| host.make_cell().map(drop).and(Ok(host)));
    let mut host = match tried {
        Ok(host) => host,
        Err(error) => return link.send(&Event::NoCells, error.to_string().as_bytes()),
    };
    let failure = host.use_standby(spec.standby.as_ref()).err();
    drop_capabilities()?;
    let failure = failure.map(|error| error.to_string()).unwrap_or_default();
    link.send(&Event::Reserved(host.reserve()), failure.as_bytes())?;

    // Meanwhile the executor has set the container's limits.
    let (Command::NewCell, _) = link.receive(None)? else {
        return Err(io::Error::other(
            "a command for a cell, before there is one",
        ));
    };
    let limit = host.cgroup.confinement().memory_bytes.unwrap_or(0);
    let most_held = host.cgroup.held_memory() + (limit / LEFTOVER_DIVISOR).max(MIN_LEFTOVER_BYTES);
    let mut idle_memory = None;
    loop {
        let mut cell = host.make_cell()?;
        let memory_bytes = *idle_memory.get_or_insert_with(|| host.cgroup.held_memory());
        link.queue(&Event::CellReady { memory_bytes }, &[]);
        relay(&mut link, &mut cell)?;
        drop(cell);
        // The OOM killer may have taken the fork server. Its kill would also stay among the
        // container's events, where the executor looks for why a supervisor has gone.
        if host.cgroup.oom_kills() > 0 {
            return Err(io::Error::other("a run was killed for memory"));
        }
        host.wait_until_holding(most_held)?;
    }
}

impl Host {
    fn new(spec: &CellSpec) -> io::Result<Self> {
        root::enter()?;
        Ok(Self {
            layout: Layout::new(spec.disk_bytes)?,
            filter: Filter::new()?,
            standby: None,
            fork_server: None,
            own_times: File::open("/proc/self/schedstat")?,
            cgroup: Cgroup::open(),
        })
    }

    /// If this fails, cells have no standby.
    fn use_standby(&mut self, standby: Option<&Standby>) -> io::Result<()> {
        if let Some(Standby::Forked(launch)) = standby {
            self.fork_server = Some(ForkServer::start(launch)?);
        }
        self.standby = standby.cloned();
        Ok(())
    }

    fn reserve(&self) -> Reserve {
        Reserve {
            memory_bytes: OWN_MEMORY_BYTES + self.fork_server_memory(),
            processes: 1 + u32::from(self.fork_server.is_some()),
        }
    }

    fn fork_server_memory(&self) -> u64 {
        self.fork_server.as_ref().map_or(0, |it| it.memory_bytes)
    }

    fn make_cell(&mut self) -> io::Result<Cell> {
        let sockets = self.fork_server.as_ref().map(|_| socket_pair());
        let (fork_socket, standby_socket) = sockets.transpose()?.unzip();
        let inheritance = Inheritance {
            outsiders: Outsiders {
                relay_times: self.own_times.try_clone()?,
                memory_bytes: self.fork_server_memory(),
            },
            fork_socket,
        };
        let mut cell = Cell::start(&self.layout, &self.filter, &inheritance)?;
        drop(inheritance);
        if let Some((server, socket)) = self.fork_server.as_mut().zip(standby_socket) {
            server.fork_into(cell.pid, socket, &self.filter)?;
        }
        if let Some(standby) = &self.standby {
            cell.link
                .send(&Command::AwaitStandby(standby.clone()), &[])?;
            cell.reply()?;
        }
        Ok(cell)
    }

    /// The kernel frees a cell's IPC objects, sockets and network namespace in the background. Until
    /// it has, they count against the next run's memory limit.
    fn wait_until_holding(&self, most_bytes: u64) -> io::Result<()> {
        let start = Instant::now();
        while self.cgroup.held_memory() > most_bytes {
            if start.elapsed() > LEFTOVER_TIME {
                return Err(io::Error::other(
                    "the memory of earlier cells was not freed",
                ));
            }
            std::thread::sleep(LEFTOVER_POLL);
        }
        Ok(())
    }
}
