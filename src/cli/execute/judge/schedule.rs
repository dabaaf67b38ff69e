//! Judges the submissions, several at once, and works out the time limit on the way.
//!
//! Those that the limit must leave room for go first. The others start as soon as a core is free,
//! under the limit as it is known so far. That only grows, so a judgement still holds in the end
//! unless a case was too slow. Only then is the submission judged again.

use std::{cell::Cell, num::NonZeroUsize, ops::ControlFlow};

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use glovebox_client::{Status, pb, reason};
use glovebox_package::{
    Judgement, MEASURING_SECONDS, Package, Program, Requests, Runnable, Submission, TimeLimit,
    Verdict,
};

use super::{calls::Caller, progress::Progress};
use crate::cli::messages::explain;

/// After this many cases have been killed for their time, a submission whose label is settled is
/// not run further. Every such case costs more than the whole time limit.
const ENOUGH_TIMEOUTS: usize = 2;

pub struct Schedule<'a> {
    caller: &'a Caller,
    package: &'a Package,
    progress: Progress,
    all_cases: bool,
    validator_attempt: Cell<usize>,
    /// The CPU time of the slowest case so far that the limit must leave room for.
    slowest: Cell<Option<f64>>,
    /// How many submissions are still to be measured.
    unmeasured: Cell<usize>,
}

pub struct Judged {
    pub judgement: Judgement,
    /// The flags without which it does not compile.
    pub fallback: Option<&'static str>,
    /// Whether it fits its label only if the safety margin is the time limit.
    pub needs_extra_time: bool,
}

#[derive(Clone, Copy)]
struct Job<'a> {
    /// Its place among the submissions to report. A reference has none.
    index: Option<usize>,
    submission: &'a Submission,
    program: &'a Runnable,
}

#[derive(Clone, Copy)]
enum Goal {
    /// The times of the cases that bound the time limit.
    Measure,
    /// The verdict under this limit.
    Judge(f64),
    /// The verdict if the safety margin of this limit were the limit.
    ExtraTime(f64),
}

impl<'a> Schedule<'a> {
    pub fn new(
        caller: &'a Caller,
        package: &'a Package,
        progress: Progress,
        all_cases: bool,
    ) -> Self {
        Self {
            caller,
            package,
            progress,
            all_cases,
            validator_attempt: Cell::new(0),
            slowest: Cell::new(None),
            unmeasured: Cell::new(0),
        }
    }

