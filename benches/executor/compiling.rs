//! Compiled languages, always with source that no cache has seen.

use std::time::{Instant, SystemTime};

use glovebox_client::pb::{self, execute_batch_response::Event};

use crate::{
    executor::program,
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
        let [mut ours, mut plain, mut contained]: [Samples; 3] = Default::default();
        for _ in 0..ROUNDS {
            service.settle().await;
            plain.add(unconfined.time(&unseen(code)));
            contained.add(container.time(&unseen(code)));
            ours.add(service.time(request(language, &unseen(code))).await);
        }
        let case = format!("Hello world, `{language}`");
        table::times(&case, &ours, "No sandbox", &plain);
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
    judge(&service, &cases).await;
    let [mut ours, mut plain, mut contained]: [Samples; 3] = Default::default();
    for _ in 0..ROUNDS {
        service.settle().await;
        plain.add(unconfined.time_cases(&unseen(SUM), cases.clone()));
        contained.add(container.time_cases(&unseen(SUM), cases.clone()));
        let start = Instant::now();
        judge(&service, &cases).await;
        ours.add(start.elapsed());
    }
    table::times("C++, 100 cases in a batch", &ours, "No sandbox", &plain);
    table::times("The same", &ours, IN_CONTAINER, &contained);
}

async fn judge(service: &Service, cases: &[Case]) {
    let case = |(input, answer): &Case| pb::Case {
        stdin: input.clone().into(),
        expected_stdout: Some(answer.clone().into()),
        ..Default::default()
    };
    let request = pb::ExecuteBatchRequest {
        program: Some(program("cpp", &unseen(SUM))),
        cases: cases.iter().map(case).collect(),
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
}

fn unseen(code: &str) -> String {
    format!("{code}\n// {:?}\n", SystemTime::now())
}
