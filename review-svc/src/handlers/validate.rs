//! Checking the parts of a request, before any of it reaches a worker.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use bytes::Bytes;
use glovebox_common::path::{PathSet, RelativePath};
use glovebox_common::pb;
use glovebox_common::text::quote;
use glovebox_project::settings::Settings;
use glovebox_report::Format;
use glovebox_runtime::status;
use tonic::Status;

use super::entries::Entries;
use super::excerpts;
use crate::config::Limits;
use crate::review::{Accepting, Change, Excerpt, Side};
use crate::rules::RuleFiles;

pub const PROGRAM_ALONE: &str = "a request with a program has only one part";
const MAX_RULE_FILES: usize = 1_000;
const MAX_RULE_BYTES: usize = 4 << 20;
const MAX_LABELS: usize = 32;
const MAX_LABEL_BYTES: usize = 256;

/// What the first part sets for the whole review.
pub struct Options {
    pub settings: Settings,
    pub rules: RuleFiles,
    pub format: Option<Format>,
    pub include_metrics: bool,
    pub labels: BTreeMap<String, String>,
}

/// The files of one part, by normalised path.
pub struct Files {
    pub current: Vec<(String, Bytes)>,
    pub earlier: Vec<(String, Bytes)>,
    pub excerpts: Vec<Excerpt>,
}

/// Remembers the parts so far. Indexes in its messages count across all of them.
pub struct Validator {
    max_files: usize,
    current: PathSet,
    current_count: usize,
    earlier: HashSet<String>,
    change: Option<Change>,
    /// The files that have come as excerpts.
    large: HashSet<(bool, String)>,
    pub excerpt_count: usize,
    has_earlier_excerpts: bool,
    entries: Entries,
    writes_baseline: bool,
}

impl Validator {
    pub fn first(
        mut part: pb::ReviewRequest,
        limits: &Limits,
    ) -> Result<(Self, Options, Files), Status> {
        let options = Options {
            settings: Settings::from_request(&part.config)
                .map_err(|cause| status::invalid("config", cause))?,
            rules: rule_files(&part.rules)?,
            format: format(part.report_format)?,
            include_metrics: part.include_metrics,
            labels: labels(std::mem::take(&mut part.labels))?,
        };
        let mut validator = Self {
            max_files: limits.files.get(),
            current: PathSet::default(),
            current_count: 0,
            earlier: HashSet::new(),
            change: None,
            large: HashSet::new(),
            excerpt_count: 0,
            has_earlier_excerpts: false,
            entries: Entries::default(),
            writes_baseline: part.write_baseline,
        };
        let files = validator.files(part)?;
        Ok((validator, options, files))
    }

    pub fn later(&mut self, part: pb::ReviewRequest) -> Result<Files, Status> {
        if part.program.is_some() {
            return Err(status::invalid("program", PROGRAM_ALONE));
        }
        let options = [
            ("config", !part.config.is_empty()),
            ("rules", !part.rules.is_empty()),
            ("report_format", part.report_format != 0),
            ("include_metrics", part.include_metrics),
            ("write_baseline", part.write_baseline),
            ("labels", !part.labels.is_empty()),
        ];
        match options.iter().find(|(_, is_set)| *is_set) {
            Some((field, _)) => Err(status::invalid(field, "options belong in the first part")),
            None => self.files(part),
        }
    }

    /// Checks what only the whole request shows.
    pub fn finish(self) -> Result<(Option<Change>, Accepting), Status> {
        let entries = self.entries.finish();
        let accepting = match self.writes_baseline {
            false => Accepting::These(entries),
            true if entries.is_empty() && self.change.is_none() => Accepting::All,
            true => {
                let cause =
                    "it records every finding, so it excludes `baseline` and `baseline_entries`";
                return Err(status::invalid("write_baseline", cause));
            }
        };
        let Some(change) = self.change else {
            return match self.current_count {
                _ if self.has_earlier_excerpts => Err(status::invalid(
                    "excerpts",
                    "an `earlier` one needs a `baseline`",
                )),
                0 if self.excerpt_count == 0 => {
                    Err(status::invalid("files", "there is nothing to review"))
                }
                _ => Ok((None, accepting)),
            };
        };
        let old_paths: HashSet<&String> = change.renames.values().collect();
        let conflict = change
            .added
            .iter()
            .find(|path| self.earlier.contains(*path) && !old_paths.contains(path));
        if let Some(path) = conflict {
            let cause = format!("{} also has earlier content in baseline.files", quote(path));
            return Err(status::invalid("baseline.added_paths", cause));
        }
        Ok((Some(change), accepting))
    }

