//! GitLab's Code Quality report.

use glovebox_common::pb::{Finding, Severity};
use serde_json::{Value, json};

use crate::{
    coverage::FileCoverage,
    escape,
    finding::{in_file, is_quality, located},
    item::Item,
    listing,
    outline::Outline,
    words,
};

/// GitLab requires a line. An entry with line 0 is listed, but marks no line of the diff.
const NO_LINE: u32 = 0;

/// GitLab compares reports by fingerprint and marks the lines of a diff, so each finding is kept.
pub fn render(outline: &Outline) -> String {
    let findings = outline.findings().into_iter();
    let findings = findings.map(|(item, finding)| entry(item, finding));
    let failed = outline.files(FileCoverage::Failed).map(|file| {
        json!({
            "description": words::not_analysed(&file.reason),
            "check_name": words::NOT_ANALYSED,
            "fingerprint": format!("{}:{}", words::NOT_ANALYSED, file.path),
            "severity": "major",
            "location": {"path": file.path, "lines": {"begin": 1}},
        })
    });
    let notes = outline.notes().into_iter().map(|note| {
        json!({
            "description": note.text,
            "check_name": note.id,
            "fingerprint": format!("{}:{}", note.id, note.key),
            "severity": "info",
            "location": {"path": note.path, "lines": {"begin": NO_LINE}},
        })
    });
    escape::json(&Value::from_iter(findings.chain(failed).chain(notes)))
}

fn entry(item: &Item, finding: &Finding) -> Value {
    let span = in_file(located(&finding.location));
    let lines = match finding.only_in_history {
        true => json!({"begin": NO_LINE}),
        false => json!({"begin": span.start_line, "end": span.end_line}),
    };
    let severity = match finding.severity() {
        _ if is_quality(finding) => "info",
        Severity::Critical => "blocker",
        Severity::High | Severity::Unspecified => "critical",
        Severity::Medium => "major",
        Severity::Low => "minor",
    };
    json!({
        "description": listing::message_in_item(item, finding),
        "check_name": finding.rule_id,
        "fingerprint": finding.fingerprint,
        "severity": severity,
        "location": {"path": span.path, "lines": lines},
    })
}
