//! How long a run has waited for a processor that it was entitled to.
//!
//! The kernel counts each thread's time in the run queue. That includes waits that the program
//! causes itself, by having more threads than cores or by using up its quota. So each sample
//! compares what the threads wanted, up to the quota, with the CPU time that they got.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    time::{Duration, Instant},
};

use crate::{meter::Meter, process::others};

/// Reading takes the program's own quota, so samples are spaced by the number of threads.
const SPACING_PER_THREAD: Duration = Duration::from_micros(1500);
/// A thread's wait is counted only when it next runs, which may be some samples later.
const MAX_COUNT_DELAY: Duration = Duration::from_millis(500);
const CPU_TIME_JITTER: Duration = Duration::from_micros(10);
/// Where the kernel keeps a thread until a FUSE daemon answers it.
const FUSE_WAIT: &[u8] = b"request_wait_answer";

pub struct CpuWait {
    account: Account,
    last: Sample,
    /// When the counts last had a gap, as when a thread ends and takes its own with it.
    last_gap: Option<Instant>,
}

struct Sample {
    taken: Instant,
    cpu_time: Duration,
    last_pid: i64,
    threads: HashMap<u32, Thread>,
    /// How many threads were not asleep.
    awake: f64,
}

/// Times are in seconds since the thread began.
#[derive(Clone, Copy, Default)]
struct Thread {
    ran: f64,
    waited: f64,
    state: State,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Asleep,
    Runnable,
    /// Under fuse-overlayfs a daemon serves the image's files, and it needs a processor too.
    ReadingImage,
}

/// What happened between two samples. Times are in seconds.
#[derive(Clone, Copy)]
struct Interval {
    length: f64,
    cpu_time: f64,
    /// The CPU time that the threads would have used if none had had to wait.
    wanted: f64,
    /// How many threads, on average, wanted it at once.
    parallelism: f64,
    /// Whether a thread may be in the middle of a wait that is not counted yet.
    ends_runnable: bool,
}

struct Account {
    cores: f64,
    /// CPU time that the quota has allowed, and that no thread has claimed yet.
    unclaimed: f64,
    waited: f64,
}

impl CpuWait {
    /// Begins before the run's first process does.
    pub fn begin(cpu_millicores: u32, meter: &Meter) -> Self {
        Self {
            account: Account::new(f64::from(cpu_millicores) / 1000.0),
            last: Sample::take(meter),
            last_gap: None,
        }
    }

    pub fn total(&self) -> Duration {
        Duration::try_from_secs_f64(self.account.waited).unwrap_or_default()
    }

    pub fn is_due(&self) -> bool {
        let threads = u32::try_from(self.last.threads.len()).unwrap_or(u32::MAX);
        self.last.taken.elapsed() >= SPACING_PER_THREAD * threads
    }

    pub fn sample(&mut self, meter: &Meter) {
        let now = Sample::take(meter);
        if now.has_gaps_since(&self.last) {
            self.last_gap = Some(now.taken);
        }
        let interval = if self
            .last_gap
            .is_some_and(|at| at.elapsed() < MAX_COUNT_DELAY)
        {
            now.estimated_since(&self.last)
        } else {
            now.counted_since(&self.last)
        };
        self.account.add(interval);
        self.last = now;
    }
}

impl Sample {
    fn take(meter: &Meter) -> Self {
        let cpu_time_before = meter.cpu_time();
        let tasks = others().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).ok());
        let threads: HashMap<u32, Thread> = tasks
            .flatten()
            .flatten()
            .filter_map(|task| {
                let id = task.file_name().to_str()?.parse().ok()?;
                Some((id, Thread::read(&task.path())?))
            })
            .collect();
        let (last_pid, cpu_time) = (last_pid(), meter.cpu_time());
        let seen = threads
            .values()
            .filter(|it| it.state != State::Asleep)
            .count();
        // Threads that hand work to each other can each be asleep just as it is read.
        let unseen = cpu_time > cpu_time_before + CPU_TIME_JITTER;
        Self {
            taken: Instant::now(),
            cpu_time,
            last_pid,
            awake: seen.max(unseen.into()) as f64,
            threads,
        }
    }

    /// Whether the kernel's counts since `earlier` are incomplete.
    fn has_gaps_since(&self, earlier: &Self) -> bool {
        let expected = earlier.threads.len() as i64 + (self.last_pid - earlier.last_pid);
        self.threads.len() as i64 != expected
            || self
                .threads
                .values()
                .any(|it| it.state == State::ReadingImage)
    }

    /// The interval according to the kernel's counts, which are exact.
    fn counted_since(&self, earlier: &Self) -> Interval {
        let mut interval = self.without_waits_since(earlier);
        let mut busiest: f64 = 0.0;
        for (id, thread) in &self.threads {
            let before = earlier.threads.get(id).copied().unwrap_or_default();
            let waited = (thread.waited - before.waited).max(0.0);
            interval.wanted += waited;
            busiest = busiest.max(thread.ran - before.ran + waited);
        }
        if busiest > 0.0 {
            interval.parallelism = interval.wanted / busiest;
        }
        interval
    }

    /// Estimates the interval from how many threads are awake at its ends. This is for a script or a
    /// compiler whose processes start and end between samples. The errors cancel out over many intervals.
    fn estimated_since(&self, earlier: &Self) -> Interval {
        let interval = self.without_waits_since(earlier);
        let awake = f64::midpoint(self.awake, earlier.awake);
        Interval {
            wanted: awake * interval.length,
            parallelism: awake,
            ..interval
        }
    }

    fn without_waits_since(&self, earlier: &Self) -> Interval {
        let cpu_time = self.cpu_time.saturating_sub(earlier.cpu_time).as_secs_f64();
        Interval {
            length: (self.taken - earlier.taken).as_secs_f64(),
            cpu_time,
            wanted: cpu_time,
            parallelism: 1.0,
            ends_runnable: self.awake > 0.0,
        }
    }
}

