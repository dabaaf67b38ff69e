//! Which comment silences a finding, and why a comment silences none.

use foldhash::HashMap;
use glovebox_engine::{Category, Finding as EngineFinding, Location, Provenance};
use glovebox_project::settings::Settings;
use glovebox_scan::suppress::Suppression;

use super::context::Context;
use super::finding::{Finding, Region};
use super::tree::Tree;
use crate::rules;

/// How alike a rule's id must be to what was written, from 0 to 1, to be suggested.
const MIN_SIMILARITY: f64 = 0.6;

/// The comments that silence a finding or one flow into it, each with its file. One may stand at
/// the finding, at the call that hands the data on, or where the data enters.
pub(super) fn silencing<'a>(
    settings: &Settings,
    tree: &'a Tree,
    finding: &'a EngineFinding,
) -> Vec<(&'a str, &'a Suppression)> {
    let mut steps = finding.trace.iter().map(|step| &step.location);
    let follows_data = finding.category == Category::Vulnerability;
    let source = steps.clone().next();
    let source = source.filter(|_| follows_data && finding.provenance != Provenance::Mixed);
    // Other scanners report a query where it is built, which is the step before the sink.
    let built = steps.nth_back(1).filter(|_| follows_data);
    let own = [Some(&finding.location), finding.caller.as_ref(), source];
    let foreign =
        [Some(&finding.location), built].map(|it| it.filter(|_| settings.foreign_suppressions));

    let at = |(location, is_foreign): (&'a Location, bool)| {
        let file = tree.get(&location.path).into_iter();
        let comments = file.flat_map(|file| &file.analysed.analysis.suppressions);
        let fitting = comments.filter(move |it| {
            it.is_foreign() == is_foreign
                && (it.covers.start..it.covers.end).contains(&location.span.start)
                && it.applies_to(&finding.rule_id, finding.category)
        });
        fitting.map(|it| (&*location.path, it))
    };
    let own = own.into_iter().flatten().map(|it| (it, false));
    let foreign = foreign.into_iter().flatten().map(|it| (it, true));
    own.chain(foreign).flat_map(at).collect()
}

/// Explains comments that silence nothing.
pub(super) struct Explainer<'a> {
    context: &'a Context,
    /// For each file, the findings that are in it or whose trace passes through it, each with that
    /// region.
    visits: HashMap<&'a str, Vec<(&'a Region, &'a Finding)>>,
}

impl<'a> Explainer<'a> {
    /// `is_asked` selects the files that have such comments.
    pub fn new(
        context: &'a Context,
        findings: &'a [Finding],
        is_asked: impl Fn(&str) -> bool,
    ) -> Self {
        let mut visits: HashMap<_, Vec<_>> = HashMap::default();
        for finding in findings.iter().filter(|it| it.suppression.is_none()) {
            let steps = finding.trace.iter().map(|(region, _)| region);
            for region in [&finding.region]
                .into_iter()
                .chain(steps)
                .filter(|it| is_asked(&it.path))
            {
                visits
                    .entry(&*region.path)
                    .or_default()
                    .push((region, finding));
            }
        }
        Self { context, visits }
    }

    /// Whether any finding lies within `covered`.
    pub fn has_finding_in(&self, covered: &Region) -> bool {
        self.within(covered)
            .any(|(region, it)| *region == it.region)
    }

    /// Why a comment that names `rule_id` and covers `covered` has no effect.
    pub fn explain(&self, rule_id: &str, covered: &Region) -> String {
        let mut known = rules::builtin().iter().chain(&self.context.custom_rules);
        let here = self
            .within(covered)
            .filter(|(region, it)| **region == it.region);
        let here = here.map(|it| it.1).min_by_key(|it| it.category);
        let Some(rule) = known.clone().find(|rule| rule.id == rule_id) else {
            let similarity = |id: &str| strsim::normalized_levenshtein(id, rule_id);
            let nearest = known.by_ref().map(|rule| (similarity(&rule.id), &rule.id));
            let nearest = nearest
                .filter(|it| it.0 >= MIN_SIMILARITY)
                .max_by(|a, b| a.0.total_cmp(&b.0));
            let advice = match (here, nearest) {
                (Some(finding), _) => format!("The finding here is `{}`", finding.rule_id),
                (None, Some((_, id))) => format!("The nearest is `{id}`"),
                (None, None) => "`glovebox rules list` names them all".to_owned(),
            };
            return format!("there is no rule `{rule_id}`. {advice}");
        };
        if rule.category == Category::Malicious {
            return "a comment cannot silence a finding of malicious code. The settings can disable its rule".to_owned();
        } else if self.context.settings.is_disabled(rule_id, &covered.path) {
            return format!("the settings disable `{rule_id}` for this file");
        }
        if let Some((region, finding)) = self.within(covered).find(|it| it.1.rule_id == rule_id) {
            let sink = format!("{}:{}", finding.region.path, finding.region.start.line);
            return match finding.trace.first() {
                Some((source, _)) if source == region => format!(
                    "data from other places may arrive along with this data. Move it to the finding, at {sink}"
                ),
                _ => format!(
                    "the data only passes here. Move it to where the data enters, or to the finding, at {sink}"
                ),
            };
        }
        if let Some(finding) = here {
            return format!("the finding here is `{}`, not `{rule_id}`", finding.rule_id);
        }
        let lines = match (covered.start.line, covered.end.line) {
            (first, last) if first == last => format!("line {first}"),
            (first, last) => format!("lines {first} to {last}"),
        };
        let in_file = self.visits.get(&*covered.path).into_iter().flatten();
        let in_file = in_file.filter(|(region, it)| **region == it.region && it.rule_id == rule_id);
        match in_file
            .map(|it| it.0.start.line)
            .min_by_key(|it| it.abs_diff(covered.start.line))
        {
            Some(line) => format!(
                "it covers {lines}, and the nearest finding of `{rule_id}` is on line {line}"
            ),
            None => format!("`{rule_id}` finds nothing on {lines}"),
        }
    }

    fn within(&self, covered: &Region) -> impl Iterator<Item = (&'a Region, &'a Finding)> {
        let visits = self
            .visits
            .get(&*covered.path)
            .into_iter()
            .flatten()
            .copied();
        visits.filter(move |(region, _)| (covered.start..=covered.end).contains(&region.start))
    }
}
