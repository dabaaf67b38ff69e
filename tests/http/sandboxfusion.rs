//! SandboxFusion's routes, and what a trainer gets under overload.

use futures_util::future::join_all;
use serde_json::json;

use crate::{
    executor::Executor,
    harness::*,
    http::{Answer, Http, Installation},
    support::{Pki, eventually, ports::free_port},
};

#[tokio::test]
async fn a_run_has_its_input_and_files_and_gives_files_back() {
    let Services { caller, .. } = &Services::start("");
    assert_eq!(caller.get("/v1/ping").await, Answer(200, json!("pong")));
    let code = "import sys\nopen('out[1].bin', 'w').write(open('in/a').read() + sys.stdin.read())";
    let more = json!({
        "stdin": "no newline", "memory_limit_MB": 1024, "files": { "in/a": base64("a: "), "skipped": null },
        "fetch_files": ["out[1].bin", "/work/in/a", "missing", "*"],
    });
    let answer = caller.run_code("python", code, more).await;
    let run = json!({ "status": "Finished", "return_code": 0, "stdout": "", "stderr": "" });
    let expected =
        json!({ "status": "Success", "message": "", "compile_result": null, "run_result": run });
    assert_holds(&answer, expected);
    let content = base64("a: no newline");
    assert_eq!(
        answer["files"],
        json!({ "out[1].bin": content, "/work/in/a": base64("a: ") })
    );
}

#[tokio::test]
async fn each_way_for_a_run_to_fail_has_its_result() {
    let Services { caller, .. } = &Services::start("");
    for (code, request, expected) in [
        (
            "exit 3",
            json!({}),
            json!({ "status": "Finished", "return_code": 3 }),
        ),
        (
            "kill -SEGV $$",
            json!({}),
            json!({ "status": "Finished", "return_code": -11 }),
        ),
        (
            "sleep 100",
            json!({ "run_timeout": 0.2 }),
            json!({ "status": "TimeLimitExceeded", "return_code": null }),
        ),
        (
            "exec tail /dev/zero",
            json!({ "memory_limit_MB": 1 }),
            json!({ "return_code": -9 }),
        ),
    ] {
        let answer = caller.run_code("bash", code, request).await;
        assert_holds(
            &answer,
            json!({ "status": "Failed", "message": "", "run_result": expected }),
        );
    }
    let failed = caller.run_code("cpp", "int main() { x; }", json!({})).await;
    assert_holds(
        &failed,
        json!({ "status": "Failed", "compile_result": { "return_code": 1 }, "run_result": null }),
    );
    let code = "public class Main { public static void main(String[] a) { assert 1 > 2; } }";
    let asserted = caller.run_code("java", code, json!({})).await;
    assert_says(&asserted["run_result"]["stderr"], "AssertionError");
}

#[tokio::test]
async fn a_bad_request_gets_fastapis_shape() {
    let Services { caller, .. } = &Services::start("");
    for (field, value, kind) in [
        ("code", json!(null), "missing"),
        ("code", json!(1), "string_type"),
        ("language", json!("cuda"), "literal_error"),
        ("run_timeout", json!("soon"), "float_parsing"),
        ("files", json!({ "a": "*" }), "value_error"),
        ("files", json!({ "/etc/a": "" }), "value_error"),
        ("fetch_files", json!(["../a"]), "value_error"),
    ] {
        let request = and(code_to_run("python", "1"), json!({ field: value }));
        let answer = caller.post("/run_code", &request).await.with(422);
        assert_holds(
            &answer["detail"][0],
            json!({ "loc": ["body", field], "type": kind }),
        );
    }
}

