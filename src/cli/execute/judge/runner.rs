//! Judges one submission. That takes one call, and more where other tools would be less strict.

use std::{cell::Cell, ops::ControlFlow};

use anyhow::{Result, anyhow};
use glovebox_client::{Status, pb, reason};
use glovebox_package::{
    Judgement, MEASURING_SECONDS, Package, Requests, Runnable, Submission, Verdict,
};

use super::{calls::Caller, progress::Progress};
use crate::cli::messages::explain;

/// After this many cases have been too slow, a submission whose label is settled is
/// not run further. Every such case costs more than the whole time limit.
const ENOUGH_TIMEOUTS: usize = 2;

pub struct Runner<'a> {
    caller: &'a Caller,
    package: &'a Package,
    progress: &'a Progress,
    all_cases: bool,
    validator_attempt: Cell<usize>,
}

pub struct Judged {
    pub judgement: Judgement,
    /// What it needed beyond the usual compiler flags and limits.
    pub concessions: Vec<String>,
    /// Whether it fits its label only if the safety margin is the time limit.
    pub needs_extra_time: bool,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// The times of the cases that bound the time limit.
    Measure,
    /// The verdict under this time limit.
    Judge(f64),
}

/// What one call is made with.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    submission: &'a Submission,
    program: &'a Runnable,
    goal: Goal,
    /// Which of the compiler's fallbacks to use. The first attempt has none.
    fallback: usize,
    output_limit: Option<u64>,
    memory_limit: Option<u64>,
    extra_time: bool,
}

impl<'a> Runner<'a> {
    pub fn new(
        caller: &'a Caller,
        package: &'a Package,
        progress: &'a Progress,
        all_cases: bool,
    ) -> Self {
        Self {
            caller,
            package,
            progress,
            all_cases,
            validator_attempt: Cell::new(0),
        }
    }

    pub async fn run(
        &self,
        submission: &Submission,
        program: &Runnable,
        goal: Goal,
    ) -> Result<Judged> {
        let label = &submission.label;
        let misfits = |judgement: &Judgement| label.fault(judgement).is_some();
        let mut attempt = Attempt {
            submission,
            program,
            goal,
            fallback: 0,
            output_limit: None,
            memory_limit: None,
            extra_time: false,
        };
        let (mut judgement, mut concessions) = (self.call(attempt).await?, Vec::new());

        // If no fallback helps, the first error is the one to show.
        while judgement.verdict() == Verdict::CompileError
            && misfits(&judgement)
            && let Some(flags) = program.fallback(attempt.fallback + 1)
        {
            attempt.fallback += 1;
            let again = self.call(attempt).await?;
            if again.verdict() != Verdict::CompileError {
                judgement = again;
                concessions.push(format!("it compiles only with {flags}"));
            }
        }
        if judgement.has_case(pb::Verdict::OutputLimit)
            && misfits(&judgement)
            && let Some(larger) = self.requests().larger_output_limit()
        {
            attempt.output_limit = Some(larger);
            let again = self.call(attempt).await?;
            if !misfits(&again) {
                judgement = again;
                concessions
                    .push("it needs an output limit above the default; set `limits.output`".into());
            }
        }
        if label.name == "run_time_error"
            && misfits(&judgement)
            && let Some(smaller) = self.requests().smaller_memory_limit()
        {
            attempt.memory_limit = Some(smaller);
            let again = self.call(attempt).await?;
            if !misfits(&again) {
                judgement = again;
                concessions.push("it fits only with 1 GiB of memory; set `limits.memory`".into());
            }
        }
        let mut cases = judgement.cases.iter();
        attempt.extra_time = label.allows_extra_time()
            && misfits(&judgement)
            && cases.any(|it| it.cause == pb::Verdict::TimeLimit && !it.timed_out);
        Ok(Judged {
            needs_extra_time: attempt.extra_time && !misfits(&self.call(attempt).await?),
            judgement,
            concessions,
        })
    }

