//! The bridge and a reviewer, as child processes.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Arc,
};

use glovebox_client::Service;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::{self, Server, eventually};

pub const SECRET: &str = "a webhook secret for tests";

pub struct Bridge {
    pub reviewer: Server,
    pub dir: TempDir,
    /// Where it listens, as `HOST:PORT`.
    pub address: String,
    child: Option<Child>,
}

impl Bridge {
    /// Configures a bridge whose table `[hosts.test]` has the lines `host`. They may name the files
    /// `token` and `secret`, and be followed by other tables.
    pub fn configure(host: &str, token: &str) -> Self {
        let reviewer = Server::start(env!("CARGO_BIN_EXE_glovebox-review"), Service::Reviewer, "");
        let pki = reviewer.pki.dir().display();
        let config = format!(
            "state_dir = 'state'\nserver.listen = '127.0.0.1:0'\nlimits.retry_delay = '100ms'\n\
             [reviewer]\naddress = '{}'\nca = '{pki}/ca.pem'\n\
             cert = '{pki}/client.pem'\nkey = '{pki}/client.key'\n\
             [hosts.test]\nwebhook_secret_file = 'secret'\nwrite_interval = '0s'\n{host}",
            reviewer.address
        );
        let bridge = Self {
            reviewer,
            dir: TempDir::new().unwrap(),
            address: String::new(),
            child: None,
        };
        fs::write(bridge.path("bridge.toml"), config).unwrap();
        // As Notepad would save them.
        fs::write(bridge.path("secret"), format!("\u{feff}{SECRET}\r\n")).unwrap();
        fs::write(bridge.path("token"), format!("{token}\r\n")).unwrap();
        bridge
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = support::command(env!("CARGO_BIN_EXE_glovebox-bridge"));
        command
            .current_dir(self.dir.path())
            .args(["--config", "bridge.toml"]);
        command
    }

    /// Starts the process, with `overrides` such as `("LIMITS__WORKERS", "1")`.
    pub fn start(&mut self, overrides: &[(&str, &str)]) {
        self.kill();
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.path("log"))
            .unwrap();
        let mut command = self.command();
        command.envs(
            overrides
                .iter()
                .map(|(key, value)| (format!("GLOVEBOX_BRIDGE__{key}"), value)),
        );
        let child = self
            .child
            .insert(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        self.address = line
            .trim()
            .strip_prefix("listening on ")
            .expect("the bridge starts")
            .into();
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn stop(&mut self) -> ExitStatus {
        let mut child = self.child.take().unwrap();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        child.wait().unwrap()
    }

    pub fn hook_url(&self) -> String {
        format!("http://{}/hooks/test", self.address)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn finished_jobs(&self) -> usize {
        self.log().matches("outcome=Done").count()
    }

    /// How many more jobs were asked for than have ended.
    pub fn backlog(&self) -> isize {
        let log = self.log();
        let count = |text| log.matches(text).count().cast_signed();
        count(": received ") + count(": follows ") - count("outcome=Done")
    }

    pub async fn wait_for_jobs(&self, count: usize) {
        eventually("the bridge finishes the job", async || {
            self.finished_jobs() >= count
        })
        .await;
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- bridge log ---\n{}", self.log());
        }
    }
}

pub fn client() -> reqwest::ClientBuilder {
    let _ = Arc::unwrap_or_clone(glovebox_common::tls::provider()).install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}
