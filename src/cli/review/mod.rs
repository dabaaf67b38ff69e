//! `glovebox review`.

mod args;
mod baseline;
mod fix;
mod output;
mod policy;
mod project;

use std::{path::Path, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use glovebox_client::{
    Replicas, Service, Target,
    pb::{
        BaselineEntry, ListRulesRequest, ReviewResponse, review_service_client::ReviewServiceClient,
    },
};
use glovebox_common::text::printable;
use glovebox_repo::Submission;
use glovebox_review::{Config, DiskCache};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub use self::args::Args;
pub(super) use self::output::color_is_declined;
use self::project::Project;
use super::messages::warn;

/// The exit code when a gate fails.
const GATE_FAILED: u8 = 1;

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let project = Project::around(&args.paths)?;
    let recorded = args
        .write_baseline
        .as_deref()
        .map(|file| baseline::existing(&project, file))
        .transpose()?;
    let cached = (!args.no_cache).then_some(&*project.root);
    let (mut reviewer, cache) = connect_for(cached).await?;
    let mut submission = Arc::new(project::gather(&args, &project)?);
    let stamps = args.fix.then(|| fix::Stamps::take(submission.head()));
    let mut response = review(&submission, &mut reviewer).await?;

    if let Some(stamps) = stamps
        && fix::apply(&response.findings, submission.head(), &stamps)
    {
        submission = Arc::new(project::gather(&args, &project)?);
        response = review(&submission, &mut reviewer).await?;
    }

    if let Some(count) = submission.searched_commits() {
        eprintln!("Commits searched for secrets: {count}.");
    }
    if let Some((file, recorded)) = args.write_baseline.as_ref().zip(recorded) {
        let was_reviewed = |entry: &BaselineEntry| {
            project.covers(&entry.path)
                && !submission.head().is_outside_sparse_checkout(&entry.path)
                && (args.history || !entry.only_in_history)
        };
        let count = baseline::write(file, &response, recorded, was_reviewed)?;
        eprintln!(
            "{} now records {count} of the project's findings.",
            printable(&file.display().to_string())
        );
    }

    let saving = cache.map(|cache| tokio::task::spawn_blocking(move || cache.save()));
    let mut rules = Vec::new();
    if args.output.needs_rules() {
        let listed = reviewer.list_rules(ListRulesRequest::default()).await?;
        rules = listed.into_inner().rules;
    }
    args.output.write(&response, &rules, submission.head())?;
    if let Some(saving) = saving
        && let Err(error) = saving.await?
    {
        warn(&error.to_string());
    }
    Ok(match response.summary {
        Some(summary) if summary.passed => ExitCode::SUCCESS,
        _ => ExitCode::from(GATE_FAILED),
    })
}

/// The reviewer that the environment names, or else one inside this process.
pub(super) async fn connect() -> anyhow::Result<ReviewServiceClient<Replicas>> {
    Ok(connect_for(None).await?.0)
}

/// As [`connect`]. An embedded reviewer uses the disk cache of the project at `root`, if one is
/// given.
async fn connect_for(
    root: Option<&Path>,
) -> anyhow::Result<(ReviewServiceClient<Replicas>, Option<Arc<DiskCache>>)> {
    if let Some(target) = Target::from_env(Service::Reviewer)? {
        return Ok((glovebox_client::reviewer(target.balanced()?), None));
    }
    let config = Config::load(None)?;
    let cache = root.and_then(|root| {
        let cache = DiskCache::open(root, config.limits.cache_size);
        let cache = cache.inspect_err(|error| warn(&error.to_string()));
        cache.ok().flatten().map(Arc::new)
    });
    let channel = glovebox_review::embedded(config, cache.clone()).await;
    let channel = channel.context("cannot start the reviewer")?;
    Ok((glovebox_client::reviewer(channel.into()), cache))
}

/// Shows progress on standard error, if that is a terminal.
async fn review(
    submission: &Arc<Submission>,
    reviewer: &mut ReviewServiceClient<Replicas>,
) -> anyhow::Result<ReviewResponse> {
    let total = submission.size() as u64;
    let bar = ProgressBar::new(total)
        .with_style(ProgressStyle::with_template(
            "{spinner} {msg} {bar:30} {pos}/{len} files, {elapsed}",
        )?)
        .with_message("Reading")
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    let counted = bar.clone();
    let count = move || {
        counted.inc(1);
        if counted.position() == total {
            counted.set_message("Analysing");
        }
    };
    let response = submission.review(reviewer, count).await;
    bar.finish_and_clear();
    response.map_err(|error| match error {
        glovebox_repo::Error::Reviewer(status) => status.into(),
        other => other.into(),
    })
}
