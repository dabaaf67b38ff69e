//! Tokens, what each may do, and how the service is reached.

use std::{fs, io::Write, net::TcpStream};

use reqwest::Method;
use serde_json::json;

use crate::{
    harness::*,
    http::{Answer, Caller, Http, Installation, TOKENS, client, secret},
    site::Site,
    support::{Pki, eventually, ports::free_port},
};

#[tokio::test]
async fn a_token_is_needed_may_come_as_any_client_sends_it_and_is_never_logged() {
    let config = "server.token_header = 'X-Key'\ntelemetry.log_level = 'trace'";
    let Services { http, caller, .. } = &Services::start(config);
    let (stranger, token) = (http.without_token(), secret("grader"));
    assert_eq!(stranger.get("/about").await, Answer(401, json!("")));
    let required = "a token is required";
    assert_eq!(
        stranger.get("/api/v2/runtimes").await,
        Answer(401, json!({ "message": required }))
    );
    assert_eq!(
        stranger.get("/v1/ping").await,
        Answer(401, json!({ "detail": required }))
    );

    let wrong = token[1..].to_owned();
    for (token, status) in [(&token, 200), (&wrong, 401)] {
        for (name, value) in [
            ("X-Auth-Token", token.clone()),
            ("X-RapidAPI-Key", token.clone()),
            ("X-Key", token.clone()),
            ("Authorization", token.clone()),
            ("Authorization", format!("Bearer {token}")),
        ] {
            Answer::to(stranger.request(Method::GET, "/about").header(name, value))
                .await
                .with(status);
        }
        for path in [
            format!("/about?X-Auth-Token={token}"),
            format!("/t/{token}//about/"),
        ] {
            stranger.get(&path).await.with(status);
        }
    }
    caller.judge(submission(BASH, "true")).await;
    caller.get("/nothing").await.with(404);
    let log = http.installation.log();
    assert!(log.contains("answered") && !log.contains(&wrong), "{log}");
}

#[tokio::test]
async fn access_without_a_token_is_an_account_that_a_wrong_token_does_not_reach() {
    let Services { http, .. } = &Services::start("anonymous.languages = ['bash']");
    let stranger = http.without_token();
    assert_eq!(
        stranger.judge(submission(BASH, "echo 1")).await["stdout"],
        "1\n"
    );
    stranger.get("/t/wrong/about").await.with(401);
}

#[tokio::test]
async fn each_token_has_its_own_languages_and_rate() {
    let config = "tokens.trainer.languages = ['bash']\ntokens.trainer.rate = '1/h'\nlimits.queue_timeout = '1s'";
    let Services { http, caller, .. } = &Services::start(config);
    let limited = http.caller_as("trainer");
    let refused = limited
        .post("/submissions", &submission(PYTHON, "1"))
        .await
        .with(422);
    assert_says(&refused["language_id"][0], "not allowed for this token");
    limited
        .post("/api/v2/execute", &execution("python", "1"))
        .await
        .with(400);
    limited
        .post("/run_code", &code_to_run("python", "1"))
        .await
        .with(422);
    limited
        .post("/run_jupyter", &json!({ "cells": [] }))
        .await
        .with(422);
    assert_eq!(
        limited
            .get("/api/v2/runtimes")
            .await
            .with(200)
            .as_array()
            .unwrap()
            .len(),
        1
    );

    limited.submit(submission(BASH, "true")).await;
    for (path, request, status, key) in [
        ("/submissions", submission(BASH, "true"), 429, "error"),
        ("/api/v2/execute", execution("bash", "true"), 429, "message"),
        ("/run_code", code_to_run("bash", "true"), 504, "detail"),
    ] {
        assert_says(
            &limited.post(path, &request).await.with(status)[key],
            "try again in",
        );
    }
    assert_eq!(
        caller.judge(submission(PYTHON, "print(1)")).await["stdout"],
        "1\n"
    );
}

#[tokio::test]
async fn an_answer_counts_against_its_tokens_memory_until_it_is_read() {
    let config = "limits.request_memory = '64MiB'\nlimits.output = '32MiB'";
    let Services { http, caller, .. } = &Services::start(config);
    // Piston's answer holds the output twice, which makes 40 MB.
    let request = execution("bash", "head -c 20000000 /dev/zero | tr '\\0' a");
    let send = async |caller: &Caller| {
        let response = caller
            .request(Method::POST, "/api/v2/execute")
            .json(&request);
        response.send().await.unwrap()
    };
    let unread = send(caller).await;
    assert_eq!(send(caller).await.status(), 429);
    assert_eq!(send(&http.caller_as("trainer")).await.status(), 200);
    assert!(unread.bytes().await.unwrap().len() > 40_000_000);
    assert_eq!(send(caller).await.status(), 200);
}

#[tokio::test]
async fn a_body_in_chunks_keeps_only_the_memory_that_it_took() {
    let Services {
        http,
        caller,
        executor,
    } = &Services::start("limits.request_memory = '33MiB'");
    let body = code_to_run("bash", "sleep 300").to_string();
    let mut socket = TcpStream::connect(&http.address).unwrap();
    let head = format!(
        "POST /t/{}/run_code HTTP/1.1\r\nTransfer-Encoding: chunked",
        secret("grader")
    );
    write!(
        socket,
        "{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
        body.len()
    )
    .unwrap();
    eventually("it runs", async || !executor.containers().is_empty()).await;
    let large = json!({ "stdin": " ".repeat(2 << 20) });
    assert_eq!(
        caller.run_code("bash", "true", large).await["status"],
        "Success"
    );
}

