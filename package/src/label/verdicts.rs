//! A set of verdicts that a label allows.

use std::fmt;

use glovebox_client::pb;

use crate::judgement::Verdict::{self, Accepted, RunTimeError, TimeLimit, WrongAnswer};

#[derive(Clone)]
pub struct Verdicts(Vec<Verdict>);

/// What a case can get.
pub const OF_CASES: [Verdict; 4] = [Accepted, WrongAnswer, TimeLimit, RunTimeError];
pub const FAILURES: [Verdict; 3] = [WrongAnswer, TimeLimit, RunTimeError];

impl Verdicts {
    pub fn new(verdicts: &[Verdict]) -> Self {
        Self(verdicts.into())
    }

    pub fn has(&self, verdict: Verdict) -> bool {
        self.0.contains(&verdict)
    }

    pub fn has_all(&self, verdicts: &[Verdict]) -> bool {
        verdicts.iter().all(|it| self.has(*it))
    }

    pub fn is_only(&self, verdict: Verdict) -> bool {
        self.0.iter().all(|it| *it == verdict)
    }

    /// A program that prints too much is killed at once. Other tools let it run on, and then call it
    /// wrong, too slow or crashed, so it fits any of those.
    pub fn allows(&self, cause: pb::Verdict) -> bool {
        match cause {
            pb::Verdict::OutputLimit => FAILURES.iter().any(|it| self.has(*it)),
            _ => Verdict::of(cause).is_some_and(|it| self.has(it)),
        }
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let codes: Vec<_> = self.0.iter().map(Verdict::to_string).collect();
        formatter.write_str(&codes.join(" or "))
    }
}
