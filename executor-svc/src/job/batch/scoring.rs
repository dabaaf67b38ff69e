//! A group's rules: what each of its cases scores, and how its members' grades add up.

use super::convention::{CheckerScore, Ruling};
use crate::job::{Grade, Verdict};

/// Scores that are added up may pass their maximum by this fraction, through rounding.
const ROUNDING: f64 = 1e-9;

#[derive(Debug, Clone, Default)]
pub struct GroupRules {
    /// Empty for the whole batch.
    pub name: String,
    pub stop_on_failure: bool,
    pub required_groups: Vec<String>,
    pub ignored: bool,
    pub verdicts: VerdictAggregation,
    pub accept_if_any_accepted: bool,
    pub scores: ScoreAggregation,
    pub max_score: Option<f64>,
    pub accepted_case_score: Option<f64>,
    pub rejected_case_score: f64,
    pub max_case_score: Option<f64>,
    pub requires_checker_score: bool,
    /// Set if the batch's grader decides.
    pub grader_args: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub enum VerdictAggregation {
    #[default]
    FirstError,
    WorstError,
    AlwaysAccept,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ScoreAggregation {
    #[default]
    Sum,
    Min,
    Max,
    Average,
    PassFail,
}

impl GroupRules {
    /// For one of its own cases.
    pub(super) fn grade_case(&self, label: &str, ruling: &Ruling) -> Grade {
        let fault =
            |cause| Grade::judge_error(format!("the checker failed: on case {label}, {cause}"));
        let full = self.accepted_case_score.unwrap_or(1.0);
        let score = match (ruling.verdict, ruling.score) {
            (Verdict::JudgeError, _) => return Grade::judge_error(&ruling.feedback),
            (Verdict::Accepted, Some(CheckerScore::Points(points))) => points,
            (Verdict::Accepted, _) if self.requires_checker_score => {
                return fault("it accepted the output and gave no score".into());
            }
            (Verdict::Accepted, Some(CheckerScore::Multiplier(fraction))) => full * fraction,
            (Verdict::Accepted, None) => full,
            (verdict, _) => return Grade::new(verdict, self.rejected_case_score),
        };
        match excess(score, self.max_case_score) {
            Some(cause) => fault(cause),
            None => Grade::new(Verdict::Accepted, score),
        }
    }

    /// No member may be a judge error.
    pub(super) fn aggregate(&self, members: &[Grade]) -> Grade {
        let mut errors = members
            .iter()
            .filter(|it| !it.is_accepted())
            .map(|it| it.verdict);
        let error = match self.verdicts {
            _ if self.accept_if_any_accepted && members.iter().any(Grade::is_accepted) => None,
            VerdictAggregation::FirstError => errors.next(),
            VerdictAggregation::WorstError => errors.min(),
            VerdictAggregation::AlwaysAccept => None,
        };
        let scores = members.iter().map(|it| it.score);
        let add = |a: f64, b| a + b;
        let score = match self.scores {
            ScoreAggregation::Sum => scores.reduce(add),
            ScoreAggregation::Min => scores.reduce(f64::min),
            ScoreAggregation::Max => scores.reduce(f64::max),
            ScoreAggregation::Average => scores.reduce(add).map(|sum| sum / members.len() as f64),
            ScoreAggregation::PassFail => self
                .max_score
                .filter(|_| members.iter().all(Grade::is_accepted)),
        };
        Grade::new(error.unwrap_or(Verdict::Accepted), score.unwrap_or(0.0))
    }

    /// `grade`, unless its score is more than the group may have.
    pub(super) fn check_score(&self, grade: Grade) -> Grade {
        match excess(grade.score, self.max_score) {
            Some(cause) => Grade::judge_error(format!("in {}, {cause}", self.label())),
            None => grade,
        }
    }

    /// How messages refer to it.
    pub(super) fn label(&self) -> String {
        match self.name.as_str() {
            "" => "the whole batch".into(),
            name => format!("the group {}", glovebox_common::text::quote(name)),
        }
    }
}

fn excess(score: f64, max: Option<f64>) -> Option<String> {
    let max = max.unwrap_or(f64::MAX);
    let is_allowed = score.is_finite() && score - max <= max.abs() * ROUNDING;
    (!is_allowed).then(|| format!("the score of {score} is above the maximum of {max}"))
}

#[cfg(test)]
mod tests {
    use super::{ScoreAggregation::*, Verdict::*, VerdictAggregation::*, *};

    #[test]
    fn each_aggregation_gives_its_verdict_and_score() {
        let members = [(Accepted, 6.0), (WrongAnswer, 0.0), (RuntimeError, 3.0)];
        let members = members.map(|(verdict, score)| Grade::new(verdict, score));
        for (verdicts, scores, verdict, score) in [
            (FirstError, Sum, WrongAnswer, 9.0),
            (WorstError, Min, RuntimeError, 0.0),
            (AlwaysAccept, Max, Accepted, 6.0),
            (FirstError, Average, WrongAnswer, 3.0),
            (AlwaysAccept, PassFail, Accepted, 0.0),
        ] {
            let rules = GroupRules {
                verdicts,
                scores,
                max_score: Some(20.0),
                ..GroupRules::default()
            };
            assert_eq!(rules.aggregate(&members), Grade::new(verdict, score));
        }
        let lenient = GroupRules {
            accept_if_any_accepted: true,
            ..GroupRules::default()
        };
        assert_eq!(lenient.aggregate(&members).verdict, Accepted);
        assert_eq!(lenient.aggregate(&members[1..]).verdict, WrongAnswer);
    }

    #[test]
    fn equal_shares_add_up_to_the_maximum() {
        let rules = GroupRules {
            max_score: Some(100.0),
            ..GroupRules::default()
        };
        for count in 1..200 {
            let members =
                vec![Grade::new(Accepted, 100.0 / f64::from(count)); count.try_into().unwrap()];
            assert!(rules.check_score(rules.aggregate(&members)).is_accepted());
        }
        assert_eq!(
            rules.check_score(Grade::new(Accepted, 100.01)).verdict,
            JudgeError
        );
    }
}
