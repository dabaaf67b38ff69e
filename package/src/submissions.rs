//! Finds the submissions to judge: the package's own, or those that the user names.

use std::path::{Component, Path, PathBuf};

use glovebox_client::pb;

use crate::{
    error::{Error, Result},
    label::{Label, Labeller},
    program::{Builder, Program, Role, may_be_source},
    tree::{Tree, join},
};

const DIRECTORY: &str = "submissions";

pub struct Submission {
    /// From `submissions/`, or as the user gave it.
    pub path: String,
    pub program: Program,
    pub label: Label,
}

pub struct Finder<'a> {
    pub builder: &'a Builder<'a>,
    pub labeller: Labeller<'a>,
    pub allowed_links: &'a [PathBuf],
    pub code_limit: Option<u64>,
}

impl Finder<'_> {
    /// The package's own submissions that have a label.
    pub fn own(&self, warnings: &mut Vec<String>) -> Result<Vec<Submission>> {
        let tree = self.builder.tree;
        let (mut paths, mut submissions, mut unlabelled) = (Vec::new(), Vec::new(), Vec::new());
        for directory in tree.list(DIRECTORY)? {
            let names = tree.list(&join(DIRECTORY, &directory))?;
            if names.is_empty() && may_be_source(&directory) {
                unlabelled.push(directory.clone());
            }
            let is_kept = |name: &&String| !name.ends_with(".disabled");
            paths.extend(
                names
                    .iter()
                    .filter(is_kept)
                    .map(|name| join(&directory, name)),
            );
        }
        for path in &paths {
            let full = join(DIRECTORY, path);
            let files = self.builder.sources.read(tree, &full)?;
            let label = self.labeller.label(path, &files, warnings);
            match (self.program(&full, path, files, warnings)?, label) {
                (Some(program), Some(label)) => submissions.push(Submission {
                    path: path.clone(),
                    program,
                    label,
                }),
                (Some(_), None) => unlabelled.push(path.clone()),
                (None, _) => {
                    warnings.push(format!("{full}: it has no source file, and is not judged"))
                }
            }
        }
        if !unlabelled.is_empty() {
            let names = unlabelled.join(", ");
            warnings.push(format!(
                "{DIRECTORY}: these have no label, and are not judged: {names}"
            ));
        }
        warnings.extend(self.labeller.unused(&paths));
        Ok(submissions)
    }

    /// The submission at `given`, or all of them if that is the directory of a label. It is a path of
    /// the host, or else a path in the package.
    pub fn named(&self, given: &Path, warnings: &mut Vec<String>) -> Result<Vec<Submission>> {
        let shown = given.to_string_lossy();
        let at = |cause| Error::new(&shown, cause);
        let opened;
        let (tree, path, place) = if given.symlink_metadata().is_ok() {
            let target = given.canonicalize().map_err(at)?;
            let name = given.file_name().map(Path::new).unwrap_or(&target);
            let parent = given.parent().filter(|it| !it.as_os_str().is_empty());
            let parent = parent
                .unwrap_or(Path::new("."))
                .canonicalize()
                .map_err(at)?;
            let place = place_in_submissions(&parent.join(name));
            // Links may lead anywhere in a package that the submission lies in.
            let package = parent
                .ancestors()
                .take(2)
                .find(|it| it.ends_with(DIRECTORY));
            let mut allowed = self.allowed_links.to_vec();
            allowed.extend(package.and_then(Path::parent).map(Path::to_owned));
            allowed.push(target.clone());
            if target.is_dir() {
                opened = Tree::open(&target, &allowed)?;
                (&opened, String::new(), place)
            } else {
                opened = Tree::open(&parent, &allowed)?;
                (&opened, name.to_string_lossy().into_owned(), place)
            }
        } else {
            let place = shown
                .trim_start_matches("submissions/")
                .trim_end_matches('/');
            let path = join(DIRECTORY, place);
            let is_plain = given
                .components()
                .all(|it| matches!(it, Component::Normal(_)));
            if !is_plain || self.builder.tree.find(&path)?.is_none() {
                return Err(Error::new(
                    shown,
                    "there is no such file, here or in the package's submissions",
                ));
            }
            (self.builder.tree, path, place.into())
        };
        if place.is_empty() || place.contains('/') || !tree.is_directory(&path)? {
            let submission = self.one(tree, &path, &place, &shown, warnings)?;
            return Ok(vec![
                submission.ok_or_else(|| Error::new(shown, "it has no source file"))?,
            ]);
        }
        let mut submissions = Vec::new();
        for name in tree.list(&path)? {
            let shown = join(shown.trim_end_matches('/'), &name);
            submissions.extend(self.one(
                tree,
                &join(&path, &name),
                &join(&place, &name),
                &shown,
                warnings,
            )?);
        }
        Ok(submissions)
    }

    fn one(
        &self,
        tree: &Tree,
        path: &str,
        place: &str,
        shown: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Submission>> {
        let files = self.builder.sources.read(tree, path)?;
        let label = self.labeller.label(place, &files, warnings);
        Ok(self
            .program(shown, place, files, warnings)?
            .map(|program| Submission {
                path: shown.into(),
                program,
                label: label.unwrap_or_else(|| self.labeller.accepted()),
            }))
    }

    fn program(
        &self,
        shown: &str,
        place: &str,
        files: Vec<pb::SourceFile>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Program>> {
        let size: u64 = files.iter().map(|it| it.content.len() as u64).sum();
        if let Some(limit) = self.code_limit.filter(|limit| size > *limit) {
            warnings.push(format!(
                "{shown}: it has {size} bytes, and `limits.code` allows {limit}"
            ));
        }
        self.builder
            .build(shown, files, Role::Submission, &self.labeller.hints(place)?)
    }
}

/// The end of `path` after `submissions/`, if it is a label's directory or lies in one. Otherwise it
/// is empty.
fn place_in_submissions(path: &Path) -> String {
    let mut around = path.ancestors().skip(1).take(2);
    let submissions = around.find(|it| it.ends_with(DIRECTORY));
    let place = submissions.and_then(|it| path.strip_prefix(it).ok());
    place
        .map(|it| it.to_string_lossy().into())
        .unwrap_or_default()
}
