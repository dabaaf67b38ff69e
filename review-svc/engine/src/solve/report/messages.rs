//! The messages of a finding and of its trace.

use super::reporter::Reporter;
use crate::rules::model::Rule;
use crate::solve::domain::taint::{
    COLLAPSED, Flags, GUESSED_CALLEE, OTHER_INSTANCE, TESTED, UNKNOWN_FUNCTION, UNLIKELY,
};
use crate::solve::domain::{CodeLocation, Event, Symbol, Taint};
use crate::{Confidence, Finding, Location, Provenance, Span, Step};

const GUESSES: [Flags; 6] = [
    UNKNOWN_FUNCTION,
    GUESSED_CALLEE,
    COLLAPSED,
    OTHER_INSTANCE,
    TESTED,
    UNLIKELY,
];

impl Reporter<'_> {
    /// The steps that the data took up to `end`, including every guess.
    pub(super) fn trace(&self, taint: &Taint, end: CodeLocation) -> Vec<Step> {
        let mut steps = self.traces.steps(taint.trace);
        steps.retain(|step| step.0.span != Span::default());
        // Add the guesses that have no step: some have no location, and a long trace has lost its
        // middle.
        for guess in GUESSES
            .into_iter()
            .filter(|it| taint.flags & it != 0 && taint.is_source())
        {
            if !steps
                .iter()
                .any(|it| matches!(it.1, Event::Assumed(shown, _) if shown == guess))
            {
                steps.push((end, Event::Assumed(guess, Symbol::EMPTY)));
            }
        }
        steps
            .into_iter()
            .map(|(location, event)| self.step(location, self.describe(event)))
            .collect()
    }

    pub(super) fn step(&self, location: CodeLocation, message: String) -> Step {
        Step {
            location: self.finding_location(location),
            message,
        }
    }

    fn describe(&self, event: Event) -> String {
        let word = |symbol| match &**self.names.word(symbol) {
            word if word.is_empty() || word.starts_with(['<', '(']) => "a function".to_owned(),
            word => format!("`{}`", word.chars().take(60).collect::<String>()),
        };
        match event {
            Event::Source(index) => match &self.model.sources[index as usize] {
                source if source.confidence == Confidence::Medium => {
                    format!("assumed from its name: {} enters here", source.label)
                }
                source => format!("{} enters here", source.label),
            },
            Event::Unknown => "this is not a constant".to_owned(),
            Event::Parameter(name) if self.names.word(name).starts_with('<') => {
                "arrives as a parameter".to_owned()
            }
            Event::Parameter(name) => format!("arrives as the parameter {}", word(name)),
            Event::Assigned(name) => format!("assigned to {}", word(name)),
            Event::PassedTo(name) => format!("passed to {}", word(name)),
            Event::ReturnedBy(name) => format!("returned by {}", word(name)),
            Event::Given(name) => format!("the included file sees it as {}", word(name)),
            Event::Saved(name) => format!("saved as {}", word(name)),
            Event::Loaded(name) => format!("read back as {}", word(name)),
            Event::Assumed(UNKNOWN_FUNCTION, name) => {
                format!(
                    "assumed: {}, which no rule describes, hands it on",
                    word(name)
                )
            }
            Event::Assumed(GUESSED_CALLEE, name) => {
                format!(
                    "assumed: the call of {} runs the project's only method of that name",
                    word(name)
                )
            }
            Event::Assumed(OTHER_INSTANCE, _) => {
                "assumed: the field is read from the same object that it is stored in".to_owned()
            }
            Event::Assumed(TESTED, _) => {
                "assumed: the test that it passed on the way lets harmful data through".to_owned()
            }
            Event::Assumed(UNLIKELY, _) => {
                "assumed: an attacker can put what is needed here in this part of a request"
                    .to_owned()
            }
            Event::Assumed(..) => {
                "assumed: it is in the part that is used, of a value whose parts are not told apart"
                    .to_owned()
            }
        }
    }

    pub(super) fn finding_location(&self, location: CodeLocation) -> Location {
        Location {
            path: self.index.files[location.file as usize]
                .lowered
                .path
                .clone(),
            span: location.span,
        }
    }
}

pub(super) fn plain_finding(rule: &Rule, location: Location) -> Finding {
    Finding {
        rule_id: rule.id.clone(),
        category: rule.category,
        severity: rule.severity,
        confidence: Confidence::High,
        message: rule.message.clone(),
        location,
        cwes: rule.cwes.clone(),
        trace: Vec::new(),
        caller: None,
        provenance: Provenance::Source,
        fix: Vec::new(),
        decoded: None,
    }
}
