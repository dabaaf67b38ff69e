//! Measures the CPU that the container uses while no call waits for a run, for the executor's budget.

use std::time::{Duration, Instant};

use crate::meter::Meter;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
/// Between those, the interval is the time that the container has been quiet, divided by this. An idle
/// session then costs next to nothing, and one that sleeps in order to spin unseen gains little.
const QUIET_PER_INTERVAL: u32 = 4;
/// The kernel hands out a quota in periods of 100 ms, so a shorter sample says little.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(300);
/// Less than this counts as nothing.
const MIN_MILLICORES: u128 = 3;

pub struct Load {
    next_sample: Instant,
    quiet_since: Instant,
    /// When the counter was last read, and what it said.
    last: (Instant, Duration),
    in_background: bool,
    /// The time in the background since the last sample, and the CPU time that was used in it.
    span: Duration,
    used: Duration,
    reported: u32,
}

impl Load {
    pub fn new(meter: &Meter) -> Self {
        Self {
            next_sample: Instant::now(),
            quiet_since: Instant::now(),
            last: (Instant::now(), total(meter)),
            in_background: true,
            span: Duration::ZERO,
            used: Duration::ZERO,
            reported: 0,
        }
    }

    /// When to sample next. With no process and nothing to take back, that is never.
    pub fn next_sample(&self, has_processes: bool) -> Option<Instant> {
        (has_processes || self.reported > 0).then_some(self.next_sample)
    }

    /// Starts afresh, because a run has started.
    pub fn expect_activity(&mut self) {
        self.quiet_since = Instant::now();
        self.next_sample = self.next_sample.min(Instant::now() + SHORTEST_INTERVAL);
    }

    pub fn set_in_background(&mut self, in_background: bool, meter: &Meter) {
        if in_background != self.in_background {
            self.advance(meter);
            self.in_background = in_background;
        }
    }

    /// The load in millicores, if there is news of it.
    pub fn sample(&mut self, meter: &Meter) -> Option<u32> {
        self.advance(meter);
        let mut news = None;
        if self.span >= SHORTEST_SAMPLE {
            let millicores = self.used.as_nanos() * 1000 / self.span.as_nanos();
            let millicores = if millicores < MIN_MILLICORES {
                0
            } else {
                millicores
            };
            let millicores = u32::try_from(millicores).unwrap_or(u32::MAX);
            news = (millicores > 0 || self.reported > 0).then_some(millicores);
            (self.span, self.used, self.reported) = (Duration::ZERO, Duration::ZERO, millicores);
        }
        if self.reported > 0 || !self.in_background {
            self.quiet_since = Instant::now();
        }
        let interval = self.quiet_since.elapsed() / QUIET_PER_INTERVAL;
        self.next_sample = Instant::now() + interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        news
    }

    fn advance(&mut self, meter: &Meter) {
        let now = (Instant::now(), total(meter));
        if self.in_background {
            self.span += now.0 - self.last.0;
            self.used += now.1.saturating_sub(self.last.1);
        }
        // After a long sleep, a process that has just begun to spin must not be averaged away.
        self.span = self.span.min(LONGEST_INTERVAL * 2);
        self.last = now;
    }
}

/// Our own time is included, since a process can keep us busy with its output.
fn total(meter: &Meter) -> Duration {
    meter.cgroup.cpu_time().unwrap_or_else(|| meter.cpu_time())
}