impl Thread {
    fn read(task: &Path) -> Option<Self> {
        let read = |name| fs::read(task.join(name));
        let mut thread = Self::parse(&read("stat").ok()?, &read("schedstat").unwrap_or_default());
        if thread.state == State::Asleep
            && read("wchan").is_ok_and(|function| function == FUSE_WAIT)
        {
            thread.state = State::ReadingImage;
        }
        Some(thread)
    }

    /// `stat` has the state after the thread's name, which may hold any byte. `schedstat` begins
    /// with the nanoseconds on a processor, and those in the run queue.
    fn parse(stat: &[u8], schedstat: &[u8]) -> Self {
        let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
        let schedstat = String::from_utf8_lossy(schedstat);
        let mut seconds = schedstat
            .split_whitespace()
            .map(|field| field.parse().unwrap_or(0.0) / 1e9);
        Self {
            ran: seconds.next().unwrap_or(0.0),
            waited: seconds.next().unwrap_or(0.0),
            state: if after_name.starts_with(b" R") {
                State::Runnable
            } else {
                State::Asleep
            },
        }
    }
}

impl Account {
    fn new(cores: f64) -> Self {
        Self {
            cores,
            unclaimed: 0.0,
            waited: 0.0,
        }
    }

    fn add(&mut self, interval: Interval) {
        // A program can run ahead of its quota for part of a period, so this can fall below zero.
        self.unclaimed += self.cores * interval.length;
        let due = interval.wanted.min(self.unclaimed.max(interval.cpu_time));
        // Alone, the missing CPU time would have taken this long.
        self.waited += (due - interval.cpu_time) / interval.parallelism.max(1.0).min(self.cores);
        let kept = self.cores * MAX_COUNT_DELAY.as_secs_f64() * f64::from(interval.ends_runnable);
        self.unclaimed = (self.unclaimed - due).min(kept);
    }
}

/// The id that this container last gave to a process or thread.
fn last_pid() -> i64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let last = load.split_whitespace().next_back();
    last.and_then(|id| id.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wait in milliseconds, after ten rounds of `intervals`. Each of those lasts 25 ms, and
    /// gives the CPU time used and wanted, in milliseconds.
    fn waited(cores: f64, parallelism: f64, intervals: &[(f64, f64)]) -> f64 {
        let mut account = Account::new(cores);
        for (cpu_time, wanted) in intervals.repeat(10) {
            account.add(Interval {
                length: 0.025,
                cpu_time: cpu_time / 1000.0,
                wanted: wanted / 1000.0,
                parallelism,
                ends_runnable: true,
            });
        }
        (account.waited * 1000.0).round()
    }

    #[test]
    fn a_thread_that_gets_a_fifth_of_a_core_waits_the_rest() {
        assert_eq!(waited(1.0, 1.0, &[(5.0, 25.0)]), 200.0);
        assert_eq!(waited(4.0, 1.0, &[(5.0, 25.0)]), 200.0);
    }

    #[test]
    fn a_wait_that_is_counted_late_is_counted_whole() {
        assert_eq!(waited(1.0, 1.0, &[(0.0, 0.0), (10.0, 50.0)]), 400.0);
    }

    #[test]
    fn threads_that_wait_together_wait_once() {
        assert_eq!(waited(2.0, 2.0, &[(10.0, 50.0)]), 200.0);
        assert_eq!(waited(1.0, 8.0, &[(5.0, 200.0)]), 200.0);
    }

    #[test]
    fn a_program_is_not_excused_for_its_own_threads_or_its_quota() {
        let burst_then_throttled = [(50.0, 200.0), (50.0, 200.0), (0.0, 200.0), (0.0, 200.0)];
        assert_eq!(waited(1.0, 8.0, &burst_then_throttled), 0.0);
        let tenth = [(10.0, 25.0), (0.0, 25.0), (0.0, 25.0), (0.0, 25.0)];
        assert_eq!(waited(0.1, 1.0, &tenth), 0.0);
    }

    #[test]
    fn a_threads_name_cannot_pose_as_its_state() {
        let thread = Thread::parse(b"7 (a) R \xff) S 1 7", b"2000000000 500000000 9\n");
        assert_eq!((thread.ran, thread.waited), (2.0, 0.5));
        assert_eq!(thread.state, State::Asleep);
        assert_eq!(Thread::parse(b"7 (a) R 1 7", b"").state, State::Runnable);
    }
}
