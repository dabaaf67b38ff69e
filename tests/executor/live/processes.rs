//! Detached processes.

use super::prelude::*;

fn with_stdin(code: &str) -> pb::StartProcessRequest {
    pb::StartProcessRequest {
        keep_stdin_open: true,
        ..detached(code)
    }
}

#[tokio::test]
async fn a_process_outlives_its_call_and_its_connection_and_is_read_from_an_offset() {
    let executor = Executor::start("");
    let first = Session::open(&executor.stub().await, "bash").await;
    let id = first
        .start(with_stdin(
            "echo one; read line; echo $line >&2; cat; exit 3",
        ))
        .await
        .unwrap();
    let mut following = first.attach(&id, 0, true).await.unwrap();
    let offset = following.message().await.unwrap().unwrap().next_offset;
    let session = Session {
        stub: executor.stub().await,
        id: first.id.clone(),
    };
    drop((first, following));

    let so_far = session.output(&id, 0, false).await.unwrap();
    assert_eq!(
        (&*so_far.output, so_far.next_offset, so_far.process.running),
        ("one\n", 4, true)
    );
    assert_eq!(session.get().await.unwrap().running_processes, 1);
    session.input(&id, "two\n", false).await.unwrap();
    session
        .attach(&id, offset, true)
        .await
        .unwrap()
        .message()
        .await
        .unwrap();
    session.input(&id, "three\n", true).await.unwrap();
    let rest = session.output(&id, offset, true).await.unwrap();
    assert_eq!(
        (&*rest.output, rest.process.end_offset),
        ("[two\n]three\n", 14)
    );
    assert_eq!(rest.process.result.clone().unwrap().exit_code, Some(3));
    assert!(rest.process.description.starts_with("echo one;") && !rest.process.running);
    assert_eq!(session.processes().await.unwrap(), [rest.process]);

    expect_reason(
        session.input(&id, "late", false).await,
        "STDIN_CLOSED",
        "ended",
    );
    expect_reason(
        session.output(&id, 15, false).await,
        "INVALID_ARGUMENT",
        "past the end",
    );
    expect_reason(session.signal(&id, 65).await, "INVALID_ARGUMENT", "signal");
    expect_reason(session.signal("p9", 9).await, "PROCESS_NOT_FOUND", "p9");
    session.signal(&id, 9).await.unwrap();
}

#[tokio::test]
async fn only_the_end_of_the_output_is_kept_and_the_gap_is_reported() {
    let executor = Executor::start("");
    let session = Session::open(&executor.stub().await, "bash").await;
    // More than a run may print by default.
    let keeping = |bytes| pb::StartProcessRequest {
        kept_output_bytes: Some(bytes),
        ..detached("head -c 20M /dev/zero; echo end")
    };
    let id = session.start(keeping(4096)).await.unwrap();
    let followed = session.output(&id, 0, true).await.unwrap();
    assert_eq!(
        followed.output.len() as u64 + followed.dropped,
        20 * MIB + 4
    );
    let kept = session.output(&id, 10, false).await.unwrap();
    assert_eq!(
        (kept.output.len(), kept.dropped),
        (4096, 20 * MIB + 4 - 4096 - 10)
    );
    assert!(kept.output.ends_with("end\n") && kept.process.result.unwrap().succeeded);
    expect_reason(
        session.start(keeping(65 * MIB)).await,
        "INVALID_ARGUMENT",
        "64 MiB",
    );
}

#[tokio::test]
async fn signals_and_limits_reach_a_process_even_behind_input_that_it_does_not_read() {
    let executor = Executor::start("ceilings.wall_time = '100s'");
    let session = Session::open(&executor.stub().await, "python").await;
    let ended = async |id: &str| session.output(id, 0, true).await.unwrap();
    let polite = session
        .start(detached("trap 'echo bye; exit 0' TERM; sleep 601 & wait"))
        .await
        .unwrap();
    let deaf = session
        .start(with_stdin("setsid sleep 602 & sleep 603"))
        .await
        .unwrap();
    sleepers_become(&session, "601 602 603").await;
    session.signal(&polite, libc::SIGTERM).await.unwrap();
    assert_eq!(ended(&polite).await.output, "bye\n");

    let parent = session.start(detached("setsid sleep 605 &")).await.unwrap();
    ended(&parent).await;
    sleepers_become(&session, "602 603 605").await;
    session.signal(&parent, libc::SIGTERM).await.unwrap();
    sleepers_become(&session, "602 603").await;

    let megabyte = vec![0; 1 << 20];
    session.input(&deaf, &megabyte, false).await.unwrap();
    session.input(&deaf, &megabyte, false).await.unwrap();
    let write_on = async {
        loop {
            session.input(&deaf, &megabyte, false).await?;
        }
    };
    let (blocked, killed): (Result<(), _>, _) =
        tokio::join!(write_on, session.signal(&deaf, libc::SIGKILL));
    killed.unwrap();
    expect_reason(blocked, "STDIN_CLOSED", "ended");
    assert_eq!(ended(&deaf).await.process.result.unwrap().signal, Some(9));
    sleepers_become(&session, "").await;

    let limited = |request: pb::ExecuteRequest, time| pb::StartProcessRequest {
        request: Some(request.with_limits(|it| it.wall_time = seconds(time))),
        ..Default::default()
    };
    let brief = session
        .start(limited(bash("sleep 604"), 0.2))
        .await
        .unwrap();
    assert_eq!(
        ended(&brief).await.process.result.unwrap().outcome(),
        Outcome::WallTimeLimit
    );
    // The ceiling is for runs that hold a slot. The code does not wait for the interpreter, or see it.
    let snippet = session
        .hold(python("x = 1; print('up'); import time; time.sleep(600)"))
        .await;
    let own = session
        .start(limited(python("print('x' in globals())"), 7200.0))
        .await
        .unwrap();
    assert_eq!(ended(&own).await.output, "False\n");
    drop(snippet);
}

#[tokio::test]
async fn ended_processes_make_room_and_running_ones_hold_no_slot() {
    let executor = Executor::start("admission.slots = 1");
    let session = Session::open(&executor.stub().await, "bash").await;
    let mut misplaced = detached(":");
    misplaced.request.as_mut().unwrap().working_directory = "absent".into();
    expect_reason(
        session.start(misplaced).await,
        "INVALID_ARGUMENT",
        "working_directory",
    );
    assert_eq!(session.processes().await.unwrap(), []);

    let mut ids = Vec::new();
    for _ in 0..64 {
        ids.push(session.start(detached("exec sleep 600")).await.unwrap());
    }
    expect_reason(
        session.start(detached(":")).await,
        "TOO_MANY_PROCESSES",
        "64",
    );
    assert_eq!(session.sh("echo free").await, "free\n");
    session.signal(&ids[7], libc::SIGKILL).await.unwrap();
    session.output(&ids[7], 0, true).await.unwrap();
    session.start(detached(":")).await.unwrap();
    expect_reason(
        session.output(&ids[7], 0, false).await,
        "PROCESS_NOT_FOUND",
        "forgotten",
    );

    let mut following = session.attach(&ids[0], 0, true).await.unwrap();
    session.delete().await.unwrap();
    expect_reason(following.message().await, "SESSION_NOT_FOUND", "");
    executor.expect_no_containers().await;
}
