//! Judges one case: runs the solution, alone or with the interactor, and has its output checked.

use bytes::Bytes;
use glovebox_supervisor::message::Usage;

use super::{
    Batch, Case, Convention, Data,
    convention::{OUTPUT, Pass, Ruling},
    data::DataSource,
    dialogue::Dialogue,
    runner::Runner,
    setup::{Finished, Setup},
};
use crate::job::{Client, Input, JobError, RunResult, Verdict, count_run, error::JudgeFault};

pub struct CaseJudge<'a> {
    pub batch: &'a Batch,
    pub data: DataSource<'a>,
    pub solution: Runner<'a>,
    pub checker: Option<Runner<'a>>,
    pub interactor: Option<Runner<'a>>,
}

/// With several passes, it is of the last.
#[derive(Clone)]
pub struct Judged {
    pub result: RunResult,
    pub stdout: Bytes,
    pub stderr: Bytes,
    pub ruling: Ruling,
    pub passes: u32,
}

/// A ruling, and the pass that is to follow it.
type Decision = (Ruling, Option<Pass>);

impl CaseJudge<'_> {
    pub async fn judge(
        &mut self,
        client: &mut impl Client,
        case: &Case,
    ) -> Result<Judged, JobError> {
        let mut pass = Pass {
            input: case.input.stdin.clone(),
            feedback: Vec::new(),
        };
        let (mut passes, mut usage) = (0, None);
        loop {
            passes += 1;
            let (mut solution, decision) = self.run(client, case, &pass).await?;
            count_run(&self.batch.solution.program.language, &solution.result);
            let stdout = Bytes::from(std::mem::take(&mut solution.output.stdout));
            let (mut ruling, next) = match decision {
                Some(decision) => decision,
                None => self.check(client, case, &pass, stdout.clone()).await?,
            };
            usage = [usage, solution.result.usage]
                .into_iter()
                .flatten()
                .reduce(greater);
            match next {
                Some(next) if passes < self.batch.max_passes => {
                    pass = next;
                    continue;
                }
                Some(_) => {
                    let role = self.interactor.as_ref().map_or("checker", |_| "interactor");
                    let cause = format!("it asked for another pass, and the limit is {passes}");
                    ruling = fault(self.batch, role, case, &cause)?.0;
                }
                None => {}
            }
            return Ok(Judged {
                result: RunResult {
                    usage,
                    ..solution.result
                },
                stdout,
                stderr: solution.output.stderr.into(),
                ruling,
                passes,
            });
        }
    }

    /// There is no decision yet if the solution's stdout is still to be checked.
    async fn run(
        &mut self,
        client: &mut impl Client,
        case: &Case,
        pass: &Pass,
    ) -> Result<(Finished, Option<Decision>), JobError> {
        let mut setup = Setup {
            files: case.input.files.clone(),
            args: case.input.args.clone(),
            ..Setup::default()
        };
        let Some(interactor) = &mut self.interactor else {
            setup.stdin = pass.input.clone();
            let solution = self.solution.run(client, &setup).await?;
            let decision = failure(self.batch, &solution.result);
            return Ok((solution, decision));
        };

        let Batch {
            convention,
            feedback_bytes,
            ..
        } = *self.batch;
        let limits = &self.batch.solution.limits;
        let mut its_setup = convention.setup(&case.input, pass, Data::default(), feedback_bytes);
        if self.checker.is_some() {
            its_setup.wanted = Some((OUTPUT, limits.output_bytes));
        }
        let (mut sandbox, launch) = match self.solution.load(client, &setup).await? {
            Ok(loaded) => loaded,
            Err(result) => return Ok((result.clone().into(), failure(self.batch, &result))),
        };
        let (mut its_sandbox, its_launch) = match interactor.load(client, &its_setup).await? {
            Ok(loaded) => loaded,
            Err(result) => {
                let decision = fault(self.batch, "interactor", case, &result.message)?;
                return Ok((result.into(), Some(decision)));
            }
        };
        let dialogue = Dialogue::new(
            self.solution.process(&mut sandbox, launch, Input::open()),
            interactor.process(&mut its_sandbox, its_launch, Input::open()),
            convention,
            limits.wall_time,
        );
        let ending = dialogue.run().await?;
        let (result, output) = ending.solution;
        let solution = self
            .solution
            .unload(sandbox, &setup, result, output)
            .await?;
        let (result, output) = ending.interactor;
        let judge = interactor
            .unload(its_sandbox, &its_setup, result, output)
            .await?;

        let failure = failure(self.batch, &solution.result);
        if ending.interactor_stopped {
            return Ok((solution, failure));
        }
        let decision = read(self.batch, "interactor", case, &judge)?;
        let decision = match (decision.0.verdict, failure) {
            (Verdict::JudgeError, _) => decision,
            (Verdict::WrongAnswer, _) if ending.interactor_first => decision,
            (_, Some(failure)) => failure,
            (Verdict::Accepted, None) if self.checker.is_some() => {
                let mut files = judge.files.into_iter().flatten();
                let written = files.find(|file| file.path.as_str() == OUTPUT);
                let written = written.map(|file| file.content).unwrap_or_default();
                self.check(client, case, pass, written).await?
            }
            (_, None) => decision,
        };
        Ok((solution, Some(decision)))
    }

    async fn check(
        &mut self,
        client: &mut impl Client,
        case: &Case,
        pass: &Pass,
        output: Bytes,
    ) -> Result<Decision, JobError> {
        let Batch {
            convention,
            feedback_bytes,
            ..
        } = *self.batch;
        if let Some(checker) = &mut self.checker {
            let setup = convention.setup(&case.input, pass, Data::Inline(output), feedback_bytes);
            return read(
                self.batch,
                "checker",
                case,
                &checker.run(client, &setup).await?,
            );
        }
        let Some(expected) = &case.input.expected_stdout else {
            return Ok((Ruling::new(Verdict::Accepted, String::new()), None));
        };
        let expected = self.data.open(expected, client).await?.all().await?;
        let comparison = case.comparison;
        let compare = move || comparison.difference(&expected, &output);
        let difference = tokio::task::spawn_blocking(compare).await;
        let ruling = match difference.expect("comparing does not panic") {
            Some(difference) => Ruling::new(Verdict::WrongAnswer, difference),
            None => Ruling::new(Verdict::Accepted, String::new()),
        };
        Ok((ruling, None))
    }
}

