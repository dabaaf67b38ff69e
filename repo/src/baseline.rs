//! The baseline file: the findings that a project has accepted.
//!
//! It is JSON with one entry on each line, so that a change to it reads as a short diff.

use glovebox_common::pb::{BaselineEntry, Confidence, Severity};
use glovebox_project::secrets::redact;
use glovebox_source::{MAX_FILE_BYTES, decode_text};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Deserialize)]
struct File {
    findings: Vec<Entry>,
}

/// Its fields are in the order that a file is sorted by.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    path: String,
    rule: String,
    identity: String,
    severity: Level,
    confidence: Level,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sources: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    only_in_history: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Low,
    Medium,
    High,
    Critical,
}

const LEVELS: [(Level, Severity, Confidence); 4] = [
    (Level::Low, Severity::Low, Confidence::Low),
    (Level::Medium, Severity::Medium, Confidence::Medium),
    (Level::High, Severity::High, Confidence::High),
    (Level::Critical, Severity::Critical, Confidence::Unspecified),
];

/// The entries of a file, however an editor saved it.
pub fn parse(content: &[u8]) -> Result<Vec<BaselineEntry>, String> {
    if content.len() > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let text = decode_text(content).map_err(|cause| cause.to_string())?;
    let explain = |cause: serde_json::Error| match text.contains("\n<<<<<<< ") {
        true => "it has an unresolved merge conflict".to_owned(),
        false => redact(&format!("this is not a valid baseline file: {cause}")),
    };
    let Header { version } = serde_json::from_str(&text).map_err(explain)?;
    if version != VERSION {
        return Err(format!(
            "it has version {version}, and this Glovebox reads version {VERSION}; upgrade Glovebox"
        ));
    }
    let File { findings } = serde_json::from_str(&text).map_err(explain)?;
    let entry = |entry: Entry| BaselineEntry {
        rule_id: entry.rule,
        path: entry.path,
        severity: LEVELS[entry.severity as usize].1.into(),
        confidence: LEVELS[entry.confidence as usize].2.into(),
        identity: entry.identity,
        sources: entry.sources,
        only_in_history: entry.only_in_history,
    };
    Ok(findings.into_iter().map(entry).collect())
}

/// The text of a file with these entries, whatever their order.
pub fn format(entries: Vec<BaselineEntry>) -> Result<String, String> {
    let entry = |entry: BaselineEntry| {
        let severity = LEVELS.iter().find(|it| it.1 == entry.severity())?.0;
        let confidence = LEVELS.iter().find(|it| it.2 == entry.confidence())?.0;
        Some(Entry {
            path: entry.path,
            rule: entry.rule_id,
            identity: entry.identity,
            severity,
            confidence,
            sources: entry.sources,
            only_in_history: entry.only_in_history,
        })
    };
    let entries: Option<Vec<Entry>> = entries.into_iter().map(entry).collect();
    let mut entries =
        entries.ok_or("the reviewer gave a level that is not known; upgrade Glovebox")?;
    entries.sort();
    let line = |entry| serde_json::to_string(entry).map(|it| format!("\n    {it}"));
    let lines: Result<Vec<String>, _> = entries.iter().map(line).collect();
    let lines = lines.map_err(|cause| cause.to_string())?.join(",");
    let text = format!("{{\n  \"version\": {VERSION},\n  \"findings\": [{lines}\n  ]\n}}\n");
    (text.len() <= MAX_FILE_BYTES)
        .then_some(text)
        .ok_or_else(too_large)
}

fn too_large() -> String {
    format!(
        "a baseline file may have {} MiB; exclude generated code, or disable a rule",
        MAX_FILE_BYTES >> 20
    )
}
