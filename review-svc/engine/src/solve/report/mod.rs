//! Turns the analyses' diagnostics into findings with messages, traces and fixes.

mod fixes;
mod flows;
mod malicious;
mod messages;
mod reporter;
mod scripts;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

pub use self::malicious::escalate_install_scripts;
use self::reporter::Reporter;
pub use self::scripts::NestedAnalysis;
use super::index::Index;
use super::schedule::Results;
use crate::rules::model::Model;
use crate::solve::domain::{Bound, Diagnostics, Names, Traces};
use crate::{Finding, Language, Location, Solution};

/// Adds the results for one language's files to `solution`.
pub fn conclude(
    model: &Model,
    index: &Index,
    results: &Results,
    nesting: &mut NestedAnalysis,
    solution: &mut Solution,
) {
    let (mut names, mut traces) = (Names::new(model), Traces::default());
    let (mut all, mut failures, mut bounds) =
        (Diagnostics::default(), BTreeMap::new(), BTreeSet::new());
    let mut steps = vec![0_usize; index.files.len()];
    for (routine, outcome) in &results.outcomes {
        let file = index.file_number(*routine);
        steps[file as usize] = steps[file as usize].saturating_add(outcome.steps);
        if let Some(diagnostics) = &outcome.diagnostics {
            let diagnostics: Diagnostics = diagnostics.open(index, &mut names, &mut traces);
            all.reports.extend(diagnostics.reports);
            all.attacks.extend(diagnostics.attacks);
            all.scripts.extend(diagnostics.scripts);
            bounds.extend(diagnostics.bounds.into_iter().map(|it| (file, it)));
            failures.extend(diagnostics.failure.map(|it| (file, it)));
        }
    }
    bounds.extend(
        results
            .unsettled
            .iter()
            .map(|it| (index.file_number(*it), Bound::SharedState)),
    );

    let outcomes = || results.outcomes.iter().map(|it| &it.1);
    let called: FxHashSet<_> = outcomes().flat_map(|it| &it.called).collect();
    let escaped: FxHashSet<_> = outcomes().flat_map(|it| &it.escaped).collect();
    all.reports.retain(|report| {
        let key = report.unless_called.map(|it| index.key(it));
        key.is_none_or(|it| !called.contains(&it) || escaped.contains(&it))
    });
    let reporter = Reporter {
        model,
        index,
        names,
        traces,
    };
    let fixes = reporter.choose_fixes(&all.reports);
    let earlier = (solution.findings.len(), solution.further_flows.len());
    reporter.add_flows(all.reports, solution);
    fixes.attach(&mut solution.findings[earlier.0..]);
    fixes.attach(&mut solution.further_flows[earlier.1..]);
    let inner = reporter.examine_scripts(all.scripts, nesting, &mut failures);
    reporter.add_malicious(all.attacks, inner, solution);

    for ((number, file), steps) in (0..).zip(&index.files).zip(steps) {
        let (lowered, path) = (file.lowered, || file.lowered.path.clone());
        let reached = bounds.range((number, Bound::Steps)..(number + 1, Bound::Steps));
        let reached: Vec<_> = reached.map(|it| it.1).collect();
        if reached.contains(&Bound::Steps) || steps > nesting.budget.steps_for(lowered.nodes.len())
        {
            solution.exhausted.push(path());
        } else if !reached.is_empty() {
            let reasons: Vec<_> = reached.iter().map(Bound::to_string).collect();
            solution.bounded.push((path(), reasons.join("; ")));
        }
        solution
            .failed
            .extend(failures.remove(&number).map(|it| (path(), it)));
        for (id, span) in &lowered.matches {
            let (rule, location) = (
                model.rule_named(id),
                Location {
                    path: path(),
                    span: *span,
                },
            );
            solution
                .findings
                .extend(rule.map(|it| messages::plain_finding(&model.rules[it], location)));
        }
    }
}

/// A template that two languages' engines can read gets each finding twice. Keeps the more severe
/// and more certain one. The findings must be sorted by location.
pub fn merge_across_languages(findings: &mut Vec<Finding>) {
    findings.dedup_by(|next, kept| {
        let names = (next.rule_id.split_once('.'), kept.rule_id.split_once('.'));
        let is_same = next.location == kept.location
            && matches!(names, (Some(next), Some(kept)) if next.1 == kept.1
                && next.0 != kept.0 && [next.0, kept.0].into_iter().all(|it| Language::from_name(it).is_some()));
        if is_same && (next.severity, next.confidence) > (kept.severity, kept.confidence) {
            std::mem::swap(next, kept);
        }
        is_same
    });
}
