//! HumanEval through SandboxFusion's `run_code`, as a trainer sends it.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{
    fidelity::right_and_wrong,
    http::{Caller, Http},
    service::Service,
    table,
    unconfined::Unconfined,
};

const LANGUAGE: &str = "python-full";
const AT_ONCE: u32 = 64;
/// Plain processes may do better without a crowd, so they get the better of the two.
const FEW_AT_ONCE: u32 = 4;
const ROUNDS: u32 = 7;

/// `file` has one problem on each line.
pub async fn compare(file: &str) {
    let text = std::fs::read_to_string(file).unwrap();
    let problems = text.lines().map(|line| serde_json::from_str(line).unwrap());
    let (right, wrong): (Vec<_>, Vec<_>) = problems.map(|it| right_and_wrong(&it).into()).unzip();
    let (count, mut unconfined) = (right.len(), Unconfined::open(LANGUAGE));
    let service = Service::start("python").await;
    let http = Http::start(&service.executor, "");
    let caller = http.caller();

    let (mut fewest_passed, first) = send(&caller, &right).await;
    let (wrongly_passed, _) = send(&caller, &wrong).await;
    let (mut ours, mut crowd, mut few) = (Duration::ZERO, Duration::ZERO, Duration::ZERO);
    for _ in 0..ROUNDS {
        service.settle().await;
        let (passed, time) = send(&caller, &right).await;
        (fewest_passed, ours) = (fewest_passed.min(passed), ours + time);
        service.settle().await;
        crowd += unconfined.time_programs(&right, AT_ONCE);
        few += unconfined.time_programs(&right, FEW_AT_ONCE);
    }

    let rate = |time: Duration| f64::from(ROUNDS) * count as f64 / time.as_secs_f64();
    let peer = rate(crowd.min(few));
    table::print_head();
    table::alone(
        "Solutions that pass, in the worst round",
        format!("{fewest_passed} of {count}"),
    );
    table::alone(
        "Empty solutions that pass",
        format!("{wrongly_passed} of {count}"),
    );
    table::rates("64 at once", "runs/s", rate(ours), "No sandbox", peer);
    table::rates(
        "The first round",
        "runs/s",
        rate(first * ROUNDS),
        "No sandbox",
        peer,
    );
}

/// Gives how many passed.
async fn send(caller: &Caller, programs: &[String]) -> (usize, Duration) {
    let passes = async |code: &String| {
        // What verl sends.
        let request = json!({
            "compile_timeout": 10, "run_timeout": 10, "code": code, "stdin": null, "memory_limit_MB": 1024,
            "language": "python", "files": {}, "fetch_files": [],
        });
        let answer = caller.post("/run_code", &request).await.with(200);
        answer["status"] == "Success" && answer["run_result"]["stdout"] == "passed\n"
    };
    let start = Instant::now();
    let results = stream::iter(programs)
        .map(passes)
        .buffer_unordered(AT_ONCE as usize);
    let passed = results
        .filter(|passed| std::future::ready(*passed))
        .count()
        .await;
    (passed, start.elapsed())
}
