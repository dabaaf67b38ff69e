//! What judging makes of a case, a group or a batch.

use super::{Outcome, RunResult};

/// The errors of a program are in order from the worst to the mildest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    JudgeError,
    CompileError,
    RuntimeError,
    MemoryLimit,
    TimeLimit,
    OutputLimit,
    WrongAnswer,
    Skipped,
    Accepted,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Grade {
    pub verdict: Verdict,
    pub score: f64,
    /// For a judge error, what failed and where.
    pub fault: String,
}

impl Verdict {
    /// `None` if the run succeeded, so that its output decides.
    pub(super) fn of_failed(result: &RunResult) -> Option<Self> {
        Some(match result.outcome {
            _ if result.succeeded() => return None,
            Outcome::WallTimeLimit | Outcome::CpuTimeLimit => Self::TimeLimit,
            Outcome::MemoryLimit => Self::MemoryLimit,
            Outcome::OutputLimit => Self::OutputLimit,
            Outcome::CompileFailed => Self::CompileError,
            Outcome::Exited | Outcome::Signaled | Outcome::ProcessLimit | Outcome::DiskLimit => {
                Self::RuntimeError
            }
        })
    }

    /// As the audit trail spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::JudgeError => "judge_error",
            Self::CompileError => "compile_error",
            Self::RuntimeError => "runtime_error",
            Self::MemoryLimit => "memory_limit",
            Self::TimeLimit => "time_limit",
            Self::OutputLimit => "output_limit",
            Self::WrongAnswer => "wrong_answer",
            Self::Skipped => "skipped",
            Self::Accepted => "accepted",
        }
    }
}

impl Grade {
    pub(super) fn new(verdict: Verdict, score: f64) -> Self {
        Self {
            verdict,
            score,
            fault: String::new(),
        }
    }

    pub(super) fn judge_error(fault: impl ToString) -> Self {
        Self {
            fault: fault.to_string(),
            ..Self::new(Verdict::JudgeError, 0.0)
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.verdict == Verdict::Accepted
    }
}
