//! Tells which run a process comes from, even after it has left the run's group or lost its parent.
//!
//! Each run has a mark, which its processes inherit as their soft limit on resident memory. Linux
//! keeps that limit and does not enforce it. A process that changes its mark is still held by the
//! container's limits, and ends with the session.

use std::collections::HashSet;

use glovebox_supervisor::message::ChannelId;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::{
    process::others,
    system::{kill, resident_limit},
};

/// Programs that size themselves by the limit take this for none.
const HIGHEST_MARK: u64 = 1 << 62;
/// Processes can fork while they are being stopped one by one.
const STOP_ROUNDS: usize = 100;

/// The processes of one run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Family(u64);

impl Family {
    /// That of the one program that a channel runs, with its compiler.
    pub fn of_channel(id: ChannelId) -> Self {
        Self::numbered(id * 2)
    }

    pub fn of_snippet(number: u64) -> Self {
        Self::numbered(number * 2 + 1)
    }

    pub fn of(pid: i32) -> Option<Self> {
        resident_limit(pid).map(Self)
    }

    /// Marks a process, and so the children that it has from now on. `None` marks us.
    pub fn mark(self, pid: Option<i32>) {
        let limit = Rlimit {
            current: Some(self.0),
            ..getrlimit(Resource::Rss)
        };
        // Without a mark, a run still has its process group.
        let _ = prlimit(pid.and_then(Pid::from_raw), Resource::Rss, limit);
    }

    pub fn members(self) -> impl Iterator<Item = i32> {
        others().filter(move |pid| Self::of(*pid) == Some(self))
    }

    pub fn signal(self, signal: i32) {
        match signal {
            libc::SIGKILL => drop(self.kill(None)),
            _ => self.members().for_each(|pid| kill(pid, signal)),
        }
    }

    /// Kills all but `spared`, and says how many those were. They are stopped first, because each
    /// that died would leave the others room to fork.
    pub fn kill(self, spared: Option<i32>) -> usize {
        let mut stopped = HashSet::new();
        for _ in 0..STOP_ROUNDS {
            let before = stopped.len();
            for pid in self.members().filter(|pid| Some(*pid) != spared) {
                kill(pid, libc::SIGSTOP);
                stopped.insert(pid);
            }
            if stopped.len() == before {
                break;
            }
        }
        stopped.iter().for_each(|pid| kill(*pid, libc::SIGKILL));
        stopped.len()
    }

    fn numbered(number: u64) -> Self {
        let highest = getrlimit(Resource::Rss).maximum.unwrap_or(HIGHEST_MARK);
        Self(highest.min(HIGHEST_MARK).saturating_sub(number))
    }
}
