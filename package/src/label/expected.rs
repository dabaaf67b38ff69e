//! What is expected of one submission, and whether its judgement fits that.

use super::{rule::Rule, verdicts::Verdicts};
use crate::{
    judgement::{Judgement, Verdict},
    time_limit::Timing,
};

/// Scores are written with a few decimals.
const SCORE_TOLERANCE: f64 = 1e-4;

#[derive(Default)]
pub struct Label {
    /// The directory that gives the label.
    pub name: String,
    /// The verdict of the whole submission must be one of these, as in the legacy format.
    pub(super) overall: Option<Verdicts>,
    pub(super) rules: Vec<Rule>,
    pub(super) is_partial: bool,
    /// The groups whose scores must be in a range. `None` is the whole submission.
    pub(super) scores: Vec<(Option<String>, (f64, f64))>,
    /// The best score that the problem has, if that is finite.
    pub(super) full_score: Option<f64>,
}

impl Label {
    /// How `judgement` departs from the label, if it does.
    pub fn fault(&self, judgement: &Judgement) -> Option<String> {
        let verdict = judgement.verdict();
        match &self.overall {
            Some(overall) if !overall.allows(judgement.cause()) => {
                return Some(format!("it got {verdict}, and not {overall}"));
            }
            Some(_) if verdict == Verdict::CompileError => return None,
            None if verdict == Verdict::CompileError => return Some("it does not compile".into()),
            _ => {}
        }
        let broken = self.rules.iter().find_map(|rule| rule.fault(judgement));
        broken.or_else(|| self.score_fault(judgement))
    }

    /// What a setter should know of a `judgement` that fits, under a time limit of `seconds`.
    pub fn warnings(&self, judgement: &Judgement, timing: &Timing, seconds: f64) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(time) = self
            .slowest_bound(judgement)
            .filter(|it| it * timing.multiplier > seconds + 1e-6)
        {
            let multiplier = timing.multiplier;
            warnings.push(format!(
                "it takes {time:.2} s, and the time limit is less than {multiplier} times that"
            ));
        }
        let slowest = |covers: &dyn Fn(&str) -> bool| {
            let cases = judgement.cases.iter().filter(|it| covers(&it.name));
            let time = |timed_out, time| if timed_out { f64::INFINITY } else { time };
            cases
                .map(|it| time(it.timed_out, it.cpu_seconds))
                .fold(0.0, f64::max)
        };
        let rules = self.rules.iter().filter(|rule| rule.bounds_from_above());
        let least = rules
            .map(|rule| slowest(&|case| rule.covers(case)))
            .chain(self.is_only(Verdict::TimeLimit).then(|| slowest(&|_| true)))
            .reduce(f64::min);
        if let Some(time) = least.filter(|it| *it > seconds && *it < seconds * timing.margin) {
            let margin = timing.margin;
            warnings.push(format!(
                "it takes {time:.2} s, which is less than {margin} times the time limit"
            ));
        }
        if self.name == "accepted" {
            if let Some((score, full)) = judgement
                .score()
                .zip(self.full_score)
                .filter(|_| !self.is_full(judgement))
            {
                warnings.push(format!("it scores {score}, and the best score is {full}"));
            } else if let Some(case) = judgement.failed_case() {
                warnings.push(format!("it fails {}", case.name));
            }
        }
        warnings
    }

    /// Whether the time limit must leave room for this submission on `case`.
    pub fn bounds_time_limit(&self, case: &str) -> bool {
        let by_rule = |rule: &Rule| rule.bounds_from_below() && rule.covers(case);
        let is_accepted = self.name == "accepted" && self.is_only(Verdict::Accepted);
        self.rules.iter().any(by_rule) || (self.rules.is_empty() && is_accepted)
    }

    /// The CPU time of the slowest case that the time limit must leave room for. A case that had to
    /// be killed says nothing of how long it needs.
    pub fn slowest_bound(&self, judgement: &Judgement) -> Option<f64> {
        let cases = judgement.cases.iter();
        cases
            .filter(|it| !it.timed_out && self.bounds_time_limit(&it.name))
            .map(|it| it.cpu_seconds)
            .reduce(f64::max)
    }

    /// Whether cases must be run after one has failed, where the groups' own rules would stop.
    pub fn needs_every_case(&self) -> bool {
        !self.rules.iter().all(Rule::ends_at_first_failure)
    }

    /// Whether the cases so far show what the label requires, or what it does not permit.
    pub fn has_seen_enough(&self, judgement: &Judgement) -> bool {
        self.rules
            .iter()
            .all(|rule| rule.has_seen_enough(judgement))
    }

    pub fn requires_timeout(&self) -> bool {
        self.is_only(Verdict::TimeLimit) || self.rules.iter().any(Rule::bounds_from_above)
    }

    /// Whether it is enough to fit with the safety margin as the time limit, as in problemtools.
    pub fn allows_extra_time(&self) -> bool {
        self.rules.is_empty() && (self.is_partial || !self.is_only(Verdict::Accepted))
    }

    fn is_only(&self, verdict: Verdict) -> bool {
        self.overall.as_ref().is_some_and(|it| it.is_only(verdict))
    }

    fn is_full(&self, judgement: &Judgement) -> bool {
        match (judgement.score(), self.full_score) {
            (Some(score), Some(full)) => (score - full).abs() <= SCORE_TOLERANCE,
            (Some(_), None) => false,
            (None, _) => judgement.verdict() == Verdict::Accepted,
        }
    }

    fn score_fault(&self, judgement: &Judgement) -> Option<String> {
        if self.is_partial && self.is_full(judgement) {
            return Some("it is fully accepted".into());
        }
        let is_scoreless = judgement.score().is_none_or(|it| it <= 0.0);
        if self.is_partial && self.overall.is_none() && is_scoreless {
            return Some("it scores nothing".into());
        }
        self.scores.iter().find_map(|(group, (low, high))| {
            let (name, score) = match group {
                Some(group) => (group.as_str(), judgement.group_score(group)),
                None => ("it", judgement.score()),
            };
            let score = score.unwrap_or(0.0);
            let fits = (low - SCORE_TOLERANCE..=high + SCORE_TOLERANCE).contains(&score);
            let wanted = if low == high {
                format!("{low}")
            } else {
                format!("from {low} to {high}")
            };
            (!fits).then(|| format!("{name} scores {score}, and not {wanted}"))
        })
    }
}
