//! What a live session adds to a command, and what idle ones cost.

use std::time::{Duration, Instant};

use glovebox_client::pb;

use crate::{
    executor::MIB,
    footprint::cpu_time,
    live_session::{Session, detached, live},
    peers,
    service::{self, Service},
    support::{command, stdout},
    table::{self, Samples},
};

const ROUNDS: u32 = 300;
const SPACING: Duration = Duration::from_millis(10);
const IDLE_SESSIONS: usize = 100;
const WATCH_SECONDS: u32 = 30;
/// Long enough for the pool to settle.
const SETTLING: Duration = Duration::from_secs(10);
/// With the two settlings and a watch, long enough for a supervisor to sample as seldom as it ever does.
const QUIET: Duration = Duration::from_secs(70);

pub async fn command_cost() {
    let service = Service::start("python").await;
    let session = Session::open(&service.stub, "python").await;
    let echo = pb::ExecuteRequest {
        program: Some(pb::Program {
            command: vec!["sh".into(), "-c".into(), "echo 1".into()],
            ..Default::default()
        }),
        ..Default::default()
    };
    let time = async |request: &pb::ExecuteRequest| {
        tokio::time::sleep(SPACING).await;
        let start = Instant::now();
        assert_eq!(session.send(request.clone()).await.unwrap().ok(), "1\n");
        start.elapsed()
    };
    let (script, snippet) = (service::request("bash", "echo 1"), service::print_one());
    time(&snippet).await;
    service.settle().await;

    let [mut commands, mut scripts, mut snippets, mut sh, mut bash]: [Samples; 5] =
        Default::default();
    for _ in 0..ROUNDS {
        commands.add(time(&echo).await);
        scripts.add(time(&script).await);
        snippets.add(time(&snippet).await);
        for (shell, samples) in [("sh", &mut sh), ("bash", &mut bash)] {
            tokio::time::sleep(SPACING).await;
            samples.add(peers::time(command(shell).args(["-c", "echo 1"])));
        }
    }
    table::times(
        "`sh -c 'echo 1'` in a live session",
        &commands,
        "A plain process",
        &sh,
    );
    table::times(
        "`echo 1` as Bash code in a live session",
        &scripts,
        "A plain process",
        &bash,
    );
    table::alone("`print(1)` as a snippet in a live session", snippets);
}

pub async fn idle() {
    let service = Service::with("python", &format!("sessions.per_caller = {IDLE_SESSIONS}")).await;
    let (_, executor_alone) = watch(&service).await;
    let request = pb::CreateSessionRequest {
        limits: Some(pb::Limits {
            memory_bytes: Some(64 * MIB),
            ..Default::default()
        }),
        ..live("python")
    };
    let mut sessions = Vec::new();
    for _ in 0..IDLE_SESSIONS {
        let session = Session::create(&service.stub, request.clone())
            .await
            .unwrap();
        session.sh("echo 1").await;
        sessions.push(session);
    }
    let report = async |case: &str| {
        let (sandboxes, executor) = watch(&service).await;
        let cost = format!(
            "{sandboxes:.2} ms of CPU a second in the sandboxes, and {executor:.2} in the executor ({executor_alone:.2} with no session)"
        );
        table::alone(&format!("{IDLE_SESSIONS} idle live sessions{case}"), cost);
    };
    report("").await;
    for session in &sessions {
        session.send(service::print_one()).await.unwrap().ok();
        session.start(detached("exec sleep 3600")).await.unwrap();
    }
    report(", each with an interpreter and a sleeping process").await;
    tokio::time::sleep(QUIET).await;
    report(" with the same, two minutes later").await;
}

/// The milliseconds of CPU time a second that all its containers' processes use, and that it does.
async fn watch(service: &Service) -> (f64, f64) {
    let mut inside = Vec::new();
    for container in service.executor.containers() {
        // The pool may have removed a spare one since.
        let listed = command("docker")
            .args(["top", &container, "-o", "pid"])
            .output();
        let listed = stdout(&listed.unwrap());
        inside.extend(
            listed
                .lines()
                .filter_map(|pid| pid.trim().parse::<u32>().ok()),
        );
    }
    tokio::time::sleep(SETTLING).await;
    let pids = [service.executor.pid()].into_iter().chain(inside);
    let before = Vec::from_iter(pids.map(|pid| (pid, cpu_time(pid))));
    tokio::time::sleep(Duration::from_secs(WATCH_SECONDS.into())).await;
    let mut rates = before.into_iter().map(|(pid, before)| {
        cpu_time(pid).saturating_sub(before).as_secs_f64() * 1e3 / f64::from(WATCH_SECONDS)
    });
    let executor = rates.next().unwrap();
    (rates.sum(), executor)
}
