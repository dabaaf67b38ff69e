//! Pipelines, and when a merge request can be merged. Each rule names the part of GitLab's source
//! that it follows.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::stand_in::forge::{Forge, Reply};

pub const PROJECT: u64 = 3;
const FORK: u64 = 4;

/// The project's settings and pipelines. At first it is a fork whose pushes pass CI, and both
/// "Pipelines must succeed" and "All threads must be resolved" are on.
pub struct Gitlab {
    pub is_fork: bool,
    /// A member starts the fork's merge request pipelines, which then run in the target project.
    pub runs_forks_pipelines: bool,
    pub target_branch: &'static str,
    /// The pipeline that each push starts, and passes.
    pub on_push: Option<Trigger>,
    pub pipelines_must_succeed: bool,
    pub threads_must_be_resolved: bool,
    /// On Ultimate, with "Status checks must succeed": each response's commit and status.
    pub status_check: Option<Vec<(String, String)>>,
    /// Whether the bridge's role can neither push nor merge to the source branch.
    pub source_is_protected: bool,
    /// The plan's `ci_pipeline_size`.
    pub max_jobs: usize,
    /// Older versions make a branch's pipeline the head whenever it gets a status.
    pub is_old: bool,
    /// A pipeline's id is its place here.
    pub pipelines: Vec<Pipeline>,
    pub head_pipeline: Option<usize>,
    /// Webhook events that are still to be delivered.
    pub events: VecDeque<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    Branch,
    MergeRequest,
    MergedResults,
}

pub struct Pipeline {
    pub project: u64,
    pub sha: String,
    /// The merge request's commit, which differs from `sha` for merged results.
    source_sha: String,
    pub git_ref: String,
    pub source: &'static str,
    pub status: &'static str,
    /// Without those that were retried.
    pub jobs: Vec<Job>,
}

pub struct Job {
    pub name: String,
    pub status: &'static str,
    pub is_ours: bool,
}

impl Gitlab {
    pub fn new(main: String) -> Self {
        let mut earlier = Pipeline::new(PROJECT, main, "main", "push");
        earlier.set_job("test", "success", false);
        Self {
            is_fork: true,
            runs_forks_pipelines: false,
            target_branch: "main",
            on_push: Some(Trigger::Branch),
            pipelines_must_succeed: true,
            threads_must_be_resolved: true,
            status_check: None,
            source_is_protected: false,
            max_jobs: usize::MAX,
            is_old: false,
            pipelines: vec![earlier],
            head_pipeline: None,
            events: VecDeque::new(),
        }
    }

    pub fn source_project(&self) -> u64 {
        if self.is_fork { FORK } else { PROJECT }
    }

    /// `Gitlab::DataBuilder::Pipeline`. A fork's events go to the fork's own webhooks.
    fn announce(&mut self, id: usize) {
        let pipeline = &self.pipelines[id];
        let is_of_request = pipeline.source == "merge_request_event";
        if pipeline.project == PROJECT {
            self.events.push_back(json!({
                "object_kind": "pipeline",
                "project": {"id": PROJECT, "path_with_namespace": "team/app"},
                "object_attributes": {
                    "id": id,
                    "ref": if is_of_request { "change" } else { &pipeline.git_ref },
                    "tag": false,
                    "sha": pipeline.sha,
                    "source": pipeline.source,
                    "status": pipeline.status,
                },
                "merge_request": is_of_request.then(|| json!({"iid": 1, "target_project_id": PROJECT})),
            }));
        }
    }

    pub fn set_job(&mut self, id: usize, name: &str, status: &'static str, is_ours: bool) {
        let before = self.pipelines[id].status;
        self.pipelines[id].set_job(name, status, is_ours);
        if self.pipelines[id].status != before {
            self.announce(id);
        }
    }

    /// The project's own job ends, or is retried.
    pub fn set_test(&mut self, id: usize, status: &'static str) {
        self.set_job(id, "test", status, false);
    }
}

impl Pipeline {
    fn new(project: u64, sha: String, git_ref: &str, source: &'static str) -> Self {
        Self {
            project,
            source_sha: sha.clone(),
            sha,
            git_ref: git_ref.into(),
            source,
            status: "created",
            jobs: Vec::new(),
        }
    }

    /// `AddJobService` hides older jobs of the name. `AtomicProcessingService` then works out the
    /// status from the jobs alone, whatever it was before, by `Status::Composite`.
    fn set_job(&mut self, name: &str, status: &'static str, is_ours: bool) {
        self.jobs.retain(|job| job.name != name);
        self.jobs.push(Job {
            name: name.into(),
            status,
            is_ours,
        });
        let only = |statuses: &[&str]| self.jobs.iter().all(|job| statuses.contains(&job.status));
        self.status = match () {
            () if only(&["skipped"]) => "skipped",
            () if only(&["success", "skipped"]) => "success",
            () if only(&["canceled", "success", "skipped"]) => "canceled",
            () if only(&["failed", "canceled", "success", "skipped"]) => "failed",
            () => "running",
        };
    }

    pub fn describe(&self, id: usize) -> Value {
        json!({"id": id, "project_id": self.project, "sha": self.sha, "ref": self.git_ref, "source": self.source, "status": self.status})
    }
}

impl Forge {
    /// Starts a pipeline with one job, and returns its id.
    pub fn run_pipeline(&mut self, trigger: Trigger, status: &'static str) -> usize {
        let id = self.jobless_pipeline(trigger, "created");
        self.gitlab.set_test(id, status);
        id
    }

