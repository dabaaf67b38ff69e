//! Runs a solution and its interactor together, and passes each one's stdout to the other's stdin.
//!
//! The interactor does not see the end of its input before the solution has ended, so it is known
//! which of them ended first. Neither is ever hurt by writing to a side that has gone.

use std::time::Duration;

use glovebox_supervisor::message::Activity;
use tokio::time::{Instant, sleep_until};

use super::Convention;
use crate::job::{
    JobError, Outcome, Process, RunResult,
    clock::longest_run,
    output::{Captured, Output},
    process::Progress,
    result::Cutoff,
};

/// How often the interactor is asked how busy it has been.
const TICK: Duration = Duration::from_millis(50);
/// The most that passing one message on is taken to last.
const MAX_RELAY_TIME: Duration = Duration::from_millis(10);
/// How long an interactor may go on after the solution has failed. It may have much left to read.
const GRACE: Duration = Duration::from_secs(3);

/// How one side ended. The interactor's stdout is not kept.
pub type Ended = (RunResult, Captured);

pub struct Ending {
    pub solution: Ended,
    pub interactor: Ended,
    /// Whether the interactor ended without learning that the solution had.
    pub interactor_first: bool,
    /// Whether the interactor was stopped, after the solution had failed.
    pub interactor_stopped: bool,
}

struct Side<'a> {
    process: Process<'a>,
    output: Captured,
    result: Option<RunResult>,
}

pub struct Dialogue<'a> {
    solution: Side<'a>,
    interactor: Side<'a>,
    convention: Convention,
    /// When the solution last wrote, unless the interactor has written since.
    asked_at: Option<Instant>,
    /// Whether the interactor was the last to write.
    has_answered: bool,
    /// How much more may be taken off the solution's wall time.
    allowance: Duration,
    /// The interactor's, at its last report.
    activity: Activity,
    awaits_activity: bool,
    last_tick: Instant,
    interactor_saw_the_end: bool,
    /// When a solution that has been rejected is stopped.
    stop_at: Option<Instant>,
    /// When an interactor is stopped whose solution has failed.
    give_up_at: Option<Instant>,
    gave_up: bool,
}

impl<'a> Dialogue<'a> {
    /// Both must have an [open](crate::job::Input::open) input. `wall_time` is the solution's limit.
    pub fn new(
        solution: Process<'a>,
        interactor: Process<'a>,
        convention: Convention,
        wall_time: Duration,
    ) -> Self {
        let side = |process| Side {
            process,
            output: Captured::default(),
            result: None,
        };
        Self {
            solution: side(solution),
            interactor: side(interactor),
            convention,
            asked_at: None,
            has_answered: false,
            allowance: longest_run(wall_time),
            activity: Activity::default(),
            awaits_activity: false,
            last_tick: Instant::now(),
            interactor_saw_the_end: false,
            stop_at: None,
            give_up_at: None,
            gave_up: false,
        }
    }

    pub async fn run(mut self) -> Result<Ending, JobError> {
        loop {
            let next_tick = self.last_tick + TICK;
            let Self {
                solution,
                interactor,
                ..
            } = &mut self;
            if let (Some(first), Some(second)) = (&solution.result, &interactor.result) {
                return Ok(Ending {
                    solution: (first.clone(), std::mem::take(&mut solution.output)),
                    interactor: (second.clone(), std::mem::take(&mut interactor.output)),
                    interactor_first: !self.interactor_saw_the_end,
                    interactor_stopped: self.gave_up,
                });
            }
            tokio::select! {
                () = sleep_until(next_tick) => self.tick(),
                wakeup = solution.process.wait(), if solution.result.is_none() => {
                    let progress = solution.process.handle(wakeup).await?;
                    self.on_solution(progress);
                }
                wakeup = interactor.process.wait(), if interactor.result.is_none() => {
                    let progress = interactor.process.handle(wakeup).await?;
                    self.on_interactor(progress);
                }
            }
        }
    }

