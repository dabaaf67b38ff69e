//! `--write-baseline`.

use std::{fs, io, path::Path};

use anyhow::{Context, anyhow, ensure};
use glovebox_client::pb::{BaselineEntry, Coverage, ReviewResponse};
use glovebox_repo::{Error, baseline};

use super::project::Project;

/// The current entries of `file`. Fails if it exists and is not a baseline file, so that it is not
/// overwritten.
pub fn existing(project: &Project, file: &Path) -> anyhow::Result<Vec<BaselineEntry>> {
    ensure!(
        !project.lacks(file)?,
        "{} is outside the sparse checkout, so its entries would be lost; check it out first",
        file.display()
    );
    let content = match fs::read(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other.with_context(|| file.display().to_string())?,
    };
    if content.is_empty() {
        return Ok(Vec::new());
    }
    baseline::parse(&content).map_err(|cause| {
        anyhow!(
            "{} is not replaced, because {cause}; delete it first",
            file.display()
        )
    })
}

/// Records the response's entries, with those of `existing` that the review did not look at.
pub fn write(
    file: &Path,
    response: &ReviewResponse,
    mut existing: Vec<BaselineEntry>,
    was_reviewed: impl Fn(&BaselineEntry) -> bool,
) -> anyhow::Result<usize> {
    if response.baseline_entries.is_empty() && !response.findings.is_empty() {
        return Err(Error::Outdated("baseline files").into());
    }
    let failed = response
        .files
        .iter()
        .filter(|it| it.coverage() == Coverage::Failed);
    let recorded = |path: &str| response.baseline_entries.iter().any(|it| it.path == path);
    let failed: Vec<&str> = failed
        .map(|it| &*it.path)
        .filter(|it| !recorded(it))
        .collect();
    existing.retain(|entry| !was_reviewed(entry) || failed.contains(&&*entry.path));
    let new = response
        .baseline_entries
        .iter()
        .filter(|it| was_reviewed(it));
    existing.extend(new.cloned());
    let count = existing.len();
    let text = baseline::format(existing).map_err(|cause| anyhow!(cause))?;
    let directory = file.parent().unwrap_or(file);
    let written = fs::create_dir_all(directory).and_then(|()| fs::write(file, text));
    written.with_context(|| file.display().to_string())?;
    Ok(count)
}
