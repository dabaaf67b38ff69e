//! One run's share of the container's counters, and the limits that only we can watch.

use std::time::{Duration, Instant};

use glovebox_supervisor::message::{
    Activity, Event, Exit, Killed, Launch, Mode, Report, StopCause, Usage,
};

use super::cpu_wait::CpuWait;
use crate::{
    meter::{self, Meter, Traffic},
    standby::HeadStart,
};

pub const CHECK_INTERVAL: Duration = Duration::from_millis(25);
/// A program that has filled one directory, and copes with that, may have a little in another.
pub const DISK_SLACK_BYTES: u64 = 1 << 20;
/// With less memory to spare than this, a program's own code may no longer fit.
const CODE_ROOM_BYTES: u64 = 16 << 20;

pub struct UsageTracker {
    pub next_check: Instant,
    started: Instant,
    wall_time: Duration,
    cpu_limit: Duration,
    disk_limit: u64,
    /// Set if the kernel's limit is higher.
    memory_limit: Option<u64>,
    over_memory_limit: bool,
    peak_memory_bytes: u64,
    peak_disk_bytes: u64,
    disk_was_full: bool,
    /// Read at the first check, so that a short run does not pay for it.
    refaulted_before: Option<u64>,
    traffic: fn(&Meter) -> Traffic,
    cpu_wait: CpuWait,
    before: Counters,
    /// Set if the program runs in a standby.
    head_start: Option<HeadStart>,
}

struct Counters {
    cpu_time: Duration,
    oom_kills: u64,
    denied_forks: u64,
    traffic: Traffic,
    disk: meter::Disk,
}

impl UsageTracker {
    pub fn begin(meter: &Meter, launch: &Launch) -> Self {
        let traffic = match launch.mode {
            Mode::Alone => Meter::traffic_of_ended,
            Mode::Session | Mode::Detached | Mode::Interpreter => Meter::traffic_of_all,
        };
        let before = Counters {
            cpu_time: meter.cpu_time(),
            oom_kills: meter.cgroup.oom_kills(),
            denied_forks: meter.cgroup.denied_forks(),
            traffic: traffic(meter),
            disk: meter::disk(),
        };
        let started = Instant::now();
        Self {
            next_check: started + CHECK_INTERVAL.min(launch.cpu_time),
            started,
            wall_time: Duration::ZERO,
            cpu_limit: launch.cpu_time,
            // A session that is already over its limit must still be able to clean up.
            disk_limit: launch.disk_bytes.max(before.disk.used_bytes) + DISK_SLACK_BYTES,
            memory_limit: launch.memory_bytes,
            over_memory_limit: false,
            peak_memory_bytes: 0,
            peak_disk_bytes: 0,
            disk_was_full: false,
            refaulted_before: None,
            traffic,
            cpu_wait: CpuWait::begin(launch.cpu_millicores, meter),
            before,
            head_start: None,
        }
    }

    /// Leaves out what the program's process did and held before it became the program.
    pub fn leave_out(&mut self, head_start: HeadStart) {
        self.before.traffic = self.before.traffic.plus(head_start.traffic);
        self.head_start = Some(head_start);
    }

    /// Takes a sample, and names the limit that it breaks.
    pub fn check(&mut self, meter: &Meter) -> Option<StopCause> {
        self.next_check = Instant::now() + CHECK_INTERVAL;
        self.refaulted_before
            .get_or_insert_with(|| meter.cgroup.refaulted_bytes());
        // A process's own peak is exact, but only the cgroup adds several together.
        let memory = meter.anonymous_memory();
        self.note_memory(memory);
        let files = self.note_disk();
        self.check_memory(memory + files);
        if self.cpu_wait.is_due() {
            self.sample_cpu_wait(meter);
        }
        if self.out_of_memory(meter) {
            Some(StopCause::Memory)
        } else if self.cpu_time(meter) >= self.cpu_limit {
            Some(StopCause::CpuTime)
        } else {
            (self.peak_disk_bytes > self.disk_limit).then_some(StopCause::Disk)
        }
    }

    pub fn note_memory(&mut self, bytes: u64) {
        self.peak_memory_bytes = self.peak_memory_bytes.max(bytes);
        self.check_memory(bytes);
    }

