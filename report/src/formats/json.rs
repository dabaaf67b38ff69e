//! The response in protobuf's JSON mapping. Default values are written too, so that
//! `"passed": false` is there for a script to read.
//!
//! Reflection would copy the whole response into a far larger form first. Here each message is
//! taken apart with no `..`, so a field that is added to the contract must be added here too.

use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_common::pb::{
    BaselineEntry, Category, Confidence, Coverage, Edit, FileReport, Finding, Flow,
    FunctionMetrics, Location, ReviewResponse, Severity, Step, Summary,
};
use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::escape;

pub fn render(response: &ReviewResponse) -> String {
    escape::json(&Json(response))
}

struct Json<'a, T>(&'a T);

/// Lists a message's fields in the order of their numbers, as `field: "name" = value`. A field
/// whose value is `None` is left out.
macro_rules! message {
    ($message:ident { $($field:ident: $name:literal = $value:expr,)* }) => {
        impl Serialize for Json<'_, $message> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $message { $($field),* } = self.0;
                let mut map = serializer.serialize_map(None)?;
                $(if let Some(value) = $value {
                    map.serialize_entry($name, &value)?;
                })*
                map.end()
            }
        }
    };
}

message!(ReviewResponse {
    findings: "findings" = Some(Json(findings)),
    files: "files" = Some(Json(files)),
    summary: "summary" = summary.as_ref().map(Json),
    report: "report" = Some(BASE64_STANDARD.encode(report)),
    clearance: "clearance" = Some(BASE64_STANDARD.encode(clearance)),
    suppressed_findings: "suppressedFindings" = Some(Json(suppressed_findings)),
    review_id: "reviewId" = Some(review_id),
    baseline_entries: "baselineEntries" = Some(Json(baseline_entries)),
    gone_entries: "goneEntries" = Some(Json(gone_entries)),
});

message!(Finding {
    rule_id: "ruleId" = Some(rule_id),
    category: "category" = Some(named(*category, Category::as_str_name)),
    severity: "severity" = Some(named(*severity, Severity::as_str_name)),
    confidence: "confidence" = Some(named(*confidence, Confidence::as_str_name)),
    message: "message" = Some(message),
    location: "location" = location.as_ref().map(Json),
    cwes: "cwes" = Some(cwes),
    trace: "trace" = Some(Json(trace)),
    fix: "fix" = Some(Json(fix)),
    fingerprint: "fingerprint" = Some(fingerprint),
    suppression_reason: "suppressionReason" = Some(suppression_reason),
    cause: "cause" = Some(cause),
    other_flows: "otherFlows" = Some(Json(other_flows)),
    unlisted_flows: "unlistedFlows" = Some(unlisted_flows),
    commit: "commit" = Some(commit),
    only_in_history: "onlyInHistory" = Some(only_in_history),
});

message!(Flow {
    location: "location" = location.as_ref().map(Json),
    confidence: "confidence" = Some(named(*confidence, Confidence::as_str_name)),
    trace: "trace" = Some(Json(trace)),
});

message!(BaselineEntry {
    rule_id: "ruleId" = Some(rule_id),
    path: "path" = Some(path),
    severity: "severity" = Some(named(*severity, Severity::as_str_name)),
    confidence: "confidence" = Some(named(*confidence, Confidence::as_str_name)),
    identity: "identity" = Some(identity),
    sources: "sources" = Some(sources),
    only_in_history: "onlyInHistory" = Some(only_in_history),
});

message!(Location {
    path: "path" = Some(path),
    start_line: "startLine" = Some(start_line),
    start_column: "startColumn" = Some(start_column),
    end_line: "endLine" = Some(end_line),
    end_column: "endColumn" = Some(end_column),
    cell: "cell" = cell,
});

message!(Step {
    location: "location" = location.as_ref().map(Json),
    message: "message" = Some(message),
});

message!(Edit {
    location: "location" = location.as_ref().map(Json),
    replacement: "replacement" = Some(replacement),
});

message!(FileReport {
    path: "path" = Some(path),
    language: "language" = Some(language),
    coverage: "coverage" = Some(named(*coverage, Coverage::as_str_name)),
    reason: "reason" = Some(reason),
    code_lines: "codeLines" = Some(code_lines),
    functions: "functions" = Some(Json(functions)),
    unanalysed_language: "unanalysedLanguage" = Some(unanalysed_language),
    too_large: "tooLarge" = Some(too_large),
    custom_secrets: "customSecrets" = Some(Json(custom_secrets)),
});

message!(FunctionMetrics {
    name: "name" = Some(name),
    location: "location" = location.as_ref().map(Json),
    cyclomatic_complexity: "cyclomaticComplexity" = Some(cyclomatic_complexity),
    cognitive_complexity: "cognitiveComplexity" = Some(cognitive_complexity),
    nesting_depth: "nestingDepth" = Some(nesting_depth),
});

message!(Summary {
    passed: "passed" = Some(passed),
    failures: "failures" = Some(failures),
    findings: "findings" = Some(findings),
    suppressed: "suppressed" = Some(suppressed),
    fixed: "fixed" = Some(fixed),
    accepted: "accepted" = Some(accepted),
    unanalysed_files: "unanalysedFiles" = Some(unanalysed_files),
    warnings: "warnings" = Some(warnings),
    excerpts: "excerpts" = Some(excerpts),
});

impl<'a, T> Serialize for Json<'a, Vec<T>>
where
    Json<'a, T>: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Json))
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum EnumValue {
    Known(&'static str),
    /// From a later version of the contract.
    Unknown(i32),
}

fn named<E: TryFrom<i32>>(number: i32, name: fn(&E) -> &'static str) -> EnumValue {
    E::try_from(number).map_or(EnumValue::Unknown(number), |it| EnumValue::Known(name(&it)))
}
