//! Collects the findings of all analyses in one form, and drops those of disabled rules.

use glovebox_engine::{Finding, Location, Provenance, Severity, Span, Step};
use glovebox_project::Alert;
use glovebox_project::settings::Settings;
use glovebox_scan::outline::Function;
use glovebox_scan::{duplicates, rules};

use super::context::Context;
use super::tree::Tree;

/// A finding as workers give it: in byte offsets, unchecked and not yet redacted.
pub(super) struct RawFinding {
    pub finding: Finding,
    pub is_over_gate: bool,
    pub is_further_flow: bool,
}

/// The findings of the data flow.
pub(super) fn flows(
    context: &Context,
    most_confident: Vec<Finding>,
    further: Vec<Finding>,
) -> Vec<RawFinding> {
    let mut findings: Vec<RawFinding> = most_confident.into_iter().map(plain).collect();
    findings.extend(further.into_iter().map(|finding| RawFinding {
        is_further_flow: true,
        ..plain(finding)
    }));
    enabled(&context.settings, findings)
}

/// The findings that need no data flow.
pub(super) fn local(context: &Context, tree: &Tree) -> Vec<RawFinding> {
    let settings = &context.settings;
    let mut findings = Vec::new();
    for (path, file) in tree {
        let analysis = &file.analysed.analysis;
        for alert in &analysis.alerts {
            let mut finding = from_alert(path, alert.clone());
            if let Some(rule) = context
                .custom_rules
                .iter()
                .find(|it| it.id == alert.rule_id)
            {
                finding.cwes.clone_from(&rule.cwes);
            }
            findings.push(plain(finding));
        }
        for function in &analysis.functions {
            let excesses = complexity(settings, path, function);
            // A gate holds even for a file that calls itself generated.
            findings.extend(excesses.filter(|raw| raw.is_over_gate || !analysis.is_generated));
        }
    }
    findings.extend(copies(settings, tree).into_iter().map(plain));
    enabled(settings, findings)
}

/// Findings that depend on all the others, such as unused suppressions. Each comes with its path.
pub(super) fn late(context: &Context, alerts: Vec<(&str, Alert)>) -> Vec<RawFinding> {
    let findings = alerts
        .into_iter()
        .map(|(path, alert)| plain(from_alert(path, alert)));
    enabled(&context.settings, findings.collect())
}

fn enabled(settings: &Settings, mut findings: Vec<RawFinding>) -> Vec<RawFinding> {
    findings.retain(|raw| !settings.is_disabled(&raw.finding.rule_id, &raw.finding.location.path));
    findings
}

fn plain(finding: Finding) -> RawFinding {
    RawFinding {
        finding,
        is_over_gate: false,
        is_further_flow: false,
    }
}

fn from_alert(path: &str, alert: Alert) -> Finding {
    Finding {
        cwes: rules::cwe(&alert.rule_id).into_iter().collect(),
        rule_id: alert.rule_id,
        category: alert.category,
        severity: alert.severity,
        confidence: alert.confidence,
        message: alert.message,
        location: location(path, alert.span),
        trace: Vec::new(),
        caller: None,
        provenance: Provenance::Source,
        fix: Vec::new(),
        decoded: None,
    }
}

fn location(path: &str, span: Span) -> Location {
    Location {
        path: path.to_owned(),
        span,
    }
}

fn complexity(
    settings: &Settings,
    path: &str,
    function: &Function,
) -> impl Iterator<Item = RawFinding> {
    let (quality, gates) = (&settings.quality, &settings.gates);
    let measures = [
        (
            &rules::CYCLOMATIC_COMPLEXITY,
            "cyclomatic complexity",
            function.cyclomatic,
            quality.cyclomatic_complexity,
            gates.max_cyclomatic_complexity,
        ),
        (
            &rules::COGNITIVE_COMPLEXITY,
            "cognitive complexity",
            function.cognitive,
            quality.cognitive_complexity,
            gates.max_cognitive_complexity,
        ),
        (
            &rules::DEEP_NESTING,
            "nesting depth",
            function.nesting,
            quality.nesting_depth,
            gates.max_nesting_depth,
        ),
    ];
    let span = function.name.unwrap_or(Span {
        start: function.span.start,
        end: function.span.start,
    });
    measures
        .into_iter()
        .filter_map(move |(rule, name, value, threshold, gate)| {
            let exceeded_gate = gate.filter(|gate| value > *gate);
            let (what, limit) = match exceeded_gate {
                Some(gate) => ("gate", gate),
                None if value > threshold => ("threshold", threshold),
                None => return None,
            };
            let message = format!("This function has a {name} of {value}; the {what} is {limit}.");
            let mut alert = rule.alert(span.range(), message);
            if exceeded_gate.is_some() {
                alert.severity = Severity::Medium;
            }
            Some(RawFinding {
                finding: from_alert(path, alert),
                is_over_gate: exceeded_gate.is_some(),
                is_further_flow: false,
            })
        })
}

fn copies(settings: &Settings, tree: &Tree) -> Vec<Finding> {
    let rule = &rules::DUPLICATED_BLOCK;
    let (paths, lines): (Vec<&String>, Vec<&[duplicates::Line]>) = tree
        .iter()
        .map(|(path, file)| (path, &file.analysed.analysis))
        .filter(|(path, it)| {
            !it.lines.is_empty() && !it.is_generated && !settings.is_disabled(rule.id, path)
        })
        .map(|(path, analysis)| (path, &analysis.lines[..]))
        .unzip();
    let found = duplicates::find(&lines, settings.quality.duplicate_lines.get() as usize);
    let describe = |duplicate: duplicates::Duplicate| {
        let (copy, original) = (duplicate.copy, duplicate.original);
        let message = format!(
            "These {} lines repeat a block in {}.",
            duplicate.lines, paths[original.0]
        );
        let step = |(file, span): (usize, Span), message: &str| Step {
            location: location(paths[file], span),
            message: message.into(),
        };
        Finding {
            trace: vec![step(original, "the block"), step(copy, "its copy")],
            ..from_alert(paths[copy.0], rule.alert(copy.1.range(), message))
        }
    };
    found.into_iter().map(describe).collect()
}
