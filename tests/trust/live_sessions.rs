//! Policy, clearances and the audit trail, for every call on a live session.

use tonic::{Code, Status};

use crate::{
    live_session::*,
    prelude::*,
    support::{self, eventually},
};

/// The calls that need no session, or only describe one.
async fn look_around(session: &Session) -> Vec<(&'static str, Result<(), Status>)> {
    vec![
        ("GetSession", session.get().await.map(drop)),
        ("ListSessions", session_ids(&session.stub).await.map(drop)),
        ("ListSnapshots", snapshot_ids(&session.stub).await.map(drop)),
    ]
}

#[tokio::test]
async fn no_call_gets_round_a_policy_even_in_a_session_from_before_it() {
    let site = Site::new(OPEN);
    let executor = site.executor("");
    let session = Session::open(&executor.stub().await, "python").await;
    session.serve_echo("127.0.0.1", 8000).await;
    let snapshot = session.snapshot(None).await.unwrap().snapshot_id;
    let started = || {
        site.records("started")
            .into_iter()
            .filter(|it| it["rpc"] != "ExtendSession")
            .count()
    };

    for (entry, reason) in [
        (
            "rpcs = ['ReadFiles', 'DeleteSession'], languages = ['*']",
            "RPC_DENIED",
        ),
        (
            "rpcs = ['*'], languages = ['*'], require_clearance = true",
            "CLEARANCE_REQUIRED",
        ),
        (
            "rpcs = ['*'], languages = ['*'], allow_live_sessions = false",
            "LIVE_SESSION_DENIED",
        ),
    ] {
        site.set_policy(&format!("'*' = {{ {entry} }}"));
        eventually("the policy is reloaded", async || {
            let refusal = session.extend(None).await.err();
            refusal
                .and_then(|it| glovebox_client::reason(&it))
                .is_some_and(|it| it == reason)
        })
        .await;
        let before = started();
        let mut outcomes = session.use_in_every_way().await;
        for request in [live("python"), from_snapshot(&snapshot)] {
            outcomes.push((
                "CreateSession",
                Session::create(&session.stub, request).await.map(drop),
            ));
        }
        if reason == "RPC_DENIED" {
            outcomes.extend(look_around(&session).await);
            outcomes.push((
                "DeleteSnapshot",
                delete_snapshot(&session.stub, &snapshot).await,
            ));
        }
        for (rpc, outcome) in outcomes {
            assert!(outcome.is_err(), "{rpc} with {entry}");
            assert_refused(outcome, Code::PermissionDenied, reason);
        }
        assert_eq!(started(), before);
    }
    Session::create(&session.stub, plain("bash")).await.unwrap();

    site.set_policy("'*' = { rpcs = ['*'], languages = ['python'], ceilings.memory = '256MiB' }");
    eventually("the policy is reloaded", async || {
        session.extend(None).await.is_ok()
    })
    .await;
    assert_refused(
        session.start(detached(":")).await,
        Code::PermissionDenied,
        "LANGUAGE_DENIED",
    );
    let copy = Session::create(&session.stub, from_snapshot(&snapshot))
        .await
        .unwrap();
    assert_eq!(
        copy.get().await.unwrap().limits.unwrap().memory_bytes,
        Some(256 * MIB)
    );
}

#[tokio::test]
async fn every_call_is_recorded_with_its_end_and_none_of_its_content() {
    let site = Site::new(OPEN);
    let executor = site.executor("telemetry.log_level = 'debug'");
    let session = Session::open(&executor.stub().await, "python").await;
    session.serve_echo("127.0.0.1", 8000).await;
    let mut outcomes = session.use_in_every_way().await;
    outcomes.extend(look_around(&session).await);
    let snapshot = snapshot_ids(&session.stub).await.unwrap().remove(0);
    let copy = Session::create(&session.stub, from_snapshot(&snapshot))
        .await
        .unwrap();
    outcomes.push((
        "DeleteSnapshot",
        delete_snapshot(&session.stub, &snapshot).await,
    ));
    session.output("p2", 0, true).await.unwrap();
    let log = stop(executor.server).await;

    site.assert_verifies();
    let (started, ended) = (site.records("started"), site.records("ended"));
    assert_eq!(started.len(), ended.len());
    let last = |rpc: &str| {
        let start = started.iter().rfind(|it| it["rpc"] == rpc).expect(rpc);
        (
            start,
            ended.iter().find(|it| it["id"] == start["id"]).unwrap(),
        )
    };
    for (rpc, outcome) in outcomes {
        outcome.unwrap();
        let (start, end) = last(rpc);
        assert!(
            ["done", "exited", "transferred"].contains(&end["outcome"].as_str().unwrap()),
            "{end}"
        );
        let has_session = !["ListSessions", "ListSnapshots", "DeleteSnapshot"].contains(&rpc);
        assert_eq!(start["session_id"] == *session.id, has_session, "{start}");
    }
    let (port, process, created) = (
        last("ForwardPort"),
        last("StartProcess"),
        last("CreateSession").0,
    );
    assert_eq!(
        (&port.0["port"], &port.1["input_bytes"]),
        (&8000.into(), &12.into())
    );
    assert_eq!(
        (&process.0["process_id"], &process.1["exit_code"]),
        (&"p2".into(), &0.into())
    );
    assert_eq!(last("SendInput").1["input_bytes"], 13);
    assert_eq!(last("CreateSnapshot").0["id"], snapshot);
    assert!(
        created["id"] == copy.id && created["snapshot_id"] == snapshot && created["live"] == true
    );

    let mut grep = support::command("grep");
    grep.args(["-rl", "private"]).arg(site.path("audit"));
    assert_eq!(support::stdout(&grep.output().unwrap()), "");
    assert!(!log.contains("private"), "{log}");
}
