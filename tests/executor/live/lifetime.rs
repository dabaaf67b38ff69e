//! Getting, listing and extending sessions, and how they end.

use super::prelude::*;

#[tokio::test]
async fn a_caller_finds_its_own_sessions_and_their_limits() {
    let executor = Executor::start("");
    let (stub, other) = (executor.stub().await, executor.stub_as("other").await);
    let first = Session::open(&stub, "python").await;
    let request = pb::CreateSessionRequest {
        limits: Some(pb::Limits {
            memory_bytes: Some(2048 * MIB),
            ..Default::default()
        }),
        labels: [("task".into(), "7".into())].into(),
        ..live("sh")
    };
    let second = Session::create(&stub, request).await.unwrap();
    assert_eq!(session_ids(&stub).await.unwrap(), [&*first.id, &second.id]);
    let (small, large) = (first.get().await.unwrap(), second.get().await.unwrap());
    assert_eq!(
        (
            &*large.language,
            &*large.labels["task"],
            &*large.home_directory
        ),
        ("bash", "7", "/home/sandbox")
    );
    assert_eq!(
        [small, large].map(|it| it.limits.unwrap().disk_bytes()),
        [256 * MIB, 1024 * MIB]
    );

    assert_eq!(session_ids(&other).await.unwrap().len(), 0);
    let stolen = Session {
        stub: other,
        ..first
    };
    expect_reason(stolen.get().await, "SESSION_NOT_FOUND", "");
    for (_, outcome) in stolen.use_in_every_way().await {
        expect_reason(outcome, "SESSION_NOT_FOUND", "");
    }
}

#[tokio::test]
async fn calls_keep_a_session_alive_and_its_processes_do_not() {
    let executor = Executor::start("");
    let stub = executor.stub().await;
    let (session, idle) = (
        Session::open(&stub, "bash").await,
        Session::open(&stub, "bash").await,
    );
    let process = session.start(detached("sleep 600")).await.unwrap();
    idle.start(detached("sleep 600")).await.unwrap();
    expect_reason(
        session.extend(seconds(1e6)).await,
        "INVALID_ARGUMENT",
        "idle_timeout",
    );
    let following = session.attach(&process, 0, true).await.unwrap();
    assert_eq!(
        session.extend(seconds(1.0)).await.unwrap().idle_timeout,
        seconds(1.0)
    );
    idle.extend(seconds(2.0)).await.unwrap();

    eventually(
        "the idle one expires, however often it is described",
        async || idle.get().await.is_err(),
    )
    .await;
    assert_eq!(session_ids(&stub).await.unwrap(), [&*session.id]);
    drop(following);
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn a_lost_container_ends_every_call_and_the_session() {
    let executor =
        Executor::start("[pool]\nwarm_live_sessions = ['bash']\nmin_ready = 1\nmax_ready = 1");
    eventually("one is ready", async || executor.containers().len() == 1).await;
    let ready = executor.containers().remove(0);
    let session = Session::open(&executor.stub().await, "bash").await;
    let process = session.start(detached("sleep 600")).await.unwrap();
    let (run, events) = session.hold(bash("echo up; sleep 601")).await;
    sleepers_become(&session, "600 601").await;
    assert_eq!(executor.container_of("sleep 601"), ready);

    kill_supervisor(&ready, false);
    let (followed, run) = tokio::join!(session.output(&process, 0, true), run.read_all(events));
    assert!(followed.is_err() || !followed.unwrap().process.failure.is_empty());
    assert!(!glovebox_client::never_started(&run.unwrap_err()));
    eventually("it is gone", async || session.get().await.is_err()).await;
}
