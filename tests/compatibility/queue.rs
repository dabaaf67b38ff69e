//! The jobs that a release's bridge left in its queue are all finished.

use std::fs;

use regex::Regex;

use crate::{
    release::releases,
    stand_in::{Kind, Scene},
};

/// Each job's host is named after the state that it was left in. With it goes the attempt that is
/// next: a failure and a kill use one up, and a rate limit and SIGTERM do not.
const JOBS: [(&str, u32); 6] = [
    ("failed", 2),
    ("interrupted", 2),
    ("limited", 1),
    ("redelivered", 1),
    ("stopped", 1),
    ("waiting", 1),
];

#[tokio::test]
async fn a_job_in_each_state_is_reviewed_once_at_the_commit_that_was_announced() {
    let finished = Regex::new(r#"host="(\w+)".*attempt=(\d+).*outcome=Done"#).unwrap();
    for release in releases() {
        let mut scene = Scene::new(Kind::GithubToken, &[]).await;
        {
            let mut forge = scene.forge();
            let bundle = release.path("recorded/pull-request.bundle");
            let refs = ["+main:main", "change:refs/pull/1/head"];
            forge.project.git(&[
                "fetch",
                "--quiet",
                bundle.to_str().unwrap(),
                refs[0],
                refs[1],
            ]);
            forge.head = forge.project.git(&["rev-parse", "refs/pull/1/head"]);
        }
        scene.bridge.kill();
        fs::remove_dir_all(scene.bridge.path("state")).unwrap();
        fs::create_dir(scene.bridge.path("state")).unwrap();
        let queue = release.path("recorded/queue.sqlite3");
        fs::copy(queue, scene.bridge.path("state/queue.sqlite3")).unwrap();

        let host = format!(
            "{{ kind = 'github', url = '{}', token_file = 'token', webhook_secret_file = 'secret', write_interval = 0 }}",
            scene.url
        );
        let hosts = JOBS.map(|(name, _)| format!("{name} = {host}")).join(", ");
        // One at a time, since the stand-in has one pull request for them all.
        scene.bridge.start(&[
            ("HOSTS", &format!("{{ {hosts} }}")),
            ("LIMITS__WORKERS", "1"),
        ]);
        scene.bridge.wait_for_jobs(JOBS.len()).await;

        // A job whose commit was not the pull request's would have taken further attempts.
        let log = scene.bridge.log();
        let done = finished.captures_iter(&log).map(|found| found.extract().1);
        let mut done: Vec<_> = done
            .map(|[host, attempt]| (host, attempt.parse().unwrap()))
            .collect();
        done.sort_unstable();
        assert_eq!(done, JOBS);
        let forge = scene.forge();
        let states: Vec<_> = forge.statuses.iter().map(|(_, state)| state).collect();
        assert_eq!(states, ["pending", "failure"].repeat(JOBS.len()));
        assert_eq!(forge.places(), [("ping.php", 2)]);
    }
}
