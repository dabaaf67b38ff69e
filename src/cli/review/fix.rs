//! `--fix`: changes the spans that fixes name, and no other byte.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    io::Write,
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
    time::SystemTime,
};

use anyhow::{Context, ensure};
use glovebox_client::pb::Finding;
use glovebox_repo::Tree;
use glovebox_report::{by_importance, visible};
use glovebox_source::{Edit, apply_edits};

/// Each file's size and modification time before the review. A fix's positions are not valid in a
/// file that has changed since.
pub struct Stamps(HashMap<String, Option<(u64, SystemTime)>>);

impl Stamps {
    pub fn take(tree: &Tree) -> Self {
        let stamped = |path: &str| (path.to_owned(), tree.disk_path(path).and_then(stamp));
        Self(tree.paths().map(stamped).collect())
    }
}

/// Applies the fixes, reports each file on standard error, and returns whether any changed. A
/// finding whose fix cannot be applied stays in the report.
pub fn apply(findings: &[Finding], tree: &Tree, stamps: &Stamps) -> bool {
    let mut plans = BTreeMap::<&str, Plan>::new();
    for finding in by_importance(findings) {
        if let Some((path, edits)) = edits_of(finding) {
            plans.entry(path).or_default().add(edits);
        }
    }
    let mut changed = false;
    for (path, plan) in plans {
        match rewrite(path, &plan.edits, tree, stamps) {
            Ok(()) => {
                changed = true;
                let ending = if plan.findings == 1 { "" } else { "s" };
                eprintln!(
                    "Fixed {} finding{ending} in {}",
                    plan.findings,
                    visible(path)
                );
            }
            Err(cause) => eprintln!("Did not fix {}", visible(&format!("{path}: {cause:#}"))),
        }
    }
    changed
}

/// The file and edits of a fix that lies within one file.
fn edits_of(finding: &Finding) -> Option<(&str, Vec<Edit>)> {
    let path = &finding.fix.first()?.location.as_ref()?.path;
    let edits = finding.fix.iter().map(|edit| {
        let place = edit
            .location
            .as_ref()
            .filter(|it| it.path == *path && it.cell.is_none())?;
        Some(Edit {
            start: (place.start_line, place.start_column),
            end: (place.end_line, place.end_column),
            replacement: edit.replacement.clone(),
        })
    });
    Some((path, edits.collect::<Option<_>>()?))
}

/// The edits for one file.
#[derive(Default)]
struct Plan {
    edits: Vec<Edit>,
    findings: usize,
}

impl Plan {
    /// Takes a fix whole or not at all. Two fixes may share an edit, such as an import.
    fn add(&mut self, mut edits: Vec<Edit>) {
        edits.retain(|edit| !self.edits.contains(edit));
        let overlaps = |new: &Edit| {
            self.edits
                .iter()
                .any(|it| it.start < new.end && new.start < it.end)
        };
        if !edits.iter().any(overlaps) {
            self.edits.extend(edits);
            self.findings += 1;
        }
    }
}

/// Replaces the file in one step, so that an interruption leaves the old content or the new.
fn rewrite(path: &str, edits: &[Edit], tree: &Tree, stamps: &Stamps) -> anyhow::Result<()> {
    let file = tree
        .disk_path(path)
        .context("it is not one of the reviewed files")?;
    let content = fs::read(file)?;
    ensure!(
        stamps.0.get(path) == Some(&stamp(file)),
        "it changed during the review"
    );
    let metadata = fs::metadata(file)?;
    ensure!(!metadata.permissions().readonly(), "it is read-only");

    let mut fixed = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    fixed.write_all(&apply_edits(path, &content, edits)?)?;
    fchown(fixed.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    fixed.as_file().set_permissions(metadata.permissions())?;
    fixed.as_file().sync_all()?;
    fixed.persist(file)?;
    Ok(())
}

fn stamp(file: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::symlink_metadata(file).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
