//! Compiled languages, always with source that no cache has seen.

use std::time::{Duration, Instant, SystemTime};

use glovebox_client::pb::{self, execute_batch_response::Event};

use crate::{
    executor::{With, program},
    service::{Service, request},
    table::{self, Samples},
    unconfined::{Case, IN_CONTAINER, Unconfined},
};

const ROUNDS: u32 = 7;
const PROGRAMS: [(&str, &str); 6] = [
    ("c", "#include <stdio.h>\nint main() { puts(\"1\"); }"),
    (
        "cpp",
        "#include <iostream>\nint main() { std::cout << \"1\\n\"; }",
    ),
    (
        "go",
        "package main\nimport \"fmt\"\nfunc main() { fmt.Println(1) }",
    ),
    ("rust", "fn main() { println!(\"1\"); }"),
    (
        "java",
        "class Main { public static void main(String[] a) { System.out.println(1); } }",
    ),
    ("typescript", "const one: number = 1; console.log(one)"),
];
const SUM: &str = "#include <bits/stdc++.h>\n\
                   int main() { long a, b; std::cin >> a >> b; std::cout << a + b << '\\n'; }";

pub async fn hello_world() {
    for (language, code) in PROGRAMS {
        let mut unconfined = Unconfined::open(language);
        let mut container = Unconfined::in_container(language);
        let service = Service::start(language).await;
        unconfined.time(&unseen(code));
        container.time(&unseen(code));
        service.time(request(language, &unseen(code))).await;
        service
            .time(request(language, &unseen(code)).in_cell())
            .await;
        let [mut ours, mut in_cells, mut plain, mut contained]: [Samples; 4] = Default::default();
        for _ in 0..ROUNDS {
            service.settle().await;
            in_cells.add(
                service
                    .time(request(language, &unseen(code)).in_cell())
                    .await,
            );
            service.settle().await;
            plain.add(unconfined.time(&unseen(code)));
            contained.add(container.time(&unseen(code)));
            ours.add(service.time(request(language, &unseen(code))).await);
        }
        let case = format!("Hello world, `{language}`, in cells");
        table::times(&case, &in_cells, "No sandbox", &plain);
        table::times("The same in new containers", &ours, "No sandbox", &plain);
        table::times("The same", &ours, IN_CONTAINER, &contained);
    }
}

pub async fn batch() {
    let cases: Vec<Case> = (0..100)
        .map(|n| (format!("{n} {n}\n"), format!("{}\n", 2 * n)))
        .collect();
    let mut unconfined = Unconfined::open("cpp");
    let mut container = Unconfined::in_container("cpp");
    let service = Service::start("cpp").await;
    unconfined.time_cases(SUM, cases.clone());
    container.time_cases(SUM, cases.clone());
    judge(&service, &cases, pb::Isolation::Container).await;
    judge(&service, &cases, pb::Isolation::Cell).await;
    let [mut ours, mut in_cells, mut plain, mut contained]: [Samples; 4] = Default::default();
    for _ in 0..ROUNDS {
        service.settle().await;
        plain.add(unconfined.time_cases(&unseen(SUM), cases.clone()));
        contained.add(container.time_cases(&unseen(SUM), cases.clone()));
        in_cells.add(judge(&service, &cases, pb::Isolation::Cell).await);
        ours.add(judge(&service, &cases, pb::Isolation::Container).await);
    }
    table::times(
        "C++, 100 cases in a batch, in cells",
        &in_cells,
        "No sandbox",
        &plain,
    );
    table::times("The same in a wiped container", &ours, "No sandbox", &plain);
    table::times("The same", &ours, IN_CONTAINER, &contained);
}

async fn judge(service: &Service, cases: &[Case], isolation: pb::Isolation) -> Duration {
    let start = Instant::now();
    let case = |(input, answer): &Case| pb::Case {
        stdin: input.clone().into(),
        expected_stdout: Some(answer.clone().into()),
        ..Default::default()
    };
    let request = pb::ExecuteBatchRequest {
        program: Some(program("cpp", &unseen(SUM))),
        cases: cases.iter().map(case).collect(),
        isolation: isolation.into(),
        ..Default::default()
    };
    let response = service.stub.clone().execute_batch(request).await;
    let (mut events, mut passed) = (response.unwrap().into_inner(), 0);
    while let Some(response) = events.message().await.unwrap() {
        if let Some(Event::Result(total)) = response.event {
            passed = total.passed as usize;
        }
    }
    assert_eq!(passed, cases.len());
    start.elapsed()
}

fn unseen(code: &str) -> String {
    format!("{code}\n// {:?}\n", SystemTime::now())
}
