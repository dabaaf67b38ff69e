//! Which causes get a line comment and where, and how our comments are recognised later.
//!
//! The host is the only record of what was posted: each comment starts with a hidden marker. Only
//! the first line of the bridge's own account's comments counts, so nobody else can forge one.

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
    job::Reviewed,
};

const SUMMARY_MARKER: &str = "<!-- glovebox:summary -->";
const FINDING_MARKER: (&str, &str) = ("<!-- glovebox:finding:", " -->");
/// A marker names so many of a cause's findings, the most important first.
const MAX_MARKED_FINDINGS: usize = 200;

/// The comments that the pull request should have, whether or not it has them already: capping
/// only the missing ones would let each redelivery add more.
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
        let places = places(&item);
        for place in &places {
            let path = &place.location.path;
            if let Entry::Vacant(new) = diffs.entry(path) {
                new.insert(reviewed.change.diff(path, reviewed.submission.head())?);
            }
        }
        let shown = places.iter().filter_map(|place| {
            let diff = diffs[&place.location.path].as_ref()?;
            let (start, end) = (place.location.start_line, place.location.end_line);
            Some((place, diff, diff.hunks.best_line(start..=end.max(start))?))
        });
        let best = shown.min_by_key(|(place, diff, line)| {
            let is_unchanged = diff.hunks.old_line(*line).is_some();
            (place.is_doubtful, place.way.is_some(), is_unchanged)
        });
        if let Some((place, diff, line)) = best {
            let led = item.led_by(place.finding);
            let (text, lines) = match place.way {
                Some(trace) => {
                    let source = trace.first().and_then(|step| step.location.as_ref());
                    (markdown.comment_on_the_way(&led, source), line..=line)
                }
                None => at_finding(&led, line, diff, markdown, suggestions),
            };
            comments.push(Comment {
                body: format!("{}\n{text}", marker(&item)),
                fingerprint: identity(item.finding),
                path: place.location.path.clone(),
                old_path: diff.old_path.clone(),
                old_line: diff.hunks.old_line(*lines.end()),
                lines,
            });
        }
    }
    Ok(comments)
}

/// Somewhere that the comment for an item could stand.
struct Place<'a> {
    finding: &'a Finding,
    location: &'a Location,
    /// The trace of the data that passes here, unless this is the finding's own place.
    way: Option<&'a [Step]>,
    is_doubtful: bool,
}

/// The places of an item in today's files: each finding, its steps, and its other flows.
fn places<'a>(item: &Item<'a>) -> Vec<Place<'a>> {
    let mut places = Vec::new();
    for finding in item.findings().filter(|it| !it.only_in_history) {
        let mut add = |location: &'a Option<Location>, way, confidence| {
            let location = location.as_ref().filter(|it| it.cell.is_none());
            places.extend(location.map(|location| Place {
                finding,
                location,
                way,
                is_doubtful: confidence == Confidence::Low,
            }));
        };
        add(&finding.location, None, finding.confidence());
        // From the finding backwards, since a repair is seldom at the source.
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
    places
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

/// A cause takes the fingerprint of its most important finding, which a later push may repair or
/// outrank. So the marker names the other findings too.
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
