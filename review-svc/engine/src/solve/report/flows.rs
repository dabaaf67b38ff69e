//! Makes one finding for each rule and location that data reaches, from its most certain flow.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::messages::plain_finding;
use super::reporter::Reporter;
use crate::rules::model::{DataForm, context};
use crate::solve::domain::taint::{ASSUMED, STORED};
use crate::solve::domain::{CodeLocation, Event, Name, Origin, SinkReport, Taint};
use crate::{Category, Confidence, Edit, Finding, Provenance, Severity, Solution, Span};

/// How many pairs of a source and a caller are kept for one sink.
const MAXIMUM_CALLERS: usize = 10_000;
/// How many extra paths between those sources and the sink are kept, for comparison with a
/// baseline.
const MAXIMUM_EXTRA_PATHS: usize = 1000;

/// A file's number and a span in it.
type FileSpan = (u32, Span);
/// The flows of each rule into each location.
type Sinks = BTreeMap<(usize, FileSpan), Vec<Flow>>;

struct Flow {
    report: SinkReport,
    /// The locations of its steps, if it starts at a source.
    step_spans: Vec<FileSpan>,
    caller: Option<CodeLocation>,
}

fn file_span(location: CodeLocation) -> FileSpan {
    (location.file, location.span)
}

impl Flow {
    /// Lower is better. Positions only break ties, so reordering the code rarely changes the
    /// choice.
    fn rank(&self) -> impl Ord + '_ {
        let uncertainty = self.report.taint.map(|it| it.uncertainty());
        let site = (file_span(self.report.site.location), self.report.site.sink);
        (
            Reverse(self.report.confidence),
            self.step_spans.is_empty(),
            uncertainty,
            self.step_spans.len(),
            &self.step_spans,
            site,
            self.caller.map(file_span),
        )
    }
}

/// The outermost call in the chain of calls that passes the data down to `sink`.
fn outermost_call(steps: &[(CodeLocation, Event)], sink: CodeLocation) -> Option<CodeLocation> {
    let (mut call, mut returns) = (None, 0);
    for (location, event) in steps.iter().rev() {
        match event {
            Event::ReturnedBy(_) => returns += 1,
            Event::PassedTo(_) if returns > 0 => returns -= 1,
            Event::PassedTo(_) => call = Some(*location),
            // An earlier call stored the data in a field or a table, so the chain ends here.
            _ if returns == 0 && location.routine != call.unwrap_or(sink).routine => break,
            _ => {}
        }
    }
    call
}

