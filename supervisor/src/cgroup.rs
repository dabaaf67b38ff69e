//! The container's own cgroup, of either version, as the container sees it.

use std::{cell::LazyCell, fs::File, time::Duration};

use glovebox_supervisor::message::Confinement;
use rustix::fs::{Access, access};

use crate::system::reread;

const ROOT: &str = "/sys/fs/cgroup";
/// What the owner of a cgroup may write, in version 2 and then in version 1.
const CONTROL_PATHS: [&str; 5] = ["cgroup.procs", "cpu", "freezer", "memory", "pids"];
/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 62;

pub struct Cgroup {
    cpu: Option<Counter>,
    cpu_unit: Duration,
    oom_kills: Option<Counter>,
    denied_forks: Option<Counter>,
    // A short run never reads these, and each cell would pay for opening them.
    memory: LazyCell<Option<Counter>>,
    anonymous_memory: LazyCell<Option<Counter>>,
    refaults: LazyCell<Option<Counter>>,
}

/// A number in a file: the one after `key`, or the first if that is empty.
struct Counter {
    file: File,
    key: &'static str,
}

impl Cgroup {
    pub fn open() -> Self {
        let unified_cpu = Counter::open(&[("cpu.stat", "usage_usec ")]);
        Self {
            cpu_unit: Duration::from_nanos(if unified_cpu.is_some() { 1000 } else { 1 }),
            cpu: unified_cpu.or_else(|| Counter::open(&[("cpuacct/cpuacct.usage", "")])),
            oom_kills: Counter::open(&[
                ("memory.events", "oom_kill "),
                ("memory/memory.oom_control", "oom_kill "),
            ]),
            denied_forks: Counter::open(&[("pids.events", "max "), ("pids/pids.events", "max ")]),
            memory: LazyCell::new(|| {
                Counter::open(&[("memory.current", ""), ("memory/memory.usage_in_bytes", "")])
            }),
            anonymous_memory: LazyCell::new(|| {
                Counter::open(&[("memory.stat", "anon "), ("memory/memory.stat", "rss ")])
            }),
            refaults: LazyCell::new(|| {
                Counter::open(&[
                    ("memory.stat", "workingset_refault_file "),
                    ("memory/memory.stat", "workingset_refault_file "),
                ])
            }),
        }
    }

    pub fn confinement(&self) -> Confinement {
        let limit = |candidates| {
            Counter::open(candidates)?
                .read()
                .filter(|limit| *limit < UNLIMITED)
        };
        Confinement {
            memory_bytes: limit(&[("memory.max", ""), ("memory/memory.limit_in_bytes", "")]),
            processes: limit(&[("pids.max", ""), ("pids/pids.max", "")]),
            counters: self.cpu.is_some() && self.oom_kills.is_some() && self.denied_forks.is_some(),
            cgroup_is_writable: CONTROL_PATHS
                .iter()
                .any(|name| access(format!("{ROOT}/{name}"), Access::WRITE_OK).is_ok()),
        }
    }

    pub fn cpu_time(&self) -> Option<Duration> {
        let nanoseconds = self
            .cpu
            .as_ref()?
            .read()?
            .saturating_mul(self.cpu_unit.subsec_nanos().into());
        Some(Duration::from_nanos(nanoseconds))
    }

    pub fn oom_kills(&self) -> u64 {
        self.oom_kills.as_ref().and_then(Counter::read).unwrap_or(0)
    }

    pub fn denied_forks(&self) -> u64 {
        self.denied_forks
            .as_ref()
            .and_then(Counter::read)
            .unwrap_or(0)
    }

    pub fn anonymous_memory(&self) -> u64 {
        self.anonymous_memory
            .as_ref()
            .and_then(Counter::read)
            .unwrap_or(0)
    }

    /// The memory in use that is not a cached file, and so cannot simply be dropped.
    pub fn held_memory(&self) -> u64 {
        let statistics = self
            .anonymous_memory
            .as_ref()
            .and_then(|it| reread(&it.file));
        let statistics = statistics.unwrap_or_default();
        let cached = ["active_file ", "inactive_file "].map(|key| field(&statistics, key));
        let all = self.memory.as_ref().and_then(Counter::read).unwrap_or(0);
        all.saturating_sub(cached.into_iter().flatten().sum())
    }

    /// How much of files was evicted from memory and then read again; 0 if the kernel does not say.
    pub fn refaulted_bytes(&self) -> u64 {
        let pages = self.refaults.as_ref().and_then(Counter::read).unwrap_or(0);
        pages.saturating_mul(rustix::param::page_size() as u64)
    }
}

impl Counter {
    /// The first of `candidates` that holds a number.
    fn open(candidates: &[(&str, &'static str)]) -> Option<Self> {
        candidates.iter().find_map(|(name, key)| {
            let counter = Self {
                file: File::open(format!("{ROOT}/{name}")).ok()?,
                key,
            };
            counter.read().map(|_| counter)
        })
    }

    fn read(&self) -> Option<u64> {
        field(&reread(&self.file)?, self.key)
    }
}

/// The number on the first line of `text` that begins with `key`.
pub fn field(text: &str, key: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(key))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::field;

    #[test]
    fn reads_the_files_of_both_versions() {
        let version_1 = "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n";
        let version_2 = "low 0\nhigh 0\nmax 41\noom 2\noom_kill 3\noom_group_kill 0\n";
        assert_eq!(field(version_1, "oom_kill "), Some(3));
        assert_eq!(field(version_2, "oom_kill "), Some(3));
        assert_eq!(field("268435456\n", ""), Some(268_435_456));
        assert_eq!(field("max\n", ""), None);
    }
}
