//! Kills, lost answers, rate limits and failed reviews.

use rustix::process::Signal;

use crate::{
    project::{SINK_LINE, flawed, repaired},
    stand_in::{Fault, Kind, Scene},
    support::{
        HANG_TIMEOUT,
        ports::{free_port, metric},
    },
};

#[track_caller]
fn assert_reviewed_once(scene: &Scene) {
    let forge = scene.forge();
    assert_eq!(
        (forge.can_merge(), forge.places()),
        (false, vec![("a.py", SINK_LINE), ("b.py", SINK_LINE)])
    );
    if forge.kind == Kind::Gitlab {
        assert_eq!(
            forge.comments.len(),
            4,
            "two findings, the summary and the verdict"
        );
    } else {
        assert_eq!(forge.status(), "failure");
    }
    assert!(forge.summary().contains("2 security findings"));
    assert!(
        forge
            .check_runs
            .iter()
            .all(|run| run["status"] == "completed")
    );
    assert!(forge.faults.is_empty());
}

async fn with_two_flaws(kind: Kind) -> Scene {
    let scene = Scene::new(kind, &[]).await;
    scene
        .forge()
        .push(&[("a.py", &flawed("a")), ("b.py", &flawed("b"))]);
    scene
}

#[tokio::test]
async fn killed_at_any_request_to_github_it_finishes_after_a_restart() {
    kill_at_each_request(Kind::GithubApp).await;
}

#[tokio::test]
async fn killed_at_any_request_to_gitlab_it_finishes_after_a_restart() {
    kill_at_each_request(Kind::Gitlab).await;
}

/// The kill comes at the worst moment: the host has acted, and the bridge has not heard so.
async fn kill_at_each_request(kind: Kind) {
    let mut scene = with_two_flaws(kind).await;
    scene.redeliver().await;
    assert_reviewed_once(&scene);
    let requests = scene.forge().requests.len();
    for number in 0..requests {
        {
            let mut forge = scene.forge();
            (
                forge.comments,
                forge.statuses,
                forge.check_runs,
                forge.requests,
            ) = Default::default();
            forge.faults.push((format!("#{number} "), Fault::Hang));
        }
        std::fs::remove_dir_all(scene.bridge.path("state/mirrors")).unwrap();
        scene.bridge.start(&[]);
        scene.announce().await;
        scene.fault_is_reached().await;
        scene.bridge.start(&[]);
        scene.bridge.wait_for_jobs(number + 2).await;
        assert_reviewed_once(&scene);
    }
}

#[tokio::test]
async fn sigterm_stops_it_cleanly_and_costs_the_job_no_attempt() {
    let mut scene = with_two_flaws(Kind::GithubToken).await;
    scene
        .forge()
        .faults
        .push(("/info/refs".into(), Fault::Hang));
    scene.announce().await;
    scene.fault_is_reached().await;
    assert!(scene.bridge.stop().success());

    scene.bridge.start(&[("LIMITS__MAX_ATTEMPTS", "1")]);
    scene.bridge.wait_for_jobs(1).await;
    assert_reviewed_once(&scene);
}

#[tokio::test]
async fn lost_answers_outages_and_rate_limits_cost_nothing_and_repeat_nothing() {
    let hosts = [
        (
            Kind::GithubToken,
            403,
            "/reviews",
            "POST /api/v3/repos/team/app/issues",
        ),
        (
            Kind::Gitlab,
            429,
            "POST /api/v4/projects/team%2Fapp/merge_requests/1/discussions",
            "POST /api/v4/projects/team%2Fapp/merge_requests/1/notes",
        ),
    ];
    for (kind, limited, comment, summary) in hosts {
        let scene = with_two_flaws(kind).await;
        scene.forge().faults = vec![
            ("/user".into(), Fault::Refuse(503)),
            ("/info/refs".into(), Fault::Refuse(500)),
            (comment.into(), Fault::RateLimit(limited)),
            (comment.into(), Fault::LoseAnswer),
            (summary.into(), Fault::LoseAnswer),
        ];
        scene.redeliver().await;
        assert_reviewed_once(&scene);
    }
}

