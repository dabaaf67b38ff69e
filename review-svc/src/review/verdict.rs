//! Applies the gates, which decide whether a review passes.

use std::cmp::Reverse;
use std::sync::Arc;

use glovebox_common::text::quote;
use glovebox_engine::{Category, Severity};
use glovebox_project::settings::Settings;

use super::causes;
use super::context::Context;
use super::finding::Finding;
use super::locate::TreeReport;
use super::outcome::{Coverage, FileReport, Outcome};
use super::tree::Tree;

/// Past this, the least important findings are left out.
const MAX_FINDINGS: usize = 100_000;
/// A failure names this many of the files at fault.
const NAMED_FILES: usize = 3;

/// `found` holds only what is to be judged. `base` is the project before the change, if any.
pub(super) fn decide(
    context: &Context,
    tree: Arc<Tree>,
    base: Option<&Tree>,
    found: TreeReport,
) -> Outcome {
    let settings = &context.settings;
    let mut flows = found.findings;
    for flow in &mut flows {
        flow.suppression.take_if(|_| !context.honours_suppressions);
    }
    flows.retain(|flow| is_reported(settings, flow));
    let (mut suppressed, mut findings): (Vec<_>, Vec<_>) = causes::join_flows(flows)
        .into_iter()
        .partition(Finding::is_silenced);

    let mut failures = failed_gates(settings, &findings);
    let failed = found
        .files
        .iter()
        .filter(|it| it.coverage == Coverage::Failed);
    failures.extend(failure_for_files(failed, "file", "could not be analysed"));
    let is_changed = |path: &String| {
        base.and_then(|it| it.get(path))
            .is_none_or(|old| old.key != tree[path].key)
    };
    let unanalysed = found.files.iter().filter(|it| {
        settings.gates.unanalysed_source
            && (it.unanalysed_language.is_some() || it.hides_code)
            && is_changed(&it.path)
    });
    failures.extend(failure_for_files(
        unanalysed,
        "source file",
        "had no analysis, which `gates.unanalysed_source` refuses",
    ));
    // A project that was solved in pieces fails. Otherwise an attacker could hide a flow by padding
    // the project until it is split.
    failures.extend(found.divided);
    if findings.len().max(suppressed.len()) > MAX_FINDINGS {
        failures.push(format!(
            "more than {MAX_FINDINGS} findings; the least severe are not listed"
        ));
        suppressed.truncate(MAX_FINDINGS);
        findings.sort_by_key(|it| (it.category == Category::Quality, Reverse(it.severity)));
        findings.truncate(MAX_FINDINGS);
    }
    for list in [&mut findings, &mut suppressed] {
        list.sort_by(|a, b| (&a.region, &a.rule_id).cmp(&(&b.region, &b.rule_id)));
        causes::name_causes(list);
    }
    Outcome {
        findings,
        suppressed,
        files: found.files,
        failures,
        warnings: found.warnings,
        fixed: 0,
        accepted: 0,
        entries: Vec::new(),
        gone: Vec::new(),
        tree,
    }
}

/// A finding that fails a gate is shown even if it is below the reporting thresholds.
pub(super) fn is_reported(settings: &Settings, finding: &Finding) -> bool {
    (finding.severity >= settings.min_severity && finding.confidence >= settings.min_confidence)
        || finding.is_over_gate
        || fails_severity_gate(settings, finding)
}

fn fails_severity_gate(settings: &Settings, finding: &Finding) -> bool {
    let gates = &settings.gates;
    gates
        .failing_severity(finding.category)
        .is_some_and(|least| finding.severity >= least)
        && gates
            .min_confidence
            .is_none_or(|least| finding.confidence >= least)
}

fn failed_gates(settings: &Settings, findings: &[Finding]) -> Vec<String> {
    let count = |test: &dyn Fn(&Finding) -> bool| findings.iter().filter(|it| test(it)).count();
    let fails = |finding: &Finding| fails_severity_gate(settings, finding);
    let mut failures = Vec::new();
    let categories = [
        (Category::Malicious, "malicious-code finding"),
        (Category::Secret, "secret"),
        (Category::Vulnerability, "vulnerability finding"),
        (Category::Quality, "quality finding"),
    ];
    for (category, noun) in categories {
        let failing = count(&|it| it.category == category && fails(it));
        if let Some(least) = settings
            .gates
            .failing_severity(category)
            .filter(|_| failing > 0)
        {
            failures.push(format!("{} of {}", counted(failing, noun), at_least(least)));
        }
    }
    let too_complex = count(&|it| it.is_over_gate);
    if too_complex > 0 {
        failures.push(format!(
            "{} above a complexity gate",
            counted(too_complex, "measure")
        ));
    }
    let silenced = count(&|it| it.suppression.is_some() && (fails(it) || it.is_over_gate));
    if silenced > 0 {
        failures.push(format!(
            "{} added by this change, which `allow_new_suppressions` does not allow",
            counted(silenced, "suppression")
        ));
    }
    failures
}

/// A failure that says what is wrong with these files, if there are any.
fn failure_for_files<'a>(
    files: impl Iterator<Item = &'a FileReport>,
    noun: &str,
    fault: &str,
) -> Option<String> {
    let failed: Vec<_> = files.collect();
    let mut names: Vec<_> = failed
        .iter()
        .take(NAMED_FILES)
        .map(|it| quote(&it.path))
        .collect();
    if failed.len() > NAMED_FILES {
        names.push("...".into());
    }
    (!failed.is_empty()).then(|| {
        format!(
            "{} {fault}: {}",
            counted(failed.len(), noun),
            names.join(", ")
        )
    })
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn at_least(severity: Severity) -> &'static str {
    match severity {
        Severity::Low => "any severity",
        Severity::Medium => "medium severity or above",
        Severity::High => "high or critical severity",
        Severity::Critical => "critical severity",
    }
}
