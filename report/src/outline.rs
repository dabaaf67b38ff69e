//! A response in the order that every report tells it: security first, quality last.

use std::{cmp::Reverse, collections::HashMap, sync::LazyLock};

use glovebox_common::pb::{
    Category, Coverage, FileReport, Finding, Location, ReviewResponse, Rule, Summary,
};

use crate::source::{Sources, Texts};

pub struct Outline<'a> {
    pub response: &'a ReviewResponse,
    /// Most severe first.
    pub security: Vec<&'a Finding>,
    pub quality: Vec<&'a Finding>,
    pub texts: Texts<'a>,
    rules: HashMap<&'a str, &'a Rule>,
}

impl<'a> Outline<'a> {
    pub fn new(response: &'a ReviewResponse, rules: &'a [Rule], sources: &'a dyn Sources) -> Self {
        let (quality, security) = by_importance(&response.findings)
            .into_iter()
            .partition(|finding| is_quality(finding));
        Self {
            response,
            security,
            quality,
            texts: Texts::new(sources),
            rules: rules.iter().map(|rule| (rule.id.as_str(), rule)).collect(),
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = &'a Finding> {
        self.security.iter().chain(&self.quality).copied()
    }

    pub fn rule(&self, finding: &Finding) -> Option<&'a Rule> {
        self.rules.get(finding.rule_id.as_str()).copied()
    }

    pub fn files(&self, coverage: Coverage) -> impl Iterator<Item = &'a FileReport> + use<'a> {
        let files = self.response.files.iter();
        files.filter(move |file| file.coverage() == coverage)
    }

    /// A response with no summary has not passed.
    pub fn summary(&self) -> &'a Summary {
        static MISSING: LazyLock<Summary> = LazyLock::new(Summary::default);
        self.response.summary.as_ref().unwrap_or(&MISSING)
    }
}

/// Security findings before quality findings, each by falling severity and confidence, and
/// otherwise in the order given.
pub fn by_importance(findings: &[Finding]) -> Vec<&Finding> {
    let mut ordered: Vec<&Finding> = findings.iter().collect();
    ordered.sort_by_key(|finding| {
        let weight = Reverse((finding.severity, finding.confidence));
        (is_quality(finding), weight)
    });
    ordered
}

/// A category that this version does not know counts as security.
pub fn is_quality(finding: &Finding) -> bool {
    finding.category() == Category::Quality
}

/// The location of a finding, step or edit; blank if the server sent none.
pub fn located(location: &Option<Location>) -> &Location {
    static MISSING: LazyLock<Location> = LazyLock::new(Location::default);
    location.as_ref().unwrap_or(&MISSING)
}

/// `location` as a valid span of the file on disk, for formats that know nothing of notebooks:
/// there it is the file's start, and the message names the cell.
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

/// Whether `finding` has a fix whose edits all count their lines in its own file.
pub fn has_plain_fix(finding: &Finding) -> bool {
    let path = &located(&finding.location).path;
    let mut places = finding.fix.iter().map(|edit| located(&edit.location));
    !finding.fix.is_empty() && places.all(|place| place.cell.is_none() && place.path == *path)
}
