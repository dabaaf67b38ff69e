//! One cause, one item, and no caller hidden behind another.

use crate::*;

const HELPER: &str = "def compute(text):\n    return eval(text)\n";

fn guessing(count: usize) -> String {
    let call = |n| format!("def f{n}(shape):\n    return helper.compute(shape.load().name{n})\n");
    format!(
        "import helper\n{}",
        (0..count).map(call).collect::<String>()
    )
}

fn view(name: &str) -> String {
    format!(
        "import helper\nfrom flask import request\ndef {name}():\n    helper.compute(request.args['{name}'])\n"
    )
}

/// Where each way into a finding starts, its own first.
fn sources(finding: &Finding) -> Vec<&str> {
    let traces = finding.other_flows.iter().map(|it| &it.trace);
    let traces = [&finding.trace].into_iter().chain(traces);
    traces
        .map(|it| &*it[0].location.as_ref().unwrap().path)
        .collect()
}

#[tokio::test]
async fn a_helper_that_runs_what_it_is_given_is_reported_once() {
    let files = [
        ("helper.py", HELPER.to_owned()),
        ("shapes.py", guessing(30)),
    ];
    let response = Reviewer::start()
        .review_with("disable = ['quality.*']", &files)
        .await;
    assert_eq!(places(&response.findings), ["helper.py:2"]);
    assert!(summary(&response).passed);
}

#[tokio::test]
async fn each_caller_with_untrusted_data_is_listed_before_the_guesses() {
    let files = [
        ("helper.py", HELPER.to_owned()),
        ("a.py", guessing(3)),
        ("x.py", view("first")),
        ("y.py", view("second")),
    ];
    let response = Reviewer::start().review(&files).await;
    assert_eq!(places(&response.findings), ["helper.py:2"]);
    assert_eq!(sources(&response.findings[0])[..2], ["x.py", "y.py"]);
    assert!(!summary(&response).passed);
}

#[tokio::test]
async fn callers_past_the_listed_ones_are_counted() {
    let views: String = (0..1_005).map(|n| view(&format!("v{n}"))).collect();
    let files = [("helper.py", HELPER), ("views.py", &views)];
    let response = Reviewer::start()
        .review_with("disable = ['quality.*']", &files)
        .await;
    let finding = &response.findings[0];
    assert_eq!(
        (finding.other_flows.len(), finding.unlisted_flows),
        (1_000, 4)
    );
}

#[tokio::test]
async fn findings_from_one_source_line_or_of_one_secret_share_their_cause() {
    let code = format!(
        "{INJECTION}    os.system('dig ' + host)\n    os.system('ls ' + request.args['b'])\n"
    );
    let key = |seed| format!("KEY = '{}'\n", token(seed));
    let files = [
        ("a.py", code),
        ("b.py", key(1)),
        ("c.py", key(1)),
        ("d.py", key(2)),
    ];
    let findings = Reviewer::start().review(&files).await.findings;
    let leader = |it: &Finding| {
        findings
            .iter()
            .position(|other| other.fingerprint == it.cause)
    };
    let leaders: Vec<usize> = findings.iter().filter_map(leader).collect();
    assert_eq!(leaders, [0, 0, 2, 3, 3, 5]);
}
