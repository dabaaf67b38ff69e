//! One finding for each rule and place that data reaches: the surest of its flows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Reporter;
use super::wording::plain_finding;
use crate::rules::model::context;
use crate::solve::domain::taint::{ASSUMED, STORED};
use crate::solve::domain::{Origin, Place, Report, Taint};
use crate::{Category, Confidence, Edit, Finding, Severity, Solution, Span};

/// How many flows into one sink are kept besides the surest, for a baseline to compare.
const MAXIMUM_FURTHER_FLOWS: usize = 1000;

/// A file's number and a span in it.
type Spot = (u32, Span);

struct Flow {
    report: Report,
    /// Where its steps are, if it starts at a source.
    way: Vec<Spot>,
}

fn spot(place: Place) -> Spot {
    (place.file, place.span)
}

impl Flow {
    /// Lower is better. Only the last resort, the position, depends on the order of the code.
    fn rank(&self) -> impl Ord + '_ {
        let doubt = self.report.taint.map(|it| it.doubt());
        let site = (spot(self.report.site.place), self.report.site.sink);
        (
            Reverse(self.report.confidence),
            self.way.is_empty(),
            doubt,
            self.way.len(),
            &self.way,
            site,
        )
    }
}

impl Reporter<'_> {
    pub(super) fn add_flows(&self, reports: Vec<Report>, solution: &mut Solution) {
        let mut sinks: BTreeMap<(usize, Spot), Vec<Flow>> = BTreeMap::new();
        for report in reports {
            let sourced = report.taint.filter(Taint::is_source);
            let steps = sourced.iter().flat_map(|it| self.traces.steps(it.trace));
            let way = steps.map(|it| spot(it.0)).collect();
            let key = (self.model.sinks[report.site.sink].rule, spot(report.place));
            sinks.entry(key).or_default().push(Flow { report, way });
        }
        let flows = || {
            sinks
                .iter()
                .flat_map(|(key, flows)| flows.iter().map(|it| (key.0, it)))
        };
        // Where every source's way to a sink passes one place, a guess about that place adds nothing.
        // Where the ways differ, only one is shown, and the guesses point to the other callers.
        let mut explained = FxHashSet::default();
        for (key, flows) in &sinks {
            let mut ways = flows.iter().map(|it| &it.way).filter(|it| !it.is_empty());
            let mut common = ways.next().cloned().unwrap_or_default();
            ways.for_each(|way| common.retain(|it| way.contains(it)));
            explained.extend(common.into_iter().map(|it| (key.0, it)));
        }
        // Nor does a weak sink, such as a test for a file, where the same data reaches a real one.
        let is_weak =
            |it: &Flow| self.model.sinks[it.report.site.sink].confidence == Confidence::Low;
        let entry = |rule, it: &Flow| {
            let first = self.traces.first(it.report.taint?.trace)?;
            Some((rule, it.report.place.file, spot(first.0)))
        };
        let strong = flows().filter(|it| !is_weak(it.1));
        let reported: FxHashSet<_> = strong.filter_map(|(rule, it)| entry(rule, it)).collect();

        for (key, mut flows) in sinks {
            flows.retain(|it| {
                let is_repeated =
                    is_weak(it) && entry(key.0, it).is_some_and(|it| reported.contains(&it));
                !is_repeated && (!it.way.is_empty() || !explained.contains(&key))
            });
            flows.sort_by(|left, right| left.rank().cmp(&right.rank()));
            let Some((surest, others)) = flows.split_first() else {
                continue;
            };
            solution.findings.push(self.finding(key.0, &surest.report));
            let mut seen = FxHashSet::from_iter([&surest.way]);
            let others = others
                .iter()
                .filter(|it| !it.way.is_empty() && seen.insert(&it.way));
            let others = others.take(MAXIMUM_FURTHER_FLOWS);
            solution
                .further_flows
                .extend(others.map(|it| self.finding(key.0, &it.report)));
        }
    }

    fn finding(&self, rule: usize, report: &Report) -> Finding {
        let (rule, site) = (&self.model.rules[rule], &report.site);
        let mut finding = plain_finding(rule, self.location(report.place));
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
            finding.trace = self.trace(taint, site.place);
            finding
                .trace
                .push(self.step(site.place, format!("reaches {sink}")));
        }
        if let (Some(place), Some(fix)) = (site.fix, &self.model.sinks[site.sink].fix) {
            finding.fix.push(Edit {
                location: self.location(place),
                replacement: fix.with.clone(),
            });
        }
        finding
    }
}
