//! Judge0's submissions, statuses, errors and information routes.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::*,
    http::{Answer, secret},
};

#[tokio::test]
async fn a_submission_is_acknowledged_polled_and_shown_with_the_fields_asked_for() {
    let Services { caller, .. } = &Services::start("");
    let source = "import sys\nprint(input()[::-1], sys.argv[1:])";
    let more = json!({ "stdin": "né\n", "command_line_arguments": "a 'b c' $d;" });
    let token = caller.submit(and(submission(PYTHON, source), more)).await;
    let shown = caller.poll(&token, 3).await;
    let keys: Vec<_> = shown.as_object().unwrap().keys().collect();
    assert_eq!(keys.len(), 8, "{keys:?}");
    let expected = json!({
        "stdout": "én ['a', 'b c', 'd']\n", "stderr": null, "compile_output": null, "message": null,
        "token": token, "status": { "id": 3, "description": "Accepted" },
    });
    assert_holds(&shown, expected);
    assert!(shown["time"].as_str().unwrap().parse::<f64>().is_ok());
    assert!(shown["memory"].as_u64().unwrap() > 0);

    let get = async |query| caller.get(&format!("/submissions/{token}/?{query}")).await;
    assert_eq!(
        get("fields=stdin,language,exit_code&base64_encoded=true").await,
        Answer(
            200,
            json!({ "stdin": base64("né\n"), "language": { "id": 71, "name": "Python (3.8.1)" }, "exit_code": 0 })
        )
    );
    let all = get("fields=*").await.with(200);
    assert_eq!(all.as_object().unwrap().len(), 35);
    assert_holds(
        &all,
        json!({ "cpu_extra_time": "1.0", "memory_limit": 128_000 }),
    );
    let time = regex::Regex::new(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$").unwrap();
    assert!(time.is_match(all["finished_at"].as_str().unwrap()));
    assert_eq!(
        get("fields=stdout,nope,neither").await,
        Answer(400, json!({ "error": "invalid fields: [nope, neither]" }))
    );
}

#[tokio::test]
async fn each_way_for_a_program_to_end_has_its_status() {
    let Services { caller, .. } = &Services::start("");
    let ends = |status: u32, more: Value| and(json!({ "status_id": status }), more);
    let none = || json!({});
    for (source, request, expected) in [
        (
            "echo 'a  '; echo",
            json!({ "expected_output": "a\r\n" }),
            ends(3, none()),
        ),
        (
            "echo ' a'",
            json!({ "expected_output": "a" }),
            ends(4, none()),
        ),
        (
            "true",
            json!({ "expected_output": "" }),
            ends(3, json!({ "stdout": null })),
        ),
        (
            "echo a; exit 3",
            json!({ "expected_output": "a" }),
            ends(
                11,
                json!({ "exit_code": 3, "message": "Exited with error status 3" }),
            ),
        ),
        (
            "sleep 100",
            json!({ "wall_time_limit": 1 }),
            ends(5, json!({ "message": "Time limit exceeded" })),
        ),
        (
            "while :; do :; done",
            json!({ "cpu_time_limit": "0.1", "cpu_extra_time": 0 }),
            ends(5, none()),
        ),
        (
            "kill -SEGV $$",
            none(),
            ends(7, json!({ "exit_signal": 11 })),
        ),
        ("yes é", json!({ "max_file_size": 1 }), ends(8, none())),
        ("kill -FPE $$", none(), ends(9, none())),
        ("kill -ABRT $$", none(), ends(10, none())),
        (
            "kill -TERM $$",
            none(),
            ends(12, json!({ "exit_signal": 15 })),
        ),
        (
            "exec tail /dev/zero",
            json!({ "memory_limit": 2048 }),
            ends(11, json!({ "exit_code": 137 })),
        ),
        (
            "echo a >&2",
            json!({ "redirect_stderr_to_stdout": true }),
            ends(3, json!({ "stdout": "a\n", "stderr": null })),
        ),
        (
            "[ ! -e mark ] && touch mark && echo new",
            json!({ "number_of_runs": 3 }),
            ends(3, json!({ "stdout": "new\n" })),
        ),
    ] {
        let shown = caller.judge(and(submission(BASH, source), request)).await;
        assert_holds(&shown, expected);
    }

    let failed = caller
        .judge(submission(C, "int main() { return x; }"))
        .await;
    assert_holds(&failed, ends(6, json!({ "time": null, "exit_code": null })));
    assert_says(&failed["compile_output"], "undeclared");
    let plain = caller.judge(submission(43, "just words")).await;
    assert_holds(&plain, ends(3, json!({ "stdout": "just words" })));
    let garbage = caller.judge(submission(44, "\u{7f}ELF\0")).await;
    assert_holds(&garbage, ends(11, json!({ "exit_code": 126 })));
    assert_says(&garbage["stderr"], "cannot execute binary file");
}

#[tokio::test]
async fn bytes_that_are_not_text_travel_only_in_base64() {
    let Services { caller, .. } = &Services::start("");
    let refusal = "some attributes for this submission cannot be converted to UTF-8, use base64_encoded=true query parameter";
    let waited = caller.judge(submission(BASH, r"printf '\377'")).await;
    assert_eq!(waited["error"], refusal);
    let path = format!("/submissions/{}", waited["token"].as_str().unwrap());
    assert_eq!(
        caller.get(&path).await,
        Answer(400, json!({ "error": refusal }))
    );

    // As Ruby's encoder breaks it.
    let source = format!("{}\n{}\n", base64("cat"), base64("; exit 1"));
    let request = json!({ "language_id": "46", "source_code": source, "stdin": base64([0, 255]) });
    let shown = caller.post("/submissions?base64_encoded=true&wait=true", &request);
    let expected = json!({ "stdout": "AP8=", "message": base64("Exited with error status 1") });
    assert_holds(&shown.await.with(201), expected);
}

#[tokio::test]
async fn stdin_is_a_file_so_a_fast_reader_gets_all_of_it() {
    let Services { caller, .. } = &Services::start("");
    let input = json!({ "stdin": "1".repeat(9_000_000), "memory_limit": 16_000 });
    for (language, source) in [
        (
            PYTHON,
            "import os; print(len(os.read(0, os.fstat(0).st_size)))",
        ),
        (
            C,
            "#include <stdio.h>\nint main() { fseek(stdin, 0, SEEK_END); printf(\"%ld\\n\", ftell(stdin)); }",
        ),
        (BASH, "wc -c </dev/stdin"),
    ] {
        let request = and(submission(language, source), input.clone());
        let shown = caller.post("/submissions?wait=true", &request).await;
        assert_holds(&shown.with(201), json!({ "stdout": "9000000\n" }));
    }
}

#[tokio::test]
async fn a_source_that_is_not_text_fails_in_the_stage_that_its_language_has() {
    let Services { caller, .. } = &Services::start("");
    for (language, status) in [(PYTHON, 11), (62, 6)] {
        let request = submission(language, &base64(b"\"caf\xe9\""));
        let shown = caller.post("/submissions?wait=true&base64_encoded=true", &request);
        assert_eq!(shown.await.with(201)["status"]["id"], status);
    }
}

#[tokio::test]
async fn a_batch_answers_for_each_of_its_submissions_in_order() {
    let Services { caller, .. } = &Services::start("");
    let batch = |items: Vec<Value>| json!({ "submissions": items });
    let (good, bad) = (|text| submission(BASH, text), submission(9999, "x"));
    let sent = batch(vec![good("echo 1"), bad.clone(), good("echo 2")]);
    let answers = caller.post("/submissions/batch", &sent).await.with(201);
    let unknown = json!({ "language_id": ["language with id 9999 doesn't exist"] });
    assert_eq!(answers[1], unknown);
    let [first, last] = [0, 2].map(|index| answers[index]["token"].as_str().unwrap());
    caller.poll(first, 3).await;
    caller.poll(last, 3).await;
    let path = format!("/submissions/batch?fields=stdout&tokens={last},nothing,{first}");
    let expected = batch(vec![
        json!({ "stdout": "2\n" }),
        Value::Null,
        json!({ "stdout": "1\n" }),
    ]);
    assert_eq!(caller.get(&path).await, Answer(200, expected));

    for (items, status, expected) in [
        (vec![bad], 422, json!([unknown])),
        (
            vec![],
            400,
            json!({ "error": "there should be at least one submission in a batch" }),
        ),
        (
            vec![good("true"); 21],
            400,
            json!({ "error": "number of submissions in a batch should be less than or equal to 20" }),
        ),
    ] {
        let answer = caller.post("/submissions/batch", &batch(items)).await;
        assert_eq!(answer, Answer(status, expected));
    }
}

#[tokio::test]
async fn a_bad_submission_gets_judge0s_words_and_is_not_stored() {
    let Services { caller, .. } = &Services::start("limits.request_bytes = '64KiB'");
    for (field, value, words) in [
        ("source_code", json!(""), "can't be blank"),
        ("source_code", json!(["x"]), "must be a string"),
        ("language_id", Value::Null, "can't be blank"),
        (
            "language_id",
            json!(4),
            "language with id 4 is archived and cannot be used anymore",
        ),
        (
            "language_id",
            json!(70),
            "language with id 70 doesn't exist",
        ),
        (
            "memory_limit",
            json!(512_001),
            "must be less than or equal to 512000",
        ),
        (
            "wall_time_limit",
            json!(0.5),
            "must be greater than or equal to 1",
        ),
        ("cpu_time_limit", json!("NaN"), "is not a number"),
        (
            "compiler_options",
            json!("-O2"),
            "setting compiler options is only allowed for compiled languages",
        ),
        (
            "command_line_arguments",
            json!("'a"),
            "has a quote that is not closed",
        ),
        (
            "command_line_arguments",
            json!("a".repeat(513)),
            "is too long (maximum is 512 characters)",
        ),
        (
            "callback_url",
            json!("http://127.0.0.1:1/"),
            "setting callback is not allowed",
        ),
        (
            "enable_network",
            json!(true),
            "enabling network is not allowed",
        ),
    ] {
        let request = and(submission(BASH, "true"), json!({ field: value }));
        let answer = caller.post("/submissions", &request).await;
        assert_eq!(answer, Answer(422, json!({ field: [words] })));
    }
    let send = |body: String| Answer::to(caller.request(Method::POST, "/submissions").body(body));
    assert_says(&send("{\"a\": ".into()).await.with(400)["error"], "JSON");
    assert_says(&send("[".repeat(9000)).await.with(400)["error"], "JSON");
    assert_says(
        &send(" ".repeat(100_000)).await.with(413)["error"],
        "64 KiB",
    );
    let counted = caller.get("/statistics").await.with(200);
    assert_eq!(counted["submissions"]["total"], 0);
    for path in ["/submissions/%00", "/submissions/'%20OR%201=1", "/nowhere"] {
        assert_eq!(
            caller.get(path).await,
            Answer(404, json!({ "error": "Not Found" }))
        );
    }
}

#[tokio::test]
async fn a_web_form_is_a_submission_too() {
    let Services { caller, .. } = &Services::start("");
    let form = caller
        .request(Method::POST, "/submissions?wait=true")
        .header("content-type", "application/x-www-form-urlencoded")
        .body("language_id=46&source_code=echo+%C3%A9&cpu_time_limit=&compiler_options=");
    assert_eq!(Answer::to(form).await.with(201)["stdout"], "é\n");
}

#[tokio::test]
async fn listing_and_deleting_need_the_admin_secret() {
    let Services { caller, http, .. } = &Services::start("judge0.enable_submission_delete = true");
    let mut tokens = Vec::new();
    for source in ["echo 1", "echo 2", "echo 3"] {
        tokens.push(caller.judge(submission(BASH, source)).await["token"].clone());
    }
    http.caller_as("trainer")
        .judge(submission(BASH, "echo 4"))
        .await;
    let as_admin = |method, path: &str| {
        Answer::to(
            caller
                .request(method, path)
                .header("X-Auth-User", secret("admin")),
        )
    };
    let page = as_admin(Method::GET, "/submissions?per_page=2&fields=stdout").await;
    let expected = json!({
        "submissions": [{ "stdout": "3\n" }, { "stdout": "2\n" }],
        "meta": { "current_page": 1, "next_page": 2, "prev_page": null, "total_pages": 2, "total_count": 3 },
    });
    assert_eq!(page, Answer(200, expected));

    let path = format!("/submissions/{}", tokens[0].as_str().unwrap());
    for (method, path) in [
        (Method::GET, "/submissions"),
        (Method::DELETE, &path),
        (Method::POST, "/authorize"),
    ] {
        assert_eq!(
            Answer::to(caller.request(method, path)).await,
            Answer(403, json!(""))
        );
    }
    assert_eq!(
        as_admin(Method::DELETE, &path).await.with(200)["stdout"],
        base64("1\n")
    );
    caller.get(&path).await.with(404);
}

#[tokio::test]
async fn the_information_routes_describe_both_of_judge0s_servers() {
    let Services { caller, .. } = &Services::start("");
    let get = async |path| caller.get(path).await.with(200);
    assert_eq!(get("/about").await["version"], "1.13.1");
    assert_eq!(get("/extra/about").await["version"], "1.13.1-extra");
    assert_eq!(get("/version").await, "1.13.1");
    let statuses = get("/statuses").await;
    assert_eq!(
        statuses[13],
        json!({ "id": 14, "description": "Exec Format Error" })
    );
    let languages = get("/languages").await;
    assert_eq!(languages[0], json!({ "id": 46, "name": "Bash (5.0.0)" }));
    assert_eq!(get("/languages/all").await[0]["is_archived"], false);
    assert_holds(
        &get("/languages/71").await,
        json!({ "source_file": "script.py", "compile_cmd": null }),
    );
    assert_says(&get("/extra/languages/10").await["name"], "Python for ML");
    caller.get("/languages/10").await.with(404);
    let expected = json!({ "max_wall_time_limit": 300.0, "max_memory_limit": 512_000, "enable_callbacks": false });
    assert_holds(&get("/config_info").await, expected);
    assert_holds(
        &get("/workers").await[0],
        json!({ "size": 0, "working": 0, "failed": 0 }),
    );
    assert!(get("/system_info").await["CPU(s)"].is_string());
    caller.post("/authenticate", &json!({})).await.with(200);
}
