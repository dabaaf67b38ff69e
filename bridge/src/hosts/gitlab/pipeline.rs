//! The verdict as a job in the merge request's head pipeline, for "Pipelines must succeed".
//!
//! GitLab has no required statuses. A commit status is a job in some pipeline, only the head
//! pipeline decides a merge, and a status for a commit without a pipeline creates one. So the
//! bridge posts a status only where it cannot be mistaken for the project's own CI.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::{
    merge_request::MergeRequest,
    model::{Identified, MergeRequestDetails, Pipeline},
};
use crate::{
    error::Error,
    hosts::{State, Status, status_name},
};

/// A project has no CI if this many of its newest pipelines hold nothing but our statuses.
const PIPELINES_TO_TELL_CI: usize = 5;
/// Some earlier versions make a branch's pipeline the head whenever it gets a status.
const FIRST_VERSION_THAT_KEEPS_THE_HEAD: u32 = 18;

#[derive(Deserialize)]
struct Job {
    name: String,
    status: String,
    pipeline_id: Option<u64>,
    author: Option<Identified<u64>>,
}

impl MergeRequest {
    /// Posts `status` to the head pipeline of `current`, the merge request as it is now. That is
    /// `None` if it has moved on from the commit under review.
    pub(super) async fn set_pipeline(
        &mut self,
        current: Option<&MergeRequestDetails>,
        status: &Status,
    ) -> Result<(), Error> {
        let head = match current {
            Some(current) => self.head_pipeline(current).await?,
            None => None,
        };
        let is_head = |pipeline: &Pipeline| head.as_ref().is_some_and(|it| it.id == pipeline.id);
        let has_successor = current.and_then(|it| it.head_pipeline.as_ref()).is_some();
        if status.state != State::Pending {
            for pipeline in std::mem::take(&mut self.running_in) {
                if !is_head(&pipeline) {
                    self.finish_in(&pipeline, has_successor, status).await?;
                }
            }
        }
        let joined = match head {
            Some(head) => self.join(head, status).await?,
            None if current.is_some() => self.start_pipeline(status).await?,
            None => None,
        };
        if let Some(joined) = joined.filter(|_| status.state == State::Pending) {
            self.running_in.retain(|it| it.id != joined.id);
            self.running_in.push(joined);
        }
        Ok(())
    }

    /// The head pipeline, unless it is that of an earlier commit, as it is for a while after a push.
    async fn head_pipeline(
        &self,
        current: &MergeRequestDetails,
    ) -> Result<Option<Pipeline>, Error> {
        #[derive(Deserialize)]
        struct Commit {
            parent_ids: Vec<String>,
        }

        // Our token has no rights in a fork.
        let is_here = |it: &&Pipeline| it.project_id == Some(current.target_project_id);
        let Some(pipeline) = current.head_pipeline.as_ref().filter(is_here) else {
            return Ok(None);
        };
        let mut is_current = pipeline.sha == current.sha;
        // Merged results and merge trains run on a merge commit.
        if !is_current && !pipeline.git_ref.ends_with("/head") && !self.is_of_branch(pipeline) {
            let path = format!("{}/repository/commits/{}", self.project, pipeline.sha);
            is_current = match self.session.get::<Commit>(&path).await {
                Err(error) if error.has_status(StatusCode::NOT_FOUND) => false,
                commit => commit?.parent_ids.contains(&current.sha),
            };
        }
        Ok(is_current.then(|| pipeline.clone()))
    }

    /// Adds our job to `pipeline`, and returns the pipeline if the job is in it afterwards.
    async fn join(&self, pipeline: Pipeline, status: &Status) -> Result<Option<Pipeline>, Error> {
        let jobs = self.jobs(&pipeline).await?;
        // GitLab derives a pipeline's result from its jobs. In a pipeline that was skipped, or that
        // failed for bad YAML, our success would be the only result and would unblock the merge.
        // Such a pipeline blocks by itself, so leave it alone.
        let has_run = |job: &Job| !matches!(job.status.as_str(), "skipped" | "manual");
        if !jobs.iter().any(has_run) {
            return Ok(None);
        }
        // Each post causes a pipeline event, which would bring us back here.
        let name = status_name(&self.details.target_branch);
        let is_there = jobs.iter().any(|job| {
            (&job.name, job.status.as_str()) == (&name, state_name(status.state))
                && job.pipeline_id.is_some()
        });
        let is_joined = is_there || self.post(Some(&pipeline), status).await?.is_some();
        Ok(is_joined.then_some(pipeline))
    }