    /// The time limit, and the outcome of each of the package's submissions that could be run.
    pub async fn run(self, jobs: NonZeroUsize) -> Result<(TimeLimit, Vec<Option<Judged>>)> {
        let mut queue = self.jobs();
        queue.sort_by_key(|job| !self.is_measured(job));
        self.unmeasured
            .set(queue.iter().filter(|job| self.is_measured(job)).count());
        let first = stream::iter(queue).map(|job| self.first_try(job));
        let first: Vec<_> = first.buffer_unordered(jobs.get()).try_collect().await?;

        let limit = self.package.timing.limit(self.slowest.get());
        let settle = async |(job, judged): (Job<'a>, Option<Judged>)| {
            let judged = match judged {
                Some(judged) => judged,
                None => self.judge(job, limit.seconds).await?,
            };
            anyhow::Ok((job.index, judged))
        };
        let holds = |judged: &Judged, seconds: f64| {
            seconds == limit.seconds || !was_too_slow(&judged.judgement)
        };
        let mut rest = Vec::new();
        for (job, tried) in first.into_iter().filter(|(job, _)| job.index.is_some()) {
            rest.push((
                job,
                match tried {
                    Tried::Final(judged) => Some(judged),
                    Tried::Under(seconds, judged) if holds(&judged, seconds) => {
                        self.announce(job, &judged.judgement);
                        Some(judged)
                    }
                    Tried::Under(..) | Tried::Measured => None,
                },
            ));
        }
        let mut settled = stream::iter(rest).map(settle).buffer_unordered(jobs.get());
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

    async fn first_try(&self, job: Job<'a>) -> Result<(Job<'a>, Tried)> {
        let (label, timing) = (&job.submission.label, &self.package.timing);
        if self.is_measured(&job) {
            let judged = self.compile_and_run(job, Goal::Measure).await?;
            let times = [self.slowest.get(), label.slowest_bound(&judged.judgement)];
            self.slowest
                .set(times.into_iter().flatten().reduce(f64::max));
            self.unmeasured.update(|it| it - 1);
            let ran_all = self
                .package
                .case_names()
                .all(|it| label.bounds_time_limit(it));
            if job.index.is_some() && !ran_all {
                return Ok((job, Tried::Measured));
            }
            self.announce(job, &judged.judgement);
            return Ok((job, Tried::Final(judged)));
        }
        if self.unmeasured.get() == 0 {
            let seconds = timing.limit(self.slowest.get()).seconds;
            return Ok((job, Tried::Final(self.judge(job, seconds).await?)));
        }
        let seconds = timing.limit(self.slowest.get().or(Some(0.0))).seconds;
        Ok((
            job,
            Tried::Under(seconds, self.judge_quietly(job, seconds).await?),
        ))
    }

    async fn judge(&self, job: Job<'a>, seconds: f64) -> Result<Judged> {
        let judged = self.judge_quietly(job, seconds).await?;
        self.announce(job, &judged.judgement);
        Ok(judged)
    }

    async fn judge_quietly(&self, job: Job<'a>, seconds: f64) -> Result<Judged> {
        let label = &job.submission.label;
        let mut judged = self.compile_and_run(job, Goal::Judge(seconds)).await?;
        let mut cases = judged.judgement.cases.iter();
        if label.allows_extra_time()
            && label.fault(&judged.judgement).is_some()
            && cases.any(|it| it.cause == pb::Verdict::TimeLimit && !it.timed_out)
        {
            let again = self.compile_and_run(job, Goal::ExtraTime(seconds)).await?;
            judged.needs_extra_time = label.fault(&again.judgement).is_none();
        }
        Ok(judged)
    }

    /// Tries the compiler's fallbacks in turn. If none helps, the first error is the one to show.
    async fn compile_and_run(&self, job: Job<'a>, goal: Goal) -> Result<Judged> {
        let mut judged = Judged {
            judgement: self.call(job, 0, goal).await?,
            fallback: None,
            needs_extra_time: false,
        };
        let fails = |judgement: &Judgement| judgement.verdict() == Verdict::CompileError;
        let mut attempt = 1;
        while fails(&judged.judgement)
            && !job.submission.label.allows_compile_error()
            && let Some(flags) = job.program.fallback(attempt)
        {
            let judgement = self.call(job, attempt, goal).await?;
            if !fails(&judgement) {
                (judged.judgement, judged.fallback) = (judgement, Some(flags));
            }
            attempt += 1;
        }
        Ok(judged)
    }

    /// Makes one call, and repeats it while the validator has a fallback to compile with.
    async fn call(&self, job: Job<'a>, attempt: usize, goal: Goal) -> Result<Judgement> {
        let validators = || self.package.validator.iter().chain(&self.package.grader);
        let mut first_error = None;
        loop {
            let validator_attempt = self.validator_attempt.get();
            let error = match self.call_once(job, attempt, goal).await {
                Ok(judgement) => return Ok(judgement),
                Err(error) => error,
            };
            if error.downcast_ref::<Status>().and_then(reason).as_deref() != Some("CHECKER_FAILED")
            {
                return Err(anyhow!("{}: {}", job.submission.path, explain(&error)));
            }
            let error = first_error.get_or_insert(error);
            let next = validator_attempt + 1;
            if !validators().any(|it| it.program.fallback(next).is_some()) {
                let paths: Vec<_> = validators().map(|it| it.path.as_str()).collect();
                return Err(anyhow!("{}: {}", paths.join(" or "), explain(error)));
            }
            self.validator_attempt.update(|it| it.max(next));
        }
    }

    async fn call_once(&self, job: Job<'a>, attempt: usize, goal: Goal) -> Result<Judgement> {
        let Submission { path, label, .. } = job.submission;
        let requests = Requests {
            package: self.package,
            validator_attempt: self.validator_attempt.get(),
        };
        let margin = self.package.timing.margin;
        let (limit, kill) = match goal {
            Goal::Measure => (MEASURING_SECONDS, MEASURING_SECONDS),
            Goal::Judge(seconds) => (seconds, seconds * margin),
            Goal::ExtraTime(seconds) => (seconds * margin, seconds * margin),
        };
        let mut batch = requests.batch(job.program, attempt, limit, kill);
        if self.all_cases || label.needs_every_case() {
            requests.run_every_case(&mut batch);
        }
        let is_measuring = matches!(goal, Goal::Measure);
        if is_measuring
            && !batch
                .cases
                .iter()
                .all(|it| label.bounds_time_limit(&it.name))
        {
            batch.cases.retain(|it| label.bounds_time_limit(&it.name));
            batch.cases.iter_mut().for_each(|it| it.group.clear());
            (batch.groups, batch.grader) = (Vec::new(), None);
        }
        let names: Vec<String> = batch.cases.iter().map(|it| it.name.clone()).collect();
        let may_stop = !self.all_cases && !self.package.is_scoring() && label.needs_every_case();
        let enough = if is_measuring { 1 } else { ENOUGH_TIMEOUTS };
        let (mut judgement, mut timeouts) = (requests.empty_judgement(), 0);
        self.progress.working_on(path, "compiling");
        let take = |event| {
            let count = judgement.cases.len();
            judgement.record(event, &names);
            let Some(case) = judgement.cases.get(count) else {
                return ControlFlow::Continue(());
            };
            self.progress.working_on(path, &case.name);
            timeouts += usize::from(case.timed_out);
            let is_settled = may_stop && timeouts >= enough && label.has_seen_enough(&judgement);
            if case.cause == pb::Verdict::JudgeError || (is_settled && count + 1 < names.len()) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        self.caller.call(batch, requests.files(), take).await?;
        Ok(judgement)
    }

    fn announce(&self, job: Job, judgement: &Judgement) {
        let time = judgement.cpu_seconds().map(|it| format!(", {it:.2} s"));
        let outcome = format!("{}{}", judgement.verdict(), time.unwrap_or_default());
        self.progress.finished(&job.submission.path, &outcome);
    }
}

/// What came of a submission before the time limit was certain.
enum Tried {
    Final(Judged),
    /// It was judged under a limit of this many seconds, which may have grown since.
    Under(f64, Judged),
    /// It was run on only some of the cases.
    Measured,
}

fn was_too_slow(judgement: &Judgement) -> bool {
    judgement
        .cases
        .iter()
        .any(|it| it.cause == pb::Verdict::TimeLimit)
}
