//! Many mixed runs, hostile ones among them. `SOAK_RUNS=10000` gives the long form.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream};

use crate::prelude::*;

const SHORT_FORM: usize = 400;
/// Each kind of run that costs a container comes once in this many.
const CYCLE: usize = 100;
const AT_ONCE: usize = 8;
const CALLERS: usize = 3;
/// What the allocator may keep of the memory that it has been given back.
const MEMORY_SLACK: u64 = 16 * MIB;

/// Makes run `number`, checks its result, and gives its id and the outcome that the trail must have.
async fn one(stub: &Stub, number: usize) -> (String, &'static str) {
    let key = format!("user-{}", number % 2);
    let send = async |request: pb::ExecuteRequest| {
        let run = execute(stub, request.with_key(&key)).await;
        run.unwrap_or_else(|status| panic!("run {number}: {status:?}"))
    };
    let breaks = async |request, outcome| {
        let run = send(request).await;
        run.expect(outcome, "limit");
        run.execution_id
    };
    match number % CYCLE {
        10 => {
            let fork_loop = "import os, time\nwhile os.fork(): pass\ntime.sleep(600)";
            let request = snippet("python", fork_loop).with_limits(|it| it.processes = Some(32));
            (
                breaks(request, Outcome::ProcessLimit).await,
                "process_limit",
            )
        }
        30 => {
            let hog = bash("tail /dev/zero").with_limits(|it| it.memory_bytes = Some(32 * MIB));
            (breaks(hog, Outcome::MemoryLimit).await, "memory_limit")
        }
        50 => (
            breaks(bash("yes"), Outcome::OutputLimit).await,
            "output_limit",
        ),
        70 => {
            let held = Held::start(stub.clone(), waiting().with_key(&key)).await;
            (held.unwrap().run.execution_id, "cancelled")
        }
        90 => {
            let fresh = snippet("python", &format!("print({number} * 3)"));
            let run = execute(stub, fresh).await.unwrap();
            assert_eq!(run.ok(), format!("{}\n", number * 3));
            (run.execution_id, "exited")
        }
        _ if number % 10 == 5 => {
            let mut batch = echo_batch(program("bash", "cat"), &[&number.to_string(), "b"]);
            batch.reuse_key = key;
            let (id, total) = judge(stub, batch).await.unwrap();
            assert_eq!((total.passed, total.failed), (2, 0), "run {number}");
            (id, "judged")
        }
        _ => {
            // It would print any file that an earlier run had left.
            let code =
                format!("read -r line; echo \"$line\" *; echo {number} >&2; : > left-{number}");
            let run = send(bash(&code).with_stdin(format!("in-{number}\n"))).await;
            assert_eq!(run.ok(), format!("in-{number} main.sh\n"));
            assert_eq!(run.err(), format!("{number}\n"));
            (run.execution_id, "exited")
        }
    }
}

/// Gives what `one` gives, once the executor has let go of every container.
async fn round(executor: &Executor, stubs: &[Stub], runs: usize) -> Vec<(String, &'static str)> {
    let runs = stream::iter(0..runs).map(|number| one(&stubs[number % CALLERS], number));
    let expected = runs.buffer_unordered(AT_ONCE).collect().await;
    executor.expect_no_containers().await;
    expected
}

fn descriptors(executor: &Executor) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", executor.pid()))
        .unwrap()
        .count()
}

#[tokio::test]
async fn every_run_gets_its_own_result_and_records_and_nothing_builds_up() {
    let runs = std::env::var("SOAK_RUNS").map_or(SHORT_FORM, |count| count.parse().unwrap());
    let site = Site::new(OPEN);
    let executor = site.executor(
        "audit.file_size = '256KiB'
        [pool]
        min_ready = 1
        idle_timeout = '3s'
        reuse_idle_timeout = '3s'",
    );
    let mut stubs = Vec::new();
    for number in 0..CALLERS {
        stubs.push(executor.stub_as(&format!("caller-{number}")).await);
    }
    // The starting level is taken once each kind of run has loaded its code.
    let mut expected = round(&executor, &stubs, CYCLE).await;
    let level = || (descriptors(&executor), executor.memory_bytes("RssAnon"));
    let mut before = level();
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(50)).await;
        before = before.min(level());
    }

    let start = std::time::Instant::now();
    expected.extend(round(&executor, &stubs, runs).await);
    eventually("descriptors are back", async || level().0 <= before.0).await;
    let (after, time) = (level(), start.elapsed());
    println!("{runs} runs in {time:.0?}; descriptors and memory: {before:?}, then {after:?}");
    assert!(after.1 <= before.1 + MEMORY_SLACK);

    stop(executor.server).await;
    site.assert_verifies();
    let mut stories = HashMap::<_, Vec<_>>::new();
    for record in site.show(&[]) {
        if let Some(id) = record["id"].as_str() {
            let word = record.get("outcome").unwrap_or(&record["event"]);
            stories.entry(id.to_owned()).or_default().push(word.clone());
        }
    }
    assert_eq!(stories.len(), CYCLE + runs);
    for (id, outcome) in expected {
        assert_eq!(stories[&id], ["started", outcome], "{id}");
    }
}
