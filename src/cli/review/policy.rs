//! Where a review's settings, custom rules and baseline come from.

use std::{
    os::unix::ffi::OsStrExt,
    path::{self, Component, Path, PathBuf},
    slice,
};

use anyhow::{Context, ensure};
use glovebox_client::pb::SourceFile;
use glovebox_repo::{CONFIG_FILE, Error, Git, Listing, Policy, Tree};

use super::args::Args;
use crate::cli::messages::warn;

const EVERYTHING: Listing = Listing {
    ignored: true,
    nested_repositories: true,
};

/// The policy of a commit. A baseline file in the project is read from there too.
pub fn in_commit(args: &Args, root: &Path, tree: &Tree) -> anyhow::Result<Policy> {
    let mut policy = match &args.config {
        Some(file) => Policy::from_file(file)?,
        None => Policy::configured_by(tree)?,
    };
    policy.take_rules(tree)?;
    match &args.baseline {
        None => policy.take_baseline(tree)?,
        Some(file) => match within(root, file)? {
            Some(path) => policy.take_baseline_at(tree, &path)?,
            None => policy.take_baseline_from(file)?,
        },
    }
    Ok(policy)
}

/// The path of `file` relative to `root`, if it is inside `root`. Symbolic links within the project
/// are not followed, since the change under review could have added them.
pub fn within(root: &Path, file: &Path) -> anyhow::Result<Option<String>> {
    let mut reached = PathBuf::new();
    for part in path::absolute(file)?.components() {
        if part == Component::ParentDir {
            reached.pop();
            continue;
        }
        reached.push(part);
        if !reached.starts_with(root) {
            reached = reached.canonicalize().unwrap_or(reached);
        }
    }
    let inside = reached.strip_prefix(root).ok();
    Ok(inside.map(|path| Tree::path_for(path.as_os_str().as_bytes())))
}

/// The project's policy applies even where only a part of the project is reviewed or checked out.
pub fn on_disk(args: &Args, root: &Path, git: Option<&Git>) -> Result<Policy, Error> {
    let absent = git.map(Tree::outside_sparse_checkout).transpose()?;
    let absent = absent.unwrap_or_default();
    let own = Some(root.join(CONFIG_FILE)).filter(|file| file.is_file());
    let mut policy = match args.config.as_ref().or(own.as_ref()) {
        Some(file) => Policy::from_file(file)?,
        None => Policy::configured_by(&absent)?,
    };
    let paths = policy
        .rule_paths()
        .filter_map(|path| root.join(path).canonicalize().ok());
    let paths: Vec<PathBuf> = paths.filter(|path| path.starts_with(root)).collect();
    policy.take_rules(&Tree::on_disk(root, &paths, EVERYTHING)?)?;
    policy.take_rules(&absent)?;
    match (&args.baseline, policy.baseline_path()) {
        _ if args.write_baseline.is_some() => {}
        (Some(file), _) => policy.take_baseline_from(file)?,
        (None, Some(path)) if absent.contains(path) => policy.take_baseline(&absent)?,
        (None, Some(path)) => policy.take_baseline_from(&root.join(path))?,
        (None, None) => {}
    }
    Ok(policy)
}

/// What `--rules` names.
pub fn rule_files(path: &Path) -> anyhow::Result<Vec<SourceFile>> {
    let path = path.canonicalize()?;
    let (parent, name) = path
        .parent()
        .zip(path.file_name())
        .context("it has no name")?;
    let tree = Tree::on_disk(parent, slice::from_ref(&path), EVERYTHING)?;
    let name = Tree::path_for(name.as_bytes());
    tree.warn_of_unread_rules(&name).inspect(|it| warn(it));
    let files = tree.rule_files(&name);
    ensure!(!files.is_empty(), "there is no .toml file in it");
    let files = files.into_iter().map(|name| tree.read(name));
    Ok(files.collect::<Result<_, _>>()?)
}