#[tokio::test]
async fn a_notebooks_cells_share_their_state_and_each_has_its_own_results() {
    let Services { caller, .. } = &Services::start("");
    let cells = [
        "x = 20\nprint('out')\n!echo shell >&2",
        "1 / 0",
        "x + 22",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);\nopen('made', 'w').write('it');",
    ];
    let request = json!({ "cells": cells, "total_timeout": 80, "fetch_files": ["made"] });
    let answer = caller.post("/run_jupyter", &request).await.with(200);
    assert_holds(
        &answer,
        json!({ "status": "Success", "files": { "made": base64("it") } }),
    );
    let cells = &answer["cells"];
    assert_eq!(
        cells[0],
        json!({ "stdout": "out\n", "stderr": "shell\n", "display": [], "error": [] })
    );
    assert_eq!(cells[1]["error"][0]["ename"], "ZeroDivisionError");
    assert_holds(
        &cells[2],
        json!({ "stdout": "", "display": [{ "text/plain": "42" }] }),
    );
    assert_says(&cells[3]["display"][0]["image/png"], "iVBOR");

    let request =
        json!({ "cells": ["while True: pass", "1"], "cell_timeout": 0.2, "total_timeout": 80 });
    let late = caller.post("/run_jupyter", &request).await.with(200);
    assert_holds(
        &late,
        json!({ "status": "Failed", "driver": { "status": "TimeLimitExceeded" } }),
    );
    assert_eq!(late["cells"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_crowd_queues_for_its_tokens_concurrency_and_rate_and_every_answer_is_right() {
    let config =
        "tokens.grader.concurrency = 2\ntokens.grader.rate = '50/s'\ntokens.grader.burst = 1";
    let Services { caller, .. } = &Services::start(config);
    let case = async |number: u32| {
        let stdin = json!({ "stdin": number.to_string() });
        let answer = caller.run_code("bash", "echo $(($(cat) * 2))", stdin).await;
        assert_eq!(answer["run_result"]["stdout"], format!("{}\n", number * 2));
    };
    join_all((0..100).map(case)).await;
}

#[tokio::test]
async fn a_run_that_gets_no_turn_is_answered_with_each_apis_status_for_trying_again() {
    let config =
        "tokens.grader.concurrency = 1\nlimits.queue_timeout = '300ms'\njudge0.max_queue_size = 1";
    let Services { caller, .. } = &Services::start(config);
    let token = caller.submit(submission(BASH, "sleep 300")).await;
    caller.poll(&token, 2).await;
    let queued = caller.post("/run_code", &code_to_run("bash", "true")).await;
    assert_says(
        &queued.with(504)["detail"],
        "did not get its turn within 0.3 s",
    );
    let queued = caller
        .post("/api/v2/execute", &execution("bash", "true"))
        .await;
    assert_says(&queued.with(429)["message"], "did not get its turn");
    let refused = caller.post("/submissions", &submission(BASH, "true")).await;
    assert_eq!(refused, Answer(503, json!({ "error": "queue is full" })));
}

/// A slow compiler stands for a machine so busy that a run outlasts its timeouts.
#[tokio::test]
async fn a_run_that_outlasts_both_timeouts_is_stopped_and_says_why() {
    let executor = Executor::start("languages.bash.compile = ['sleep', '100']");
    let http = Http::start(&executor, "");
    let request =
        json!({ "language": "bash", "code": "true", "compile_timeout": 0, "run_timeout": 0.1 });
    let mut answer = Answer(504, json!(null));
    eventually("it gets its turn", async || {
        answer = http.caller().post("/run_code", &request).await;
        answer.0 != 504
    })
    .await;
    let run = &answer.with(200)["run_result"];
    assert_eq!(run["status"], "TimeLimitExceeded");
    assert_says(&run["stderr"], "waiting for a core");
}

#[tokio::test]
async fn an_executor_that_is_away_gives_504_too() {
    let nowhere = format!("localhost:{}", free_port());
    let http =
        Installation::before(&nowhere, Pki::new().into()).start("limits.queue_timeout = '1s'");
    http.caller()
        .post("/run_code", &code_to_run("bash", "true"))
        .await
        .with(504);
}
