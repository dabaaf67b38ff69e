//! Wording that the formats share. These functions return text that is already escaped with
//! [`visible`].

use glovebox_common::pb::{Category, Confidence, Finding, Location, Severity};

use crate::{
    escape::{clip, visible},
    finding::located,
    item::Item,
    outline::Outline,
};

const MAX_MESSAGE_CHARACTERS: usize = 2_000;
const COMMIT_CHARACTERS: usize = 12;

/// The rule id under which formats that only carry findings report a file that failed.
pub const NOT_ANALYSED: &str = "glovebox.not-analysed";

pub const NO_EFFECT_HEADING: &str = "Suppression comments that have no effect";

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
    with_refused_suppression(finding, message)
}

pub fn with_refused_suppression(finding: &Finding, message: String) -> String {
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

/// [`message`] for a format that can point neither into a notebook nor into an old commit.
pub fn message_in_file(finding: &Finding) -> String {
    match finding.only_in_history {
        true => format!("{}: {}", place_of(finding), message(finding)),
        false => with_cell(located(&finding.location), message(finding)),
    }
}

/// The [`place`] of `finding`, with the commit if the finding is only in history.
pub fn place_of(finding: &Finding) -> String {
    let place = place(located(&finding.location));
    if !finding.only_in_history {
        return place;
    }
    let commit: String = finding.commit.chars().take(COMMIT_CHARACTERS).collect();
    format!("{place} in commit {}", visible(&commit))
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

/// As in `5 security findings (4 high, 1 low) with 2 causes, 3 quality findings, 1 fixed`.
pub fn tally(outline: &Outline) -> String {
    let mut security = Vec::from_iter(outline.security.iter().flat_map(Item::findings));
    security.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let severities = security.chunk_by(|a, b| a.severity == b.severity);
    let severities: Vec<String> = severities
        .map(|group| format!("{} {}", group.len(), severity(group[0])))
        .collect();
    let causes = |items: &[Item]| match items.iter().all(|item| item.others.is_empty()) {
        true => String::new(),
        false => format!(" with {}", count(items.len(), "cause")),
    };
    let mut parts = vec![match security.len() {
        0 => "no security findings".to_owned(),
        total => format!(
            "{} ({}){}",
            count(total, "security finding"),
            severities.join(", "),
            causes(&outline.security)
        ),
    }];
    let quality = outline.quality.iter().flat_map(Item::findings).count();
    if quality > 0 {
        parts.push(count(quality, "quality finding") + &causes(&outline.quality));
    }
    let summary = outline.summary();
    for (number, words) in [
        (summary.suppressed, "suppressed"),
        (summary.accepted, "accepted by the baseline"),
        (summary.fixed, "fixed"),
    ] {
        if number > 0 {
            parts.push(format!("{number} {words}"));
        }
    }
    parts.join(", ")
}

/// The three levels that most formats have. Only quality findings get the lowest, so that they
/// never displace a security finding on a host that limits the annotations of each level.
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
