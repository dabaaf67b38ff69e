//! Whether a merge request can be merged on GitLab.

use axum::http::HeaderMap;
use rustix::process::Signal;
use serde_json::json;

use crate::{
    project::{SINK_LINE, flawed, repaired},
    stand_in::{Fault, Forge, Kind, Scene, Trigger, sign},
    support::{HANG_TIMEOUT, eventually},
};

const TRIGGERS: [Trigger; 3] = [
    Trigger::Branch,
    Trigger::MergeRequest,
    Trigger::MergedResults,
];

/// The merge setting that a project relies on. Each must be enough where the docs say so.
#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Pipelines,
    Threads,
    StatusCheck,
}

/// A merge request from a branch of the project itself.
async fn scene(gate: Gate, on_push: Option<Trigger>) -> Scene {
    let scene = Scene::new(Kind::Gitlab, &[]).await;
    {
        let gitlab = &mut scene.forge().gitlab;
        (gitlab.is_fork, gitlab.on_push) = (false, on_push);
        gitlab.pipelines_must_succeed = gate == Gate::Pipelines;
        gitlab.threads_must_be_resolved = gate == Gate::Threads;
        gitlab.status_check = (gate == Gate::StatusCheck).then(Vec::new);
    }
    scene
}

/// Whether it can be merged once the bridge has had every event.
async fn can_merge(scene: &Scene) -> bool {
    scene.settle().await;
    scene.forge().can_merge()
}

/// The flaw is past GitLab's diff limits, so no line comment's thread blocks in the verdict's place.
async fn review_flaw(scene: &Scene) {
    scene.forge().withheld = vec!["a.py"];
    scene.review(&[("a.py", &flawed("a"))]).await;
}

async fn review_repair(scene: &Scene) {
    scene.review(&[("a.py", &repaired("a"))]).await;
}

async fn blocks_until_repaired(scene: &Scene) {
    review_flaw(scene).await;
    assert!(!can_merge(scene).await);
    review_repair(scene).await;
    assert!(can_merge(scene).await);
}

fn count(forge: &Forge, request: &str) -> usize {
    let requests = forge.requests.iter();
    requests.filter(|(line, _)| line.contains(request)).count()
}

fn reviews(scene: &Scene) -> usize {
    count(&scene.forge(), "/info/refs")
}

#[tokio::test]
async fn a_failed_review_fails_each_kind_of_pipeline_and_each_rerun() {
    for trigger in TRIGGERS {
        let scene = scene(Gate::Pipelines, Some(trigger)).await;
        review_flaw(&scene).await;
        assert!(!scene.forge().can_merge(), "{trigger:?}");
        scene.forge().run_pipeline(trigger, "success");
        assert!(!can_merge(&scene).await, "{trigger:?}");
        review_repair(&scene).await;
        assert!(can_merge(&scene).await, "{trigger:?}");
        assert_eq!(reviews(&scene), 2);
    }
}

#[tokio::test]
async fn a_pipeline_that_is_made_late_is_neither_missed_nor_stood_in_for() {
    for trigger in TRIGGERS {
        let scene = scene(Gate::Pipelines, None).await;
        review_flaw(&scene).await;
        let first = scene.forge().run_pipeline(trigger, "success");
        assert!(!can_merge(&scene).await, "{trigger:?}");

        review_repair(&scene).await;
        assert!(!can_merge(&scene).await, "CI has not run");
        assert_eq!(scene.forge().gitlab.pipelines[first].status, "failed");
        scene.forge().run_pipeline(trigger, "success");
        assert!(can_merge(&scene).await, "{trigger:?}");
    }
}

#[tokio::test]
async fn a_fork_is_blocked_by_the_thread_or_the_status_check() {
    for gate in [Gate::Threads, Gate::StatusCheck] {
        let scene = scene(gate, Some(Trigger::MergeRequest)).await;
        scene.forge().gitlab.is_fork = true;
        blocks_until_repaired(&scene).await;
        assert_eq!(count(&scene.forge(), "/statuses/"), 0);
    }
}

#[tokio::test]
async fn a_forks_pipeline_fails_if_it_runs_in_the_target_project() {
    let scene = scene(Gate::Pipelines, Some(Trigger::MergedResults)).await;
    scene.forge().gitlab.is_fork = true;
    scene.forge().gitlab.runs_forks_pipelines = true;
    blocks_until_repaired(&scene).await;
}

#[tokio::test]
async fn a_failed_review_of_a_fork_names_the_setting_without_which_it_cannot_block() {
    for gate in [Gate::Pipelines, Gate::Threads] {
        let scene = scene(gate, Some(Trigger::Branch)).await;
        scene.forge().gitlab.is_fork = true;
        review_flaw(&scene).await;
        let is_open_to_merge = can_merge(&scene).await;
        let forge = scene.forge();
        let is_told =
            (forge.comments.iter()).any(|it| it.body.contains("does not block the merge"));
        let is_off = gate != Gate::Threads;
        assert_eq!((is_open_to_merge, is_told), (is_off, is_off));
    }
}