    fn files(&mut self, part: pb::ReviewRequest) -> Result<Files, Status> {
        let baseline = part.baseline.as_ref();
        let change = self.change.as_ref();
        let counts = [
            (
                "files",
                self.current_count
                    + self.earlier.len()
                    + part.files.len()
                    + baseline.map_or(0, |it| it.files.len()),
            ),
            (
                "baseline.added_paths",
                change.map_or(0, |it| it.added.len())
                    + baseline.map_or(0, |it| it.added_paths.len()),
            ),
            (
                "baseline.renames",
                change.map_or(0, |it| it.renames.len()) + baseline.map_or(0, |it| it.renames.len()),
            ),
        ];
        if let Some((field, _)) = counts.iter().find(|(_, count)| *count > self.max_files) {
            return Err(status::invalid(
                field,
                format!("more than {} in one review", self.max_files),
            ));
        }

        let mut current = Vec::with_capacity(part.files.len());
        for file in part.files {
            let field = format!("files[{}].path", self.current_count);
            current.push((self.add_current(&field, &file.path)?, file.content));
        }
        let earlier = part
            .baseline
            .map(|baseline| self.baseline(baseline))
            .transpose()?;
        let mut earlier = earlier.unwrap_or_default();
        self.entries.add(part.baseline_entries)?;
        let mut excerpts = self.excerpts(part.excerpts)?;
        excerpts.extend(excerpts::of_large_files(Side::Current, &mut current));
        excerpts.extend(excerpts::of_large_files(Side::Earlier, &mut earlier));
        Ok(Files {
            current,
            earlier,
            excerpts,
        })
    }

    fn excerpts(&mut self, given: Vec<pb::Excerpt>) -> Result<Vec<Excerpt>, Status> {
        let field = "excerpts.path";
        let check = |given: pb::Excerpt| {
            let (is_earlier, path) = (given.earlier, path(field, &given.path)?.to_string());
            self.has_earlier_excerpts |= is_earlier;
            self.excerpt_count += 1;
            if given.commit.is_empty() && self.large.insert((is_earlier, path.clone())) {
                match is_earlier {
                    true => self.add_earlier(field, &path)?,
                    false => self.add_current(field, &path)?,
                };
            }
            if self.current_count + self.earlier.len() > self.max_files {
                let cause = format!("more than {} files in one review", self.max_files);
                return Err(status::invalid("excerpts", cause));
            }
            excerpts::check(path, given)
        };
        given.into_iter().map(check).collect()
    }

    fn add_current(&mut self, field: &str, text: &str) -> Result<String, Status> {
        let path = path(field, text)?;
        (self.current.insert(&path)).map_err(|cause| status::invalid(field, cause))?;
        self.current_count += 1;
        Ok(path.to_string())
    }

    fn add_earlier(&mut self, field: &str, text: &str) -> Result<String, Status> {
        let path = path(field, text)?.to_string();
        match self.earlier.insert(path.clone()) {
            true => Ok(path),
            false => Err(status::invalid(
                field,
                format!("duplicate path {}", quote(&path)),
            )),
        }
    }

    fn baseline(&mut self, baseline: pb::Baseline) -> Result<Vec<(String, Bytes)>, Status> {
        let change = self.change.get_or_insert_default();
        for added in &baseline.added_paths {
            change
                .added
                .insert(path("baseline.added_paths", added)?.to_string());
        }
        for (new, old) in &baseline.renames {
            let field = "baseline.renames";
            let (new, old) = (path(field, new)?.to_string(), path(field, old)?.to_string());
            if change.renames.contains_key(&new) {
                return Err(status::invalid(
                    field,
                    format!("duplicate path {}", quote(&new)),
                ));
            }
            change.renames.insert(new, old);
        }
        let mut earlier = Vec::with_capacity(baseline.files.len());
        for file in baseline.files {
            let field = format!("baseline.files[{}].path", self.earlier.len());
            earlier.push((self.add_earlier(&field, &file.path)?, file.content));
        }
        Ok(earlier)
    }
}

fn path(field: impl Display, text: &str) -> Result<RelativePath, Status> {
    RelativePath::new(text)
        .map_err(|cause| status::invalid(field, format!("{cause}: {}", quote(text))))
}

fn rule_files(files: &[pb::SourceFile]) -> Result<RuleFiles, Status> {
    if files.len() > MAX_RULE_FILES {
        return Err(status::invalid(
            "rules",
            format!("more than {MAX_RULE_FILES} files"),
        ));
    }
    if files.iter().map(|file| file.content.len()).sum::<usize>() > MAX_RULE_BYTES {
        return Err(status::invalid(
            "rules",
            format!("more than {} MiB in all", MAX_RULE_BYTES >> 20),
        ));
    }
    let mut paths = PathSet::default();
    for (index, file) in files.iter().enumerate() {
        let field = format!("rules[{index}].path");
        paths
            .insert(&path(&field, &file.path)?)
            .map_err(|cause| status::invalid(field, cause))?;
    }
    let files = files.iter().map(|file| (&*file.path, &*file.content));
    RuleFiles::decode(files).map_err(|cause| status::invalid("rules", cause))
}

fn format(number: i32) -> Result<Option<Format>, Status> {
    match pb::ReportFormat::try_from(number) {
        Ok(format) => Ok(Format::from_request(format)),
        // A format of a later version of the contract.
        Err(_) if number > 0 => Err(status::unimplemented(&format!("report_format {number}"))),
        Err(_) => Err(status::invalid(
            "report_format",
            format!("{number} is not a format"),
        )),
    }
}

fn labels(labels: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, Status> {
    if labels.len() > MAX_LABELS {
        return Err(status::invalid("labels", format!("more than {MAX_LABELS}")));
    }
    match labels
        .iter()
        .find(|(key, value)| key.len().max(value.len()) > MAX_LABEL_BYTES)
    {
        Some((key, _)) => Err(status::invalid(
            format!("labels[{}]", quote(key)),
            format!("a key or value is longer than {MAX_LABEL_BYTES} bytes"),
        )),
        None => Ok(labels),
    }
}