    /// Ends the job that we left running in a pipeline that is no longer the head.
    async fn finish_in(
        &self,
        pipeline: &Pipeline,
        has_successor: bool,
        status: &Status,
    ) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct About {
            version: String,
        }

        if has_successor && self.is_of_branch(pipeline) {
            let about: About = self.session.get("/version").await?;
            let major = about
                .version
                .split('.')
                .next()
                .and_then(|it| it.parse().ok());
            if major < Some(FIRST_VERSION_THAT_KEEPS_THE_HEAD) {
                return Ok(());
            }
        }
        self.post(Some(pipeline), status).await.map(drop)
    }

    /// Creates a pipeline for our status, in a project without CI. In a project with CI, our
    /// pipeline would let the change be merged before CI's own exists. For a fork, it would not
    /// count.
    async fn start_pipeline(&self, status: &Status) -> Result<Option<Pipeline>, Error> {
        let request = &self.details;
        if request.source_project_id != Some(request.target_project_id) {
            return Ok(None);
        }
        let path = format!("{}/pipelines?per_page={PIPELINES_TO_TELL_CI}", self.project);
        for pipeline in self.session.get::<Vec<Pipeline>>(&path).await? {
            let is_ours = |job: &Job| job.author.as_ref() == Some(&self.account);
            if pipeline.source.as_deref() != Some("external")
                || !self.jobs(&pipeline).await?.iter().all(is_ours)
            {
                return Ok(None);
            }
        }
        let posted = self.post(None, status).await?;
        Ok(posted.and_then(|job| job.pipeline_id).map(|id| Pipeline {
            id,
            project_id: request.source_project_id,
            sha: request.sha.clone(),
            git_ref: request.source_branch.clone(),
            source: None,
        }))
    }

    async fn jobs(&self, pipeline: &Pipeline) -> Result<Vec<Job>, Error> {
        let Pipeline { id, sha, .. } = pipeline;
        let path = format!(
            "{}/repository/commits/{sha}/statuses?per_page=100&pipeline_id={id}",
            self.project
        );
        let mut jobs: Vec<Job> = self.session.list(&path).await?;
        // Older versions ignore the parameter.
        jobs.retain(|job| job.pipeline_id.is_none_or(|it| it == *id));
        Ok(jobs)
    }

    /// Returns `None` if the status was refused for a reason that a retry would not fix.
    async fn post(
        &self,
        pipeline: Option<&Pipeline>,
        status: &Status,
    ) -> Result<Option<PostedStatus>, Error> {
        let request = &self.details;
        let (sha, git_ref) = match pipeline {
            Some(pipeline) => (&pipeline.sha, &pipeline.git_ref),
            None => (&request.sha, &request.source_branch),
        };
        let mut body = json!({
            "state": state_name(status.state),
            "name": status_name(&request.target_branch),
            "description": status.short_description(),
            "ref": git_ref,
        });
        if let Some(pipeline) = pipeline {
            body["pipeline_id"] = json!(pipeline.id);
        }
        let path = format!("{}/statuses/{sha}", self.project);
        match self.session.send(Method::POST, &path, &body).await {
            Err(Error::Refused { body, .. }) if body.contains("via :run from :running") => Ok(None),
            Err(error) if error.has_status(StatusCode::FORBIDDEN) => {
                tracing::warn!(
                    %error,
                    "the pipeline gets no status, and only the thread blocks: \
                     to post for a protected branch, the token needs a role that may merge to it"
                );
                Ok(None)
            }
            // The pipeline is deleted, or has as many jobs as it may.
            Err(error)
                if error.has_status(StatusCode::NOT_FOUND)
                    || error.has_status(StatusCode::UNPROCESSABLE_ENTITY) =>
            {
                tracing::warn!(%error, "the pipeline gets no status");
                Ok(None)
            }
            posted => posted.map(Some),
        }
    }

    fn is_of_branch(&self, pipeline: &Pipeline) -> bool {
        pipeline.git_ref == self.details.source_branch
    }
}

#[derive(Deserialize)]
struct PostedStatus {
    pipeline_id: Option<u64>,
}

/// GitLab has no state for an error, so the description tells it from a failed gate.
fn state_name(state: State) -> &'static str {
    match state {
        State::Pending => "running",
        State::Success => "success",
        State::Failure | State::Error => "failed",
        State::Superseded => "canceled",
    }
}
