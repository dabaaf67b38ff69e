//! What the executor said of one submission, in the format's terms.

use std::{collections::BTreeMap, fmt};

use glovebox_client::pb::{self, execute_batch_response::Event};
use serde::Serialize;

/// How much of a compiler's output is kept.
const MAX_COMPILE_OUTPUT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    #[serde(rename = "AC")]
    Accepted,
    #[serde(rename = "WA")]
    WrongAnswer,
    #[serde(rename = "TLE")]
    TimeLimit,
    #[serde(rename = "RTE")]
    RunTimeError,
    #[serde(rename = "CE")]
    CompileError,
    #[serde(rename = "JE")]
    JudgeError,
}

#[derive(Clone)]
pub struct CaseOutcome {
    pub name: String,
    /// The executor's verdict, which is finer than the format's.
    pub cause: pb::Verdict,
    pub cpu_seconds: f64,
    /// The validator's message, or how the program ended.
    pub message: String,
    /// Whether the program was killed for its time, and so would have taken longer still.
    pub timed_out: bool,
    pub stderr: String,
}

pub struct GroupOutcome {
    pub cause: pb::Verdict,
    pub score: Option<f64>,
    pub cpu_seconds: f64,
}

#[derive(Default)]
pub struct Judgement {
    /// The cases that were run, in order.
    pub cases: Vec<CaseOutcome>,
    groups: BTreeMap<String, pb::GroupResult>,
    /// It is missing while the batch runs, and if it was left early.
    result: Option<pb::BatchResult>,
    compile_output: Vec<u8>,
    /// The group whose score is the submission's, in a problem with scores.
    total_group: Option<String>,
}

impl Verdict {
    /// The format has no verdicts for memory and output. A group that was skipped has none at all.
    pub fn of(cause: pb::Verdict) -> Option<Self> {
        Some(match cause {
            pb::Verdict::Accepted => Self::Accepted,
            pb::Verdict::WrongAnswer => Self::WrongAnswer,
            pb::Verdict::TimeLimit => Self::TimeLimit,
            pb::Verdict::RuntimeError | pb::Verdict::MemoryLimit | pb::Verdict::OutputLimit => {
                Self::RunTimeError
            }
            pb::Verdict::CompileError => Self::CompileError,
            pb::Verdict::JudgeError | pb::Verdict::Unspecified => Self::JudgeError,
            pb::Verdict::Skipped => return None,
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Judgement {
    pub(crate) fn new(total_group: Option<String>) -> Self {
        Self {
            total_group,
            ..Self::default()
        }
    }

    /// Takes the next event of a batch whose cases have these `names`.
    pub fn record(&mut self, event: Event, names: &[String]) {
        match event {
            Event::Started(_) => {}
            Event::CompileOutput(bytes) => {
                self.compile_output.extend(bytes);
                self.compile_output.truncate(MAX_COMPILE_OUTPUT_BYTES);
            }
            Event::CaseResult(case) => {
                let name = names.get(case.index as usize).cloned().unwrap_or_default();
                self.cases.push(CaseOutcome::new(name, case));
            }
            Event::GroupResult(group) => drop(self.groups.insert(group.name.clone(), group)),
            Event::Result(result) => self.result = Some(result),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.result.is_some()
    }

    pub fn cause(&self) -> pb::Verdict {
        let failed = |case: &&CaseOutcome| case.cause != pb::Verdict::Accepted;
        let first = self.cases.iter().find(failed).map(|case| case.cause);
        match self.result.as_ref().map(pb::BatchResult::verdict) {
            _ if self.has_case(pb::Verdict::JudgeError) => pb::Verdict::JudgeError,
            None | Some(pb::Verdict::Skipped) => first.unwrap_or(pb::Verdict::JudgeError),
            Some(cause) => cause,
        }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.cause()).unwrap_or(Verdict::JudgeError)
    }

    pub fn score(&self) -> Option<f64> {
        self.group_score(self.total_group.as_ref()?)
    }

    pub fn group_score(&self, name: &str) -> Option<f64> {
        self.total_group.as_ref()?;
        match name {
            _ if [Verdict::CompileError, Verdict::JudgeError].contains(&self.verdict()) => None,
            "" => Some(self.result.as_ref()?.score),
            _ => Some(self.groups.get(name)?.score),
        }
    }

    /// The outcome of a group, unless judging ended before it was decided.
    pub fn group(&self, name: &str) -> Option<GroupOutcome> {
        let prefix = format!("{name}/");
        let cases = || self.cases.iter().filter(|it| it.name.starts_with(&prefix));
        let failure = cases()
            .map(|it| it.cause)
            .find(|it| *it != pb::Verdict::Accepted);
        let cause = self.groups.get(name).map(pb::GroupResult::verdict);
        Some(GroupOutcome {
            cause: cause.or(failure)?,
            score: self.group_score(name),
            cpu_seconds: cases().map(|it| it.cpu_seconds).fold(0.0, f64::max),
        })
    }

    pub fn has_case(&self, cause: pb::Verdict) -> bool {
        self.cases.iter().any(|it| it.cause == cause)
    }

    pub fn cpu_seconds(&self) -> Option<f64> {
        self.cases.iter().map(|it| it.cpu_seconds).reduce(f64::max)
    }

    /// The first case that has the submission's verdict, or else the first that failed.
    pub fn failed_case(&self) -> Option<&CaseOutcome> {
        let mut failed = self
            .cases
            .iter()
            .filter(|it| it.cause != pb::Verdict::Accepted);
        let cause = self.cause();
        failed
            .clone()
            .find(|it| it.cause == cause)
            .or(failed.next())
    }

    /// Why it failed: the compiler's output, or what was said of its failed case.
    pub fn message(&self) -> String {
        let result = self.result.as_ref();
        let feedback = || result.map(|it| it.feedback.clone()).unwrap_or_default();
        match (self.verdict(), self.failed_case()) {
            (Verdict::CompileError, _) => {
                let ending = result
                    .and_then(|it| it.compile.as_ref())
                    .map(|it| &*it.message);
                let output = String::from_utf8_lossy(&self.compile_output);
                format!("{output}{}", ending.unwrap_or_default())
                    .trim()
                    .into()
            }
            (Verdict::JudgeError, Some(case)) if case.cause != pb::Verdict::JudgeError => {
                feedback()
            }
            (_, Some(case)) => case.message.clone(),
            (_, None) => feedback(),
        }
    }
}

impl CaseOutcome {
    fn new(name: String, case: pb::CaseResult) -> Self {
        let cause = case.verdict();
        let run = case.result.unwrap_or_default();
        let time = run.usage.and_then(|it| it.cpu_time).unwrap_or_default();
        let timeouts = [pb::Outcome::CpuTimeLimit, pb::Outcome::WallTimeLimit];
        let timed_out = cause == pb::Verdict::TimeLimit && timeouts.contains(&run.outcome());
        let crashed = cause == pb::Verdict::RuntimeError;
        let cpu_seconds = time.seconds as f64 + f64::from(time.nanos) / 1e9;
        let message = match run.exit_code {
            _ if cause == pb::Verdict::TimeLimit && !timed_out => {
                format!("it took {cpu_seconds:.2} s")
            }
            _ if !case.feedback.is_empty() || cause == pb::Verdict::Accepted => case.feedback,
            Some(code) if crashed && run.message.is_empty() => format!("exit code {code}"),
            _ => run.message,
        };
        let stderr = if crashed { &case.stderr[..] } else { &[] };
        Self {
            name,
            cause,
            cpu_seconds,
            message,
            timed_out,
            stderr: String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(8 << 10)..]).into(),
        }
    }
}
