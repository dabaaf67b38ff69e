//! What every format needs to know about one finding: its rank and its location.

use std::{cmp::Reverse, sync::LazyLock};

use glovebox_common::pb::{Category, Finding, Location};

const ABOUT_SUPPRESSIONS: [&str; 2] = ["quality.invalid-suppression", "quality.unused-suppression"];

/// Security findings before quality findings, each by falling severity and confidence, and
/// otherwise in the order given.
pub fn by_importance(findings: &[Finding]) -> Vec<&Finding> {
    let mut ordered: Vec<&Finding> = findings.iter().collect();
    ordered.sort_by_key(|finding| importance(finding));
    ordered
}

/// The key of [`by_importance`].
pub fn importance(finding: &Finding) -> (bool, Reverse<(bool, i32, i32)>) {
    let leads = is_about_suppression(finding);
    let weight = (leads, finding.severity, finding.confidence);
    (is_quality(finding), Reverse(weight))
}

/// A category that this version does not know counts as security.
pub fn is_quality(finding: &Finding) -> bool {
    finding.category() == Category::Quality
}

/// A comment that silences nothing matters more than the other findings about quality.
pub fn is_about_suppression(finding: &Finding) -> bool {
    ABOUT_SUPPRESSIONS.contains(&finding.rule_id.as_str())
}

/// The location of a finding, step or edit; blank if the server sent none.
pub fn located(location: &Option<Location>) -> &Location {
    static MISSING: LazyLock<Location> = LazyLock::new(Location::default);
    location.as_ref().unwrap_or(&MISSING)
}

/// `location` as a valid span of the file on disk, for formats that do not support notebook cells.
/// A location in a cell becomes the start of the file, and the message names the cell.
pub fn in_file(location: &Location) -> Location {
    let (start, end) = match location.cell {
        Some(_) => ((1, 1), (1, 1)),
        None => (
            (location.start_line.max(1), location.start_column.max(1)),
            (location.end_line, location.end_column.max(1)),
        ),
    };
    let end = end.max(start);
    Location {
        path: location.path.clone(),
        start_line: start.0,
        start_column: start.1,
        end_line: end.0,
        end_column: end.1,
        cell: None,
    }
}

/// Whether `finding` has a fix that lies wholly in its own current file, outside any notebook cell.
pub fn has_plain_fix(finding: &Finding) -> bool {
    let path = &located(&finding.location).path;
    let mut places = finding.fix.iter().map(|edit| located(&edit.location));
    !finding.fix.is_empty()
        && !finding.only_in_history
        && places.all(|place| place.cell.is_none() && place.path == *path)
}
