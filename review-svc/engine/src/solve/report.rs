//! From what the analysis noted to findings with messages, traces and fixes.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sinks::Site;
use super::taint::{Origin, Taint};
use super::trace::{Event, Place};
use super::{Solution, Solver};
use crate::rules::model::{Model, Rule};
use crate::{Category, Confidence, Edit, Finding, Location, Severity, Step};

/// How many flows into one sink are kept besides the surest. A loop repeats each a few times.
const MAXIMUM_FURTHER_FLOWS: usize = 1000;

pub struct Report {
    pub site: Site,
    pub place: Place,
    pub confidence: Confidence,
    pub taint: Option<Taint>,
    pub decoded: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Reports {
    /// For each rule and place.
    surest: FxHashMap<(usize, Place), Report>,
    /// The other flows from a source to that place.
    further: FxHashMap<(usize, Place), Vec<Report>>,
}

impl Report {
    fn is_sourced(&self) -> bool {
        self.taint.is_some_and(|taint| taint.is_source())
    }
}

impl Reports {
    pub fn add(&mut self, model: &Model, report: Report) {
        let key = (model.sinks[report.site.sink].rule, report.place);
        let rank = |it: &Report| (it.confidence, it.is_sourced());
        let lesser = match self.surest.get(&key) {
            Some(known) if rank(known) >= rank(&report) => Some(report),
            _ => self.surest.insert(key, report),
        };
        if let Some(lesser) = lesser.filter(Report::is_sourced) {
            let further = self.further.entry(key).or_default();
            if further.len() < MAXIMUM_FURTHER_FLOWS {
                further.push(lesser);
            }
        }
    }
}

impl Solver<'_> {
    pub(super) fn conclude(&mut self, solution: &mut Solution) {
        let (model, program) = (self.model, self.program);
        for routine in program.routines() {
            let state = &mut self.states[routine.index()];
            let has_other_callers =
                !program.function(routine).private || state.escaped || !state.called;
            for hit in std::mem::take(&mut state.hits) {
                self.report_unknown(hit.site, hit.taint, has_other_callers);
            }
        }
        let Reports {
            surest: reports,
            further,
        } = std::mem::take(&mut self.reports);
        for (key, flows) in &further {
            let way = |it: &Report| -> Vec<Place> {
                let steps = it.taint.map(|taint| self.traces.steps(taint.trace));
                steps.into_iter().flatten().map(|step| step.0).collect()
            };
            let mut seen = FxHashSet::from_iter([way(&reports[key])]);
            let distinct = flows.iter().filter(|flow| seen.insert(way(flow)));
            let findings = distinct.map(|flow| self.finding(&model.rules[key.0], flow));
            solution.further_flows.extend(findings);
        }
        // Where a source's way to a sink is known, a guess about the same way adds nothing.
        let sourced = reports.iter().filter(|(_, report)| report.is_sourced());
        let explained: FxHashSet<_> = sourced
            .flat_map(|(key, report)| {
                report
                    .taint
                    .map(|it| self.traces.steps(it.trace))
                    .into_iter()
                    .flatten()
                    .map(|step| (key.0, step.0))
            })
            .collect();
        // Nor does a weak sink, such as a test for a file, where the same data reaches a real one.
        let is_weak = |it: &Report| model.sinks[it.site.sink].confidence == Confidence::Low;
        let entry =
            |rule, it: &Report| Some((rule, it.place.file, self.traces.first(it.taint?.trace)?.0));
        let strong = reports.iter().filter(|(_, report)| !is_weak(report));
        let reported: FxHashSet<_> = strong.filter_map(|(key, it)| entry(key.0, it)).collect();
        for (key, report) in &reports {
            let is_repeated =
                is_weak(report) && entry(key.0, report).is_some_and(|it| reported.contains(&it));
            if !is_repeated && (report.is_sourced() || !explained.contains(key)) {
                solution
                    .findings
                    .push(self.finding(&model.rules[key.0], report));
            }
        }
        for (file, steps_left) in program.files.iter().zip(&self.steps_left) {
            let path = &file.lowered.path;
            solution
                .exhausted
                .extend((*steps_left < 0).then(|| path.clone()));
            for (id, span) in &file.lowered.matches {
                let location = Location {
                    path: path.clone(),
                    span: *span,
                };
                let rule = model.rules.iter().find(|rule| rule.id == *id);
                solution
                    .findings
                    .extend(rule.map(|rule| plain_finding(rule, location)));
            }
        }
    }

    fn finding(&self, rule: &Rule, report: &Report) -> Finding {
        let mut finding = plain_finding(rule, self.location(report.place));
        finding.confidence = report.confidence;
        finding.decoded = report.decoded.as_deref().map(String::from);
        if rule.category == Category::Vulnerability && report.confidence == Confidence::Low {
            finding.severity = finding.severity.min(Severity::Medium);
        }
        let sink_name = match self.names.spell(report.site.name) {
            name if name.is_empty() || name.starts_with('<') => "the sink".to_owned(),
            name => format!("`{name}`"),
        };
        if let Some(taint) = report.taint {
            let data = match taint.origin {
                Origin::Source(index) => &self.model.sources[index as usize].label,
                _ => "a value that is not constant",
            };
            finding.message = format!("{}: {data} reaches {sink_name}", rule.message);
            let steps = self.traces.steps(taint.trace).into_iter();
            let steps = steps.filter(|step| step.0.span != crate::Span::default());
            finding.trace = steps
                .map(|(place, event)| Step {
                    location: self.location(place),
                    message: self.describe(event),
                })
                .collect();
            finding.trace.push(Step {
                location: self.location(report.site.place),
                message: format!("reaches {sink_name}"),
            });
        }
        if let (Some(span), Some(fix)) = (report.site.fix, &self.model.sinks[report.site.sink].fix)
        {
            let location = self.location(Place {
                span,
                ..report.site.place
            });
            finding.fix.push(Edit {
                location,
                replacement: fix.with.clone(),
            });
        }
        finding
    }

    pub(super) fn describe(&self, event: Event) -> String {
        let word = |symbol| match &**self.names.word(symbol) {
            word if word.is_empty() || word.starts_with('<') => "a function".to_owned(),
            word => format!("`{}`", word.chars().take(60).collect::<String>()),
        };
        match event {
            Event::Source(index) => {
                format!("{} enters here", self.model.sources[index as usize].label)
            }
            Event::Unknown => "this is not a constant".to_owned(),
            Event::Parameter(name) if self.names.word(name).starts_with('<') => {
                "arrives as a parameter".to_owned()
            }
            Event::Parameter(name) => format!("arrives as the parameter {}", word(name)),
            Event::Assigned(name) => format!("assigned to {}", word(name)),
            Event::PassedTo(name) => format!("passed to {}", word(name)),
            Event::ReturnedBy(name) => format!("returned by {}", word(name)),
        }
    }

    pub(super) fn location(&self, place: Place) -> Location {
        let path = self.program.files[place.file as usize].lowered.path.clone();
        Location {
            path,
            span: place.span,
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
        fix: Vec::new(),
        decoded: None,
    }
}