impl Reporter<'_> {
    pub(super) fn add_flows(&self, reports: Vec<SinkReport>, solution: &mut Solution) {
        let mut sinks = Sinks::new();
        for report in reports {
            let sourced = report.taint.filter(Taint::is_source);
            let steps = sourced.map_or(Vec::new(), |it| self.traces.steps(it.trace));
            let step_spans = steps.iter().map(|it| file_span(it.0)).collect();
            let caller = outermost_call(&steps, report.site.location);
            let key = (
                self.model.sinks[report.site.sink].rule,
                file_span(report.location),
            );
            sinks.entry(key).or_default().push(Flow {
                report,
                step_spans,
                caller,
            });
        }
        let flows = || {
            sinks
                .iter()
                .flat_map(|(key, flows)| flows.iter().map(|it| (key.0, it)))
        };
        // If every flow from a source to some sink passes one location, a sourceless report at that
        // location is redundant.
        let mut explained = FxHashSet::default();
        for (key, flows) in &sinks {
            let mut paths = flows
                .iter()
                .map(|it| &it.step_spans)
                .filter(|it| !it.is_empty());
            let mut common = paths.next().cloned().unwrap_or_default();
            paths.for_each(|step_spans| common.retain(|it| step_spans.contains(it)));
            explained.extend(common.into_iter().map(|it| (key.0, it)));
        }
        // So is a weak sink, such as a test whether a file exists, if the same data reaches a real
        // sink.
        let is_weak =
            |it: &Flow| self.model.sinks[it.report.site.sink].confidence == Confidence::Low;
        let entry = |rule, it: &Flow| {
            let first = self.traces.first(it.report.taint?.trace)?;
            Some((rule, it.report.location.file, file_span(first.0)))
        };
        let strong = flows().filter(|it| !is_weak(it.1));
        let reported: FxHashSet<_> = strong.filter_map(|(rule, it)| entry(rule, it)).collect();

        for (key, flows) in &mut sinks {
            flows.retain(|it| {
                let is_repeated =
                    is_weak(it) && entry(key.0, it).is_some_and(|it| reported.contains(&it));
                !is_repeated && (!it.step_spans.is_empty() || !explained.contains(key))
            });
        }
        self.group_by_helper(&mut sinks);
        for (key, flows) in sinks {
            self.add_sink(key.0, flows, solution);
        }
    }

    /// Reports a helper that runs its argument once, instead of at each call that passes a
    /// non-constant. If there is only one such call, the finding stays at the call.
    fn group_by_helper(&self, sinks: &mut Sinks) {
        let is_call_of_helper = |flow: &mut Flow| {
            let (site, location) = (flow.report.site, flow.report.location);
            let runs_anything = self.model.sinks[site.sink].unknown == Some(DataForm::Any);
            runs_anything && flow.step_spans.is_empty() && location != site.location
        };
        let mut calls = Sinks::new();
        for (key, flows) in sinks.iter_mut() {
            for flow in flows.extract_if(.., is_call_of_helper) {
                let key = (key.0, file_span(flow.report.site.location));
                calls.entry(key).or_default().push(flow);
            }
        }
        for (key, calls) in calls {
            let is_lone = sinks.get(&key).is_none_or(Vec::is_empty)
                && (calls.iter()).all(|it| it.report.location == calls[0].report.location);
            for mut flow in calls {
                if !is_lone {
                    flow.caller = Some(flow.report.location);
                    flow.report.location = flow.report.site.location;
                }
                let key = (key.0, file_span(flow.report.location));
                sinks.entry(key).or_default().push(flow);
            }
        }
    }

    fn add_sink(&self, rule: usize, mut flows: Vec<Flow>, solution: &mut Solution) {
        flows.sort_by(|left, right| left.rank().cmp(&right.rank()));
        let (mut callers, mut paths) = (FxHashSet::default(), FxHashSet::default());
        let mut extra_paths = 0..MAXIMUM_EXTRA_PATHS;
        for (index, flow) in flows.iter().enumerate() {
            let is_new_path = paths.insert(&flow.step_spans);
            let is_new_caller =
                callers.insert((flow.step_spans.first(), flow.caller.map(file_span)));
            if index == 0 {
                solution.findings.push(self.finding(rule, flow));
            } else if callers.len() > MAXIMUM_CALLERS {
                let reason = format!("only {MAXIMUM_CALLERS} callers of a sink are told apart");
                let path = self.finding_location(flow.report.location).path;
                return solution.bounded.push((path, reason));
            } else if match flow.step_spans.is_empty() {
                true => is_new_caller && flow.caller.is_some(),
                false => is_new_caller || (is_new_path && extra_paths.next().is_some()),
            } {
                solution.further_flows.push(self.finding(rule, flow));
            }
        }
    }

    fn finding(&self, rule: usize, flow: &Flow) -> Finding {
        let report = &flow.report;
        let (rule, site) = (&self.model.rules[rule], &report.site);
        let mut finding = plain_finding(rule, self.finding_location(report.location));
        finding.caller = flow.caller.map(|it| self.finding_location(it));
        finding.provenance = match report.taint {
            Some(taint) if !taint.is_source() => Provenance::Guess,
            Some(taint) if taint.key == Name::NONE || taint.flags & STORED != 0 => {
                Provenance::Mixed
            }
            _ => Provenance::Source,
        };
        finding.confidence = report.confidence;
        finding.decoded = report.decoded.as_deref().map(String::from);
        let source = report.taint.and_then(|taint| match taint.origin {
            Origin::Source(index) => Some(&self.model.sources[index as usize]),
            _ => None,
        });
        let rests_on_guess = report.confidence == Confidence::Low
            || report.taint.is_some_and(|it| it.flags & ASSUMED != 0)
            || source.is_some_and(|it| it.confidence != Confidence::High)
            // A model's validators, which are not read, usually restrict paths, URLs and the like.
            || (report.taint.is_some_and(|it| it.flags & STORED != 0)
                && rule.context & (context::HTML | context::SQL) == 0);
        if rule.category == Category::Vulnerability && rests_on_guess {
            finding.severity = finding.severity.min(Severity::Medium);
        }
        if let Some(taint) = &report.taint {
            let sink = match self.names.spell(site.name) {
                name if name.is_empty() || name.starts_with('<') => "the sink".to_owned(),
                name => format!("`{name}`"),
            };
            let data = source.map_or("a value that is not constant", |it| &it.label);
            finding.message = format!("{}: {data} reaches {sink}", rule.message);
            finding.trace = self.trace(taint, site.location);
            finding
                .trace
                .push(self.step(site.location, format!("reaches {sink}")));
        }
        if let (Some(location), Some(fix)) = (site.fix, &self.model.sinks[site.sink].fix) {
            finding.fix.push(Edit {
                location: self.finding_location(location),
                replacement: fix.with.clone(),
            });
        }
        finding
    }
}