#[tokio::test]
async fn tokens_share_neither_submissions_nor_containers() {
    let Services { http, executor, .. } = &Services::start("");
    let [grader, trainer] = TOKENS.map(|name| http.caller_as(name));
    let token = grader.judge(submission(BASH, "echo mine")).await["token"].clone();
    let token = token.as_str().unwrap();
    trainer
        .get(&format!("/submissions/{token}"))
        .await
        .with(404);
    let batch = trainer
        .get(&format!("/submissions/batch?tokens={token}"))
        .await;
    assert_eq!(batch, Answer(200, json!({ "submissions": [null] })));

    // The first token's container is idle now, and only the first token's next run takes it.
    let first = executor.containers();
    assert_eq!(first.len(), 1);
    grader.judge(submission(BASH, "true")).await;
    assert_eq!(executor.containers(), first);
    trainer.judge(submission(BASH, "true")).await;
    assert_eq!(executor.containers().len(), 2);
}

#[tokio::test]
async fn the_audit_trail_names_the_token_and_the_run_is_in_a_cell() {
    let site = Site::new("'~client' = { rpcs = ['Execute', 'Interact'], languages = ['*'] }");
    let executor = site.executor("");
    let http = Http::start(&executor, PATIENT);
    let shown = http.caller().judge(submission(BASH, "true")).await;
    http.caller_as("trainer")
        .run_code("bash", "true", json!({}))
        .await;
    let mut records = site.show(&[]);
    assert!(
        TOKENS
            .iter()
            .all(|name| !json!(records).to_string().contains(&secret(name)))
    );
    records.retain(|record| record["event"] == "started");
    let labels = json!({ "api": "judge0", "token": "grader", "submission": shown["token"] });
    assert_holds(
        &records[0],
        json!({ "labels": labels, "isolation": "cell" }),
    );
    assert_eq!(
        records[1]["labels"],
        json!({ "api": "sandboxfusion", "token": "trainer" })
    );
}

#[tokio::test]
async fn only_a_listed_origin_is_served() {
    let page = "https://ide.example.com";
    for (config, origin, is_served) in [
        ("", page, false),
        (
            "server.cors_origins = ['https://IDE.example.com:443/']",
            page,
            true,
        ),
        (
            "server.cors_origins = ['https://ide.example.com']",
            "http://ide.example.com",
            false,
        ),
        ("server.cors_origins = ['*']", page, true),
    ] {
        let http = without_executor().start(config);
        let request = http
            .caller()
            .request(Method::GET, "/about")
            .header("Origin", origin);
        let response = request.send().await.unwrap();
        assert_eq!(
            response.status(),
            if is_served { 200 } else { 403 },
            "{config}"
        );
        assert_eq!(
            response
                .headers()
                .contains_key("access-control-allow-origin"),
            is_served
        );
    }
}

#[tokio::test]
async fn it_can_serve_over_tls() {
    let pki = Pki::new();
    let [cert, key] = ["reviewer.pem", "reviewer.key"].map(|name| pki.path(name));
    let http = without_executor().start(&format!(
        "server.tls = {{ cert = {cert:?}, key = {key:?} }}"
    ));
    let ca = reqwest::Certificate::from_pem(&fs::read(pki.path("ca.pem")).unwrap()).unwrap();
    let client = client().tls_certs_only([ca]).build().unwrap();
    let plain = http.caller().url.replace("127.0.0.1", "localhost") + "/v1/ping";
    let answer = Answer::to(client.get(plain.replacen("http", "https", 1))).await;
    assert_eq!(answer, Answer(200, json!("pong")));
    assert!(client.get(plain).send().await.is_err());
}

#[test]
fn a_bad_configuration_stops_it_with_the_cause() {
    let installation = without_executor();
    fs::write(installation.path("short"), "secret").unwrap();
    let token_in = |name| format!("tokens.third.file = {:?}", installation.path(name));
    for (config, cause) in [
        (&*token_in("short"), "at least 16"),
        (&token_in("absent"), "absent"),
        (&token_in("grader"), "the same token as tokens.grader"),
        ("tokens.third.rate = '1/s'", "`file` is missing"),
        ("tokens.grader.languages = ['pyhton']", "pyhton"),
        ("tokens.grader.rates = 1", "rates"),
        (
            "server.cors_origins = ['ide.example.com']",
            "is not an origin",
        ),
        (
            "judge0.callback_hosts = ['http://a/b']",
            "is not HOST or HOST:PORT",
        ),
        (
            "judge0.defaults.memory_limit = 9999999",
            "less than or equal to 512000",
        ),
        ("judge0.languages.lua.ids.71 = 'Lua'", "has the id 71 too"),
    ] {
        let said = installation.refusal(config);
        assert!(said.contains(cause), "{config}: {said}");
    }
}

fn without_executor() -> std::sync::Arc<Installation> {
    Installation::before(&format!("localhost:{}", free_port()), Pki::new().into())
}
