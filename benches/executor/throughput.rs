//! Runs a second, and bytes a second.

use std::{process::Stdio, time::Instant};

use glovebox_client::pb::execute_response::Event;

use crate::{
    executor::{With, patient},
    footprint, peers,
    service::{PRINT, Service, print_one, request},
    table::{self, Samples},
    unconfined::Unconfined,
};

const LANES: u32 = 4;
const OUTPUT_MEGABYTES: u32 = 1000;

pub async fn sustained() {
    let service = Service::start("python").await;
    let per_second = |runs: u32, seconds: f64| f64::from(LANES * runs) / seconds;

    service.flood(LANES, 3, |_| print_one()).await;
    let (ours, _) = service.flood(LANES, 30, |_| print_one()).await;
    service.settle().await;
    let docker = peers::time_in_lanes(LANES, 15, || {
        peers::time(&mut peers::docker_run("python", &["python3", "-c", PRINT]));
    });
    let case = "Four at a time, new containers, pool exhausted";
    let theirs = per_second(15, docker.as_secs_f64());
    table::rates(case, "runs/s", ours, "`docker run --rm`", theirs);

    let keyed = |lane: u32| print_one().with_key(&lane.to_string());
    service.flood(LANES, 2, keyed).await;
    service.settle().await;
    let (ours, _) = service.flood(LANES, 300, keyed).await;
    let plain = Unconfined::open("python").time_in_lanes(PRINT, LANES, 300);
    let case = "Four at a time with a `reuse_key`";
    let theirs = per_second(300, plain.as_secs_f64());
    table::rates(case, "runs/s", ours, "No sandbox", theirs);
}

pub async fn output() {
    let service = Service::start("bash").await;
    let bytes = u64::from(OUTPUT_MEGABYTES) * 1_000_000;
    let code = format!("head --bytes {bytes} /dev/zero");
    let flood = request("bash", &code)
        .with(|request| request.limits = Some(patient()))
        .with_limits(|limits| limits.output_bytes = Some(bytes));
    let [mut ours, mut docker]: [Samples; 2] = Default::default();
    for _ in 0..3 {
        let (start, mut received) = (Instant::now(), 0);
        let response = service.stub.clone().execute(flood.clone()).await;
        let mut events = response.unwrap().into_inner();
        while let Some(response) = events.message().await.unwrap() {
            if let Some(Event::Stdout(chunk)) = response.event {
                received += chunk.len() as u64;
            }
        }
        ours.add(start.elapsed());
        assert_eq!(received, bytes);
        service.settle().await;

        let start = Instant::now();
        let mut peer = peers::docker_run("bash", &["bash", "-c", &code]);
        assert!(peer.stdout(Stdio::null()).status().unwrap().success());
        docker.add(start.elapsed());
    }
    let rate = |times: &Samples| f64::from(OUTPUT_MEGABYTES) / times.median();
    let peer = "`docker run` into /dev/null";
    table::rates("1 GB of stdout", "MB/s", rate(&ours), peer, rate(&docker));
    let peak = footprint::memory(service.executor.pid(), "VmHWM");
    table::alone("The executor's peak memory meanwhile", peak);
}
