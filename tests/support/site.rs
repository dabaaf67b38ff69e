//! One operator's installation: certificates, a policy file, audit trails, and the services on them.
//!
//! A test binary includes this beside `support` and `executor`.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
    sync::Arc,
};

use glovebox_client::{Channel, Service};
use serde_json::Value;
use tempfile::TempDir;
use tonic::{Code, Status};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    executor::Executor,
    support::{self, Pki, Server, eventually, ports::sample},
};

pub const EXECUTOR: &str = env!("CARGO_BIN_EXE_glovebox-executor");
pub const REVIEWER: &str = env!("CARGO_BIN_EXE_glovebox-review");

/// A policy that lets every client do everything.
pub const OPEN: &str = "'*' = { rpcs = ['*'], languages = ['*'] }";

pub struct Site {
    pub pki: Arc<Pki>,
    dir: TempDir,
}

impl Site {
    pub fn new(callers: &str) -> Self {
        let site = Self {
            pki: Pki::new().into(),
            dir: TempDir::new().unwrap(),
        };
        site.set_policy(callers);
        site
    }

    /// `callers` is the body of the `[callers]` table, where `~` stands for the clients' prefix.
    pub fn set_policy(&self, callers: &str) {
        let callers = callers.replace('~', "spiffe://glovebox/client/");
        fs::write(
            self.path("next"),
            format!("version = 1\n[callers]\n{callers}"),
        )
        .unwrap();
        fs::rename(self.path("next"), self.path("policy.toml")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `config` is further lines of dotted keys.
    pub fn reviewer(&self, config: &str) -> Server {
        self.reviewer_with(support::command(REVIEWER), config)
    }

    pub fn reviewer_with(&self, command: Command, config: &str) -> Server {
        let key = self.pki.path("signing/clearance.key");
        let config = format!(
            "{}clearance.key = {key:?}\n{config}",
            self.config("reviewer")
        );
        Server::start_with(command, Service::Reviewer, &config, self.pki.clone())
    }

    /// As [`Self::reviewer`]. Each has the same instance name, as after a restart.
    pub fn executor(&self, config: &str) -> Executor {
        self.executor_with(support::command(EXECUTOR), config)
    }

    pub fn executor_with(&self, command: Command, config: &str) -> Executor {
        let keys = self.pki.path("signing/clearance.pub");
        let config = format!(
            "{}clearance.trusted_keys = {keys:?}\ntelemetry.listen = '127.0.0.1:0'\n{config}",
            self.config("executor")
        );
        let instance = format!("test{}", self.dir.path().file_name().unwrap().display());
        Executor::start_as(command, &config, self.pki.clone(), instance)
    }

    pub fn config(&self, service: &str) -> String {
        format!(
            "policy.file = {:?}\naudit.dir = {:?}\naudit.key = {:?}\naudit.checkpoint_interval = '300ms'\n",
            self.path("policy.toml"),
            self.path(&format!("audit/{service}")),
            self.pki.path(&format!("signing/{service}-audit.key")),
        )
    }

    /// `glovebox audit ACTION` on every trail here.
    pub fn audit(&self, action: &str) -> Command {
        let mut command = support::glovebox();
        command.args(["audit", action]).arg(self.path("audit"));
        command
    }

    /// `glovebox audit verify` against the services' public keys.
    pub fn verify(&self, args: &[&str]) -> Output {
        let mut command = self.audit("verify");
        for service in ["executor", "reviewer"] {
            command
                .arg("--key")
                .arg(self.pki.path(&format!("signing/{service}-audit.pub")));
        }
        command.args(args).output().unwrap()
    }

    #[track_caller]
    pub fn assert_verifies(&self) {
        let output = self.verify(&[]);
        assert!(
            output.status.success(),
            "{}{}",
            support::stdout(&output),
            support::stderr(&output)
        );
    }

    /// What `glovebox audit show` prints with these filters.
    pub fn show(&self, filters: &[&str]) -> Vec<Value> {
        let lines = support::succeed(self.audit("show").args(filters));
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn records(&self, event: &str) -> Vec<Value> {
        let mut records = self.show(&[]);
        records.retain(|record| record["event"] == event);
        records
    }

    /// The sum of the periodic counts for `reason`.
    pub fn counted(&self, reason: &str) -> u64 {
        let counts = self.records("counts");
        let rows = counts.iter().filter(|record| record["reason"] == reason);
        rows.map(|record| record["count"].as_u64().unwrap()).sum()
    }
}

/// Stops `server` in good order, so that its trail is whole, and gives its log.
pub async fn stop(mut server: Server) -> String {
    server.signal(rustix::process::Signal::TERM);
    eventually("the server stops", async || {
        server.wait(Default::default()).is_some()
    })
    .await;
    assert!(server.wait(Default::default()).unwrap().success());
    server.log()
}

/// Waits until a gauge of a site's executor shows `value`.
pub async fn gauge_reaches(executor: &Executor, name: &str, value: usize) {
    let (port, series) = (executor.metrics_port(), format!("glovebox_{name}"));
    eventually(&format!("{name} is {value}"), async || {
        sample(port, &series) == Some(value as f64)
    })
    .await;
}

pub async fn is_serving(channel: &Channel) -> bool {
    let answer = HealthClient::new(channel.clone())
        .check(HealthCheckRequest::default())
        .await;
    answer.unwrap().into_inner().status() == ServingStatus::Serving
}

/// Asserts that a call was refused for `reason`, before any code ran.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(
    outcome: Result<T, Status>,
    code: Code,
    reason: &str,
) -> Status {
    let status = outcome.unwrap_err();
    let found = (
        status.code(),
        glovebox_client::reason(&status).unwrap_or_default(),
    );
    assert_eq!(found, (code, reason.to_owned()), "{}", status.message());
    assert!(glovebox_client::never_started(&status));
    status
}
