//! Wording that the formats share. What these functions return is already [`visible`].

use glovebox_common::pb::{Category, Confidence, Coverage, Finding, Location, Severity};

use crate::{
    escape::{clip, visible},
    outline::{Outline, located},
};

const MAX_MESSAGE_CHARACTERS: usize = 2_000;

/// The rule id under which formats that only carry findings report a file that failed.
pub const NOT_ANALYSED: &str = "glovebox.not-analysed";

pub fn severity(finding: &Finding) -> &'static str {
    match finding.severity() {
        Severity::Critical => "critical",
        Severity::High => "high",
        Severity::Medium => "medium",
        Severity::Low => "low",
        Severity::Unspecified => "unrated",
    }
}

pub fn confidence(finding: &Finding) -> &'static str {
    match finding.confidence() {
        Confidence::High => "high",
        Confidence::Medium => "medium",
        Confidence::Low => "low",
        Confidence::Unspecified => "unrated",
    }
}

pub fn category(finding: &Finding) -> &'static str {
    match finding.category() {
        Category::Vulnerability => "vulnerability",
        Category::Malicious => "malicious",
        Category::Secret => "secret",
        Category::Quality => "quality",
        Category::Unspecified => "other",
    }
}

/// As in `vulnerability, CWE-89, high confidence`.
pub fn classification(finding: &Finding) -> String {
    let mut parts = vec![category(finding).to_owned()];
    parts.extend(finding.cwes.iter().take(8).map(|cwe| format!("CWE-{cwe}")));
    parts.push(format!("{} confidence", confidence(finding)));
    parts.join(", ")
}

/// A message from the reviewer, which may quote the reviewed code.
pub fn sentence(text: &str) -> String {
    visible(&clip(text, MAX_MESSAGE_CHARACTERS))
}

/// The finding's message, and a word about a suppression that was not honoured.
pub fn message(finding: &Finding) -> String {
    let message = match finding.message.as_str() {
        "" => sentence(&finding.rule_id),
        message => sentence(message),
    };
    match finding.suppression_reason.as_str() {
        "" => message,
        reason => format!("{message} (suppression not accepted: {})", sentence(reason)),
    }
}

/// Prefixes `message` with the cell and line, for formats that cannot point into a notebook.
pub fn with_cell(location: &Location, message: String) -> String {
    match location.cell {
        Some(cell) => format!("Cell {cell}, line {}: {message}", location.start_line),
        None => message,
    }
}

/// [`message`] for a format that cannot point into a notebook.
pub fn message_in_file(finding: &Finding) -> String {
    with_cell(located(&finding.location), message(finding))
}

/// As in `app.py:3:9` or `plot.ipynb:cell 2:3:9`.
pub fn place(location: &Location) -> String {
    let cell = location.cell.map(|cell| format!(":cell {cell}"));
    format!(
        "{}{}:{}:{}",
        visible(&location.path),
        cell.unwrap_or_default(),
        location.start_line,
        location.start_column
    )
}

pub fn not_analysed(reason: &str) -> String {
    format!("This file was not analysed: {}", sentence(reason))
}

/// As in `1 file` and `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

pub fn verdict(outline: &Outline) -> &'static str {
    if outline.summary().passed {
        "passed"
    } else {
        "failed"
    }
}

/// As in `2 security findings (1 high, 1 low), 3 quality findings, 1 fixed`.
pub fn tally(outline: &Outline) -> String {
    let severities = outline.security.chunk_by(|a, b| a.severity == b.severity);
    let severities: Vec<String> = severities
        .map(|group| format!("{} {}", group.len(), severity(group[0])))
        .collect();
    let mut parts = vec![match outline.security.len() {
        0 => "no security findings".to_owned(),
        total => format!(
            "{} ({})",
            count(total, "security finding"),
            severities.join(", ")
        ),
    }];
    if !outline.quality.is_empty() {
        parts.push(count(outline.quality.len(), "quality finding"));
    }
    let summary = outline.summary();
    for (number, word) in [(summary.suppressed, "suppressed"), (summary.fixed, "fixed")] {
        if number > 0 {
            parts.push(format!("{number} {word}"));
        }
    }
    parts.join(", ")
}

/// As in `12 files: 9 analysed in full, 2 in part, 1 skipped`.
pub fn coverage(outline: &Outline) -> String {
    let kinds = [
        (Coverage::Full, "analysed in full"),
        (Coverage::Partial, "analysed in part"),
        (Coverage::Skipped, "skipped"),
        (Coverage::Failed, "not analysed"),
    ];
    let parts: Vec<String> = kinds
        .into_iter()
        .map(|(coverage, words)| (outline.files(coverage).count(), words))
        .filter(|(number, _)| *number > 0)
        .map(|(number, words)| format!("{number} {words}"))
        .collect();
    let total = count(outline.response.files.len(), "file");
    if parts.is_empty() {
        total
    } else {
        format!("{total}: {}", parts.join(", "))
    }
}

/// The three levels that most formats have. Quality is alone in the lowest, so that where a host
/// shows only so many of each level, it never takes the place of a security finding.
#[derive(Clone, Copy)]
pub enum Level {
    Error,
    Warning,
    Note,
}

pub fn level(finding: &Finding) -> Level {
    match (finding.category(), finding.severity()) {
        (Category::Quality, _) => Level::Note,
        (_, Severity::Low | Severity::Medium) => Level::Warning,
        _ => Level::Error,
    }
}