#[tokio::test]
async fn a_success_that_someone_else_posts_under_our_name_is_undone() {
    let scene = scene(Gate::Pipelines, Some(Trigger::Branch)).await;
    review_flaw(&scene).await;
    assert!(!can_merge(&scene).await);
    let head = scene.forge().gitlab.head_pipeline.unwrap();
    (scene.forge().gitlab).set_job(head, "glovebox/main", "success", false);
    assert!(scene.forge().can_merge(), "until the event arrives");
    assert!(!can_merge(&scene).await);
}

#[tokio::test]
async fn a_pipeline_that_takes_no_more_jobs_does_not_cost_the_review() {
    let scene = scene(Gate::Threads, Some(Trigger::Branch)).await;
    scene.forge().gitlab.max_jobs = 1;
    blocks_until_repaired(&scene).await;
}

#[tokio::test]
async fn a_project_without_ci_is_blocked_by_either_setting() {
    for gate in [Gate::Threads, Gate::Pipelines] {
        let scene = scene(gate, None).await;
        scene.forge().gitlab.pipelines.clear();
        blocks_until_repaired(&scene).await;
    }
}

#[tokio::test]
async fn a_protected_source_branch_gets_its_review_and_is_blocked() {
    let scene = scene(Gate::Threads, Some(Trigger::Branch)).await;
    scene.forge().gitlab.source_is_protected = true;
    scene.review(&[("a.py", &flawed("a"))]).await;
    assert_eq!(scene.forge().places(), [("a.py", SINK_LINE)]);
    assert!(scene.forge().summary().contains("review failed"));
    scene.forge().resolve_all_threads();
    assert!(!can_merge(&scene).await);
    review_repair(&scene).await;
    assert!(can_merge(&scene).await);
}

#[tokio::test]
async fn a_passed_review_does_not_mend_a_pipeline_that_failed_or_never_ran() {
    let scene = scene(Gate::Pipelines, None).await;
    for status in ["failed", "skipped"] {
        scene.forge().push(&[]);
        scene.forge().jobless_pipeline(Trigger::Branch, status);
        scene.redeliver().await;
        assert!(!can_merge(&scene).await, "{status}");
    }
    for status in ["skipped", "canceled", "running", "failed"] {
        scene.forge().run_pipeline(Trigger::Branch, status);
        assert!(!can_merge(&scene).await, "{status}");
    }
    let head = scene.forge().gitlab.head_pipeline.unwrap();
    scene.forge().gitlab.set_test(head, "success");
    assert!(can_merge(&scene).await);
}

#[tokio::test]
async fn a_pipeline_that_starts_during_the_review_stays_the_head() {
    for is_old in [false, true] {
        let scene = scene(Gate::Pipelines, Some(Trigger::Branch)).await;
        scene.forge().gitlab.is_old = is_old;
        scene.forge().push(&[("a.py", "")]);
        let hold = scene.start_review().await;
        let head = scene.forge().run_pipeline(Trigger::MergeRequest, "failed");
        drop(hold);
        scene.bridge.wait_for_jobs(1).await;
        assert!(!can_merge(&scene).await);
        let gitlab = &scene.forge().gitlab;
        assert_eq!(gitlab.head_pipeline, Some(head));
        assert!(is_old || gitlab.pipelines.iter().all(|it| it.status != "running"));
    }
}

#[tokio::test]
async fn a_running_review_blocks_whatever_the_author_does_meanwhile() {
    for gate in [Gate::Pipelines, Gate::Threads] {
        let scene = scene(gate, Some(Trigger::Branch)).await;
        review_repair(&scene).await;
        assert!(can_merge(&scene).await);
        scene.forge().push(&[("b.py", "")]);
        let hold = scene.start_review().await;
        assert!(!scene.forge().can_merge());

        let event = {
            let mut forge = scene.forge();
            match gate {
                Gate::Pipelines => drop(forge.run_pipeline(Trigger::Branch, "success")),
                _ => forge.resolve_all_threads(),
            }
            assert!(forge.can_merge(), "until the event arrives");
            forge.gitlab.events.pop_back().unwrap()
        };
        assert_eq!(scene.send_event("", &event).await, 202);
        eventually("it is blocked again", async || !scene.forge().can_merge()).await;
        drop(hold);
        eventually("the review ends", async || scene.forge().can_merge()).await;
    }
}

#[tokio::test]
async fn a_pass_that_is_posted_after_a_newer_push_unblocks_nothing() {
    let scene = scene(Gate::Threads, None).await;
    scene.forge().push(&[("a.py", "")]);
    let (hold, release) = tokio::sync::oneshot::channel();
    let summary = "POST /api/v4/projects/team%2Fapp/merge_requests/1/notes";
    scene
        .forge()
        .faults
        .push((summary.into(), Fault::Hold(release)));
    scene.announce().await;
    scene.fault_is_reached().await;
    scene.forge().push(&[("a.py", &flawed("a"))]);
    drop(hold);
    scene.bridge.wait_for_jobs(1).await;
    assert!(!scene.forge().can_merge());
}

