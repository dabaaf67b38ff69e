//! The executor killed, and the executor told to stop.

use std::{
    fs,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::prelude::*;

/// What the executor promises.
const DEAD_WITHIN: Duration = Duration::from_secs(5);

/// How many of the machine's processes are called `name`, as their first argument.
fn processes_named(name: &str) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let commands = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    commands
        .filter(|it| it.starts_with(name.as_bytes()))
        .count()
}

#[tokio::test]
async fn killed_it_leaves_nothing_running_and_a_restart_clears_up_only_its_own() {
    let site = Site::new(OPEN);
    let (mut executor, neighbour) = (site.executor(""), Executor::start(""));
    let unrelated = Held::start(neighbour.stub().await, waiting())
        .await
        .unwrap();
    let client = executor.stub().await;
    let name = format!("victim-{}", executor.instance);
    let stubborn = |command: &str| {
        bash(&format!(
            "trap '' HUP INT TERM PIPE; echo up; exec -a {name} {command}"
        ))
        .with_limits(|limits| limits.output_bytes = Some(1024 * MIB))
    };
    // Asleep, busy, blocked on output that nobody reads, and left suspended in a session.
    let commands = ["sleep 600", "bash -c 'while :; do :; done'", "yes"];
    let starts = commands.map(|command| Held::start(client.clone(), stubborn(command)));
    let held: Vec<_> = join_all(starts)
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect();
    let session = open_session(&executor.stub().await, "bash").await.unwrap();
    let daemon = bash(&format!(
        "(exec -a {name} sleep 600) &>/dev/null & until grep -q ^victim /proc/$!/cmdline; do :; done"
    ));
    executor.run(daemon.in_session(&session)).await.ok();
    // A result does not wait for its record, and without one that run counts as interrupted too.
    let is_recorded = async || site.records("ended").len() == 1;
    eventually("its end is recorded", is_recorded).await;
    eventually("all are running", async || processes_named(&name) == 4).await;

    executor.signal(Signal::KILL);
    executor.wait(HANG_TIMEOUT).unwrap();
    let killed = Instant::now();
    while processes_named(&name) > 0 {
        assert!(killed.elapsed() < DEAD_WITHIN, "a program outlived it");
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut ids = vec![session];
    for held in held {
        ids.push(held.run.execution_id.clone());
        assert!(!glovebox_client::never_started(
            &held.outcome().await.unwrap_err()
        ));
    }
    executor.expect_no_containers().await;
    // Only a container that had not started yet cannot remove itself.
    let label = format!("--label=dev.glovebox.instance={}", executor.instance);
    let unstarted = docker(&["create", &label, "glovebox/bash", "true"]);
    let left = executor.containers();
    assert!(unstarted.starts_with(&left[0]));

    let restarted = site.executor("");
    assert!(!restarted.containers().contains(&left[0]));
    assert_eq!(unrelated.finish("on\n").await.unwrap().ok(), "up\non\n");
    let interrupted = site.records("interrupted");
    assert_eq!(interrupted.len(), ids.len());
    assert!(
        ids.iter()
            .all(|id| interrupted.iter().any(|it| it["id"] == *id))
    );
    site.assert_verifies();
}

#[tokio::test]
async fn told_to_stop_under_load_it_finishes_what_it_accepted_and_refuses_the_rest() {
    let site = Site::new(OPEN);
    let mut executor = site.executor("admission.slots = 2\n[pool]");
    let client = executor.stub().await;
    let keyed = |request: pb::ExecuteRequest| request.with_key("key");
    let running = join_all([0, 1].map(|_| Held::start(client.clone(), keyed(waiting())))).await;
    let queued = (0..20).map(|number| {
        let (client, request) = (client.clone(), keyed(bash(&format!("echo {number}"))));
        tokio::spawn(async move { execute(&client, request).await })
    });
    let queued: Vec<_> = queued.collect();
    gauge_reaches(&executor, "queue_depth", 20).await;

    executor.signal(Signal::TERM);
    health_becomes(&executor, false).await;
    for stub in [client.clone(), executor.stub().await] {
        assert_refused(
            execute(&stub, bash(":")).await,
            Code::Unavailable,
            "DRAINING",
        );
    }

    for held in running {
        assert_eq!(held.unwrap().finish("on\n").await.unwrap().ok(), "up\non\n");
    }
    for (number, run) in join_all(queued).await.into_iter().enumerate() {
        assert_eq!(run.unwrap().unwrap().ok(), format!("{number}\n"));
    }
    eventually("it stops", async || executor.wait(Duration::ZERO).is_some()).await;
    assert!(executor.wait(Duration::ZERO).unwrap().success());
    assert!(executor.containers().is_empty());
    let counts = ["started", "ended", "interrupted"].map(|event| site.records(event).len());
    assert_eq!(counts, [22, 22, 0]);
    site.assert_verifies();
}

#[tokio::test]
async fn a_run_that_outlasts_the_drain_is_ended_and_recorded() {
    let site = Site::new(OPEN);
    let executor = site.executor("server.drain_timeout = '1s'");
    let held = Held::start(executor.stub().await, waiting()).await.unwrap();
    let label = format!("label=dev.glovebox.instance={}", executor.instance);
    let (outcome, _) = tokio::join!(held.outcome(), stop(executor.server));
    assert_broke_off(outcome, &["DRAINING"]);
    assert_eq!(docker(&["ps", "--all", "--quiet", "--filter", &label]), "");
    assert_eq!(site.records("ended")[0]["code_started"], true);
}

#[tokio::test]
async fn a_pool_that_is_kept_warm_starts_nothing_while_the_executor_stops() {
    let start = |_| (Executor::start("[pool]\nwarm = ['bash']"), Instant::now());
    let executors: Vec<_> = (0..4).map(start).collect();
    // The pool is looked after every two seconds. The stops are spread over that time, and each
    // waits half a second for a frozen container, so one of them meets that moment.
    let stop_in_turn = async |((executor, started), turn): ((Executor, Instant), u64)| {
        eventually("the pool fills", async || executor.containers().len() >= 2).await;
        let moment = started + Duration::from_millis(6000 + 500 * turn);
        tokio::time::sleep_until(moment.into()).await;
        let frozen = executor.containers();
        // One that is still starting cannot be paused, and need not be.
        let paused = command("docker")
            .arg("pause")
            .args(frozen)
            .output()
            .unwrap();
        assert!(!paused.stdout.is_empty(), "none was paused: {paused:?}");
        let label = format!("label=dev.glovebox.instance={}", executor.instance);
        stop(executor.server).await;
        docker(&["ps", "--all", "--quiet", "--filter", &label])
    };
    let stops = executors.into_iter().zip(0..).map(stop_in_turn);
    assert_eq!(join_all(stops).await.concat(), "");
}

#[tokio::test]
async fn behind_a_balancer_the_port_closes_early_and_the_run_still_finishes() {
    let site = Site::new(OPEN);
    let executor = site.executor("server.drain_delay = '100ms'");
    let held = Held::start(executor.stub().await, waiting()).await.unwrap();
    executor.signal(Signal::TERM);
    let is_closed = async || std::net::TcpStream::connect(&executor.address).is_err();
    eventually("the port closes", is_closed).await;
    assert_eq!(held.finish("on\n").await.unwrap().ok(), "up\non\n");
}
