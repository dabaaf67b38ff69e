//! From the command's paths and flags to what is sent for review.

use std::{
    collections::HashSet,
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    slice,
};

use anyhow::{Context, ensure};
use glovebox_client::pb::SourceFile;
use glovebox_common::text::quote;
use glovebox_repo::{CONFIG_FILE, Error, Git, Listing, Policy, Submission, Tree};

use super::Args;
use crate::cli::warn;

const EVERYTHING: Listing = Listing {
    ignored: true,
    nested_repositories: true,
};

pub fn gather(args: &Args, project: &Project) -> anyhow::Result<Submission> {
    let compares = args.base.is_some() || args.staged;
    let listing = Listing {
        ignored: args.no_ignore,
        // The base has no content for a submodule, so all of it would look new.
        nested_repositories: !compares,
    };
    let mut head = match args.staged {
        true => Tree::of_index(project.git()?)?,
        false => Tree::on_disk(&project.root, &project.targets, listing)?,
    };
    let (mut base, policy) = if compares {
        let (base, authority) = earlier_trees(project.git()?, args.base.as_deref())?;
        (Some(base), policy_in(args, &authority)?)
    } else {
        (None, policy_on_disk(args, &project.root)?)
    };
    for place in policy.rule_paths_without_rules() {
        let (place, root) = (quote(place), project.root.display());
        let when = if compares { ", at the base commit" } else { "" };
        warn(&format!(
            "`rules` in the configuration names {place}, but there is no rule file at that path under {root}{when}"
        ));
    }
    for tree in base.iter_mut().chain([&mut head]) {
        project.narrow(tree);
    }

    let mut submission = Submission::new(head, base, policy);
    ensure!(
        compares || submission.head().paths().len() > 0,
        "there is no file to review; ignored and excluded files and links do not count"
    );
    submission.options().include_metrics = args.metrics;
    for path in &args.rules {
        let rules = rule_files(path).with_context(|| format!("--rules {}", path.display()))?;
        submission.options().rules.extend(rules);
    }
    Ok(submission)
}

fn earlier_trees(git: &Git, base: Option<&str>) -> Result<(Tree, Tree), Error> {
    match (base, git.commit("HEAD")) {
        (Some(base), head) => Submission::earlier_trees(git, &git.commit(base)?, &head?),
        (None, Err(Error::UnknownRevision(_))) => Ok(Default::default()),
        (None, head) => {
            let head = head?;
            Submission::earlier_trees(git, &head, &head)
        }
    }
}

fn policy_in(args: &Args, tree: &Tree) -> Result<Policy, Error> {
    let mut policy = match &args.config {
        Some(file) => Policy::from_file(file)?,
        None => Policy::configured_by(tree)?,
    };
    policy.take_rules(tree)?;
    Ok(policy)
}

/// The project's policy applies even where only a part of the project is reviewed.
fn policy_on_disk(args: &Args, root: &Path) -> Result<Policy, Error> {
    let own = Some(root.join(CONFIG_FILE)).filter(|file| file.is_file());
    let mut policy = match args.config.as_ref().or(own.as_ref()) {
        Some(file) => Policy::from_file(file)?,
        None => Policy::default(),
    };
    let places = policy
        .rule_paths()
        .filter_map(|path| root.join(path).canonicalize().ok());
    let places: Vec<PathBuf> = places.filter(|place| place.starts_with(root)).collect();
    policy.take_rules(&Tree::on_disk(root, &places, EVERYTHING)?)?;
    Ok(policy)
}

fn rule_files(path: &Path) -> anyhow::Result<Vec<SourceFile>> {
    let path = path.canonicalize()?;
    let mut tree = Tree::on_disk(
        path.parent().unwrap_or(&path),
        slice::from_ref(&path),
        EVERYTHING,
    )?;
    tree.narrow(|name| path.is_file() || name.to_lowercase().ends_with(".toml"));
    ensure!(tree.paths().len() > 0, "there is no .toml file in it");
    Ok(tree
        .paths()
        .map(|name| tree.read(name))
        .collect::<Result<_, _>>()?)
}

/// The paths to review, and the directory from which reports name them.
pub struct Project {
    pub root: PathBuf,
    targets: Vec<PathBuf>,
    git: Option<Git>,
}

impl Project {
    /// The root is that of the git repository, or else the nearest directory with a configuration
    /// file, or else the directory that the paths were given from.
    pub fn around(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let resolve = |path: &PathBuf| {
            path.canonicalize()
                .with_context(|| path.display().to_string())
        };
        let targets = paths.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        let holds_all = |it: &&Path| it.is_dir() && targets.iter().all(|path| path.starts_with(it));
        let common = targets
            .iter()
            .flat_map(|first| first.ancestors())
            .find(holds_all);
        let common = common.context("the paths share no directory")?;

        let git = Git::owning(common)?;
        let configured = common.ancestors().find(|it| it.join(CONFIG_FILE).is_file());
        let current = env::current_dir()
            .ok()
            .filter(|_| paths.iter().all(|it| it.is_relative()));
        let root = (git.as_ref().map(Git::directory))
            .or(configured)
            .or(current.as_deref().filter(holds_all))
            .unwrap_or(common)
            .to_owned();
        Ok(Self { root, targets, git })
    }

    fn git(&self) -> anyhow::Result<&Git> {
        (self.git.as_ref()).context("--base and --staged need paths within one git repository")
    }

    /// Keeps what is in or under a target.
    fn narrow(&self, tree: &mut Tree) {
        if self.targets.contains(&self.root) {
            return;
        }
        let inside = self
            .targets
            .iter()
            .filter_map(|target| target.strip_prefix(&self.root).ok());
        let wanted: HashSet<PathBuf> = inside
            .map(|path| Tree::path_for(path.as_os_str().as_bytes()).into())
            .collect();
        tree.narrow(|path| Path::new(path).ancestors().any(|it| wanted.contains(it)));
    }
}