/// The decision on a solution whose run has failed, or was too slow.
fn failure(batch: &Batch, result: &RunResult) -> Option<Decision> {
    let times = result.usage.zip(batch.time_limit);
    let is_slow = times.is_some_and(|(usage, limit)| usage.cpu_time > limit);
    let verdict = is_slow
        .then_some(Verdict::TimeLimit)
        .or(Verdict::of_failed(result))?;
    Some((Ruling::new(verdict, String::new()), None))
}

fn read(
    batch: &Batch,
    role: &'static str,
    case: &Case,
    judge: &Finished,
) -> Result<Decision, JobError> {
    let decision = batch.convention.read(judge);
    decision.or_else(|cause| fault(batch, role, case, &cause))
}

/// A judge's fault is the case's verdict, except in our own convention, where it fails the call.
fn fault(
    batch: &Batch,
    role: &'static str,
    case: &Case,
    cause: &str,
) -> Result<Decision, JobError> {
    let fault = JudgeFault {
        role,
        cause: format!("on case {}, {cause}", case.label),
    };
    match batch.convention {
        Convention::Glovebox => Err(fault.into()),
        _ => Ok((Ruling::new(Verdict::JudgeError, fault.to_string()), None)),
    }
}

fn greater(a: Usage, b: Usage) -> Usage {
    Usage {
        wall_time: a.wall_time.max(b.wall_time),
        cpu_time: a.cpu_time.max(b.cpu_time),
        cpu_wait_time: a.cpu_wait_time.max(b.cpu_wait_time),
        peak_memory_bytes: a.peak_memory_bytes.max(b.peak_memory_bytes),
        read_bytes: a.read_bytes.max(b.read_bytes),
        written_bytes: a.written_bytes.max(b.written_bytes),
        disk_bytes: a.disk_bytes.max(b.disk_bytes),
    }
}