#[tokio::test]
async fn a_review_that_could_not_be_made_blocks_and_is_not_repeated_for_ever() {
    for gate in [Gate::Pipelines, Gate::Threads] {
        let mut scene = scene(gate, Some(Trigger::MergedResults)).await;
        scene.bridge.start(&[("LIMITS__MAX_ATTEMPTS", "2")]);
        review_repair(&scene).await;
        scene.bridge.reviewer.signal(Signal::KILL);
        scene.bridge.reviewer.wait(HANG_TIMEOUT).unwrap();
        scene.review(&[("b.py", "")]).await;
        scene.forge().resolve_all_threads();
        scene
            .forge()
            .run_pipeline(Trigger::MergedResults, "success");
        assert!(!can_merge(&scene).await);
        assert_eq!(reviews(&scene), 3);
    }
}

#[tokio::test]
async fn repeated_events_cost_no_review_and_no_write_but_reopening_reviews_afresh() {
    let scene = scene(Gate::Threads, Some(Trigger::Branch)).await;
    review_flaw(&scene).await;
    scene.forge().resolve_all_threads();
    assert!(!can_merge(&scene).await, "the thread is reopened");

    let writes = || ["POST /api", "PUT /api"].map(|it| count(&scene.forge(), it));
    let writes_before = writes();
    scene.redeliver().await;
    let event = scene.forge().merge_request_event("update");
    scene.forge().gitlab.events.push_back(event);
    assert!(!can_merge(&scene).await);
    assert_eq!((reviews(&scene), writes()), (1, writes_before));

    let event = scene.forge().merge_request_event("reopen");
    scene.forge().gitlab.events.push_back(event);
    assert!(!can_merge(&scene).await);
    assert_eq!((reviews(&scene), scene.forge().comments.len()), (2, 2));
}

#[tokio::test]
async fn a_pass_counts_only_for_its_own_commit_and_target_branch() {
    let scene = scene(Gate::Threads, Some(Trigger::Branch)).await;
    {
        let project = &scene.forge().project;
        project.git(&["checkout", "--quiet", "-b", "lax"]);
        project.commit(&[("glovebox.toml", "[review]\nexclude = ['a.py']\n")]);
        project.git(&["checkout", "--quiet", "change"]);
    }
    scene.forge().gitlab.target_branch = "lax";
    review_flaw(&scene).await;
    assert!(can_merge(&scene).await);
    scene.forge().gitlab.target_branch = "main";
    scene.redeliver().await;
    assert!(!can_merge(&scene).await);

    // The push's own event is lost, and that of its pipeline brings the review about.
    review_repair(&scene).await;
    assert!(can_merge(&scene).await);
    scene.forge().push(&[("a.py", &flawed("a"))]);
    assert!(!can_merge(&scene).await);
    assert!(scene.forge().summary().contains("review failed"));
}

#[tokio::test]
async fn a_pass_leaves_a_thread_that_a_person_has_joined_to_people() {
    let scene = scene(Gate::Threads, None).await;
    scene.review(&[("a.py", &flawed("a"))]).await;
    for comment in &mut scene.forge().comments {
        comment.reply = comment.is_resolved.map(|_| "Add a test for this.");
    }
    review_repair(&scene).await;
    let forge = scene.forge();
    let open = forge
        .comments
        .iter()
        .filter(|it| it.is_resolved == Some(false));
    let open: Vec<_> = open.map(|it| it.place.clone()).collect();
    assert_eq!(open, [Some(("a.py".into(), SINK_LINE))]);
}

#[tokio::test]
async fn events_about_anything_else_are_acknowledged() {
    let scene = scene(Gate::Threads, None).await;
    for event in [
        json!({"object_kind": "note"}),
        json!({"event_name": "user_add_to_group"}),
    ] {
        assert_eq!(scene.send_event("", &event).await, 200);
    }
}

#[tokio::test]
async fn a_status_check_that_is_retried_is_answered_again() {
    let scene = scene(Gate::StatusCheck, None).await;
    review_repair(&scene).await;
    assert!(can_merge(&scene).await);
    scene.forge().gitlab.status_check = Some(Vec::new());

    // `ExternalStatusChecks::DispatchService` sends no event's name and no token, but signs.
    let mut event = scene.forge().merge_request_event("");
    event["object_attributes"]
        .as_object_mut()
        .unwrap()
        .remove("action");
    event["external_approval_rule"] = json!({"id": 9, "name": "Glovebox"});
    let (body, finished) = (event.to_string(), scene.bridge.finished_jobs());
    for (signed, status) in [("another body", 401), (&body, 202)] {
        let signature = sign(signed).replace("sha256=", "").parse().unwrap();
        let headers = HeaderMap::from_iter([("x-gitlab-signature".parse().unwrap(), signature)]);
        assert_eq!(scene.send((headers, body.clone())).await, status);
    }
    scene.bridge.wait_for_jobs(finished + 1).await;
    assert!(scene.forge().can_merge());
    assert_eq!(reviews(&scene), 1);
}
