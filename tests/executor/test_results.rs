//! `test_framework` and `glovebox suite`: the result of each test of a suite.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    calls::open_session,
    prelude::*,
    site::{Site, assert_refused, stop},
};

/// A suite of `fixtures/suites.toml`, which describes the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    incomplete: String,
    results: Vec<(String, String)>,
    files: BTreeMap<String, String>,
}

fn suite(language: &str, framework: &str, files: &[(&str, &str)]) -> pb::ExecuteRequest {
    request(project(language, files)).with(|it| it.test_framework = framework.into())
}

fn passing() -> pb::ExecuteRequest {
    suite("python", "pytest", &[("test_a.py", "def test_a(): pass")])
}

fn row(test: &pb::TestResult) -> String {
    let status = match test.unfinished {
        true => "unfinished".into(),
        false => format!("{:?}", test.status()).to_lowercase(),
    };
    format!("{status} {}: {}", test.suite, test.name)
        .trim_end()
        .into()
}

fn summary(run: &Run) -> &pb::TestSummary {
    run.result.test_summary.as_ref().unwrap()
}

/// Runs the framework's examples, the first in a container and the rest in cells.
async fn check_examples(language: &str, framework: &str) {
    let mut all: BTreeMap<String, Vec<Example>> =
        toml::from_str(include_str!("fixtures/suites.toml")).unwrap();
    let executor = Executor::start("");
    for (index, mut example) in all.remove(framework).unwrap().into_iter().enumerate() {
        let files: Vec<_> = example.files.iter().map(|(a, b)| (&**a, &**b)).collect();
        let request = suite(language, framework, &files).with_program(|it| it.args = example.args);
        let request = if index > 0 {
            request.in_cell()
        } else {
            request
        };
        let mut run = executor.run(request).await;
        run.tests.sort_by_key(row);
        example.results.sort();
        let expected: Vec<_> = example.results.iter().map(|it| &*it.0).collect();
        let found: Vec<_> = run.tests.iter().map(row).collect();
        assert_eq!(found, expected, "{run:?}");
        for (test, (_, words)) in run.tests.iter().zip(&example.results) {
            assert!(test.message.contains(words), "{words:?} in {test:?}");
        }

        let count = |status| run.tests.iter().filter(|it| it.status() == status).count();
        let summary = summary(&run);
        let counts = [
            summary.passed,
            summary.failed,
            summary.errors,
            summary.skipped,
        ];
        use pb::TestStatus::{Error, Failed, Passed, Skipped};
        assert_eq!(
            counts.map(|it| it as usize),
            [Passed, Failed, Error, Skipped].map(count)
        );
        assert_eq!(summary.complete, example.incomplete.is_empty(), "{run:?}");
        assert!(summary.message.contains(&example.incomplete), "{run:?}");
        let is_pass = summary.complete && summary.failed + summary.errors == 0;
        assert_eq!(run.result.succeeded, is_pass, "{run:?}");
    }
}

#[tokio::test]
async fn pytest_reports_each_test_and_fails_closed() {
    check_examples("python", "pytest").await;
}

#[tokio::test]
async fn junit_reports_each_test_and_fails_closed() {
    check_examples("java", "junit").await;
}

#[tokio::test]
async fn go_reports_each_test_and_fails_closed() {
    check_examples("go", "go").await;
}

#[tokio::test]
async fn jest_reports_each_test_and_fails_closed() {
    check_examples("javascript", "jest").await;
}

#[tokio::test]
async fn a_limit_keeps_the_finished_tests_and_names_the_running_one() {
    let tests =
        "def test_a(): pass\ndef test_b():\n  while True: print('x' * 999)\ndef test_c(): pass";
    let flood = suite("python", "pytest", &[("test_a.py", tests)])
        .with_program(|it| it.args = strings(&["-s"]));
    let run = Executor::start("").run(flood).await;
    run.expect(Outcome::OutputLimit, "output limit");
    let rows: Vec<_> = run.tests.iter().map(row).collect();
    assert_eq!(
        rows,
        ["passed test_a.py: test_a", "unfinished test_a.py: test_b"]
    );
    assert_eq!(run.tests[1].message, run.result.message);
    assert!(!summary(&run).complete);
}

