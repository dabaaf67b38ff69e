//! SARIF 2.1.0, with the properties that GitHub code scanning requires.

mod flows;
mod line_hash;
mod objects;

use std::collections::HashMap;

use glovebox_common::pb::{Finding, Rule, Severity};
use serde_json::{Value, json};

use self::{
    flows::StepBudget,
    line_hash::LineHashes,
    objects::{artifact, message, physical_location_of, region},
};
use crate::{
    coverage::FileCoverage,
    escape::{self, clip, visible},
    finding::{has_plain_fix, is_quality, located},
    item::Item,
    outline::Outline,
    words::{self, Level},
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub refuses a run with more results, or a longer description.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION: usize = 1_024;
/// GitHub shows 100 locations of a result.
const MAX_RELATED: usize = 99;

/// What a result's `primaryLocationLineHash` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineHash {
    /// The hash that GitHub's `upload-sarif` action computes.
    Github,
    /// The finding's fingerprint, as in the first release.
    Fingerprint,
}

pub fn render(outline: &Outline, line_hash: LineHash) -> String {
    let mut rules = Vec::new();
    let mut indexes = HashMap::new();
    let mut results = Vec::new();
    let (mut budget, mut hashes) = (StepBudget::new(), LineHashes::default());
    for (item, finding) in outline.findings().into_iter().take(MAX_RESULTS) {
        let index = *indexes.entry(&finding.rule_id).or_insert_with(|| {
            rules.push(rule(finding, outline.rule(finding)));
            rules.len() - 1
        });
        let mut result = result(item, finding, index, &mut budget);
        // The action computes no hash for a result that has no line.
        let hash = match line_hash == LineHash::Fingerprint || finding.only_in_history {
            true => Some(finding.fingerprint.clone()),
            false => hashes.at(outline.texts(finding), located(&finding.location)),
        };
        if let Some(hash) = hash {
            result["partialFingerprints"]["primaryLocationLineHash"] = json!(hash);
        }
        results.push(result);
    }
    let summary = outline.summary();
    escape::json(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Glovebox",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [invocation(outline)],
            "results": results,
            "properties": {
                "passed": summary.passed,
                "failures": summary.failures,
                "suppressed": summary.suppressed,
                "fixed": summary.fixed,
                "accepted": summary.accepted,
                "unanalysedFiles": summary.unanalysed_files,
            },
        }],
    }))
}

/// Describes the rule of `finding`, which is the most important finding of that rule.
fn rule(finding: &Finding, rule: Option<&Rule>) -> Value {
    let filled = |text: &&String| !text.is_empty();
    let summary = rule.map(|rule| &rule.summary).filter(filled);
    let summary = visible(summary.unwrap_or(&finding.rule_id));
    let help = rule.map(|rule| &rule.help).filter(filled);
    let first_paragraph = help.and_then(|help| help.split("\n\n").next());
    let description = first_paragraph.map_or(summary.clone(), |text| text.replace('\n', " "));

    // Consumers take the first CWE as the finding's kind, so the exact one leads.
    let mut tags: Vec<String> = Vec::new();
    for cwe in finding
        .cwes
        .iter()
        .chain(rule.iter().flat_map(|it| &it.cwes))
    {
        let tag = format!("external/cwe/cwe-{cwe}");
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    tags.extend((!is_quality(finding)).then(|| "security".to_owned()));
    tags.push(words::category(finding).to_owned());

    let mut described = json!({
        "id": finding.rule_id,
        "shortDescription": {"text": clip(&summary, MAX_DESCRIPTION)},
        "fullDescription": {"text": clip(&description, MAX_DESCRIPTION)},
        "help": {"text": help.unwrap_or(&summary)},
        "defaultConfiguration": {"level": level(finding)},
        "properties": {"tags": tags},
    });
    if let Some(help) = help {
        described["help"]["markdown"] = json!(help);
    }
    if !is_quality(finding) {
        described["properties"]["security-severity"] = json!(match finding.severity() {
            Severity::Critical => "9.5",
            Severity::High | Severity::Unspecified => "8.0",
            Severity::Medium => "5.5",
            Severity::Low => "2.0",
        });
    }
    described
}

fn result(item: &Item, finding: &Finding, rule_index: usize, budget: &mut StepBudget) -> Value {
    let location = located(&finding.location);
    let mut result = json!({
        "ruleId": finding.rule_id,
        "ruleIndex": rule_index,
        "level": level(finding),
        "message": message(&words::message_in_file(finding)),
        "locations": [{"physicalLocation": physical_location_of(finding)}],
        "partialFingerprints": {"glovebox/v1": finding.fingerprint},
        "properties": {
            "category": words::category(finding),
            "severity": words::severity(finding),
            "confidence": words::confidence(finding),
        },
    });
    for (name, value) in [("cause", &finding.cause), ("commit", &finding.commit)] {
        if !value.is_empty() {
            result["properties"][name] = json!(value);
        }
    }
    if finding.only_in_history {
        result["properties"]["onlyInHistory"] = json!(true);
    }
    if !item.others.is_empty() {
        result["relatedLocations"] = related(item, finding);
    }
    let (flows, left_out) = budget.code_flows(finding);
    if !flows.is_empty() {
        result["codeFlows"] = json!(flows);
    }
    if left_out > 0 {
        result["properties"]["unlistedFlows"] = json!(left_out);
    }
    if has_plain_fix(finding) {
        let replacements = finding.fix.iter().map(|edit| {
            json!({
                "deletedRegion": region(located(&edit.location)),
                "insertedContent": {"text": edit.replacement},
            })
        });
        result["fixes"] = json!([{
            "description": {"text": "Apply Glovebox's repair"},
            "artifactChanges": [{
                "artifactLocation": artifact(&location.path),
                "replacements": Value::from_iter(replacements),
            }],
        }]);
    }
    result
}

/// The first finding of a cause points at the others, and each of those at the first.
///
/// `correlationGuid` is not for this: it marks results as identical, and the standard leaves it to
/// the systems that store them.
fn related(item: &Item, finding: &Finding) -> Value {
    let (related, text) = match std::ptr::eq(item.finding, finding) {
        true => (&item.others[..], "Another finding with this cause"),
        false => (&[item.finding][..], "The main finding with this cause"),
    };
    let related = (1..).zip(related.iter().take(MAX_RELATED));
    Value::from_iter(related.map(|(id, other)| {
        json!({"id": id, "physicalLocation": physical_location_of(other), "message": message(text)})
    }))
}

fn invocation(outline: &Outline) -> Value {
    let failed = outline.files(FileCoverage::Failed).map(|file| {
        json!({
            "level": "error",
            "message": message(&words::not_analysed(&file.reason)),
            "locations": [{"physicalLocation": {"artifactLocation": artifact(&file.path)}}],
        })
    });
    let mut notifications: Vec<Value> = failed.collect();
    let complete = notifications.is_empty();
    notifications.extend(outline.notes().into_iter().map(|note| {
        json!({
            "descriptor": {"id": note.id},
            "level": if note.is_warning { "warning" } else { "note" },
            "message": message(&note.text),
        })
    }));
    let left_out = outline.response.findings.len().saturating_sub(MAX_RESULTS);
    if left_out > 0 {
        let text = format!("The {left_out} least important findings are left out.");
        notifications.push(json!({"level": "warning", "message": message(&text)}));
    }
    json!({"executionSuccessful": complete, "toolExecutionNotifications": notifications})
}

fn level(finding: &Finding) -> &'static str {
    match words::level(finding) {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "note",
    }
}
