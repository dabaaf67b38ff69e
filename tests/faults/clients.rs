//! Clients that stall, leave early, never read, or open thousands of streams.

use std::process::Stdio;

use futures_util::{StreamExt, stream::FuturesUnordered};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use crate::{prelude::*, proxy::Proxy};

async fn assert_another_is_served(executor: &Executor) {
    let other = executor.stub_as("other").await;
    let run = timeout(HANG_TIMEOUT, execute(&other, bash("echo hi"))).await;
    assert_eq!(run.unwrap().unwrap().ok(), "hi\n");
}

#[tokio::test]
async fn a_client_that_never_reads_gives_up_its_slot_and_costs_little_memory() {
    let site = Site::new(OPEN);
    let executor = site.executor("admission.slots = 1\ncalls.client_stall = '3s'");
    let mut run = tokio::process::Command::from(executor.glovebox());
    run.args(["run", "--output-limit", "2GiB", "--wall-time", "300s"]);
    run.args(["-l", "bash", "-c", "yes"]).kill_on_drop(true);
    let frozen = run.stdout(Stdio::piped()).spawn().unwrap();
    eventually("it runs", async || !site.records("started").is_empty()).await;
    // Now it reads neither the stream nor its socket.
    let pid = Pid::from_raw(frozen.id().unwrap().cast_signed()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();

    assert_another_is_served(&executor).await;
    assert_eq!(site.records("ended")[0]["reason"], "CLIENT_STALLED");
    assert!(executor.memory_bytes("VmHWM") < 200 * MIB);
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn the_run_of_a_client_that_is_killed_is_recorded_as_cancelled() {
    let site = Site::new(OPEN);
    let executor = site.executor("");
    let mut run = tokio::process::Command::from(executor.glovebox());
    run.args([
        "run",
        "--wall-time",
        "300s",
        "-l",
        "bash",
        "-c",
        "sleep 600",
    ]);
    let mut run = run.stdin(Stdio::piped()).spawn().unwrap();
    eventually("it runs", async || !site.records("started").is_empty()).await;
    run.kill().await.unwrap();
    eventually("it ends", async || !site.records("ended").is_empty()).await;
    assert_eq!(site.records("ended")[0]["outcome"], "cancelled");
}

#[tokio::test]
async fn stalled_handshakes_and_thousands_of_silent_streams_keep_nobody_out() {
    let site = Site::new(OPEN);
    let executor = site.executor("admission.slots = 1");
    let mut stalled = Vec::new();
    for _ in 0..600 {
        let mut socket = TcpStream::connect(&executor.address).await.unwrap();
        socket.write_all(b"\x16\x03").await.unwrap();
        stalled.push(socket);
    }
    let mut silent = FuturesUnordered::new();
    for _ in 0..12 {
        let stub = executor.stub().await;
        for mut stub in std::iter::repeat_n(stub, 250) {
            let nothing = tokio_stream::pending::<pb::InteractRequest>();
            silent.push(async move { stub.interact(nothing).await });
        }
    }
    // `server.max_calls_per_caller` of them are left waiting.
    while silent.len() > 1024 {
        let outcome = timeout(HANG_TIMEOUT, silent.next()).await.unwrap().unwrap();
        assert_refused(outcome, Code::ResourceExhausted, "CONCURRENCY_LIMITED");
    }
    assert_another_is_served(&executor).await;
    assert!(executor.memory_bytes("VmHWM") < 300 * MIB);

    drop(silent);
    let client = executor.stub().await;
    eventually("it is served again", async || {
        execute(&client, bash(":")).await.is_ok()
    })
    .await;
    stop(executor.server).await;
    // A stream that is dropped is seen as cancelled, or as one that ended with no message.
    let counted = site.counted("CANCELLED") + site.counted("INVALID_ARGUMENT");
    let recorded = site.records("refused").len() as u64;
    assert_eq!(recorded + counted, 1024);
    assert!(site.counted("CONCURRENCY_LIMITED") >= 3000 - 1024);
}

#[tokio::test]
async fn a_container_whose_caller_left_while_it_started_is_not_kept_beyond_the_pool() {
    let (site, proxy) = (Site::new(OPEN), Proxy::new());
    let executor = site.executor(&(proxy.config() + "engine.timeout = '10m'"));
    executor.expect_no_containers().await;
    let client = executor.stub().await;

    proxy.set_starts_wait(true);
    let is_made = async || executor.containers().len() == 1;
    tokio::select! {
        outcome = execute(&client, bash(":")) => panic!("it ended with no container: {outcome:?}"),
        () = eventually("its container is made", is_made) => {}
    }
    gauge_reaches(&executor, "slots_in_use", 0).await;
    assert_eq!(executor.containers().len(), 1);

    proxy.set_starts_wait(false);
    executor.expect_no_containers().await;
    assert!(site.records("started").is_empty());
}