#[tokio::test]
async fn a_review_that_github_rejects_goes_in_the_summary() {
    let scene = with_two_flaws(Kind::GithubToken).await;
    scene
        .forge()
        .faults
        .push(("/reviews".into(), Fault::Refuse(422)));
    scene.redeliver().await;
    let forge = scene.forge();
    assert_eq!((forge.status(), forge.places()), ("failure", vec![]));
    assert!(forge.summary().contains("### `a.py:9:") && forge.summary().contains("### `b.py:9:"));
}

#[tokio::test]
async fn a_newer_push_supersedes_the_running_job() {
    let scene = with_two_flaws(Kind::GithubApp).await;
    let older = scene.forge().head.clone();
    scene
        .forge()
        .faults
        .push(("/info/refs".into(), Fault::Hang));
    scene.announce().await;
    scene.fault_is_reached().await;

    scene
        .forge()
        .push(&[("a.py", &repaired("a")), ("b.py", &repaired("b"))]);
    scene.announce().await;
    scene.bridge.wait_for_jobs(2).await;
    let forge = scene.forge();
    assert_eq!(
        (forge.status_of(&older), forge.status(), forge.places()),
        ("cancelled", "success", vec![])
    );
}

#[tokio::test]
async fn a_late_delivery_of_an_older_push_reviews_the_newest_commit() {
    let scene = Scene::new(Kind::Gitlab, &[]).await;
    scene.forge().push(&[("clean.py", "")]);
    let late = scene.delivery();
    scene
        .forge()
        .push(&[("a.py", &flawed("a")), ("b.py", &flawed("b"))]);
    assert_eq!(scene.send(late).await, 202);
    scene.bridge.wait_for_jobs(1).await;
    assert_reviewed_once(&scene);
}

#[tokio::test]
async fn without_a_reviewer_the_status_is_error_and_the_summary_no_longer_says_passed() {
    let mut scene = Scene::new(Kind::GithubToken, &[]).await;
    let port = free_port();
    let listen = format!("127.0.0.1:{port}");
    scene.bridge.start(&[
        ("LIMITS__MAX_ATTEMPTS", "2"),
        ("TELEMETRY__LISTEN", &listen),
    ]);
    scene.review(&[("a.py", "")]).await;
    assert_eq!(scene.forge().status(), "success");

    scene.bridge.reviewer.signal(Signal::KILL);
    scene.bridge.reviewer.wait(HANG_TIMEOUT).unwrap();
    scene.review(&[("b.py", "")]).await;
    let forge = scene.forge();
    let states: Vec<&str> = forge.statuses[2..]
        .iter()
        .map(|(_, state)| state.as_str())
        .collect();
    assert_eq!(states, ["pending", "error", "pending", "error"]);
    assert!(forge.summary().contains("could not review") && !forge.summary().contains("localhost"));
    assert!(metric(port, r#"glovebox_errors_total{reason="UNREACHABLE"}"#) >= 1.0);
}

#[tokio::test]
async fn a_failure_that_would_recur_is_explained_and_not_retried() {
    let mut scene = Scene::new(
        Kind::GithubToken,
        &[("glovebox.toml", "[review]\n'@everyone' = 1\n")],
    )
    .await;
    scene.review(&[("a.py", "")]).await;
    assert_eq!(scene.forge().statuses.len(), 2);
    let summary = scene.forge().summary().to_owned();
    assert!(
        summary.contains("`glovebox.toml`") && summary.contains("`@everyone`"),
        "{summary}"
    );

    scene.bridge.start(&[("LIMITS__MAX_REPOSITORY_SIZE", "1")]);
    scene.redeliver().await;
    assert!(scene.forge().summary().contains("max_repository_size"));

    scene.bridge.start(&[("LIMITS__REVIEW_TIMEOUT", "100ms")]);
    scene
        .forge()
        .faults
        .push(("/info/refs".into(), Fault::Hang));
    scene.redeliver().await;
    assert!(scene.forge().summary().contains("review_timeout"));
    assert_eq!(scene.forge().status(), "error");
}
