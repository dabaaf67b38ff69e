//! How long one `print(1)` takes.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    executor::{MIB, With},
    peers,
    service::{PRINT, Service, print_one},
    table::{self, Samples},
    unconfined::{IN_CONTAINER, Unconfined, unpack},
};

const ROUNDS: u32 = 30;
/// Long enough to remove one container and start another.
const GAP: Duration = Duration::from_millis(700);
/// By now the pool has begun to replace the container that was taken, and has not finished.
const MID_REFILL: Duration = Duration::from_millis(80);
const PYTHON: [&str; 3] = ["python3", "-c", PRINT];

pub async fn spaced() {
    let service = Service::start("python").await;
    let mut unconfined = Unconfined::open("python");
    let mut container = Unconfined::in_container("python");
    container.time(PRINT);
    let mut bubblewrap = peers::bubblewrap(&unpack("python"));
    bubblewrap.arg("--unshare-all").args(PYTHON);
    service.time(print_one().with_key("key")).await;
    service.time(print_one().in_cell()).await;
    service.settle().await;

    let [
        mut cell,
        mut fresh,
        mut refilling,
        mut reused,
        mut plain,
        mut contained,
        mut wrapped,
        mut docker,
    ]: [Samples; 8] = Default::default();
    for _ in 0..ROUNDS {
        sleep(GAP).await;
        fresh.add(service.time(print_one()).await);
        sleep(MID_REFILL).await;
        refilling.add(service.time(print_one()).await);
        sleep(2 * GAP).await;
        reused.add(service.time(print_one().with_key("key")).await);
        sleep(GAP / 4).await;
        cell.add(service.time(print_one().in_cell()).await);
        sleep(GAP / 4).await;
        plain.add(unconfined.time(PRINT));
        sleep(GAP / 4).await;
        contained.add(container.time(PRINT));
        sleep(GAP / 4).await;
        wrapped.add(peers::time(&mut bubblewrap));
        sleep(GAP / 4).await;
        docker.add(peers::time(&mut peers::docker_run("python", &PYTHON)));
    }
    table::times("`print(1)`, new cell, spaced", &cell, "No sandbox", &plain);
    let case = "`print(1)`, new container, spaced";
    table::times(case, &fresh, "`docker run --rm`", &docker);
    table::times("The same", &fresh, "No sandbox", &plain);
    table::times("The same", &fresh, IN_CONTAINER, &contained);
    let case = "The same while the pool refills";
    table::times(case, &refilling, "`docker run --rm`", &docker);
    let case = "The same with a `reuse_key`";
    table::times(case, &reused, "Bubblewrap, all namespaces", &wrapped);
}

pub async fn away_from_the_best_case() {
    let service = Service::start("python").await;
    let [mut dry, mut first, mut later, mut disk]: [Samples; 4] = Default::default();
    for round in 1..=5 {
        let memory =
            print_one().with_limits(|limits| limits.memory_bytes = Some((300 + round) * MIB));
        first.add(service.time(memory.clone()).await);
        service.settle().await;
        later.add(service.time(memory).await);
        service.settle().await;
        let files = print_one().with_limits(|limits| limits.disk_bytes = Some(round * MIB));
        disk.add(service.time(files).await);
        service.settle().await;
    }
    table::alone("Another memory limit, first use", first);
    table::alone("Another limit, later uses", later);
    table::alone("Another limit on files, first use", disk);
    drop(service);

    for _ in 0..5 {
        let service = Service::start("python").await;
        let ready = u32::try_from(service.executor.containers().len()).unwrap();
        service.flood(1, ready, |_| print_one()).await;
        dry.add(service.time(print_one()).await);
    }
    table::alone("The run that finds the pool dry", dry);

    let service = Service::start("python").await;
    for (callers, runs) in [(1, 40), (10, 6), (100, 1)] {
        let (_, times) = service.flood(callers, runs, |_| print_one()).await;
        table::alone(&format!("{callers} without pause, new containers"), times);
        service.settle().await;
        let keyed = |_| print_one().with_key("key");
        service.flood(callers, 2, keyed).await;
        service.settle().await;
        let (_, times) = service.flood(callers, 5 * runs, keyed).await;
        table::alone(&format!("{callers} without pause, `reuse_key`"), times);
    }
}
