//! What stands between a client and the two services: mTLS, health, reflection, configuration.

use std::{fs, process::Stdio};

use glovebox_client::Service;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{
    calls::{Held, waiting},
    prelude::*,
    site::is_serving,
};

const EXECUTOR: &str = env!("CARGO_BIN_EXE_glovebox-executor");
const REVIEWER: &str = env!("CARGO_BIN_EXE_glovebox-review");

/// Asks `server` through grpcurl, which shares no code with it.
fn grpcurl(server: &Server, identity: Option<(&Pki, &str)>, method: &str) -> Option<String> {
    let mut grpcurl = command("grpcurl");
    // A refused grpcurl tries again until its time is up.
    let seconds = if identity.is_some() { "60" } else { "3" };
    grpcurl
        .args(["-connect-timeout", seconds, "-cacert"])
        .arg(server.pki.path("ca.pem"));
    if let Some((pki, name)) = identity {
        grpcurl.arg("-cert").arg(pki.path(&format!("{name}.pem")));
        grpcurl.arg("-key").arg(pki.path(&format!("{name}.key")));
    }
    let output = grpcurl.args([&server.address, method]).output().unwrap();
    output.status.success().then(|| stdout(&output))
}

#[tokio::test]
async fn both_services_take_only_a_valid_client_certificate() {
    let other = Pki::new();
    let executor = Executor::start("");
    let reviewer = Server::start(REVIEWER, Service::Reviewer, "");
    let an_hour_ago = clock::Clock::ahead_by(-3600);
    for server in [&*executor, &reviewer] {
        let mut issue = an_hour_ago.command(env!("CARGO_BIN_EXE_glovebox"));
        issue.args(["certs", "issue", "brief", "--lifetime", "1m", "--dir"]);
        succeed(issue.arg(server.pki.dir()));
    }
    for (server, service, method) in [
        (&*executor, "glovebox.v1.ExecutorService", "DeleteSession"),
        (&reviewer, "glovebox.v1.ReviewService", "ListRules"),
    ] {
        let own = &*server.pki;
        let client = Some((own, "client"));
        assert!(grpcurl(server, client, "list").unwrap().contains(service));
        assert!(
            grpcurl(server, client, "grpc.health.v1.Health/Check")
                .unwrap()
                .contains("\"SERVING\"")
        );

        let call = async |identity: &Pki, name: &str| {
            let [cert, key] = ["pem", "key"].map(|kind| identity.path(&format!("{name}.{kind}")));
            let target = glovebox_client::Target::new(
                server.service,
                &server.address,
                own.path("ca.pem"),
                cert,
                key,
            );
            let channel = target.connect().await.ok()?;
            let answered = match server.service {
                Service::Executor => {
                    let request = pb::DeleteSessionRequest {
                        session_id: "none".into(),
                    };
                    let refusal = glovebox_client::executor(channel)
                        .delete_session(request)
                        .await;
                    refusal.unwrap_err().code() == Code::NotFound
                }
                _ => glovebox_client::reviewer(channel)
                    .list_rules(pb::ListRulesRequest::default())
                    .await
                    .is_ok(),
            };
            answered.then_some(())
        };
        assert!(call(own, "client").await.is_some(), "{method}");
        for (pki, name) in [(&other, "client"), (own, "brief"), (own, "executor")] {
            assert!(call(pki, name).await.is_none(), "{method} as {name}");
        }
        assert_eq!(grpcurl(server, None, "list"), None);
        let plain = command("grpcurl")
            .args([
                "-plaintext",
                "-connect-timeout",
                "2",
                &server.address,
                "list",
            ])
            .output();
        assert!(!plain.unwrap().status.success());
    }
}

#[tokio::test]
async fn a_client_refuses_the_executor_in_the_reviewers_place() {
    let executor = Executor::start("");
    let target = executor
        .pki
        .target(Service::Reviewer, &executor.address, "client");
    let error = format!("{:?}", target.connect().await.unwrap_err());
    assert!(error.contains("reviewer"), "{error}");
}

#[test]
fn an_unknown_key_is_an_error_in_the_file_and_in_the_environment() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("config.toml");
    fs::write(&path, "\u{feff}[server]\r\nlisetn = '127.0.0.1:0'\r\n").unwrap();
    for (binary, prefix) in [
        (EXECUTOR, "GLOVEBOX_EXECUTOR"),
        (REVIEWER, "GLOVEBOX_REVIEWER"),
    ] {
        let in_file = command(binary).arg("--config").arg(&path).output().unwrap();
        let in_environment = command(binary)
            .env(format!("{prefix}__SERVER__LISETN"), "1")
            .output()
            .unwrap();
        for output in [in_file, in_environment] {
            assert!(
                !output.status.success() && stderr(&output).contains("lisetn"),
                "{}",
                stderr(&output)
            );
        }
    }
}

#[tokio::test]
async fn sigterm_lets_a_run_finish_and_leaves_no_container() {
    let mut executor = Executor::start("[pool]");
    let channel = executor.channel().await;
    let held = Held::start(executor.stub().await, waiting()).await.unwrap();
    executor.signal(Signal::TERM);
    eventually("it drains", async || !is_serving(&channel).await).await;
    assert_eq!(held.finish("done\n").await.unwrap().ok(), "up\ndone\n");
    let stopped = async || {
        executor
            .wait(std::time::Duration::ZERO)
            .is_some_and(|exit| exit.success())
    };
    eventually("it stops", stopped).await;
    assert!(executor.containers().is_empty());
}

#[tokio::test]
async fn dev_starts_both_services_and_says_how_to_reach_them() {
    let dir = TempDir::new().unwrap();
    let mut dev = glovebox()
        .args(["dev", "--dir"])
        .arg(dir.path())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let path = dir.path().join("client.env");
    eventually("client.env is there", async || path.exists()).await;
    let variables = fs::read_to_string(&path).unwrap();
    let client = |args: &[&str]| {
        let pairs = variables.lines().map(|line| line.split_once('=').unwrap());
        glovebox().envs(pairs).args(args).output().unwrap()
    };
    let (ran, checked) = (
        client(&["run", "-l", "bash", "-c", "echo hello"]),
        client(&["doctor"]),
    );
    kill_process(Pid::from_child(&dev), Signal::TERM).unwrap();
    assert!(dev.wait().unwrap().success() && !path.exists());
    assert_eq!(stdout(&ran), "hello\n");
    assert_eq!(
        stdout(&checked).matches("is serving").count(),
        2,
        "{}",
        stdout(&checked)
    );
    assert!(dir.path().join("audit").is_dir());
}
