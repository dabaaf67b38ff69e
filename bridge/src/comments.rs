//! Which findings get a line comment and where, and how our comments are recognised later.
//!
//! The host is the only record of what was posted: each comment starts with a hidden marker. Only
//! the first line of the bridge's own account's comments counts, so nobody else can forge one.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use glovebox_client::pb::{Confidence, Finding};
use glovebox_report::{Markdown, by_importance, comment::RepairStyle, is_quality};

use crate::{
    diff::FileDiff,
    error::Error,
    hosts::{Comment, Posted, Suggestions},
    job::Reviewed,
};

const SUMMARY_MARKER: &str = "<!-- glovebox:summary -->";
const FINDING_MARKER: (&str, &str) = ("<!-- glovebox:finding:", " -->");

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
    for finding in by_importance(&reviewed.response.findings) {
        if comments.len() == limit {
            break;
        }
        let Some(location) = finding.location.as_ref().filter(|it| it.cell.is_none()) else {
            continue;
        };
        if is_quality(finding)
            || finding.confidence() == Confidence::Low
            || !seen.insert(identity(finding))
        {
            continue;
        }
        let diff = match diffs.entry(&location.path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(
                reviewed
                    .change
                    .diff(&location.path, reviewed.submission.head())?,
            ),
        };
        comments.extend(
            diff.as_ref()
                .and_then(|diff| place(finding, diff, markdown, suggestions)),
        );
    }
    Ok(comments)
}

/// The comment for `finding`, if the diff shows one of its lines.
fn place(
    finding: &Finding,
    diff: &FileDiff,
    markdown: &Markdown,
    suggestions: Suggestions,
) -> Option<Comment> {
    let location = finding.location.as_ref()?;
    let shown = diff
        .hunks
        .best_line(location.start_line..=location.end_line.max(location.start_line))?;
    let mut lines = shown..=shown;
    let repair = markdown.repair(finding);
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
    let fingerprint = identity(finding);
    let text = markdown.comment(finding, repair.as_ref().map(|repair| (repair, style)));
    Some(Comment {
        body: format!(
            "{}{fingerprint}{}\n{text}",
            FINDING_MARKER.0, FINDING_MARKER.1
        ),
        fingerprint,
        path: location.path.clone(),
        old_path: diff.old_path.clone(),
        old_line: diff.hunks.old_line(*lines.end()),
        lines,
    })
}

/// The finding's fingerprint, in characters that cannot end a marker.
pub fn identity(finding: &Finding) -> String {
    finding
        .fingerprint
        .replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

/// The [`identity`] of the finding that `comment` is about.
pub fn fingerprint(comment: &Posted) -> Option<String> {
    let marked = comment
        .body
        .lines()
        .next()?
        .strip_prefix(FINDING_MARKER.0)?;
    marked.strip_suffix(FINDING_MARKER.1).map(str::to_owned)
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
