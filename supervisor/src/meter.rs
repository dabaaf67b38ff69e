//! Measures the program, leaving out the work of the supervisor and of what is outside its cell.

use std::{
    fs::{self, File},
    time::Duration,
};

use glovebox_supervisor::WRITABLE_DIRS;
use rustix::time::{ClockId, clock_gettime};

use crate::{
    cgroup::{Cgroup, field},
    process::others,
    system::reread,
};

/// /proc counts CPU time in these on every architecture that Docker runs on.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// Where a process's `stat` has two times of its own, and then two of its children's, counting the
/// fields after its name.
const OWN_TIMES: usize = 11;
const CHILDRENS_TIMES: usize = 13;

pub struct Meter {
    pub cgroup: Cgroup,
    /// Our own I/O and that of every process that has been waited for.
    io_with_children: Option<File>,
    own_io: Option<File>,
    outsiders: Option<Outsiders>,
}

/// The processes that share a cell's cgroup from outside the cell.
pub struct Outsiders {
    /// The `schedstat` of the container's supervisor, which relays the run's input and output.
    pub relay_times: File,
    /// What the fork server holds. It is idle during a run.
    pub memory_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub read_bytes: u64,
    pub written_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Disk {
    pub used_bytes: u64,
    /// Whether any of the directories is out of blocks or inodes.
    pub full: bool,
}

impl Meter {
    pub fn new(outsiders: Option<Outsiders>) -> Self {
        Self {
            cgroup: Cgroup::open(),
            io_with_children: File::open("/proc/self/io").ok(),
            own_io: File::open("/proc/self/task/1/io").ok(),
            outsiders,
        }
    }

    /// The CPU time of every program so far.
    pub fn cpu_time(&self) -> Duration {
        let own = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        let relay = self.outsiders.as_ref().and_then(|outsiders| {
            field(&reread(&outsiders.relay_times)?, "").map(Duration::from_nanos)
        });
        self.cgroup
            .cpu_time()
            .map_or_else(cpu_time_from_proc, |all| {
                all.saturating_sub(own + relay.unwrap_or_default())
            })
    }

    /// The memory of the sandbox's processes together.
    pub fn anonymous_memory(&self) -> u64 {
        let all = self.cgroup.anonymous_memory();
        all.saturating_sub(self.outside_memory())
    }

    /// The part of the cgroup's memory that is not the sandbox's.
    pub fn outside_memory(&self) -> u64 {
        self.outsiders.as_ref().map_or(0, |it| it.memory_bytes)
    }

    /// The bytes that ended programs have passed to `read` and `write` and similar calls.
    pub fn traffic_of_ended(&self) -> Traffic {
        let text = |file: &Option<File>| file.as_ref().and_then(reread).unwrap_or_default();
        let first = text(&self.io_with_children);
        let (all, own) = (Traffic::parse(&first), Traffic::parse(&text(&self.own_io)));
        // Our own count has grown by the read of the first file.
        let all = Traffic {
            read_bytes: all.read_bytes + first.len() as u64,
            ..all
        };
        all.since(own)
    }

    /// The same, with the programs that are still running.
    pub fn traffic_of_all(&self) -> Traffic {
        others().fold(self.traffic_of_ended(), |sum, pid| {
            sum.plus(Traffic::of(pid))
        })
    }
}

impl Traffic {
    /// Of a process that is still running.
    pub fn of(pid: i32) -> Self {
        Self::parse(&fs::read_to_string(format!("/proc/{pid}/io")).unwrap_or_default())
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            read_bytes: self.read_bytes + more.read_bytes,
            written_bytes: self.written_bytes + more.written_bytes,
        }
    }

    fn parse(text: &str) -> Self {
        Self {
            read_bytes: field(text, "rchar:").unwrap_or(0),
            written_bytes: field(text, "wchar:").unwrap_or(0),
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            read_bytes: self.read_bytes.saturating_sub(earlier.read_bytes),
            written_bytes: self.written_bytes.saturating_sub(earlier.written_bytes),
        }
    }
}

pub fn disk() -> Disk {
    disk_of(WRITABLE_DIRS.into_iter().map(|(path, _)| path))
}

pub fn disk_of<'a>(directories: impl Iterator<Item = &'a str>) -> Disk {
    let mut disk = Disk::default();
    for directory in directories {
        if let Ok(space) = rustix::fs::statvfs(directory) {
            disk.used_bytes += (space.f_blocks - space.f_bfree) * space.f_frsize;
            disk.full |= space.f_bavail == 0 || (space.f_files > 0 && space.f_ffree == 0);
        }
    }
    disk
}

/// The CPU time of a process that is still running, with that of the children it has waited for.
pub fn cpu_time_of(pid: i32) -> Duration {
    CLOCK_TICK * ticks(pid, OWN_TIMES)
}

/// What a process that is still running has in memory.
pub fn memory_of(pid: i32) -> u64 {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    field(&String::from_utf8_lossy(&status), "VmRSS:").unwrap_or(0) << 10
}

/// For runtimes that show no cgroup, such as gVisor.
fn cpu_time_from_proc() -> Duration {
    CLOCK_TICK * ticks(1, CHILDRENS_TIMES) + others().map(cpu_time_of).sum::<Duration>()
}

/// The sum of the times in a process's `stat`, from field `first` on.
fn ticks(pid: i32, first: usize) -> u32 {
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    let fields = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    fields
        .take(CHILDRENS_TIMES + 2)
        .skip(first)
        .filter_map(|field| field.parse::<u32>().ok())
        .sum()
}
