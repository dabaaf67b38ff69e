//! reviewdog's diagnostic format.
//!
//! reviewdog posts a message as Markdown, so messages are escaped as Markdown here.

use glovebox_common::pb::{Finding, Location};
use serde_json::{Value, json};

use super::{comment::Repair, markdown_text::prose};
use crate::{
    coverage::FileCoverage,
    escape,
    finding::{in_file, located},
    item::Item,
    listing,
    outline::Outline,
    source::{Texts, column_offset},
    words::{self, Level},
};

/// Findings are not grouped by cause, because reviewdog drops those that are not on a line of the
/// diff.
pub fn render(outline: &Outline) -> String {
    let findings = outline.findings().into_iter();
    let findings = findings.map(|(item, finding)| diagnostic(outline, item, finding));
    let failed = outline.files(FileCoverage::Failed).map(|file| {
        json!({
            "message": prose(&words::not_analysed(&file.reason)),
            "location": {"path": file.path},
            "severity": "ERROR",
            "code": {"value": words::NOT_ANALYSED},
        })
    });
    let notes = outline.notes().into_iter().map(|note| {
        json!({
            "message": prose(&note.text),
            "location": {"path": note.path},
            "severity": "INFO",
            "code": {"value": note.id},
        })
    });
    escape::json(&json!({
        "source": {"name": "glovebox"},
        "diagnostics": Value::from_iter(findings.chain(failed).chain(notes)),
    }))
}

fn diagnostic(outline: &Outline, item: &Item, finding: &Finding) -> Value {
    let texts = outline.texts(finding);
    let span = in_file(located(&finding.location));
    let mut diagnostic = json!({
        "message": prose(&listing::message_in_item(item, finding)),
        "location": {"path": span.path},
        "severity": match words::level(finding) {
            Level::Error => "ERROR",
            Level::Warning => "WARNING",
            Level::Note => "INFO",
        },
        "code": {"value": finding.rule_id},
    });
    if !finding.only_in_history {
        diagnostic["location"]["range"] = range(texts, &span);
    }
    if let Some(repair) = Repair::of(finding, texts) {
        // A range with no columns covers whole lines.
        diagnostic["suggestions"] = json!([{
            "range": {"start": {"line": repair.first_line}, "end": {"line": repair.last_line}},
            "text": repair.after,
        }]);
    }
    diagnostic
}

/// Columns count UTF-8 bytes here, so they are given only when the text is at hand.
fn range(texts: &Texts, span: &Location) -> Value {
    let text = texts.around(span);
    let position = |line, column| match text.as_ref().and_then(|text| text.line(line)) {
        Some(content) => json!({"line": line, "column": column_offset(content, column) + 1}),
        None => json!({"line": line}),
    };
    json!({
        "start": position(span.start_line, span.start_column),
        "end": position(span.end_line, span.end_column),
    })
}