    /// Makes one call, and repeats it while the validator has a fallback to compile with.
    async fn call(&self, attempt: Attempt<'_>) -> Result<Judgement> {
        let validators = || self.package.validator.iter().chain(&self.package.grader);
        let mut first_error = None;
        loop {
            let next = self.validator_attempt.get() + 1;
            let error = match self.call_once(attempt).await {
                Ok(judgement) => return Ok(judgement),
                Err(error) => error,
            };
            if error.downcast_ref::<Status>().and_then(reason).as_deref() != Some("CHECKER_FAILED")
            {
                return Err(anyhow!("{}: {}", attempt.submission.path, explain(&error)));
            }
            let error = first_error.get_or_insert(error);
            if !validators().any(|it| it.program.fallback(next).is_some()) {
                let paths: Vec<_> = validators().map(|it| it.path.as_str()).collect();
                return Err(anyhow!("{}: {}", paths.join(" or "), explain(error)));
            }
            self.validator_attempt.update(|it| it.max(next));
        }
    }

    async fn call_once(&self, attempt: Attempt<'_>) -> Result<Judgement> {
        let Submission { path, label, .. } = attempt.submission;
        let (requests, batch) = (self.requests(), self.batch(attempt));
        let names: Vec<String> = batch.cases.iter().map(|it| it.name.clone()).collect();
        let may_stop = !self.all_cases && !self.package.is_scoring() && label.needs_every_case();
        let enough = match attempt.goal {
            Goal::Measure => 1,
            Goal::Judge(_) => ENOUGH_TIMEOUTS,
        };
        let (mut judgement, mut timeouts) = (requests.empty_judgement(), 0);
        self.progress.working_on(path, "compiling");
        let take = |event| {
            let count = judgement.cases.len();
            judgement.record(event, &names);
            let Some(case) = judgement.cases.get(count) else {
                return ControlFlow::Continue(());
            };
            self.progress.working_on(path, &case.name);
            timeouts += usize::from(case.cause == pb::Verdict::TimeLimit);
            let is_settled = may_stop && timeouts >= enough && label.has_seen_enough(&judgement);
            if case.cause == pb::Verdict::JudgeError || (is_settled && count + 1 < names.len()) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        self.caller.call(batch, requests.files(), take).await?;
        Ok(judgement)
    }

    fn batch(&self, attempt: Attempt<'_>) -> pb::ExecuteBatchRequest {
        let (requests, label) = (self.requests(), &attempt.submission.label);
        let margin = self.package.timing.margin;
        let (limit, kill) = match attempt.goal {
            Goal::Measure => (MEASURING_SECONDS, MEASURING_SECONDS),
            Goal::Judge(seconds) if attempt.extra_time => (seconds * margin, seconds * margin),
            Goal::Judge(seconds) => (seconds, seconds * margin),
        };
        let mut batch = requests.batch(attempt.program, attempt.fallback, limit, kill);
        if let Some(larger) = attempt.output_limit {
            batch.limits.get_or_insert_default().output_bytes = Some(larger);
        }
        if let Some(smaller) = attempt.memory_limit {
            batch.limits.get_or_insert_default().memory_bytes = Some(smaller);
        }
        if self.all_cases || label.needs_every_case() {
            requests.run_every_case(&mut batch);
        }
        let counts = |case: &pb::Case| label.bounds_time_limit(&case.name);
        if matches!(attempt.goal, Goal::Measure) && !batch.cases.iter().all(counts) {
            batch.cases.retain(counts);
            batch.cases.iter_mut().for_each(|it| it.group.clear());
            (batch.groups, batch.grader) = (Vec::new(), None);
        }
        batch
    }

    fn requests(&self) -> Requests<'a> {
        Requests {
            package: self.package,
            validator_attempt: self.validator_attempt.get(),
        }
    }
}