    fn tick(&mut self) {
        let since = std::mem::replace(&mut self.last_tick, Instant::now());
        if self.solution.result.is_none() {
            // The solution must not be able to use up the interactor's time.
            self.interactor.process.exclude(self.last_tick - since);
        }
        let has_reported =
            self.interactor.result.is_none() && !std::mem::replace(&mut self.awaits_activity, true);
        if has_reported {
            self.interactor.process.ask_activity();
        }
        if self.stop_at.is_some_and(|time| time <= self.last_tick) && self.solution.result.is_none()
        {
            self.solution.process.stop(Cutoff::Unheard);
        }
        // While the machine keeps it waiting, an answer may be on its way that moves the time on.
        if has_reported && self.give_up_at.is_some_and(|time| time <= self.last_tick) {
            self.gave_up = true;
            self.interactor.process.stop(Cutoff::Unheard);
        }
    }

    fn on_solution(&mut self, progress: Progress) {
        match progress {
            Progress::Output(outputs) => {
                for output in outputs {
                    if let Output::Stdout(bytes) = &output {
                        self.interactor.process.input().write(bytes);
                        self.asked_at.get_or_insert_with(Instant::now);
                        self.has_answered = false;
                    }
                    self.solution.output.add(output);
                }
            }
            Progress::Ended(mut result) => {
                if let Some(usage) = &mut result.usage {
                    // What was allowed for is an estimate, and a generous one.
                    usage.wall_time = usage.wall_time.max(usage.cpu_time);
                }
                // A solution may crash on the interactor's last word, such as "-1", faster than the
                // interactor exits. The end is held back until the interactor waits for more.
                // The same goes for a flood, which a pipe would have held up.
                let is_flood = result.outcome == Outcome::OutputLimit;
                let may_be_rejected = is_flood || (self.has_answered && !result.succeeded());
                self.give_up_at = (!result.succeeded()).then(|| Instant::now() + GRACE);
                self.solution.result = Some(*result);
                if self.interactor.result.is_none() && !may_be_rejected {
                    self.end_interactors_input();
                }
            }
            Progress::Activity(_) | Progress::None => {}
        }
    }

    fn on_interactor(&mut self, progress: Progress) {
        match progress {
            Progress::Output(outputs) => {
                for output in outputs {
                    let Output::Stdout(bytes) = &output else {
                        self.interactor.output.add(output);
                        continue;
                    };
                    self.solution.process.input().write(bytes);
                    self.has_answered = true;
                    if let Some(asked_at) = self.asked_at.take() {
                        // The way to the solution and back takes as long as this did.
                        self.allow(asked_at.elapsed().min(2 * MAX_RELAY_TIME) * 2);
                    }
                }
            }
            Progress::Activity(activity) => self.on_activity(activity),
            Progress::Ended(result) => {
                self.solution.process.input().close();
                if !self
                    .convention
                    .may_accept(result.exit_code, &self.interactor.output.stderr)
                {
                    // One that ends by itself leaves a container that can be used again.
                    self.stop_at = Some(Instant::now() + TICK);
                }
                self.interactor.result = Some(*result);
            }
            Progress::None => {}
        }
    }

    fn on_activity(&mut self, now: Activity) {
        self.awaits_activity = false;
        let before = std::mem::replace(&mut self.activity, now);
        let waited = now.cpu_wait_time.saturating_sub(before.cpu_wait_time);
        let busy = waited.saturating_add(now.cpu_time.saturating_sub(before.cpu_time));
        self.allow(busy);
        if now.closed_stdout && !before.closed_stdout {
            self.solution.process.input().close();
            self.has_answered = true;
        }
        if self.solution.result.is_some() && busy < TICK / 50 {
            self.end_interactors_input();
        }
        if let Some(time) = &mut self.give_up_at {
            *time += waited.min(GRACE);
        }
    }

    fn end_interactors_input(&mut self) {
        self.interactor.process.input().close();
        self.interactor_saw_the_end = true;
    }

    /// Takes time that was not the solution's own off its wall time.
    fn allow(&mut self, time: Duration) {
        let time = time.min(self.allowance);
        self.allowance -= time;
        self.solution.process.exclude(time);
    }
}