    /// Notes the peak of one process, which includes whatever it inherited.
    pub fn note_peak(&mut self, bytes: u64) {
        let inherited = self.head_start.map_or(0, |it| it.inherited_bytes);
        self.note_memory(bytes.saturating_sub(inherited));
    }

    pub fn sample_cpu_wait(&mut self, meter: &Meter) {
        self.cpu_wait.sample(meter);
    }

    pub fn times(&mut self, meter: &Meter) -> Event {
        self.sample_cpu_wait(meter);
        Event::Times {
            run: self.started.elapsed(),
            waited: self.cpu_wait.total(),
        }
    }

    pub fn activity(&mut self, meter: &Meter, closed_stdout: bool) -> Event {
        self.sample_cpu_wait(meter);
        Event::Activity(Activity {
            cpu_time: self.cpu_time(meter),
            cpu_wait_time: self.cpu_wait.total(),
            closed_stdout,
        })
    }

    pub fn stop_clock(&mut self) {
        self.wall_time = self.started.elapsed();
    }

    pub fn denied_a_process(&self, meter: &Meter) -> bool {
        meter.cgroup.denied_forks() > self.before.denied_forks
    }

    pub fn report(&mut self, meter: &Meter, exit: Exit, stopped: Option<StopCause>) -> Report {
        self.note_disk();
        let cpu_time = self.cpu_time(meter);
        let traffic = (self.traffic)(meter).since(self.before.traffic);
        let stalled =
            matches!(stopped, Some(StopCause::Asked | StopCause::CpuTime)) && self.thrashed(meter);
        // A program can end between two samples with a limit broken.
        let stopped = stopped
            .or((cpu_time > self.cpu_limit).then_some(StopCause::CpuTime))
            .or((self.peak_disk_bytes > self.disk_limit).then_some(StopCause::Disk));
        Report {
            exit,
            stopped,
            usage: Usage {
                wall_time: self.wall_time,
                cpu_time,
                cpu_wait_time: self.cpu_wait.total(),
                peak_memory_bytes: self.peak_memory_bytes,
                read_bytes: traffic.read_bytes,
                written_bytes: traffic.written_bytes,
                disk_bytes: self.peak_disk_bytes,
            },
            out_of_memory: stalled || self.out_of_memory(meter),
            denied_a_process: self.denied_a_process(meter),
            disk_full: self.disk_was_full,
            interpreter_alive: false,
            new_interpreter: false,
            killed: Killed::default(),
            warm_start: self.head_start.is_some(),
        }
    }

    fn check_memory(&mut self, bytes: u64) {
        self.over_memory_limit |= self.memory_limit.is_some_and(|limit| bytes > limit);
    }

    /// Gives what the files take now.
    fn note_disk(&mut self) -> u64 {
        let disk = meter::disk();
        self.peak_disk_bytes = self.peak_disk_bytes.max(disk.used_bytes);
        self.disk_was_full |= disk.full;
        disk.used_bytes
    }

    fn cpu_time(&self, meter: &Meter) -> Duration {
        meter.cpu_time().saturating_sub(self.before.cpu_time)
    }

    fn out_of_memory(&self, meter: &Meter) -> bool {
        self.over_memory_limit || meter.cgroup.oom_kills() > self.before.oom_kills
    }

    fn thrashed(&self, meter: &Meter) -> bool {
        let (Some(before), Some(limit)) = (
            self.refaulted_before,
            meter.cgroup.confinement().memory_bytes,
        ) else {
            return false;
        };
        let refaulted = meter.cgroup.refaulted_bytes().saturating_sub(before);
        is_thrashing(
            self.peak_memory_bytes + self.peak_disk_bytes + meter.outside_memory(),
            refaulted,
            limit,
        )
    }
}

/// Just under the limit, the kernel kills nothing while it can evict the program's code. The
/// program then spends its time on reading that again, until a time limit ends it.
fn is_thrashing(held: u64, refaulted: u64, limit: u64) -> bool {
    held + CODE_ROOM_BYTES > limit && refaulted > limit
}

#[cfg(test)]
mod tests {
    use super::is_thrashing;

    #[test]
    fn thrashing_takes_both_a_full_memory_and_rereading() {
        let thrashes =
            |held: u64, refaulted: u64| is_thrashing(held << 20, refaulted << 20, 256 << 20);
        assert!(thrashes(252, 4000));
        assert!(!thrashes(252, 10));
        assert!(!thrashes(100, 4000));
    }
}
