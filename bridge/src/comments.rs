//! Chooses which findings get a line comment and on which line, and recognises those comments
//! later.
//!
//! The code host is the only record of what was posted, so each comment starts with a hidden
//! marker. A marker counts only on the first line of a comment by the bridge's own account, so
//! nobody else can forge one.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    ops::RangeInclusive,
};

use glovebox_client::pb::{Confidence, Finding, Location, ReviewResponse, Step};
use glovebox_report::{Item, Markdown, comment::RepairStyle, is_quality, items};

use crate::{
    diff::FileDiff,
    error::Error,
    hosts::{Comment, Posted, Suggestions},
    reviewed::Reviewed,
};

const SUMMARY_MARKER: &str = "<!-- glovebox:summary -->";
const FINDING_MARKER: (&str, &str) = ("<!-- glovebox:finding:", " -->");
/// The most findings of one cause that a marker lists. The most important come first.
const MAX_MARKED_FINDINGS: usize = 200;

/// The comments that the pull request should have, including those that are already posted. If
/// `limit` applied only to the missing ones, each redelivered webhook would add more.
pub fn draft(
    reviewed: &Reviewed,
    markdown: &Markdown,
    suggestions: Suggestions,
    limit: usize,
) -> Result<Vec<Comment>, Error> {
    let mut diffs = HashMap::new();
    let mut seen = HashSet::new();
    let mut comments = Vec::new();
    for item in items(&reviewed.response.findings) {
        if comments.len() == limit {
            break;
        }
        if is_quality(item.finding)
            || item.findings().all(|it| it.confidence() == Confidence::Low)
            || !seen.insert(identity(item.finding))
        {
            continue;
        }
        let anchors = anchors(&item);
        for anchor in &anchors {
            let path = &anchor.location.path;
            if let Entry::Vacant(new) = diffs.entry(path) {
                new.insert(reviewed.change.diff(path, reviewed.submission.head())?);
            }
        }
        let shown = anchors.iter().filter_map(|anchor| {
            let diff = diffs[&anchor.location.path].as_ref()?;
            let (start, end) = (anchor.location.start_line, anchor.location.end_line);
            Some((anchor, diff, diff.hunks.best_line(start..=end.max(start))?))
        });
        let best = shown.min_by_key(|(anchor, diff, line)| {
            let is_unchanged = diff.hunks.old_line(*line).is_some();
            (
                anchor.is_low_confidence,
                anchor.trace.is_some(),
                is_unchanged,
            )
        });
        if let Some((anchor, diff, line)) = best {
            let led = item.led_by(anchor.finding);
            let (text, lines) = match anchor.trace {
                Some(trace) => {
                    let source = trace.first().and_then(|step| step.location.as_ref());
                    (markdown.comment_on_trace(&led, source), line..=line)
                }
                None => at_finding(&led, line, diff, markdown, suggestions),
            };
            comments.push(Comment {
                body: format!("{}\n{text}", marker(&item)),
                fingerprint: identity(item.finding),
                path: anchor.location.path.clone(),
                old_path: diff.old_path.clone(),
                old_line: diff.hunks.old_line(*lines.end()),
                lines,
            });
        }
    }
    Ok(comments)
}

/// A location to which an item's comment could be attached.
struct Anchor<'a> {
    finding: &'a Finding,
    location: &'a Location,
    /// The trace that this location is a step of. `None` for the finding's own location.
    trace: Option<&'a [Step]>,
    is_low_confidence: bool,
}

/// The anchors of an item in the head commit: each finding, its trace, and its other flows.
fn anchors<'a>(item: &Item<'a>) -> Vec<Anchor<'a>> {
    let mut anchors = Vec::new();
    for finding in item.findings().filter(|it| !it.only_in_history) {
        let mut add = |location: &'a Option<Location>, trace, confidence| {
            let location = location.as_ref().filter(|it| it.cell.is_none());
            anchors.extend(location.map(|location| Anchor {
                finding,
                location,
                trace,
                is_low_confidence: confidence == Confidence::Low,
            }));
        };
        add(&finding.location, None, finding.confidence());
        // From the sink backwards, since the fix is seldom at the taint source.
        for step in finding.trace.iter().rev() {
            add(
                &step.location,
                Some(&finding.trace[..]),
                finding.confidence(),
            );
        }
        for flow in &finding.other_flows {
            let steps = flow.trace.iter().rev().map(|step| &step.location);
            for location in std::iter::once(&flow.location).chain(steps) {
                add(location, Some(&flow.trace[..]), flow.confidence());
            }
        }
    }
    anchors
}

/// The text and the lines of a comment on line `shown` of the item's finding.
fn at_finding(
    item: &Item,
    shown: u32,
    diff: &FileDiff,
    markdown: &Markdown,
    suggestions: Suggestions,
) -> (String, RangeInclusive<u32>) {
    let mut lines = shown..=shown;
    let repair = markdown.repair(item.finding);
    let mut style = RepairStyle::Diff;
    // A suggestion replaces the lines that its comment is on, with UTF-8.
    if let Some(repair) = &repair
        && let replaced = (repair.first_line..=repair.last_line)
        && suggestions != Suggestions::Unsupported
        && diff.is_utf8
        && replaced.contains(&shown)
        && diff.hunks.shows(&replaced)
    {
        style = match suggestions {
            Suggestions::ReachingUp => {
                RepairStyle::SuggestionReachingUp(repair.last_line - repair.first_line)
            }
            _ => RepairStyle::Suggestion,
        };
        lines = replaced;
    }
    let repair = repair.as_ref().map(|repair| (repair, style));
    (markdown.comment(item, repair), lines)
}

/// The marker lists every finding of the item. A cause has the fingerprint of its most important
/// finding, and a later push may fix that finding or add a more important one.
fn marker(item: &Item) -> String {
    let marked = Vec::from_iter(item.findings().take(MAX_MARKED_FINDINGS).map(identity));
    format!(
        "{}{}{}",
        FINDING_MARKER.0,
        marked.join(" "),
        FINDING_MARKER.1
    )
}

/// The finding's fingerprint, in characters that cannot end a marker.
pub fn identity(finding: &Finding) -> String {
    finding
        .fingerprint
        .replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

/// The [`identity`] of each finding that `comment` is about.
fn marked(comment: &Posted) -> impl Iterator<Item = &str> {
    let first_line = comment.body.lines().next().unwrap_or_default();
    let marked = first_line.strip_prefix(FINDING_MARKER.0);
    let marked = marked.and_then(|it| it.strip_suffix(FINDING_MARKER.1));
    marked.into_iter().flat_map(|it| it.split(' '))
}

/// The [`identity`] of the first finding of each item that one of the `posted` comments is about.
pub fn commented(posted: &[Posted], response: &ReviewResponse) -> HashSet<String> {
    let marked: HashSet<&str> = posted.iter().flat_map(marked).collect();
    let is_marked = |item: &Item| item.findings().any(|it| marked.contains(&*identity(it)));
    let items = items(&response.findings).into_iter().filter(is_marked);
    items.map(|item| identity(item.finding)).collect()
}

pub fn summary(text: &str, head: &str) -> String {
    format!(
        "{SUMMARY_MARKER}\n{text}\nCommit: `{}`\n",
        head.replace(|it: char| !it.is_ascii_hexdigit(), "")
    )
}

pub fn is_summary(comment: &Posted) -> bool {
    comment.body.starts_with(SUMMARY_MARKER)
}