#[tokio::test]
async fn an_operators_framework_is_listed_and_its_report_is_bounded() {
    let executor =
        Executor::start("languages.bash.test_frameworks.own = ['bash', 'tests.sh', '{cores}']");
    let languages = crate::calls::languages(&executor.stub().await)
        .await
        .unwrap();
    let listed = languages.iter().find(|it| it.name == "bash").unwrap();
    assert_eq!(listed.test_frameworks, ["own"]);

    let script = r#"printf '{"event":"result","name":"%s","status":"failed","details":"%0900000d"}\n' "$1" 0 >&4
                    cat /dev/zero >&4"#;
    let run = executor
        .run(suite("bash", "own", &[("tests.sh", script)]))
        .await;
    run.expect(Outcome::OutputLimit, "test report limit of 64 MiB");
    let [test] = &run.tests[..] else {
        panic!("{run:?}")
    };
    assert_eq!(
        (&*test.name, test.details.len(), test.truncated),
        ("1", 16 << 10, true)
    );
    assert!(!summary(&run).complete);
}

#[tokio::test]
async fn what_a_suite_leaves_running_does_not_reach_the_next_run() {
    let executor = Executor::start("languages.bash.test_frameworks.own = ['bash', 'tests.sh']");
    let leaving = suite("bash", "own", &[("tests.sh", "setsid sleep 999 &")]);
    executor
        .run(leaving.with_key("ann"))
        .await
        .expect(Outcome::Exited, "");
    let next = executor
        .run(bash("ps -e -o comm=").with_key("ann"))
        .await
        .ok();
    assert_eq!(
        next.lines().collect::<Vec<_>>(),
        ["supervisor", "bash", "ps"]
    );
}

#[tokio::test]
async fn a_suite_that_cannot_be_run_as_asked_is_refused() {
    let executor = Executor::start("");
    let session = open_session(&executor.stub().await, "python")
        .await
        .unwrap();
    for (request, words) in [
        (suite("python", "jest", &[]), "it has pytest"),
        (suite("pypy", "pytest", &[]), "it has none"),
        (
            passing().with_program(|it| it.command = strings(&["id"])),
            "program.command",
        ),
        (
            passing().with_program(|it| it.strict_compile = true),
            "not for a test suite",
        ),
        (passing().in_session(&session), "cannot run in a session"),
    ] {
        expect_status(
            &executor.refusal(request).await,
            Code::InvalidArgument,
            words,
        );
    }
}

#[tokio::test]
async fn a_suite_is_audited_and_refused_to_a_caller_that_needs_a_clearance() {
    let site = Site::new(
        "'*' = { rpcs = ['*'], languages = ['*'], require_clearance = true }
        'spiffe://glovebox/client/client' = { rpcs = ['*'], languages = ['*'] }",
    );
    let executor = site.executor("");
    let refusal = run(&mut executor.stub_as("other").await, passing()).await;
    let refusal = assert_refused(refusal, Code::PermissionDenied, "CLEARANCE_REQUIRED");
    expect_status(&refusal, Code::PermissionDenied, "test_framework");

    executor.run(passing()).await.ok();
    stop(executor.server).await;
    let [started] = site.records("started").try_into().unwrap();
    let [ended] = site.records("ended").try_into().unwrap();
    assert_eq!(started["test_framework"], "pytest");
    let counts = json!({ "passed": 1, "failed": 0, "errors": 0, "skipped": 0, "complete": true });
    assert_eq!(ended["tests"], counts);
}

#[test]
fn the_suite_command_finds_the_framework_and_prints_rows_or_json() {
    let (executor, dir) = (Executor::start(""), TempDir::new().unwrap());
    let suite = |args: &[&str]| {
        let mut command = executor.glovebox();
        command.args(["suite", "--timeout=80s"]).arg(dir.path());
        let output = command.args(args).output().unwrap();
        (
            output.status.code().unwrap(),
            stdout(&output) + &stderr(&output),
        )
    };
    let (code, text) = suite(&[]);
    assert!(code == 2 && text.contains("give --framework"), "{text}");

    let tests = "def test_right(): pass\ndef test_wrong(): raise ValueError('\\x1b[2J')";
    fs::write(dir.path().join("test_a.py"), tests).unwrap();
    let (code, text) = suite(&[]);
    let end = "test_a.py: test_wrong\n    ValueError: \\u{1b}[2J\n1 passed, 1 failed, 0 errors, 0 skipped\n";
    assert!(
        code == 1 && text.starts_with("passed ") && text.ends_with(end),
        "{text}"
    );

    let (code, text) = suite(&["--format=json", "--", "-k", "right"]);
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((code, &report["summary"]["complete"]), (0, &json!(true)));
    assert_eq!(report["tests"][0]["name"], "test_right");
}
