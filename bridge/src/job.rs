//! One attempt at one job. A review looks up the pull request, fetches it, reviews it and publishes
//! the result.

use std::{pin::pin, sync::Arc};

use glovebox_client::pb::ListRulesRequest;
use glovebox_repo::{Policy, Submission, Tree};
use glovebox_report::Markdown;
use tokio::task::{block_in_place, spawn_blocking};

use crate::{
    bridge::Bridge,
    comments,
    diff::Change,
    error::Error,
    hosts::{Posted, PullRequest, Remote, State, Status},
    queue::{Job, Task},
    restore,
    reviewed::Reviewed,
};

const ATTEMPTS_AWAITING_THE_HEAD: u32 = 3;

pub async fn attempt(bridge: Arc<Bridge>, job: Job) -> Result<(), Error> {
    let Some(site) = bridge.sites.get(&job.key.host) else {
        tracing::warn!("the host is no longer configured");
        return Ok(());
    };
    let (host, key) = (site.host.as_ref(), &job.key);
    // A host may send a push's webhook before its API shows the commit, so the first attempts wait
    // for it. If the commits still differ after that, the webhook was the outdated one.
    let is_early =
        job.attempt <= ATTEMPTS_AWAITING_THE_HEAD.min(bridge.limits.max_attempts.get() - 1);
    let not_yet = || Error::Unexpected("it does not have the announced commit yet".into());
    let opened = match &key.task {
        Task::Restore(number) => return restore::pull_request(&bridge, host, key, *number).await,
        Task::RestoreBranch(name) => return restore::branch(&bridge, host, key, name).await,
        Task::Review(number) => host.open(&key.repository, *number).await?,
        Task::MergeGroup { branch, base } => {
            match host.open_merge_group(&key.repository, branch, base).await? {
                None if is_early => return Err(not_yet()),
                group => group,
            }
        }
    };
    let Some(mut pull) = opened else {
        tracing::info!("it is no longer waiting to be merged");
        return Ok(());
    };
    if job.head != pull.head() && is_early {
        return Err(not_yet());
    }
    let pull = pull.as_mut();
    if !job.afresh
        && job.attempt == 1
        && let Some(state @ (State::Success | State::Failure)) = pull.recorded_state().await?
    {
        tracing::info!("this commit has its verdict already");
        return pull.set_status(&Status::plain(state)).await;
    }
    match review_and_publish(&bridge, &job, pull).await {
        Err(error) if !matches!(error, Error::RateLimited(_)) => {
            let is_last = error.is_permanent() || job.attempt >= bridge.limits.max_attempts.get();
            // If the failure cannot be reported to the host, return that error, so that the job is
            // retried.
            let reported = report_failure(pull, &error, is_last).await;
            reported.inspect_err(|_| tracing::warn!(%error, "the review failed"))?;
            Err(error)
        }
        other => other,
    }
}

async fn review_and_publish(
    bridge: &Bridge,
    job: &Job,
    pull: &mut dyn PullRequest,
) -> Result<(), Error> {
    if job.attempt > bridge.limits.max_attempts.get() {
        return Err(Error::Exhausted);
    }
    let pending = Status::plain(State::Pending);
    pull.set_status(&pending).await?;
    let reviewing = review(bridge, job, pull.remote(), pull.head().to_owned());
    let reviewed = {
        let mut reviewing = pin!(tokio::time::timeout(
            bridge.limits.review_timeout.0,
            reviewing
        ));
        loop {
            tokio::select! {
                biased;
                () = job.superseded.cancelled() => break None,
                reviewed = &mut reviewing => break Some(reviewed),
                () = job.status_lost.notified() => {
                    // Do not abandon the review over this. Its final status is set later.
                    if let Err(error) = pull.set_status(&pending).await {
                        tracing::warn!(%error, "cannot say again that the review is running");
                    }
                }
            }
        }
    };
    let Some(reviewed) = reviewed else {
        tracing::info!("a newer push supersedes this job");
        return pull.set_status(&Status::plain(State::Superseded)).await;
    };
    // Publishing is never interrupted, because an abandoned write may still take effect.
    publish(
        pull,
        &reviewed.map_err(|_| Error::TimedOut)??,
        bridge.limits.max_comments,
    )
    .await
}

