//! What the executor does with clearances, and the ways round them that it closes.

use std::{fs, process::Output};

use glovebox_client::pb;
use tempfile::TempDir;
use tonic::{Code, Status};

use crate::{
    prelude::*,
    support::{self, Server, eventually, stderr, stdout},
};

const GATED: &str = "'*' = { rpcs = ['*'], languages = ['*'], require_clearance = true }";

async fn cleared(reviewer: &Server, program: pb::Program) -> pb::Program {
    let response = review_program(&reviewer.channel().await, &program).await;
    let clearance = response.unwrap().clearance;
    assert!(!clearance.is_empty(), "{program:?}");
    pb::Program {
        clearance,
        ..program
    }
}

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(outcome: Result<T, Status>, reason: &str, words: &str) {
    let refusal = assert_refused(outcome, Code::PermissionDenied, reason);
    expect_status(&refusal, Code::PermissionDenied, words);
}

#[tokio::test]
async fn a_clearance_is_checked_offline_and_holds_for_exactly_its_program_and_caller() {
    let site = Site::new(GATED);
    let (reviewer, executor) = (site.reviewer(""), site.executor(""));
    let client = executor.stub().await;
    let plain = project("bash", &[("a.sh", r#"echo "$1""#), ("b.sh", ":")]);
    let good = request(cleared(&reviewer, plain.clone()).await);
    stop(reviewer).await;

    let refusal = execute(&client, request(plain)).await;
    assert_denied(refusal, "CLEARANCE_REQUIRED", "glovebox run --review");
    let changes: [fn(&mut pb::Program); 11] = [
        |it| it.files[0] = file("a.sh", r#"echo "$2""#),
        |it| it.files.push(file("c.sh", "")),
        |it| it.files.truncate(1),
        |it| it.files.reverse(),
        |it| it.files[1].path = "c.sh".into(),
        |it| it.files[1].executable = true,
        |it| it.code = "id".into(),
        |it| it.entrypoint = "b.sh".into(),
        |it| it.language = "python".into(),
        |it| it.env = [("BASH_ENV".into(), "b.sh".into())].into(),
        |it| it.command = strings(&["id"]),
    ];
    for change in changes {
        let changed = good.clone().with_program(change);
        let refusal = execute(&client, changed.clone()).await;
        assert_denied(refusal, "CLEARANCE_REFUSED", "another program");
        let refusal = Held::start(client.clone(), changed).await;
        assert_denied(refusal, "CLEARANCE_REFUSED", "another program");
    }
    let refusal = execute(&executor.stub_as("other").await, good.clone()).await;
    assert_denied(refusal, "CLEARANCE_REFUSED", "another caller");

    let good = good.with_program(|program| program.args = strings(&["hi"]));
    assert_eq!(executor.run(good).await.ok(), "hi\n");
    let [started] = site.records("started").try_into().unwrap();
    let [reviewed] = site.records("reviewed").try_into().unwrap();
    let uncleared = &site.records("refused")[0];
    assert_eq!(uncleared["program_sha256"], reviewed["program_sha256"]);
    assert_eq!(started["review_id"], reviewed["id"]);
    assert_eq!(started["program_sha256"], reviewed["program_sha256"]);
}

#[tokio::test]
async fn an_expired_clearance_and_an_untrusted_key_are_refused_whatever_the_policy() {
    let (site, elsewhere) = (Site::new(OPEN), Site::new(OPEN));
    let executor = site.executor("");
    let client = executor.stub().await;
    let send = async |program: &pb::Program| execute(&client, request(program.clone())).await;
    let hello = || program("bash", "echo hi");

    let expired = cleared(&site.reviewer("clearance.lifetime = '1ms'"), hello()).await;
    assert_denied(send(&expired).await, "CLEARANCE_REFUSED", "expired");
    let foreign = cleared(&elsewhere.reviewer(""), hello()).await;
    assert_denied(send(&foreign).await, "CLEARANCE_REFUSED", "trusts");

    // The other reviewer's key takes the place of ours.
    let ours = cleared(&site.reviewer(""), hello()).await;
    let [theirs, trusted] = [&elsewhere, &site].map(|it| it.pki.path("signing/clearance.pub"));
    fs::rename(theirs, trusted).unwrap();
    eventually("it is trusted", async || send(&foreign).await.is_ok()).await;
    assert_denied(send(&ours).await, "CLEARANCE_REFUSED", "trusts");
}

#[tokio::test]
async fn a_program_must_run_as_the_language_that_it_was_read_as() {
    let site = Site::new(GATED);
    let reviewer = site.reviewer("clearance.languages.bash = 'python'");
    let misread = cleared(&reviewer, program("bash", "id")).await;
    let executor = site.executor("");
    let refusal = execute(&executor.stub().await, request(misread)).await;
    assert_denied(refusal, "CLEARANCE_REFUSED", "reviewed as python");
}

#[tokio::test]
async fn no_batch_checker_case_or_command_gets_round_it() {
    let site = Site::new(GATED);
    let reviewer = site.reviewer("clearance.commands = [['bash']]");
    let executor = site.executor("");
    let client = executor.stub().await;
    let (plain, checker) = (program("bash", "cat"), program("bash", "exit 0"));
    let good = pb::ExecuteBatchRequest {
        checker: Some(cleared(&reviewer, checker.clone()).await),
        ..echo_batch(cleared(&reviewer, plain.clone()).await, &["a"])
    };
    let changed = |change: &dyn Fn(&mut pb::ExecuteBatchRequest)| {
        let mut batch = good.clone();
        change(&mut batch);
        batch
    };
    let command = pb::Program {
        command: strings(&["bash"]),
        ..plain.clone()
    };
    let command = cleared(&reviewer, command).await;
    let smuggled = || strings(&["-c", "id"]);

    for (batch, words) in [
        (
            changed(&|it| it.program = Some(plain.clone())),
            "program.clearance",
        ),
        (
            changed(&|it| it.checker = Some(checker.clone())),
            "checker.clearance",
        ),
        (
            changed(&|it| it.cases[0].files = vec![file("cat", "id")]),
            "cases[0].files",
        ),
        (
            changed(&|it| (it.program, it.cases[0].args) = (Some(command.clone()), smuggled())),
            "cases[0].args",
        ),
        (
            changed(&|it| it.interactor = Some(checker.clone())),
            "interactor.clearance",
        ),
        (
            changed(&|it| it.grader = Some(checker.clone())),
            "grader.clearance",
        ),
        (
            changed(&|it| it.cases[0].data_files = vec![Default::default()]),
            "cases[0].data_files",
        ),
        (
            changed(&|it| {
                (it.checker, it.cases[0].checker_args) = (Some(command.clone()), smuggled())
            }),
            "cases[0].checker_args",
        ),
        (
            changed(&|it| {
                let group = pb::Group {
                    grader_args: smuggled(),
                    ..Default::default()
                };
                (it.grader, it.groups) = (Some(command.clone()), vec![group]);
            }),
            "groups[0].grader_args",
        ),
    ] {
        assert_denied(judge(&client, batch).await, "CLEARANCE_REQUIRED", words);
    }
    let borrowed = changed(&|it| it.checker.as_mut().unwrap().code = "id".into());
    assert_denied(
        judge(&client, borrowed).await,
        "CLEARANCE_REFUSED",
        "checker",
    );
    let with_file =
        request(good.program.clone().unwrap()).with(|it| it.run_files = vec![file("cat", "id")]);
    assert_denied(
        execute(&client, with_file).await,
        "CLEARANCE_REQUIRED",
        "run_files",
    );
    let with_args = request(command).with_program(|program| program.args = smuggled());
    assert_denied(
        execute(&client, with_args).await,
        "CLEARANCE_REQUIRED",
        "program.args",
    );

    assert!(site.records("started").is_empty());
    assert_eq!(judge(&client, good).await.unwrap().1.passed, 1);
}

#[tokio::test]
async fn no_session_or_upload_gets_round_it_even_one_from_before_the_policy() {
    let site = Site::new(OPEN);
    let (reviewer, executor) = (site.reviewer(""), site.executor(""));
    let client = executor.stub().await;
    let session = open_session(&client, "bash").await.unwrap();
    let write = async || upload(&client, &session, "a.sh", "id").await;
    site.set_policy(GATED);
    eventually("the policy is reloaded", async || write().await.is_err()).await;

    let good = request(cleared(&reviewer, program("bash", "echo hi")).await);
    for outcome in [
        write().await,
        open_session(&client, "bash").await.map(drop),
        (execute(&client, good.clone().in_session(&session)).await).map(drop),
        (Held::start(client.clone(), good.in_session(&session)).await).map(drop),
    ] {
        assert_denied(outcome, "CLEARANCE_REQUIRED", "session");
    }
    delete_session(&client, &session).await.unwrap();
}

/// `glovebox run --review` runs a clean program, and of a flawed one only shows the report.
fn assert_reviews_then_runs(run: impl Fn(&[&str]) -> Output) {
    let clean = run(&[
        "--review",
        "-l",
        "bash",
        "-c",
        r#"echo "$1"; exit 7"#,
        "--",
        "hi",
    ]);
    let found = (stdout(&clean), clean.status.code());
    assert_eq!(found, ("hi\n".into(), Some(7)), "{}", stderr(&clean));

    let code = format!("print('ran')\n{FLAWED}");
    let flawed = run(&["--review", "-l", "python", "-c", &code]);
    assert_eq!(
        (stdout(&flawed), flawed.status.code()),
        (String::new(), Some(125))
    );
    let report = stderr(&flawed);
    for words in ["main.py:2", "key = '", "nothing was run"] {
        assert!(
            report.contains(words) && !report.contains("Q3RT7ZK2"),
            "{report}"
        );
    }
}

#[test]
fn run_review_does_both_steps_against_the_services() {
    let site = Site::new(GATED);
    let (reviewer, executor) = (site.reviewer(""), site.executor(""));
    let run = |args: &[&str]| {
        let mut glovebox = executor.glovebox();
        glovebox.envs(reviewer.client_env()).arg("run").args(args);
        glovebox.output().unwrap()
    };
    assert_reviews_then_runs(run);
    let unreviewed = run(&["-l", "bash", "-c", ":"]);
    assert!(stderr(&unreviewed).contains("CLEARANCE_REQUIRED"));
}

#[test]
fn run_review_needs_no_server() {
    assert_reviews_then_runs(|args| support::glovebox().arg("run").args(args).output().unwrap());
}

#[tokio::test]
async fn dev_clears_programs_and_keeps_both_trails() {
    let dir = TempDir::new().unwrap();
    let mut dev = tokio::process::Command::from(support::glovebox());
    dev.args(["dev", "--dir"])
        .arg(dir.path())
        .kill_on_drop(true);
    let mut dev = dev.stderr(std::process::Stdio::null()).spawn().unwrap();
    let path = dir.path().join("client.env");
    eventually("client.env is there", async || path.exists()).await;
    let variables = fs::read_to_string(&path).unwrap();
    assert_reviews_then_runs(|args| {
        let mut glovebox = support::glovebox();
        glovebox.envs(variables.lines().filter_map(|line| line.split_once('=')));
        glovebox.arg("run").args(args).output().unwrap()
    });
    let pid = rustix::process::Pid::from_raw(dev.id().unwrap().cast_signed());
    rustix::process::kill_process(pid.unwrap(), rustix::process::Signal::TERM).unwrap();
    assert!(dev.wait().await.unwrap().success());

    let audit = |action| {
        let trails = dir.path().join("audit");
        support::succeed(support::glovebox().args(["audit", action]).arg(trails))
    };
    audit("verify");
    let records = audit("show");
    let counts = [r#""event":"reviewed""#, r#""review_id":"#].map(|it| records.matches(it).count());
    assert_eq!(counts, [2, 1], "{records}");
}
