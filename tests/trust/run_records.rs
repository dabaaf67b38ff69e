//! What the executor's audit trail says of each kind of call, and what it never says.

use std::fs;

use glovebox_client::pb;
use glovebox_client::{Judging, TestDataSet};
use glovebox_runtime::digest::Digest;
use serde_json::{Value, json};

use crate::{
    prelude::*,
    support::{self, eventually},
};

/// `record` must have every member of `expected`.
#[track_caller]
fn assert_holds(record: &Value, expected: Value) {
    for (member, value) in expected.as_object().unwrap() {
        assert_eq!(&record[member], value, "{member} of {record}");
    }
}

/// The two records of `id`.
#[track_caller]
fn pair(site: &Site, id: &str) -> [Value; 2] {
    let mut records = site.show(&["--id", id]);
    records.retain(|record| record["id"] == id);
    let records: [Value; 2] = records.try_into().unwrap();
    assert_eq!(
        records.each_ref().map(|it| &it["event"]),
        ["started", "ended"]
    );
    records
}

fn sha256(text: &str) -> Value {
    json!(Digest::of(text.as_bytes()))
}

#[tokio::test]
async fn a_run_is_recorded_before_it_starts_with_who_what_and_how_it_ended() {
    let site = Site::new(OPEN);
    let executor = site.executor("");
    let code = "echo up; cat; exit 3";
    let request = snippet("sh", code)
        .with_stdin("first\n")
        .with_limits(|limits| limits.memory_bytes = Some(100 * MIB))
        .with(|request| request.labels = [("user".into(), "ann".into())].into());
    let program = Digest::of_program(request.program.as_ref().unwrap());
    let held = Held::start(executor.stub().await, request).await.unwrap();
    let id = held.run.execution_id.clone();
    assert_eq!(site.show(&["--id", &id]).len(), 1);
    let usage = held.finish("live\n").await.unwrap().result.usage.unwrap();
    stop(executor.server).await;

    let [started, ended] = pair(&site, &id);
    let image = docker(&["image", "inspect", "--format={{.Id}}", "glovebox/bash"]);
    let expected = json!({
        "version": 1,
        "caller": "spiffe://glovebox/client/client",
        "rpc": "Interact",
        "language": "bash",
        "image": image.trim(),
        "labels": { "user": "ann" },
        "program_sha256": program,
        "code_sha256": sha256(code),
        // As `sha256sum` gives it.
        "stdin_sha256": "b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41",
    });
    assert_holds(&started, expected);
    let limits = json!({ "memory_bytes": 100 * MIB, "wall_time_us": 80_000_000, "processes": 64 });
    assert_holds(&started["limits"], limits);
    let outcome = json!({ "outcome": "exited", "exit_code": 3, "input_sha256": sha256("live\n") });
    assert_holds(&ended, outcome);
    assert_eq!(ended["usage"]["peak_memory_bytes"], usage.peak_memory_bytes);
    assert!(ended["usage"]["wall_time_us"].as_u64().unwrap() > 0);
    site.assert_verifies();
}

#[tokio::test]
async fn limits_cancellations_batches_and_refusals_are_recorded() {
    let site = Site::new(OPEN);
    let executor = site.executor("");
    let client = executor.stub().await;
    let flood = executor.run(bash("yes")).await.execution_id;
    let cancelled = Held::start(client.clone(), waiting()).await.unwrap().run;
    let checker = program("bash", r#"[[ $(<"$2") == a ]]"#);
    let batch = pb::ExecuteBatchRequest {
        checker: Some(checker.clone()),
        ..echo_batch(program("bash", "cat"), &["a", "b", "a"])
    };
    let (batch, _) = judge(&client, batch).await.unwrap();
    executor.refusal(snippet("cobol", "x")).await;
    stop(executor.server).await;

    assert_eq!(pair(&site, &flood)[1]["outcome"], "output_limit");
    let ended = json!({ "outcome": "cancelled", "code_started": true });
    assert_holds(&pair(&site, &cancelled.execution_id)[1], ended);
    let [started, ended] = pair(&site, &batch);
    let checker = Digest::of_program(&checker);
    let expected = json!({ "rpc": "ExecuteBatch", "cases": 3, "checker_sha256": checker });
    assert_holds(&started, expected);
    assert_holds(
        &ended,
        json!({ "outcome": "judged", "passed": 2, "failed": 1, "verdict": "wrong_answer" }),
    );
    assert!(ended["usage"]["wall_time_us"].as_u64().unwrap() > 0);
    let [refused] = site.records("refused").try_into().unwrap();
    let expected =
        json!({ "rpc": "Execute", "status": "InvalidArgument", "field": "program.language" });
    assert_holds(&refused, expected);
    assert_eq!(refused["code_sha256"], sha256("x"));
}

#[tokio::test]
async fn a_judge_call_needs_its_own_grant_and_records_its_interactor_and_test_data() {
    let site = Site::new(
        "'~client' = { rpcs = ['Judge'], languages = ['*'] }
         '~other' = { rpcs = ['ExecuteBatch'], languages = ['*'] }",
    );
    let executor = site.executor("");
    let interactor = program("bash", "exit 0");
    let judge = async |caller, input: &'static str| {
        let mut data = TestDataSet::default();
        let mut batch = echo_batch(program("bash", ":"), &[""]);
        batch.cases[0].stdin_data = data.add(move || Ok(input.as_bytes())).ok();
        batch.interactor = Some(interactor.clone());
        let mut judging =
            Judging::start(&mut executor.stub_as(caller).await, batch, data.into()).await?;
        while judging.message().await?.is_some() {}
        Ok(())
    };
    judge("client", "a").await.unwrap();
    judge("client", "b").await.unwrap();
    expect_status(
        &judge("other", "a").await.unwrap_err(),
        tonic::Code::PermissionDenied,
        "Judge",
    );
    stop(executor.server).await;

    let [first, second] = site.records("started").try_into().unwrap();
    let expected = json!({ "rpc": "Judge", "interactor_sha256": Digest::of_program(&interactor) });
    assert_holds(&first, expected);
    assert_ne!(first["cases_sha256"], second["cases_sha256"]);
}

