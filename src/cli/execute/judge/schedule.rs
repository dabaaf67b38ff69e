//! Judges the submissions, several at once, and works out the time limit on the way.
//!
//! Those that the limit must leave room for go first. The others start as soon as a core is free,
//! under the limit as it is known so far. That only grows, so a judgement still holds in the end
//! unless a case was too slow. Only then is the submission judged again.

use std::{cell::Cell, num::NonZeroUsize};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use glovebox_client::pb;
use glovebox_package::{Package, Program, Runnable, Submission, TimeLimit};

use super::{
    progress::Progress,
    runner::{Goal, Judged, Runner},
};

pub struct Schedule<'a> {
    runner: &'a Runner<'a>,
    package: &'a Package,
    progress: &'a Progress,
    /// The CPU time of the slowest case so far that the limit must leave room for.
    slowest: Cell<Option<f64>>,
    /// How many submissions are still to be measured.
    unmeasured: Cell<usize>,
}

#[derive(Clone, Copy)]
struct Job<'a> {
    /// Its place among the submissions to report. A reference has none.
    index: Option<usize>,
    submission: &'a Submission,
    program: &'a Runnable,
}

/// What came of a submission's first turn.
enum Tried {
    Final(Judged),
    /// It was too slow for a limit of this many seconds, which may have grown since.
    TooSlow(f64, Judged),
    /// It was run on only some of the cases.
    Measured,
}

impl<'a> Schedule<'a> {
    pub fn new(runner: &'a Runner, package: &'a Package, progress: &'a Progress) -> Self {
        Self {
            runner,
            package,
            progress,
            slowest: Cell::new(None),
            unmeasured: Cell::new(0),
        }
    }

    /// The time limit, and the outcome of each of the package's submissions that could be run.
    pub async fn run(self, jobs: NonZeroUsize) -> Result<(TimeLimit, Vec<Option<Judged>>)> {
        let mut queue = self.jobs();
        // A slow submission that started last would leave the other cores idle.
        queue.sort_by_key(|job| {
            (
                !self.is_measured(job),
                !job.submission.label.requires_timeout(),
            )
        });
        self.unmeasured
            .set(queue.iter().filter(|job| self.is_measured(job)).count());
        let first =
            stream::iter(queue).map(async |job| anyhow::Ok((job, self.first_turn(job).await?)));
        let first: Vec<_> = first.buffer_unordered(jobs.get()).try_collect().await?;

        let limit = self.package.timing.limit(self.slowest.get());
        let settle = async |(job, tried): (Job<'a>, Tried)| {
            let judged = match tried {
                Tried::Final(judged) => judged,
                Tried::TooSlow(seconds, judged) if seconds == limit.seconds => {
                    self.announce(job, judged)
                }
                Tried::TooSlow(..) | Tried::Measured => {
                    self.announce(job, self.judge(job, Goal::Judge(limit.seconds)).await?)
                }
            };
            anyhow::Ok((job.index, judged))
        };
        let mut settled = stream::iter(first).map(settle).buffer_unordered(jobs.get());
        let mut all: Vec<_> = self.package.submissions.iter().map(|_| None).collect();
        while let Some((index, judged)) = settled.try_next().await? {
            if let Some(index) = index {
                all[index] = Some(judged);
            }
        }
        Ok((limit, all))
    }

    fn jobs(&self) -> Vec<Job<'a>> {
        let reported = self.package.submissions.iter().enumerate();
        let reported = reported.map(|(index, it)| (Some(index), it));
        let references = self.package.references.iter().map(|it| (None, it));
        let job = |(index, submission): (_, &'a Submission)| match &submission.program {
            Program::Runnable(program) => Some(Job {
                index,
                submission,
                program,
            }),
            Program::Absent(_) => None,
        };
        references.chain(reported).filter_map(job).collect()
    }

    fn is_measured(&self, job: &Job) -> bool {
        let bounds = |case| job.submission.label.bounds_time_limit(case);
        self.package.timing.stated.is_none()
            && (job.index.is_none() || self.package.judges_its_own)
            && self.package.case_names().any(bounds)
    }

    async fn first_turn(&self, job: Job<'a>) -> Result<Tried> {
        let label = &job.submission.label;
        if self.is_measured(&job) {
            let judged = self.judge(job, Goal::Measure).await?;
            let times = [self.slowest.get(), label.slowest_bound(&judged.judgement)];
            self.slowest
                .set(times.into_iter().flatten().reduce(f64::max));
            self.unmeasured.update(|it| it - 1);
            let ran_all = self
                .package
                .case_names()
                .all(|it| label.bounds_time_limit(it));
            if job.index.is_some() && !ran_all {
                return Ok(Tried::Measured);
            }
            return Ok(Tried::Final(self.announce(job, judged)));
        }
        let may_grow = self.unmeasured.get() > 0;
        let slowest = self.slowest.get().or(may_grow.then_some(0.0));
        let seconds = self.package.timing.limit(slowest).seconds;
        let judged = self.judge(job, Goal::Judge(seconds)).await?;
        if may_grow && judged.judgement.has_case(pb::Verdict::TimeLimit) {
            return Ok(Tried::TooSlow(seconds, judged));
        }
        Ok(Tried::Final(self.announce(job, judged)))
    }

    async fn judge(&self, job: Job<'a>, goal: Goal) -> Result<Judged> {
        self.runner.run(job.submission, job.program, goal).await
    }

    fn announce(&self, job: Job, judged: Judged) -> Judged {
        let time = judged
            .judgement
            .cpu_seconds()
            .map(|it| format!(", {it:.2} s"));
        let purpose = job.index.map_or(", for the time limit", |_| "");
        let outcome = format!(
            "{}{}{purpose}",
            judged.judgement.verdict(),
            time.unwrap_or_default()
        );
        self.progress.finished(&job.submission.path, &outcome);
        judged
    }
}
