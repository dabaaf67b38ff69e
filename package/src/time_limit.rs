//! The time limit: the one that is stated, or the one that the submissions' times give.

use serde::Serialize;

/// How long a case may run while the time limit is not yet known.
pub const MEASURING_SECONDS: f64 = 60.0;
/// The limit when none is stated, and no submission could be measured.
const DEFAULT_SECONDS: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TimeLimit {
    pub seconds: f64,
    pub source: TimeLimitSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum TimeLimitSource {
    #[serde(rename = "--time-limit")]
    Flag,
    #[serde(rename = "problem.yaml")]
    ProblemYaml,
    #[serde(rename = "domjudge-problem.ini")]
    DomjudgeIni,
    #[serde(rename = ".timelimit")]
    TimeLimitFile,
    #[serde(rename = "submissions")]
    Submissions,
    #[serde(rename = "default")]
    Default,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub stated: Option<TimeLimit>,
    /// The limit should be this many times the slowest case that must finish.
    pub multiplier: f64,
    /// A submission that must be too slow should take this many times the limit.
    pub margin: f64,
    pub resolution: f64,
}

impl Timing {
    /// The limit, given the CPU time of the slowest case that must finish, if any was measured.
    pub fn limit(&self, slowest: Option<f64>) -> TimeLimit {
        let (least, source) = match (self.stated, slowest) {
            (Some(stated), _) => return stated,
            (None, Some(time)) => (time * self.multiplier, TimeLimitSource::Submissions),
            (None, None) => (DEFAULT_SECONDS, TimeLimitSource::Default),
        };
        // Both roundings hide the error in sums of tenths.
        let steps = (least / self.resolution - 1e-9).ceil().max(1.0);
        let seconds = (steps * self.resolution * 1e6).round() / 1e6;
        TimeLimit { seconds, source }
    }
}
