//! Many mixed runs in cells, hostile ones among them. `SOAK_RUNS=200000` gives the long form.
//!
//! It is alone in its binary because it compares the whole host before and after, so nothing else
//! may be starting containers meanwhile.

#[path = "../support/calls.rs"]
mod calls;
#[path = "../support/executor.rs"]
mod executor;
#[path = "../support/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;

mod host;
mod mix;

use std::{collections::HashMap, time::Instant};

use futures_util::{StreamExt, stream};

use crate::{
    executor::{Executor, Stub},
    host::Host,
    mix::{CYCLE, Story},
    site::{OPEN, Site, stop},
    support::eventually,
};

const SHORT_FORM: usize = 2 * CYCLE;
const AT_ONCE: usize = 8;
const CALLERS: usize = 3;
/// The rate is printed for each of this many parts.
const PARTS: usize = 10;

/// Makes runs `numbers`, and waits until the executor has let go of every container.
async fn round(executor: &Executor, stubs: &[Stub], numbers: std::ops::Range<usize>) -> Vec<Story> {
    let part = numbers.len().div_ceil(PARTS);
    let runs = stream::iter(numbers).map(|it| mix::run(executor, &stubs[it % CALLERS], it));
    let mut parts = runs.buffer_unordered(AT_ONCE).chunks(part);
    let (mut stories, mut rates, mut start) = (Vec::new(), Vec::new(), Instant::now());
    while let Some(done) = parts.next().await {
        let time = std::mem::replace(&mut start, Instant::now()).elapsed();
        rates.push(done.len() as f64 / time.as_secs_f64());
        stories.extend(done);
    }
    println!(
        "{} runs; in each tenth, runs a second: {rates:.0?}",
        stories.len()
    );
    executor.expect_no_containers().await;
    stories
}

#[tokio::test]
async fn every_run_gets_its_own_result_and_records_and_the_host_returns_to_where_it_began() {
    let runs = std::env::var("SOAK_RUNS").map_or(SHORT_FORM, |count| count.parse().unwrap());
    let site = Site::new(OPEN);
    let executor = site.executor("cells.idle_timeout = '10s'");
    let mut stubs = Vec::new();
    for number in 0..CALLERS {
        stubs.push(executor.stub_as(&format!("caller-{number}")).await);
    }
    // The starting level is taken once the common kinds of run have loaded their code.
    let mut expected = round(&executor, &stubs, 0..100).await;
    let before = Host::look(executor.pid());
    expected.extend(round(&executor, &stubs, 100..100 + runs).await);
    println!(
        "before: {before:?}\nat the end: {:?}",
        Host::look(executor.pid())
    );
    eventually("the host is where it began", async || {
        Host::look(executor.pid()).is_back_at(&before)
    })
    .await;
    println!("after: {:?}", Host::look(executor.pid()));

    stop(executor.server).await;
    site.assert_verifies();
    let mut recorded = HashMap::<_, Vec<_>>::new();
    for record in site.show(&[]) {
        if let Some(id) = record["id"].as_str() {
            let word = record.get("outcome").unwrap_or(&record["isolation"]);
            recorded
                .entry(id.to_owned())
                .or_default()
                .push(word.clone());
        }
    }
    assert_eq!(recorded.len(), 100 + runs);
    for (id, outcome) in expected {
        assert_eq!(recorded[&id], ["cell", outcome], "{id}");
    }
}
