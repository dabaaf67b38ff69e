//! One requirement of 2025-09 on the verdicts of a set of cases.

use glovebox_common::text::quote;

use super::{
    pattern::Pattern,
    verdicts::{FAILURES, OF_CASES, Verdicts},
};
use crate::{
    error::Result,
    judgement::{
        CaseOutcome, Judgement,
        Verdict::{self, Accepted, RunTimeError, TimeLimit, WrongAnswer},
    },
    yaml::Mapping,
};

pub const KEYS: [&str; 5] = [
    "permitted",
    "required",
    "score",
    "message",
    "use_for_time_limit",
];

#[derive(Clone)]
pub struct Rule {
    /// The cases that it is about, if not all.
    pub cases: Option<Pattern>,
    permitted: Verdicts,
    required: Verdicts,
    pub score: Option<(f64, f64)>,
    message: Option<String>,
    bounds_time_limit: bool,
}

#[derive(Clone, Copy)]
enum TimeLimitUse {
    Implied,
    Never,
    Lower,
    Upper,
}

impl Rule {
    pub fn new(permitted: &[Verdict], required: &[Verdict]) -> Self {
        Self {
            cases: None,
            permitted: Verdicts::new(permitted),
            required: Verdicts::new(required),
            score: None,
            message: None,
            bounds_time_limit: true,
        }
    }

    /// The rule of one of the format's default directories.
    pub fn of_directory(name: &str) -> Option<Self> {
        let failing = |verdict| Self::new(&[Accepted, verdict], &[verdict]);
        Some(match name {
            "accepted" => Self::new(&[Accepted], &OF_CASES),
            "rejected" => Self::new(&OF_CASES, &FAILURES),
            "wrong_answer" => failing(WrongAnswer),
            "time_limit_exceeded" => failing(TimeLimit),
            "run_time_error" => failing(RunTimeError),
            "brute_force" => Self::new(
                &[Accepted, TimeLimit, RunTimeError],
                &[TimeLimit, RunTimeError],
            ),
            _ => return None,
        })
    }

    /// This rule, with what `settings` has in place of its own.
    pub fn with(mut self, settings: &Mapping) -> Result<Self> {
        let codes = [
            ("AC", Accepted),
            ("WA", WrongAnswer),
            ("TLE", TimeLimit),
            ("RTE", RunTimeError),
        ];
        for (key, set) in [
            ("permitted", &mut self.permitted),
            ("required", &mut self.required),
        ] {
            if let Some(words) = settings.words(key)?.filter(|words| !words.is_empty()) {
                let verdicts = words.iter().map(|word| settings.choose(key, word, &codes));
                *set = Verdicts::new(&verdicts.collect::<Result<Vec<_>>>()?);
            }
        }
        self.score = settings.range("score")?;
        self.message = settings.text("message")?.filter(|it| !it.is_empty());
        let uses = [
            ("true", TimeLimitUse::Implied),
            ("yes", TimeLimitUse::Implied),
            ("false", TimeLimitUse::Never),
            ("no", TimeLimitUse::Never),
            ("lower", TimeLimitUse::Lower),
            ("upper", TimeLimitUse::Upper),
        ];
        match settings.choice("use_for_time_limit", &uses)? {
            None | Some(TimeLimitUse::Implied) => {}
            Some(TimeLimitUse::Never) => self.bounds_time_limit = false,
            Some(TimeLimitUse::Lower) => {
                let others = [Accepted, WrongAnswer, RunTimeError].into_iter();
                let permitted: Vec<_> = others.filter(|it| self.permitted.has(*it)).collect();
                self.permitted = Verdicts::new(&permitted);
            }
            Some(TimeLimitUse::Upper) => self.required = Verdicts::new(&[TimeLimit]),
        }
        if !OF_CASES
            .iter()
            .any(|it| self.permitted.has(*it) && self.required.has(*it))
        {
            return Err(settings.invalid("required", "has no verdict that is permitted"));
        }
        Ok(self)
    }

    pub fn covers(&self, case: &str) -> bool {
        self.cases.as_ref().is_none_or(|it| it.matches(case))
    }

    pub fn bounds_from_below(&self) -> bool {
        self.bounds_time_limit && !self.permitted.has(TimeLimit)
    }

    pub fn bounds_from_above(&self) -> bool {
        self.bounds_time_limit && self.required.is_only(TimeLimit)
    }

    /// Whether the cases after the first that fails cannot change if the rule holds.
    pub fn ends_at_first_failure(&self) -> bool {
        let takes_any = self.permitted.has_all(&OF_CASES) && self.required.has_all(&FAILURES);
        let says_nothing = takes_any && self.required.has(Accepted) && self.score.is_none();
        self.message.is_none()
            && (says_nothing
                || (self.cases.is_none() && (takes_any || self.permitted.is_only(Accepted))))
    }

    /// Whether it is about all cases, and has seen what it requires or what it does not permit.
    pub fn has_seen_enough(&self, judgement: &Judgement) -> bool {
        self.cases.is_none()
            && (self.forbidden_case(judgement).is_some() || self.fault(judgement).is_none())
    }

    /// How the cases of `judgement` break this rule, if they do.
    pub fn fault(&self, judgement: &Judgement) -> Option<String> {
        if let Some(case) = self.forbidden_case(judgement) {
            let (name, verdict) = (&case.name, Verdict::of(case.cause)?);
            return Some(format!(
                "{name} got {verdict}, where only {} is permitted",
                self.permitted
            ));
        }
        let scope = self.cases.as_ref().map(|it| format!(" of {}", it.text));
        let scope = scope.unwrap_or_default();
        let mut cases = judgement.cases.iter().filter(|it| self.covers(&it.name));
        if !self.required.has_all(&OF_CASES)
            && !cases.clone().any(|it| self.required.allows(it.cause))
        {
            return Some(format!("no case{scope} got {}", self.required));
        }
        let message = self.message.as_ref()?;
        let is_missing = !cases.any(|it| it.message.contains(message));
        is_missing.then(|| format!("no case{scope} has the message {}", quote(message)))
    }

    fn forbidden_case<'a>(&self, judgement: &'a Judgement) -> Option<&'a CaseOutcome> {
        let mut cases = judgement.cases.iter();
        cases.find(|it| self.covers(&it.name) && !self.permitted.allows(it.cause))
    }
}
