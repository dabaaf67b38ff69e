//! SARIF 2.1.0, with the properties that GitHub code scanning requires.

use std::{collections::HashMap, fmt::Write};

use glovebox_common::pb::{Coverage, Finding, Location, Rule, Severity};
use serde_json::{Value, json};

use crate::{
    escape::{self, clip, visible},
    outline::{Outline, has_plain_fix, in_file, is_quality, located},
    words::{self, Level},
};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub refuses a run with more results, or a longer description.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION: usize = 1_024;

pub fn render(outline: &Outline) -> String {
    let mut rules = Vec::new();
    let mut indexes = HashMap::new();
    let mut results = Vec::new();
    for finding in outline.findings().take(MAX_RESULTS) {
        let index = *indexes.entry(&finding.rule_id).or_insert_with(|| {
            rules.push(rule(finding, outline.rule(finding)));
            rules.len() - 1
        });
        results.push(result(finding, index));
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

fn result(finding: &Finding, rule_index: usize) -> Value {
    let location = located(&finding.location);
    let mut result = json!({
        "ruleId": finding.rule_id,
        "ruleIndex": rule_index,
        "level": level(finding),
        "message": message(&words::message_in_file(finding)),
        "locations": [{"physicalLocation": physical(location)}],
        "partialFingerprints": {"primaryLocationLineHash": finding.fingerprint},
        "properties": {
            "category": words::category(finding),
            "severity": words::severity(finding),
            "confidence": words::confidence(finding),
        },
    });
    if !finding.trace.is_empty() {
        let steps = finding.trace.iter().map(|step| {
            let location = located(&step.location);
            let text = words::with_cell(location, words::sentence(&step.message));
            json!({"location": {"physicalLocation": physical(location), "message": message(&text)}})
        });
        result["codeFlows"] = json!([{"threadFlows": [{"locations": Value::from_iter(steps)}]}]);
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

fn invocation(outline: &Outline) -> Value {
    let failed = outline.files(Coverage::Failed).map(|file| {
        json!({
            "level": "error",
            "message": message(&words::not_analysed(&file.reason)),
            "locations": [{"physicalLocation": {"artifactLocation": artifact(&file.path)}}],
        })
    });
    let mut notifications: Vec<Value> = failed.collect();
    let complete = notifications.is_empty();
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

/// Even plain SARIF text has links, `[text](target)`, and placeholders, `{0}`.
fn message(text: &str) -> Value {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '[' | ']' | '\\' => escaped.push('\\'),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        escaped.push(character);
    }
    json!({"text": escaped})
}

fn physical(location: &Location) -> Value {
    json!({"artifactLocation": artifact(&location.path), "region": region(location)})
}

fn region(location: &Location) -> Value {
    let span = in_file(location);
    json!({
        "startLine": span.start_line,
        "startColumn": span.start_column,
        "endLine": span.end_line,
        "endColumn": span.end_column,
    })
}

fn artifact(path: &str) -> Value {
    let mut uri = String::with_capacity(path.len());
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    json!({"uri": uri, "uriBaseId": "%SRCROOT%"})
}
