//! reviewdog's diagnostic format.
//!
//! reviewdog posts a message as Markdown, so messages are escaped as Markdown here.

use glovebox_common::pb::{Coverage, Finding, Location};
use serde_json::{Value, json};

use super::{comment::Repair, markdown_text::prose};
use crate::{
    escape,
    outline::{Outline, in_file, located},
    source::column_offset,
    words::{self, Level},
};

pub fn render(outline: &Outline) -> String {
    let findings = outline.findings().map(|it| diagnostic(outline, it));
    let failed = outline.files(Coverage::Failed).map(|file| {
        json!({
            "message": prose(&words::not_analysed(&file.reason)),
            "location": {"path": file.path},
            "severity": "ERROR",
            "code": {"value": words::NOT_ANALYSED},
        })
    });
    escape::json(&json!({
        "source": {"name": "glovebox"},
        "diagnostics": Value::from_iter(findings.chain(failed)),
    }))
}

fn diagnostic(outline: &Outline, finding: &Finding) -> Value {
    let span = in_file(located(&finding.location));
    let mut diagnostic = json!({
        "message": prose(&words::message_in_file(finding)),
        "location": {"path": span.path, "range": range(outline, &span)},
        "severity": match words::level(finding) {
            Level::Error => "ERROR",
            Level::Warning => "WARNING",
            Level::Note => "INFO",
        },
        "code": {"value": finding.rule_id},
    });
    if let Some(repair) = Repair::of(finding, &outline.texts) {
        // A range with no columns covers whole lines.
        diagnostic["suggestions"] = json!([{
            "range": {"start": {"line": repair.first_line}, "end": {"line": repair.last_line}},
            "text": repair.after,
        }]);
    }
    diagnostic
}

/// Columns count UTF-8 bytes here, so they are given only when the text is at hand.
fn range(outline: &Outline, span: &Location) -> Value {
    let text = outline.texts.around(span);
    let position = |line, column| match text.as_ref().and_then(|text| text.line(line)) {
        Some(content) => json!({"line": line, "column": column_offset(content, column) + 1}),
        None => json!({"line": line}),
    };
    json!({
        "start": position(span.start_line, span.start_column),
        "end": position(span.end_line, span.end_column),
    })
}
