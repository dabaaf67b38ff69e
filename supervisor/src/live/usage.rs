//! What one run of a live session uses. The cgroup's counters are the whole session's, so this adds
//! up the run's own processes.

use std::time::{Duration, Instant};

use glovebox_supervisor::message::{Launch, StopCause, Usage};

use super::{family::Family, host::Host};
use crate::{
    meter::{self, Traffic},
    run::DISK_SLACK_BYTES,
    system::Reaped,
};

pub struct UsageTracker {
    family: Family,
    pub started: Instant,
    cpu_limit: Duration,
    disk_limit: u64,
    /// Of the processes that we have reaped.
    ended: Work,
    /// What an interpreter had done before this run.
    earlier: Work,
    peak_memory_bytes: u64,
    peak_disk_bytes: u64,
    pub disk_was_full: bool,
    /// The whole session's, when the run began.
    session_cpu_time: Duration,
    oom_kills: u64,
    denied_forks: u64,
}

#[derive(Clone, Copy, Default)]
struct Work {
    cpu_time: Duration,
    traffic: Traffic,
}

impl UsageTracker {
    pub fn begin(host: &Host, launch: &Launch, family: Family, interpreter: Option<i32>) -> Self {
        Self {
            family,
            started: Instant::now(),
            cpu_limit: launch.cpu_time,
            // A session that is already over its limit must still be able to clean up.
            disk_limit: launch.disk_bytes.max(host.area.disk().used_bytes) + DISK_SLACK_BYTES,
            ended: Work::default(),
            earlier: interpreter.map(Work::of).unwrap_or_default(),
            peak_memory_bytes: 0,
            peak_disk_bytes: 0,
            disk_was_full: false,
            session_cpu_time: host.meter.cpu_time(),
            oom_kills: host.meter.cgroup.oom_kills(),
            denied_forks: host.meter.cgroup.denied_forks(),
        }
    }

    pub fn add_ended(&mut self, child: &Reaped, traffic: Traffic) {
        let cpu_time = child.cpu_time;
        self.ended = self.ended.plus(Work { cpu_time, traffic });
        self.peak_memory_bytes = self.peak_memory_bytes.max(child.peak_memory_bytes);
    }

    /// Names the limit that the run breaks. Its processes are read only if the session as a whole
    /// has used enough.
    pub fn check(&mut self, host: &Host) -> Option<StopCause> {
        let session = host.meter.cpu_time().saturating_sub(self.session_cpu_time);
        if session >= self.cpu_limit && self.work().cpu_time >= self.cpu_limit {
            return Some(StopCause::CpuTime);
        }
        // The files may be another run's.
        let excess = self.note_disk(host).saturating_sub(self.disk_limit);
        (excess > 0 && self.work().traffic.written_bytes > excess.max(DISK_SLACK_BYTES))
            .then_some(StopCause::Disk)
    }

    pub fn saw_an_oom_kill(&self, host: &Host) -> bool {
        host.meter.cgroup.oom_kills() > self.oom_kills
    }

    pub fn saw_a_denied_fork(&self, host: &Host) -> bool {
        host.meter.cgroup.denied_forks() > self.denied_forks
    }

    pub fn total(&mut self) -> Usage {
        let wall_time = self.started.elapsed();
        let work = self.work();
        Usage {
            wall_time,
            cpu_time: work.cpu_time,
            cpu_wait_time: Duration::ZERO,
            peak_memory_bytes: self.peak_memory_bytes,
            read_bytes: work.traffic.read_bytes,
            written_bytes: work.traffic.written_bytes,
            disk_bytes: self.peak_disk_bytes,
        }
    }

    /// Gives what the session's files take now.
    fn note_disk(&mut self, host: &Host) -> u64 {
        let disk = host.area.disk();
        self.peak_disk_bytes = self.peak_disk_bytes.max(disk.used_bytes);
        self.disk_was_full |= disk.full;
        disk.used_bytes
    }

    fn work(&mut self) -> Work {
        let (mut work, mut memory) = (self.ended, 0);
        for pid in self.family.members() {
            work = work.plus(Work::of(pid));
            memory += meter::memory_of(pid);
        }
        self.peak_memory_bytes = self.peak_memory_bytes.max(memory);
        Work {
            cpu_time: work.cpu_time.saturating_sub(self.earlier.cpu_time),
            traffic: work.traffic.since(self.earlier.traffic),
        }
    }
}

impl Work {
    fn of(pid: i32) -> Self {
        Self {
            cpu_time: meter::cpu_time_of(pid),
            traffic: Traffic::of(pid),
        }
    }

    fn plus(self, more: Self) -> Self {
        Self {
            cpu_time: self.cpu_time + more.cpu_time,
            traffic: self.traffic.plus(more.traffic),
        }
    }
}
