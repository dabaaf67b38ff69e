//! A batch that has been validated.

use std::time::Duration;

use glovebox_common::identity::Caller;

use super::{CaseInput, Comparison, Convention, Plan};
use crate::{
    job::Program,
    limits::Limits,
    sandbox::{Isolation, ReuseKey},
};

pub struct Batch {
    pub caller: Caller,
    pub solution: BatchProgram,
    pub checker: Option<BatchProgram>,
    pub interactor: Option<BatchProgram>,
    pub grader: Option<BatchProgram>,
    pub convention: Convention,
    pub max_passes: u32,
    /// The most that a checker's feedback files may hold together.
    pub feedback_bytes: u64,
    /// The CPU time above which a case is too slow, if that is less than the solution's limit.
    pub time_limit: Option<Duration>,
    pub cases: Vec<Case>,
    pub plan: Plan,
    pub stop_on_failure: bool,
    pub deduplicate: bool,
    pub reuse_key: Option<ReuseKey>,
    pub isolation: Isolation,
}

/// A program that is run again and again: the solution, or one that judges it.
pub struct BatchProgram {
    pub program: Program,
    pub limits: Limits,
    pub compile_limits: Limits,
}

pub struct Case {
    /// How messages refer to it: by its quoted name, or else by its index.
    pub label: String,
    pub input: CaseInput,
    pub comparison: Comparison,
}

impl Batch {
    /// The solution, and then the programs that judge it.
    pub fn programs(&self) -> impl Iterator<Item = &BatchProgram> {
        let judges = [&self.checker, &self.interactor, &self.grader];
        std::iter::once(&self.solution).chain(judges.into_iter().flatten())
    }

    /// The most memory that it has at any one time.
    pub fn memory_bytes(&self) -> u64 {
        let running = |it: &BatchProgram| it.limits.sandbox_memory_bytes();
        let judge = self.programs().skip(1).map(running).max().unwrap_or(0);
        self.programs()
            .map(|it| it.program.peak_memory(&it.limits, &it.compile_limits))
            .fold(running(&self.solution) + judge, u64::max)
    }
}
