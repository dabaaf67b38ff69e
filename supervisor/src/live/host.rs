//! What all of a live session's channels share.

use std::collections::HashMap;

use glovebox_supervisor::message::{ChannelId, Killed, Mode};

use super::{family::Family, load::Load};
use crate::{
    files::Area,
    leftovers::Leftovers,
    meter::Meter,
    process::{OomScore, others},
};

pub struct Host {
    pub meter: Meter,
    pub oom_score: OomScore,
    pub area: Area,
    pub leftovers: Leftovers,
    pub load: Load,
    /// Whether there is any process but us.
    pub has_processes: bool,
    snippets: u64,
    /// The cgroup's counts, as far as they have been acted on.
    oom_kills: u64,
    denied_forks: u64,
    killed_for_processes: usize,
}

impl Host {
    pub fn new(meter: Meter, oom_score: OomScore, disk_bytes: u64) -> Self {
        Self {
            oom_score,
            area: Area {
                live_disk_bytes: Some(disk_bytes),
            },
            leftovers: Leftovers::default(),
            load: Load::new(&meter),
            has_processes: false,
            snippets: 0,
            oom_kills: meter.cgroup.oom_kills(),
            denied_forks: meter.cgroup.denied_forks(),
            killed_for_processes: 0,
            meter,
        }
    }

    /// For a run that is about to start on `channel`. Each of an interpreter's snippets has its own.
    pub fn new_family(&mut self, channel: ChannelId, mode: Mode) -> Family {
        self.has_processes = true;
        self.load.expect_activity();
        if mode != Mode::Interpreter {
            return Family::of_channel(channel);
        }
        self.snippets += 1;
        Family::of_snippet(self.snippets)
    }

    /// What no report has counted yet. A run that was itself killed for memory is not among it.
    pub fn take_killed(&mut self, out_of_memory: bool) -> Killed {
        let before = std::mem::replace(&mut self.oom_kills, self.meter.cgroup.oom_kills());
        let for_memory = self
            .oom_kills
            .saturating_sub(before + u64::from(out_of_memory));
        let for_processes = std::mem::take(&mut self.killed_for_processes);
        Killed {
            with_run: 0,
            for_memory: for_memory.try_into().unwrap_or(u32::MAX),
            for_processes: for_processes.try_into().unwrap_or(u32::MAX),
        }
    }

    /// If a fork has been denied, kills what an ended run has left, should that be more than half of
    /// the process limit. A fork bomb would otherwise leave no room for the command that kills it.
    pub fn clear_flood(&mut self, is_running: impl Fn(Family) -> bool, interpreter: Option<i32>) {
        let before = std::mem::replace(&mut self.denied_forks, self.meter.cgroup.denied_forks());
        if self.denied_forks == before {
            return;
        }
        let mut sizes: HashMap<Family, u64> = HashMap::new();
        for family in others().filter_map(Family::of) {
            *sizes.entry(family).or_default() += 1;
        }
        let limit = self
            .meter
            .cgroup
            .confinement()
            .processes
            .unwrap_or(u64::MAX);
        for (family, size) in sizes {
            if size > limit / 2 && !is_running(family) {
                self.killed_for_processes += family.kill(interpreter);
            }
        }
    }
}
