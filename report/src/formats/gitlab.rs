//! GitLab's Code Quality report.

use glovebox_common::pb::{Coverage, Finding, Severity};
use serde_json::{Value, json};

use crate::{
    escape,
    outline::{Outline, in_file, is_quality, located},
    words,
};

pub fn render(outline: &Outline) -> String {
    let failed = outline.files(Coverage::Failed).map(|file| {
        json!({
            "description": words::not_analysed(&file.reason),
            "check_name": words::NOT_ANALYSED,
            "fingerprint": format!("{}:{}", words::NOT_ANALYSED, file.path),
            "severity": "major",
            "location": {"path": file.path, "lines": {"begin": 1}},
        })
    });
    escape::json(&Value::from_iter(
        outline.findings().map(entry).chain(failed),
    ))
}

fn entry(finding: &Finding) -> Value {
    let span = in_file(located(&finding.location));
    let severity = match finding.severity() {
        _ if is_quality(finding) => "info",
        Severity::Critical => "blocker",
        Severity::High | Severity::Unspecified => "critical",
        Severity::Medium => "major",
        Severity::Low => "minor",
    };
    json!({
        "description": words::message_in_file(finding),
        "check_name": finding.rule_id,
        "fingerprint": finding.fingerprint,
        "severity": severity,
        "location": {"path": span.path, "lines": {"begin": span.start_line, "end": span.end_line}},
    })
}
