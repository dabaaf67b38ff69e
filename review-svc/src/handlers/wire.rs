//! From the review's own types to the contract's.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use glovebox_common::pb;
use glovebox_engine::{Category, Confidence, Severity};
use glovebox_project::secrets::{self, Section};
use glovebox_report::{Format, Sources, render};

use crate::review::{Coverage, Entry, FileReport, Finding, Flow, Outcome, Region, Tree};
use crate::rules::{self, RuleInfo};

pub fn response(
    outcome: Outcome,
    review_id: String,
    excerpts: usize,
    format: Option<Format>,
    custom_rules: &[RuleInfo],
) -> pb::ReviewResponse {
    let mut unanalysed_files = BTreeMap::new();
    for language in outcome.files.iter().flat_map(|it| &it.unanalysed_language) {
        *unanalysed_files.entry(language.clone()).or_default() += 1;
    }
    let mut response = pb::ReviewResponse {
        summary: Some(pb::Summary {
            passed: outcome.failures.is_empty(),
            failures: outcome.failures,
            findings: count(outcome.findings.len()),
            suppressed: count(outcome.suppressed.len()),
            fixed: count(outcome.fixed),
            accepted: count(outcome.accepted),
            unanalysed_files,
            warnings: outcome.warnings,
            excerpts: count(excerpts),
        }),
        findings: outcome.findings.into_iter().map(finding).collect(),
        suppressed_findings: outcome.suppressed.into_iter().map(finding).collect(),
        files: outcome.files.into_iter().map(file).collect(),
        review_id,
        baseline_entries: outcome.entries.into_iter().map(entry).collect(),
        gone_entries: outcome.gone.into_iter().map(entry).collect(),
        ..Default::default()
    };
    if let Some(format) = format {
        let rules: Vec<_> = rules::builtin()
            .iter()
            .chain(custom_rules)
            .map(rule)
            .collect();
        let sources = Quoted {
            tree: &outcome.tree,
            unshown: RefCell::default(),
        };
        response.report = render(format, &response, &rules, &sources).into();
    }
    response
}

/// The reviewed files, for a report to quote.
struct Quoted<'a> {
    tree: &'a Tree,
    /// A notebook is asked for once for each cell, and decoded once.
    unshown: RefCell<HashMap<String, Vec<Section>>>,
}

impl Sources for Quoted<'_> {
    fn text(&self, path: &str, cell: Option<u32>) -> Option<String> {
        let mut unshown = self.unshown.borrow_mut();
        let display = || secrets::display(path, &self.tree.get(path)?.content);
        let sections = unshown
            .entry(path.into())
            .or_insert_with(|| display().unwrap_or_default());
        let index = sections.iter().position(|section| section.cell == cell)?;
        Some(sections.swap_remove(index).text)
    }

    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.tree.get(path)?.content.to_vec())
    }
}

pub fn rule(rule: &RuleInfo) -> pb::Rule {
    pb::Rule {
        id: rule.id.clone(),
        languages: rule.languages.iter().map(|it| it.name().into()).collect(),
        category: category(rule.category).into(),
        severity: severity(rule.severity).into(),
        cwes: rule.cwes.clone(),
        summary: rule.summary.clone(),
        help: rule.help.clone(),
    }
}

fn finding(finding: Finding) -> pb::Finding {
    let edit = |(region, replacement)| pb::Edit {
        location: location(region),
        replacement,
    };
    pb::Finding {
        rule_id: finding.rule_id,
        category: category(finding.category).into(),
        severity: severity(finding.severity).into(),
        confidence: confidence(finding.confidence).into(),
        message: finding.message,
        location: location(finding.region),
        cwes: finding.cwes,
        trace: trace(finding.trace),
        fix: finding.fix.into_iter().map(edit).collect(),
        fingerprint: finding.fingerprint,
        suppression_reason: finding.suppression.map(|it| it.reason).unwrap_or_default(),
        cause: finding.cause,
        other_flows: finding.other_flows.into_iter().map(flow).collect(),
        unlisted_flows: count(finding.unlisted_flows),
        commit: finding.commit,
        only_in_history: finding.only_in_history,
    }
}

fn flow(flow: Flow) -> pb::Flow {
    pb::Flow {
        location: location(flow.region),
        confidence: confidence(flow.confidence).into(),
        trace: trace(flow.trace),
    }
}

fn trace(steps: Vec<(Region, String)>) -> Vec<pb::Step> {
    let step = |(region, message)| pb::Step {
        location: location(region),
        message,
    };
    steps.into_iter().map(step).collect()
}

fn entry(entry: Entry) -> pb::BaselineEntry {
    pb::BaselineEntry {
        rule_id: entry.rule_id,
        path: entry.path,
        severity: severity(entry.severity).into(),
        confidence: confidence(entry.confidence).into(),
        identity: entry.sink.to_string(),
        sources: entry.sources.iter().map(ToString::to_string).collect(),
        only_in_history: entry.only_in_history,
    }
}

fn file(file: FileReport) -> pb::FileReport {
    let coverage = match file.coverage {
        Coverage::Full => pb::Coverage::Full,
        Coverage::Partial => pb::Coverage::Partial,
        Coverage::Skipped => pb::Coverage::Skipped,
        Coverage::Failed => pb::Coverage::Failed,
    };
    let functions = file
        .functions
        .into_iter()
        .map(|function| pb::FunctionMetrics {
            name: function.name,
            location: location(function.region),
            cyclomatic_complexity: function.cyclomatic,
            cognitive_complexity: function.cognitive,
            nesting_depth: function.nesting,
        });
    pb::FileReport {
        path: file.path,
        language: file.language.map(|it| it.name().into()).unwrap_or_default(),
        coverage: coverage.into(),
        reason: file.reason,
        code_lines: file.code_lines,
        functions: functions.collect(),
        unanalysed_language: file.unanalysed_language.unwrap_or_default(),
        too_large: file.is_too_large,
        custom_secrets: file
            .custom_secrets
            .into_iter()
            .filter_map(location)
            .collect(),
    }
}

fn location(region: Region) -> Option<pb::Location> {
    Some(pb::Location {
        path: region.path,
        start_line: region.start.line,
        start_column: region.start.column,
        end_line: region.end.line,
        end_column: region.end.column,
        cell: region.start.cell,
    })
}

fn category(category: Category) -> pb::Category {
    match category {
        Category::Vulnerability => pb::Category::Vulnerability,
        Category::Malicious => pb::Category::Malicious,
        Category::Secret => pb::Category::Secret,
        Category::Quality => pb::Category::Quality,
    }
}

fn severity(severity: Severity) -> pb::Severity {
    match severity {
        Severity::Low => pb::Severity::Low,
        Severity::Medium => pb::Severity::Medium,
        Severity::High => pb::Severity::High,
        Severity::Critical => pb::Severity::Critical,
    }
}

fn confidence(confidence: Confidence) -> pb::Confidence {
    match confidence {
        Confidence::Low => pb::Confidence::Low,
        Confidence::Medium => pb::Confidence::Medium,
        Confidence::High => pb::Confidence::High,
    }
}

fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
