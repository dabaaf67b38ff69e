//! The real `glovebox-http` as a child process, and requests to it.
//!
//! A test binary includes this beside `support` and `executor`.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::Arc,
};

use reqwest::{Method, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{HANG_TIMEOUT, Pki, Server, command, secrets::random_text};

/// The names of the tokens that every service here has. Only the first has an admin secret.
pub const TOKENS: [&str; 2] = ["grader", "trainer"];

/// What outlives a process: its configuration, secrets, store and log.
pub struct Installation {
    dir: TempDir,
    pki: Arc<Pki>,
    executor: String,
}

/// A running process. It is killed on drop.
pub struct Http {
    pub address: String,
    pub installation: Arc<Installation>,
    child: Child,
}

/// A base URL, to which paths are added.
#[derive(Clone)]
pub struct Caller {
    pub url: String,
    client: reqwest::Client,
}

/// A response's status, and its body: JSON, or else a string.
#[derive(Debug, PartialEq)]
pub struct Answer(pub u16, pub Value);

/// The secret that is kept under `name`, which is one of [`TOKENS`] or `admin`.
pub fn secret(name: &str) -> String {
    random_text(name.as_bytes()[0], 32)
}

pub fn client() -> reqwest::ClientBuilder {
    let _ = Arc::unwrap_or_clone(glovebox_common::tls::provider()).install_default();
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.timeout(HANG_TIMEOUT)
}

impl Installation {
    pub fn new(executor: &Server) -> Arc<Self> {
        Self::before(&executor.address, executor.pki.clone())
    }

    /// For an executor that does not listen on `address` yet.
    pub fn before(address: &str, pki: Arc<Pki>) -> Arc<Self> {
        let dir = TempDir::new().unwrap();
        for name in TOKENS.into_iter().chain(["admin"]) {
            fs::write(dir.path().join(name), secret(name) + "\n").unwrap();
        }
        let executor = address.into();
        Arc::new(Self { dir, pki, executor })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `config` is further lines of dotted keys. The store is SQLite unless they name PostgreSQL.
    pub fn command(&self, config: &str) -> Command {
        let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|it| self.pki.path(it));
        let mut text = format!(
            "server.listen = '127.0.0.1:0'\n\
             executor = {{ address = {:?}, ca = {ca:?}, cert = {cert:?}, key = {key:?} }}\n\
             tokens.grader.admin_file = {:?}\n",
            self.executor,
            self.path("admin"),
        );
        for name in TOKENS {
            text += &format!("tokens.{name}.file = {:?}\n", self.path(name));
        }
        if !config.contains("store.postgres_url_file") {
            text += &format!("store.dir = {:?}\n", self.path("store"));
        }
        fs::write(self.path("http.toml"), text + config).unwrap();
        let mut command = command(env!("CARGO_BIN_EXE_glovebox-http"));
        command.arg("--config").arg(self.path("http.toml"));
        command
    }

    /// Also gives the first line that it prints, which is empty if it ended without one.
    fn spawn(&self, config: &str, stderr: Stdio) -> (Child, String) {
        let mut command = self.command(config);
        let command = command.stdout(Stdio::piped()).stderr(stderr);
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        (child, line)
    }

    pub fn start(self: &Arc<Self>, config: &str) -> Http {
        let mut options = fs::File::options();
        let log = options.create(true).append(true).open(self.path("log"));
        let (child, line) = self.spawn(config, log.unwrap().into());
        let address = line.trim().strip_prefix("listening on ");
        let http = Http {
            address: address.unwrap_or_default().into(),
            installation: self.clone(),
            child,
        };
        assert!(address.is_some(), "glovebox-http did not start");
        http
    }

    /// What it says when it refuses to start with `config`.
    #[track_caller]
    pub fn refusal(&self, config: &str) -> String {
        let (mut child, line) = self.spawn(config, Stdio::piped());
        if !line.is_empty() {
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{config}: {line}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }
}

impl Http {
    pub fn start(executor: &Server, config: &str) -> Self {
        Installation::new(executor).start(config)
    }

    /// The first token's holder.
    pub fn caller(&self) -> Caller {
        self.caller_as(TOKENS[0])
    }

    pub fn caller_as(&self, name: &str) -> Caller {
        Caller::new(format!("http://{}/t/{}", self.address, secret(name)))
    }

    pub fn without_token(&self) -> Caller {
        Caller::new(format!("http://{}", self.address))
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.try_wait().unwrap()?.code()
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("--- glovebox-http's log ---\n{}", self.installation.log());
        }
    }
}

impl Caller {
    fn new(url: String) -> Self {
        let client = client().build().unwrap();
        Self { url, client }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(body)).await
    }
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        Self(status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    /// The body of an answer that must have `status`.
    #[track_caller]
    pub fn with(self, status: u16) -> Value {
        assert_eq!(self.0, status, "{}", self.1);
        self.1
    }
}