async fn review(
    bridge: &Bridge,
    job: &Job,
    remote: Remote,
    commit: String,
) -> Result<Reviewed, Error> {
    let (git, base, head) = bridge.mirrors.fetch(&job.key, &remote).await?;
    if head != commit {
        return Err(Error::Fetch(
            "the host's git data and its API name different commits".into(),
        ));
    }
    let gather = move || {
        let (earlier, authority) = Submission::earlier_trees(&git, &base, &head)?;
        let mut policy = Policy::configured_by(&authority)?;
        policy.take_rules(&authority)?;
        policy.take_baseline(&authority)?;
        let mut submission = Submission::new(Tree::of_commit(&git, &head)?, Some(earlier), policy);
        submission.search_history(&git, &head, Some(&base))?;
        Ok::<_, Error>((submission, Change::between(git, &base, &head)?))
    };
    let (mut submission, change) = spawn_blocking(gather).await??;
    let labels = &mut submission.options().labels;
    labels.extend([
        ("repository".to_owned(), job.key.repository.clone()),
        ("commit".to_owned(), commit),
    ]);
    let number = job.key.task.pull_request();
    labels.extend(number.map(|number| ("pull_request".to_owned(), number.to_string())));

    let mut reviewer = glovebox_client::reviewer(bridge.reviewer.clone());
    let submission = Arc::new(submission);
    let response = submission.review(&mut reviewer, || ()).await?;
    let rules = reviewer.list_rules(ListRulesRequest::default()).await;
    let rules = rules
        .map_err(glovebox_repo::Error::from)?
        .into_inner()
        .rules;
    Ok(Reviewed {
        change,
        submission,
        response,
        rules,
    })
}

/// The status comes last, so that it never says success about a review that nobody can read.
async fn publish(
    pull: &mut dyn PullRequest,
    reviewed: &Reviewed,
    max_comments: usize,
) -> Result<(), Error> {
    let markdown = || {
        Markdown::new(
            &reviewed.response,
            &reviewed.rules,
            reviewed.submission.head(),
        )
    };
    let posted = pull.posted().await?;
    let mut commented = comments::commented(&posted, &reviewed.response);

    let style = pull.suggestions();
    let mut drafts =
        block_in_place(|| comments::draft(reviewed, &markdown(), style, max_comments))?;
    drafts.retain(|draft| !commented.contains(&draft.fingerprint));
    if !drafts.is_empty() {
        commented.extend(pull.post_comments(drafts).await?);
    }

    let (headline, summary) = block_in_place(|| {
        let markdown = markdown();
        (
            markdown.headline(),
            markdown.summary(&|finding| commented.contains(&comments::identity(finding))),
        )
    });
    write_summary(pull, &posted, &summary).await?;
    let passed = reviewed
        .response
        .summary
        .as_ref()
        .is_some_and(|summary| summary.passed);
    let state = if passed {
        State::Success
    } else {
        State::Failure
    };
    pull.set_status(&Status {
        state,
        description: format!("Found {headline}"),
        details: summary,
    })
    .await
}

async fn report_failure(
    pull: &mut dyn PullRequest,
    error: &Error,
    is_last: bool,
) -> Result<(), Error> {
    if !is_last {
        return pull
            .set_status(&Status::new(
                State::Error,
                "The review failed, and will be tried again",
            ))
            .await;
    }
    let cause = match error.is_permanent() {
        true => Markdown::quote(&error.to_string()),
        false => "the bridge's log has it".to_owned(),
    };
    let details = format!("## Glovebox could not review this change\n\nThe cause: {cause}\n");
    let status = Status {
        details,
        ..Status::plain(State::Error)
    };
    pull.set_status(&status).await?;
    let posted = pull.posted().await?;
    write_summary(pull, &posted, &status.details).await
}

async fn write_summary(pull: &dyn PullRequest, posted: &[Posted], text: &str) -> Result<(), Error> {
    let body = comments::summary(text, pull.head());
    match posted.iter().find(|comment| comments::is_summary(comment)) {
        Some(existing) if existing.body.trim() == body.trim() => Ok(()),
        existing => {
            pull.write_summary(existing.map(|comment| comment.id), &body)
                .await
        }
    }
}
