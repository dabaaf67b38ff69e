//! From the command's paths and flags to what is sent for review.

use std::{
    collections::HashSet,
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use glovebox_common::text::quote;
use glovebox_repo::{CONFIG_FILE, Error, Git, Listing, Submission, Tree};

use super::{args::Args, policy};
use crate::cli::messages::warn;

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
    let (mut base, mut policy) = if compares {
        let (base, policy_tree) = earlier_trees(project.git()?, args.base.as_deref())?;
        (
            Some(base),
            policy::in_commit(args, &project.root, &policy_tree)?,
        )
    } else {
        (
            None,
            policy::on_disk(args, &project.root, project.git.as_ref())?,
        )
    };
    for path in policy.rule_paths_without_rules() {
        let (path, root) = (quote(path), project.root.display());
        let when = if compares { ", at the base commit" } else { "" };
        warn(&format!(
            "`rules` in the configuration names {path}, but there is no rule file at that path under {root}{when}"
        ));
    }
    for tree in base.iter_mut().chain([&mut head]) {
        tree.narrow(|path| project.covers(path));
    }
    if let Some(base) = base.as_ref().filter(|_| !args.staged) {
        let mut absent = Tree::outside_sparse_checkout(project.git()?)?;
        absent.narrow(|path| project.covers(path));
        policy.warn_of_unread_changes(base, &absent);
    }
    policy.accepted.retain(|entry| project.covers(&entry.path));

    let mut submission = Submission::new(head, base, policy);
    if args.history {
        let git = project.git()?;
        // Without a base, what is staged is all that is new.
        let base = args.base.as_deref().or(args.staged.then_some("HEAD"));
        let base = base.map(|it| git.commit(it)).transpose()?;
        let is_wanted = |path: &str| project.covers(path);
        submission.search_history_of(git, &git.commit("HEAD")?, base.as_deref(), is_wanted)?;
    }
    ensure!(
        compares || submission.size() > 0,
        "there is no file to review; ignored and excluded files and links do not count"
    );
    submission.options().include_metrics = args.metrics;
    submission.options().write_baseline = args.write_baseline.is_some();
    for path in &args.rules {
        let rules =
            policy::rule_files(path).with_context(|| format!("--rules {}", path.display()))?;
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

/// The paths to review, and the directory from which reports name them.
pub struct Project {
    pub root: PathBuf,
    targets: Vec<PathBuf>,
    /// The targets as reports name them.
    wanted: HashSet<PathBuf>,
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
        let inside = targets.iter().filter_map(|it| it.strip_prefix(&root).ok());
        let wanted = inside
            .map(|path| Tree::path_for(path.as_os_str().as_bytes()).into())
            .collect();
        Ok(Self {
            root,
            targets,
            wanted,
            git,
        })
    }

    fn git(&self) -> anyhow::Result<&Git> {
        (self.git.as_ref())
            .context("--base, --staged and --history need paths within one git repository")
    }

    /// Whether git has `file`, and a sparse checkout has left it off the disk.
    pub fn lacks(&self, file: &Path) -> anyhow::Result<bool> {
        let (Some(git), Some(path)) = (&self.git, policy::within(&self.root, file)?) else {
            return Ok(false);
        };
        Ok(!file.exists() && Tree::outside_sparse_checkout(git)?.contains(&path))
    }

    /// Whether a path of a report is in or under a target.
    pub fn covers(&self, path: &str) -> bool {
        Path::new(path)
            .ancestors()
            .any(|it| self.wanted.contains(it))
    }
}
