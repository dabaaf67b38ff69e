//! A new cell for each run, under steady load.

use std::time::Duration;

use glovebox_client::pb;
use tempfile::TempDir;

use crate::{
    executor::{With, docker},
    peers,
    service::{PRINT, Service, flood, print_one, request},
    support::succeed,
    table,
    unconfined::{Unconfined, unpack},
};

const LANES: u32 = 4;
/// Ours and the peer take turns this many times, since the machine's speed drifts.
const ROUNDS: u32 = 5;
const PANDAS: &str = "import numpy, pandas\nprint(1)";
const HELLO: &str = "#include <stdio.h>\nint main() { puts(\"1\"); }";

pub async fn sustained() {
    for (language, code, case, runs, their_runs) in [
        ("python", PRINT, "`print(1)`", 150, 100),
        ("python-data", PANDAS, "`import numpy, pandas`", 30, 2),
    ] {
        let mut unconfined = Unconfined::open(language);
        let peer = |runs| unconfined.time_in_lanes(code, LANES, runs);
        let (service, ours, theirs) = rates(language, code, runs, their_runs, peer).await;
        let case = format!("{case}, four at a time, in cells");
        table::rates(&case, "runs/s", ours, "No sandbox", theirs);
        table::alone("Its largest idle container", largest_container(&service));
    }

    let (root, build) = (unpack("c"), TempDir::new().unwrap());
    std::fs::write(build.path().join("main.c"), HELLO).unwrap();
    let wrapped = |argv: &[&str]| {
        let mut bubblewrap = peers::bubblewrap(&root);
        bubblewrap.arg("--bind").arg(build.path());
        bubblewrap.args(["/tmp/build", "--unshare-all"]).args(argv);
        bubblewrap
    };
    succeed(&mut wrapped(&[
        "gcc",
        "-O2",
        "/tmp/build/main.c",
        "-o",
        "/tmp/build/main",
    ]));
    let peer = |runs| {
        peers::time_in_lanes(LANES, runs, || {
            peers::time(&mut wrapped(&["/tmp/build/main"]));
        })
    };
    let (_, ours, theirs) = rates("c", HELLO, 200, 200, peer).await;
    let case = "A cached C program, four at a time, in cells";
    table::rates(case, "runs/s", ours, "Bubblewrap, all namespaces", theirs);
}

pub async fn crowd() {
    let service = Service::start("python").await;
    let in_cell = |_| print_one().in_cell();
    let (_, times) = service.flood(100, 20, in_cell).await;
    table::alone("100 without pause, in cells, from a cold start", times);
    service.settle().await;
    let (_, times) = service.flood(100, 20, in_cell).await;
    table::alone("The same once it has its containers", times);

    let mut stubs = Vec::new();
    for number in 0..100 {
        stubs.push(service.executor.stub_as(&format!("caller-{number}")).await);
    }
    let (_, times) = flood(&stubs, 1, in_cell).await;
    table::alone("100 identities at once, each one's first run", times);
    service.settle().await;
    let (_, times) = flood(&stubs, 20, in_cell).await;
    table::alone("100 identities without pause, after that", times);
}

/// Our runs a second, and those of `peer`, which is told how many runs each lane must make.
async fn rates(
    language: &str,
    code: &str,
    runs: u32,
    their_runs: u32,
    mut peer: impl FnMut(u32) -> Duration,
) -> (Service, f64, f64) {
    let service = Service::start(language).await;
    let in_cell = |_| -> pb::ExecuteRequest { request(language, code).in_cell() };
    service.flood(LANES, runs, in_cell).await;
    service.settle().await;
    peer(1);
    let (mut ours, mut theirs) = (0.0, 0.0);
    for _ in 0..ROUNDS {
        ours += service.flood(LANES, runs, in_cell).await.0;
        service.settle().await;
        theirs += f64::from(LANES * their_runs) / peer(their_runs).as_secs_f64();
        service.settle().await;
    }
    (
        service,
        ours / f64::from(ROUNDS),
        theirs / f64::from(ROUNDS),
    )
}

/// By its cgroup, as Docker shows it. The default pool's containers are among them.
fn largest_container(service: &Service) -> String {
    let containers = service.executor.containers();
    let mut stats = vec!["stats", "--no-stream", "--format", "{{.MemUsage}}"];
    stats.extend(containers.iter().map(String::as_str));
    let sizes = docker(&stats);
    let mebibytes = sizes
        .lines()
        .filter_map(|line| line.split_once("MiB /")?.0.parse().ok());
    format!("{:.1} MiB", mebibytes.fold(0.0, f64::max))
}