    /// A pipeline that ends without jobs: `skipped` by `[skip ci]`, or `failed` by bad YAML.
    pub fn jobless_pipeline(&mut self, trigger: Trigger, status: &'static str) -> usize {
        let (git_ref, source) = match trigger {
            Trigger::Branch => ("change", "push"),
            Trigger::MergeRequest => ("refs/merge-requests/1/head", "merge_request_event"),
            Trigger::MergedResults => ("refs/merge-requests/1/merge", "merge_request_event"),
        };
        let project = match self.gitlab.runs_forks_pipelines && trigger != Trigger::Branch {
            true => PROJECT,
            false => self.gitlab.source_project(),
        };
        let mut pipeline = Pipeline::new(project, self.head.clone(), git_ref, source);
        pipeline.status = status;
        if trigger == Trigger::MergedResults {
            pipeline.sha = self.merge_into(git_ref);
        }
        self.add_pipeline(pipeline)
    }

    /// `PipelinesForMergeRequestFinder` and `MergeRequest#update_head_pipeline`. With no pipeline
    /// for the latest commit, that of an earlier one stays the head.
    fn add_pipeline(&mut self, pipeline: Pipeline) -> usize {
        let gitlab = &mut self.gitlab;
        gitlab.pipelines.push(pipeline);
        let is_of_request = |it: &Pipeline| it.source == "merge_request_event";
        let is_of_branch =
            |it: &Pipeline| it.project == gitlab.source_project() && it.git_ref == "change";
        let head = (gitlab.pipelines.iter().enumerate())
            .filter(|(_, it)| it.source_sha == self.head && (is_of_request(it) || is_of_branch(it)))
            .max_by_key(|(id, it)| (is_of_request(it), *id))
            .map(|(id, _)| id);
        gitlab.head_pipeline = head.or(gitlab.head_pipeline);
        gitlab.pipelines.len() - 1
    }

    /// `CheckCiStatusService`, `CheckDiscussionsStatusService`, and the external status check.
    pub(in crate::stand_in) fn gitlab_can_merge(&self) -> bool {
        let gitlab = &self.gitlab;
        let has_passed = (gitlab.head_pipeline.map(|id| &gitlab.pipelines[id]))
            .is_some_and(|it| it.source_sha == self.head && it.status == "success");
        (has_passed || !gitlab.pipelines_must_succeed)
            && !self.has_blocking_threads()
            && self.status_check().is_none_or(|status| status == "passed")
    }

    pub(super) fn has_blocking_threads(&self) -> bool {
        self.gitlab.threads_must_be_resolved && self.has_open_threads()
    }

    pub(super) fn has_open_threads(&self) -> bool {
        self.comments.iter().any(|it| it.is_resolved == Some(false))
    }

    /// The latest response for the latest commit.
    pub(super) fn status_check(&self) -> Option<&str> {
        let responses = self.gitlab.status_check.as_ref()?;
        let latest = responses.iter().rfind(|(sha, _)| *sha == self.head);
        Some(latest.map_or("pending", |(_, status)| status))
    }

    /// `CreateCommitStatusService`, and `PipelinePolicy` for who may post.
    pub(super) fn post_commit_status(&mut self, sha: &str, body: &Value) -> Reply {
        let refuse = |status, message: &str| Reply::json(status, json!({"message": message}));
        let states = ["running", "success", "failed", "canceled"];
        let Some(state) = states.into_iter().find(|state| body["state"] == *state) else {
            return self.violation(400, "invalid state");
        };
        let name = body["name"].as_str().unwrap_or("default");
        if (body["description"].as_str()).is_some_and(|it| it.chars().count() > 255) {
            return self.violation(400, "the description is too long");
        }
        let (git_ref, wanted) = (body["ref"].as_str(), body["pipeline_id"].as_u64());
        let found = (self.gitlab.pipelines.iter().enumerate()).rfind(|(id, it)| {
            (it.project, it.sha.as_str()) == (PROJECT, sha)
                && git_ref.is_none_or(|git_ref| it.git_ref == git_ref)
                && wanted.is_none_or(|wanted| *id as u64 == wanted)
        });
        let id = match (found, wanted, git_ref) {
            (Some((id, _)), ..) => id,
            (None, None, Some(git_ref)) => {
                self.add_pipeline(Pipeline::new(PROJECT, sha.into(), git_ref, "external"))
            }
            _ => return self.violation(404, "no pipeline for pipeline_id, sha and ref"),
        };

        let gitlab = &mut self.gitlab;
        let pipeline = &gitlab.pipelines[id];
        let is_of_branch = !gitlab.is_fork && pipeline.git_ref == "change";
        if is_of_branch && gitlab.source_is_protected {
            return refuse(403, "403 Forbidden");
        }
        if pipeline.jobs.len() >= gitlab.max_jobs && pipeline.jobs.iter().all(|it| it.name != name)
        {
            return refuse(422, "too many jobs");
        }
        let is_running = |job: &Job| job.is_ours && job.name == name && job.status == "running";
        if state == "running" && pipeline.jobs.iter().any(is_running) {
            return refuse(400, "Cannot transition status via :run from :running");
        }
        gitlab.set_job(id, name, state, true);
        if gitlab.is_old && is_of_branch && sha == self.head {
            gitlab.head_pipeline = Some(id);
        }
        Reply::json(201, json!({"pipeline_id": id}))
    }
}
