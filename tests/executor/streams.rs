//! Output on its way to the client, and calls that wait, stall or are given up.

use std::{io::Read, process::Stdio, time::Duration};

use glovebox_client::{never_started, reason};
use prost::Message;
use tonic_types::StatusExt;

use super::prelude::*;

#[tokio::test]
async fn node_loses_no_output_when_the_program_exits_at_once() {
    let executor = Executor::start("");
    let code = "console.log('o'.repeat(5e5)); console.error('e'.repeat(5e5)); process.exit(0)";
    for language in ["javascript", "typescript"] {
        let run = executor.run(snippet(language, code)).await;
        assert_eq!((run.stdout.len(), run.stderr.len()), (500_001, 500_001));
    }
}

#[tokio::test]
async fn output_arrives_while_the_program_runs_and_cancelling_kills_it() {
    let executor = Executor::start("");
    // The self-test's container must not be taken for the run's.
    executor.expect_no_containers().await;
    let request = endless(python(
        "print('a line')\nprint('prompt> ', end='')\nimport time; time.sleep(600)",
    ));
    let mut events = executor
        .stub()
        .await
        .execute(request)
        .await
        .unwrap()
        .into_inner();
    let mut run = Run::default();
    run.read_until(&mut events, "a line\nprompt> ").await;
    assert_eq!(run.execution_id.len(), 32);
    assert!(!executor.containers().is_empty());
    drop(events);
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn a_client_that_is_killed_takes_its_run_with_it() {
    let executor = Executor::start("");
    let mut client = executor.glovebox();
    let code = "echo up; sleep 600";
    client.args(["run", "--timeout=300s", "-l", "bash", "-c", code]);
    let mut client = client.stdout(Stdio::piped()).spawn().unwrap();
    let output = client.stdout.as_mut().unwrap();
    output.read_exact(&mut [0; 3]).unwrap();
    client.kill().unwrap();
    client.wait().unwrap();
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn large_binary_stdin_stdout_and_stderr_flow_at_once_unchanged() {
    let data: Vec<u8> = (0..6u32 << 20)
        .map(|n| (n.wrapping_mul(2_654_435_761) >> 11).to_le_bytes()[0])
        .collect();
    let copy = "import os, sys\nwhile b := os.read(0, 9973):\n    sys.stdout.buffer.write(b); sys.stderr.buffer.write(b)";
    let request = python(copy)
        .with_stdin(&data)
        .with_limits(|it| it.output_bytes = Some(12 * MIB));
    let run = Executor::start("").run(request).await;
    assert!(
        run.result.succeeded && run.stdout == data && run.stderr == data,
        "{:?}",
        run.result
    );
}

#[tokio::test]
async fn stdin_that_is_never_read_holds_nothing_up() {
    let request = bash("echo done").with_stdin(vec![b'x'; 8 << 20]);
    assert_eq!(Executor::start("").run(request).await.ok(), "done\n");
}

#[tokio::test]
async fn a_slow_client_loses_nothing_and_costs_neither_wall_time_nor_memory() {
    let executor = Executor::start("");
    let request = bash("head -c 96M /dev/zero").with_limits(|limits| {
        limits.wall_time = seconds(15.0);
        limits.output_bytes = Some(96 * MIB);
    });
    let mut events = executor
        .stub()
        .await
        .execute(request)
        .await
        .unwrap()
        .into_inner();
    let mut run = Run::default();
    run.read_until(&mut events, "\0").await;
    let before = executor.memory_bytes("VmHWM");
    tokio::time::sleep(Duration::from_secs(16)).await;
    while let Some(response) = events.message().await.unwrap() {
        assert!(response.encoded_len() as u64 <= MIB);
        run.add(response);
    }
    assert!(run.result.succeeded, "{:?}", run.result);
    assert_eq!(run.stdout.len() as u64, 96 * MIB);
    assert!(executor.memory_bytes("VmHWM") - before < 32 * MIB);
}

#[tokio::test]
async fn a_client_that_stalls_past_the_total_gets_deadline_exceeded() {
    let executor = Executor::start("calls.client_stall = '1s'");
    let request = bash("cat /dev/zero").with_limits(|limits| {
        limits.wall_time = seconds(300.0);
        limits.output_bytes = Some(1024 * MIB);
    });
    let mut events = executor
        .stub()
        .await
        .execute(request)
        .await
        .unwrap()
        .into_inner();
    let mut run = Run::default();
    run.read_until(&mut events, "\0").await;
    executor.expect_no_containers().await;
    let status = run.read_all(events).await.unwrap_err();
    expect_status(&status, Code::DeadlineExceeded, "1 s");
    assert!(!never_started(&status));
}

#[tokio::test]
async fn past_the_queue_a_call_is_refused_with_retry_information() {
    let executor = Executor::start("admission = { slots = 1, queue = 1 }");
    let mut stub = executor.stub().await;
    let mut holder = stub
        .execute(bash("echo up; sleep 600"))
        .await
        .unwrap()
        .into_inner();
    Run::default().read_until(&mut holder, "up").await;

    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..2 {
        let mut stub = stub.clone();
        calls.spawn(async move { run(&mut stub, bash("echo queued")).await });
    }
    let refusal = calls.join_next().await.unwrap().unwrap().unwrap_err();
    expect_status(&refusal, Code::ResourceExhausted, "queue");
    assert_eq!(reason(&refusal).unwrap(), "QUEUE_FULL");
    assert!(never_started(&refusal) && refusal.get_details_retry_info().is_some());
    drop(holder);
    assert_eq!(
        calls.join_next().await.unwrap().unwrap().unwrap().ok(),
        "queued\n"
    );
}
