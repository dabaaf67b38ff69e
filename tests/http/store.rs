//! The embedded store: what survives, for how long, and in which format.

use std::sync::Arc;

use serde_json::json;

use crate::{
    executor::Executor,
    harness::*,
    http::Installation,
    support::{Pki, command, eventually, ports::free_port},
};

#[tokio::test]
async fn an_acknowledged_submission_survives_a_kill_whether_it_waits_runs_or_has_finished() {
    let Services {
        http,
        caller,
        executor,
    } = Services::start("tokens.grader.concurrency = 1");
    let finished = caller.submit(submission(BASH, "echo $RANDOM$RANDOM")).await;
    let verdict = caller.poll(&finished, 3).await;
    let running = caller.submit(submission(BASH, "sleep 3; echo ran")).await;
    caller.poll(&running, 2).await;
    let waiting = caller.submit(submission(BASH, "echo waited")).await;
    let installation = http.installation.clone();
    drop(http);

    let http = installation.start(PATIENT);
    assert_eq!(http.caller().poll(&finished, 3).await, verdict);
    assert_eq!(http.caller().poll(&running, 3).await["stdout"], "ran\n");
    assert_eq!(http.caller().poll(&waiting, 3).await["stdout"], "waited\n");
    drop((http, executor));
}

#[tokio::test]
async fn a_submission_waits_for_an_executor_that_is_away_or_is_killed() {
    let (pki, port) = (Arc::new(Pki::new()), free_port());
    let http = Installation::before(&format!("localhost:{port}"), pki.clone()).start(PATIENT);
    let token = http
        .caller()
        .submit(submission(BASH, "sleep 3; echo ran"))
        .await;
    let start = || {
        let mut command = command(env!("CARGO_BIN_EXE_glovebox-executor"));
        command.env(
            "GLOVEBOX_EXECUTOR__SERVER__LISTEN",
            format!("127.0.0.1:{port}"),
        );
        Executor::start_as(command, "", pki.clone(), format!("test-away-{port}"))
    };
    let first = start();
    eventually("the run has a container", async || {
        !first.containers().is_empty()
    })
    .await;
    first.signal(rustix::process::Signal::KILL);
    drop(first);
    let _second = start();
    assert_holds(
        &http.caller().poll(&token, 3).await,
        json!({ "stdout": "ran\n" }),
    );
}

#[tokio::test]
async fn a_stop_finishes_the_runs_that_have_begun() {
    let mut services = Services::start("");
    let token = services
        .caller
        .submit(submission(BASH, "sleep 2; echo ran"))
        .await;
    services.caller.poll(&token, 2).await;
    services.http.terminate();
    eventually("it has exited", async || {
        services.http.exit_code() == Some(0)
    })
    .await;
    let Services { http, executor, .. } = services;
    drop(executor);
    let again = http.installation.start("");
    assert_eq!(again.caller().poll(&token, 1).await["stdout"], "ran\n");
}

#[tokio::test]
async fn a_submission_is_deleted_when_its_retention_ends() {
    let Services {
        http,
        caller,
        executor: _executor,
    } = Services::start("");
    let token = caller.judge(submission(BASH, "true")).await["token"].clone();
    let installation = http.installation.clone();
    drop(http);
    let http = installation.start("store.retention = '1ms'");
    let path = format!("/submissions/{}", token.as_str().unwrap());
    eventually("it is gone", async || {
        http.caller().get(&path).await.0 == 404
    })
    .await;
}

/// The fixture is what the first release with a store wrote, with its times moved far ahead.
#[tokio::test]
async fn a_store_of_format_1_opens_whole_and_a_later_format_is_refused() {
    let executor = Executor::start("");
    let installation = Installation::new(&executor);
    std::fs::create_dir(installation.path("store")).unwrap();
    let database =
        rusqlite::Connection::open(installation.path("store/submissions.sqlite3")).unwrap();
    database
        .execute_batch(include_str!("fixtures/store-1.sql"))
        .unwrap();
    let tokens = "SELECT token FROM submissions WHERE id = ?";
    let token = |id: i64| -> String { database.query_row(tokens, [id], |row| row.get(0)).unwrap() };

    let http = installation.start("");
    let finished = http
        .caller()
        .get(&format!("/submissions/{}?fields=*", token(1)))
        .await;
    let expected = json!({
        "source_code": "cat; cat a >&2; exit 3", "stdin": "in", "stdout": "in", "stderr": "sent",
        "status_id": 11, "exit_code": 3, "language_id": 46, "wall_time_limit": "20.0",
    });
    assert_holds(&finished.with(200), expected);
    assert_eq!(http.caller().poll(&token(2), 3).await["stdout"], "waited\n");
    assert!(
        installation
            .refusal("")
            .contains("replicas need PostgreSQL")
    );
    drop(http);

    database
        .execute("UPDATE glovebox_format SET version = 2", [])
        .unwrap();
    assert!(installation.refusal("").contains("it has format 2"));
}
