//! A run's wall clock. It stands still while the client is behind, and while the program waits for
//! a processor, so that neither the client nor the neighbours decide a verdict.

use std::time::Duration;

use tokio::time::Instant;

/// Only the supervisor sees the wait, and it may lie. So it is believed up to this many times the
/// limit, and for no longer than `MAX_EXTENSION`.
const MAX_SLOWDOWN: u32 = 100;
const MAX_EXTENSION: Duration = Duration::from_secs(3600);
/// Questions to the supervisor are at least this far apart.
const MIN_EXTENSION: Duration = Duration::from_millis(10);
/// How long a supervisor has to answer, or to report once it is told to stop.
const GRACE: Duration = Duration::from_secs(3);

pub struct WallClock {
    limit: Duration,
    /// When the run began, moved later by each wait for the client.
    start: Instant,
    alarm: Instant,
    /// The time at which the supervisor was asked, until it answers.
    asked_at: Option<Duration>,
}

impl WallClock {
    pub fn start(limit: Duration) -> Self {
        let start = Instant::now();
        Self {
            limit,
            start,
            alarm: start + limit,
            asked_at: None,
        }
    }

    /// Includes time spent waiting for a processor, but not time spent waiting for the client.
    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// When the limit may have been reached, or the supervisor's answer is overdue.
    pub fn alarm(&self) -> Instant {
        self.alarm
    }

    pub fn exclude(&mut self, pause: Duration) {
        self.start += pause;
        self.alarm += pause;
    }

    /// At the alarm: whether to ask the supervisor for its times. If not, the time is up.
    pub fn may_ask(&mut self) -> bool {
        let unanswered = self.asked_at.replace(self.elapsed()).is_some();
        self.allow_grace();
        !unanswered && self.elapsed() < longest_run(self.limit)
    }

    /// Takes the supervisor's answer: how long the program has `run`, and how much of that it
    /// `waited` for a processor. Returns whether the run may go on.
    pub fn extend(&mut self, run: Duration, waited: Duration) -> bool {
        let Some(asked_at) = self.asked_at.take() else {
            return false;
        };
        let left = self
            .limit
            .saturating_sub(run.min(asked_at).saturating_sub(waited));
        let latest = self.start + longest_run(self.limit);
        self.alarm = latest.min(Instant::now() + left.max(MIN_EXTENSION));
        !left.is_zero()
    }

    /// Sets the alarm for when the supervisor should have obeyed.
    pub fn allow_grace(&mut self) {
        self.alarm = Instant::now() + GRACE;
    }
}

/// How long a run with this wall time `limit` may last in all, however busy the machine is.
pub fn longest_run(limit: Duration) -> Duration {
    (limit * MAX_SLOWDOWN).min(limit + MAX_EXTENSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a run with a limit of two seconds lasts, if `answer` gives the supervisor's times.
    async fn lasts(answer: impl Fn(Duration) -> Option<(Duration, Duration)>) -> f64 {
        let mut clock = WallClock::start(Duration::from_secs(2));
        loop {
            tokio::time::sleep_until(clock.alarm()).await;
            let goes_on = clock.may_ask()
                && answer(clock.elapsed()).is_none_or(|(run, waited)| clock.extend(run, waited));
            if !goes_on {
                return (clock.elapsed().as_secs_f64() * 10.0).round() / 10.0;
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_wait_for_a_processor_is_added() {
        assert_eq!(lasts(|run| Some((run, Duration::ZERO))).await, 2.0);
        assert_eq!(lasts(|run| Some((run, run * 3 / 4))).await, 8.0);
        let late_start = Duration::from_millis(500);
        assert_eq!(
            lasts(|run| Some((run - late_start, Duration::ZERO))).await,
            2.5
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_supervisor_that_lies_or_says_nothing_gains_a_bounded_time() {
        assert_eq!(
            lasts(|_| Some((Duration::ZERO, Duration::MAX))).await,
            200.0
        );
        assert_eq!(lasts(|_| None).await, 5.0);
    }
}