#[tokio::test]
async fn a_sessions_id_finds_all_that_was_done_in_it_and_how_it_ended() {
    let site = Site::new(OPEN);
    let executor = site.executor("");
    let client = executor.stub().await;
    let session = open_session(&client, "bash").await.unwrap();
    upload(&client, &session, "a.txt", "data").await.unwrap();
    executor.run(bash("cat a.txt").in_session(&session)).await;
    download(&client, &session).await.unwrap();
    delete_session(&client, &session).await.unwrap();

    let brief = pb::CreateSessionRequest {
        language: "bash".into(),
        idle_timeout: seconds(1.0),
        ..Default::default()
    };
    let brief = client.clone().create_session(brief).await.unwrap();
    let brief = brief.into_inner().session_id;
    let left_open = open_session(&client, "bash").await.unwrap();
    eventually("it expires", async || {
        site.show(&["--id", &brief]).len() == 2
    })
    .await;
    stop(executor.server).await;

    let records = site.show(&["--id", &session]);
    let story = records
        .iter()
        .map(|it| it.get("outcome").unwrap_or(&it["rpc"]));
    assert_eq!(
        Vec::from_iter(story.filter_map(Value::as_str)).join(" "),
        "CreateSession WriteFiles transferred Execute exited ReadFiles transferred deleted"
    );
    assert_eq!(records[2]["input_sha256"], sha256("data"));
    assert_eq!(pair(&site, &brief)[1]["outcome"], "expired");
    assert_eq!(pair(&site, &left_open)[1]["outcome"], "shut_down");
}

#[tokio::test]
async fn nothing_that_a_caller_sent_or_a_program_printed_is_kept_unless_source_is_retained() {
    for retained in [false, true] {
        let site = Site::new(OPEN);
        let executor = site.executor(&format!(
            "audit.retain_source = {retained}\ntelemetry.log_level = 'debug'"
        ));
        let request = bash("echo private-code; cat; echo private-$((6 * 7)) >&2")
            .with_stdin("private-stdin")
            .with_key("private-key")
            .with_program(|program| {
                program.args = strings(&["private-argument"]);
                program.env = [("TOKEN".into(), "private-value".into())].into();
                program.files = vec![file("private-path", "private-content")];
            });
        let id = executor.run(request.clone()).await.execution_id;
        let bad = request.with_program(|it| it.env = [("private=name".into(), "".into())].into());
        executor.refusal(bad).await;
        let log = stop(executor.server).await;
        assert!(!log.contains("private"), "{log}");

        let mut grep = support::command("grep");
        grep.args(["-rl", "private"]).arg(site.path("audit"));
        let holders = support::stdout(&grep.output().unwrap());
        if retained {
            let digest = &pair(&site, &id)[0]["source_sha256"];
            let name = format!("audit/executor/sources/{}.json", digest.as_str().unwrap());
            assert_eq!(holders.trim(), site.path(&name).to_str().unwrap());
            let source = fs::read_to_string(site.path(&name)).unwrap();
            assert!(source.contains("private-code") && !source.contains("private-stdin"));
            site.assert_verifies();
            fs::write(site.path(&name), source.replace("private-code", "other")).unwrap();
            assert_eq!(site.verify(&[]).status.code(), Some(1));
        } else {
            assert_eq!(holders, "");
        }
    }
}
