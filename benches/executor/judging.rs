//! Judging: how steady a verdict is near the time limit, an interactor's round trip, and large test data.

use std::{
    io::Read,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use glovebox_client::{
    Judging, TestDataSet,
    pb::{self, execute_batch_response::Event},
};

use crate::{
    executor::{MIB, Stub, patient, program, run, seconds},
    service::{Service, request},
    support::succeed,
    table::{self, Samples},
};

const TRIALS: usize = 50;
/// Other callers' programs that keep the executor busy.
const NEIGHBOURS: usize = 6;
/// It does as much work as its input says. It never looks at a clock.
const WORK: &str = r#"#include <stdio.h>
static unsigned table[1 << 16];
int main() {
    unsigned long steps, x = 1;
    scanf("%lu", &steps);
    while (steps--) { x = x * 6364136223846793005ul + 1; table[x >> 48] += x; }
    return table[7] == 7;
}"#;
const ROUND_TRIPS: u32 = 20_000;
const ASKS: &str = r#"#include <stdio.h>
int main(int count, char **args) {
    int left, got;
    fscanf(fopen(args[1], "r"), "%d", &left);
    for (; left; left--) { printf("%d\n", left); fflush(stdout); scanf("%d", &got); }
    return 42;
}"#;
const ANSWERS: &str = r#"#include <stdio.h>
int main() { int n; while (scanf("%d", &n) == 1) { printf("%d\n", n); fflush(stdout); } }"#;
const FILES: u8 = 16;
const FILE_BYTES: u64 = 64 * MIB;

pub async fn near_the_limit() {
    let service = Service::start("c").await;
    let with_steps = |steps: f64, count| {
        let case = pb::Case {
            stdin: format!("{steps:.0}").into(),
            ..Default::default()
        };
        batch("c", WORK, vec![case; count])
    };
    let idle = judge(&service.stub, with_steps(1e9, 5), Arc::default()).await;
    let steps_a_second = 1e9 / cpu_times(&idle).median();

    let neighbour = async |number| {
        let code = ["while True: pass", "while True: b'x' * (64 << 20)"][number % 2];
        loop {
            run(&mut service.stub.clone(), request("python", code))
                .await
                .unwrap();
        }
    };
    let measure = async |(isolation, name): (pb::Isolation, &str)| {
        for (factor, verdict) in [(0.8, pb::Verdict::Accepted), (1.25, pb::Verdict::TimeLimit)] {
            let mut request = with_steps(steps_a_second * factor, TRIALS);
            request.set_isolation(isolation);
            request.time_limit = seconds(1.0);
            request.limits = Some(pb::Limits {
                wall_time: seconds(3.0),
                ..Default::default()
            });
            let cases = judge(&service.stub, request, Arc::default()).await;
            let right = cases
                .iter()
                .filter(|case| case.verdict() == verdict)
                .count();
            let times = cpu_times(&cases).0;
            let (least, most) = (times.iter().min().unwrap(), times.iter().max().unwrap());
            table::alone(
                &format!(
                    "Work of {factor} times a limit of 1 s, beside {NEIGHBOURS} busy programs, {name}"
                ),
                format!("{right} of {TRIALS} {verdict:?}, {least:.2?} to {most:.2?} of CPU"),
            );
        }
    };
    let both = [
        (pb::Isolation::Container, "in containers"),
        (pb::Isolation::Cell, "in cells"),
    ];
    tokio::select! {
        _ = join_all((0..NEIGHBOURS).map(neighbour)) => unreachable!(),
        _ = join_all(both.map(measure)) => {}
    }
}

pub async fn round_trips() {
    let service = Service::start("c").await;
    let dialogue = async |count: u32| {
        let case = pb::Case {
            stdin: count.to_string().into(),
            ..Default::default()
        };
        let mut request = batch("c", ANSWERS, vec![case]);
        request.interactor = Some(program("c", ASKS));
        request.set_checker_convention(pb::CheckerConvention::Kattis);
        let start = Instant::now();
        assert!(judge(&service.stub, request, Arc::default()).await[0].passed);
        start.elapsed()
    };
    dialogue(1).await;
    let [mut ours, mut plain]: [Samples; 2] = Default::default();
    for _ in 0..5 {
        service.settle().await;
        plain.add(over_pipes());
        ours.add(dialogue(ROUND_TRIPS).await);
    }
    table::times(
        &format!("{ROUND_TRIPS} round trips with an interactor"),
        &ours,
        "Two pipes",
        &plain,
    );
}

pub async fn large_data() {
    let service = Service::start("bash").await;
    let mut data = TestDataSet::default();
    let case = |byte| pb::Case {
        stdin_data: data
            .add(move || Ok(std::io::repeat(byte).take(FILE_BYTES)))
            .ok(),
        expected_stdout: Some(FILE_BYTES.to_string().into()),
        ..Default::default()
    };
    let request = batch("bash", "cat | wc -c", (0..FILES).map(case).collect());
    let data = Arc::new(data);
    for which in ["first", "second"] {
        let start = Instant::now();
        let cases = judge(&service.stub, request.clone(), data.clone()).await;
        let time = start.elapsed();
        assert!(cases.len() == usize::from(FILES) && cases.iter().all(|case| case.passed));
        let peak = service.executor.memory_bytes("VmHWM") / MIB;
        table::alone(
            &format!("1 GiB of test data, for the {which} submission"),
            format!("{time:.1?}, with {peak} MiB in the executor"),
        );
    }
}

/// The same two programs, compiled here, with nothing between them.
fn over_pipes() -> Duration {
    let dir = tempfile::TempDir::new().unwrap();
    let path = |name: &str| dir.path().join(name);
    std::fs::write(path("input"), ROUND_TRIPS.to_string()).unwrap();
    for (name, code) in [("asks", ASKS), ("answers", ANSWERS)] {
        std::fs::write(path("main.c"), code).unwrap();
        succeed(
            Command::new("cc")
                .args(["-O2", "-o"])
                .args([path(name), path("main.c")]),
        );
    }
    let start = Instant::now();
    let mut answers = Command::new(path("answers"));
    let mut answers = answers
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let asked = Command::new(path("asks"))
        .arg(path("input"))
        .stdin(answers.stdout.take().unwrap())
        .stdout(answers.stdin.take().unwrap())
        .status();
    assert_eq!(asked.unwrap().code(), Some(42));
    answers.wait().unwrap();
    start.elapsed()
}

fn batch(language: &str, code: &str, cases: Vec<pb::Case>) -> pb::ExecuteBatchRequest {
    pb::ExecuteBatchRequest {
        program: Some(program(language, code)),
        cases,
        limits: Some(patient()),
        ..Default::default()
    }
}

async fn judge(
    stub: &Stub,
    request: pb::ExecuteBatchRequest,
    data: Arc<TestDataSet>,
) -> Vec<pb::CaseResult> {
    let mut responses = Judging::start(&mut stub.clone(), request, data)
        .await
        .unwrap();
    let mut cases = Vec::new();
    while let Some(response) = responses.message().await.unwrap() {
        if let Some(Event::CaseResult(case)) = response.event {
            cases.push(case);
        }
    }
    cases
}

fn cpu_times(cases: &[pb::CaseResult]) -> Samples {
    let time = |case: &pb::CaseResult| case.result.as_ref()?.usage?.cpu_time?.try_into().ok();
    Samples(cases.iter().map(|case| time(case).unwrap()).collect())
}
