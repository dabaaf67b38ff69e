//! The real executor as a child process, and what its calls give, gathered whole.
//!
//! A test binary includes this beside `support`:
//! `#[path = "../support/executor.rs"] mod executor;`.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use glovebox_client::{
    Channel, Service,
    pb::{self, execute_response::Event, executor_service_client::ExecutorServiceClient},
};
use tonic::{Code, Status, Streaming};

use crate::support::{Pki, Server, command, eventually, glovebox, ports::metric, succeed};

pub type Stub = ExecutorServiceClient<Channel>;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

/// The line of configuration that makes an executor serve its metrics.
pub const COUNTING: &str = "telemetry.listen = '127.0.0.1:0'\n";

pub struct Executor {
    pub server: Server,
    /// The label of its containers and networks.
    pub instance: String,
}

impl Executor {
    /// `config` is its configuration file. Unless that has a `[pool]`, no container is started
    /// ahead, which halves the engine's work.
    pub fn start(config: &str) -> Self {
        Self::start_with(command(env!("CARGO_BIN_EXE_glovebox-executor")), config)
    }

    pub fn start_with(command: Command, config: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let instance = format!("test-{}-{number}", std::process::id());
        Self::start_as(command, config, Pki::new().into(), instance)
    }

    pub fn start_as(mut command: Command, config: &str, pki: Arc<Pki>, instance: String) -> Self {
        command.env("GLOVEBOX_EXECUTOR__ENGINE__INSTANCE", &instance);
        if !config.contains("[pool]") {
            command
                .env("GLOVEBOX_EXECUTOR__POOL__MIN_READY", "0")
                .env("GLOVEBOX_EXECUTOR__POOL__MAX_READY", "0");
        }
        let server = Server::start_with(command, Service::Executor, config, pki);
        Self { server, instance }
    }

    pub async fn stub(&self) -> Stub {
        self.stub_as("client").await
    }

    pub async fn stub_as(&self, name: &str) -> Stub {
        glovebox_client::executor(self.channel_as(name).await)
    }

    /// Runs `request`, which must not be refused.
    pub async fn run(&self, request: pb::ExecuteRequest) -> Run {
        run(&mut self.stub().await, request).await.unwrap()
    }

    /// The status with which `request` must be refused.
    pub async fn refusal(&self, request: pb::ExecuteRequest) -> Status {
        run(&mut self.stub().await, request).await.unwrap_err()
    }

    /// The ids of its containers, in any state.
    pub fn containers(&self) -> Vec<String> {
        self.list(&["ps", "--all"])
    }

    /// How many sandboxes it has taken from `source`. Its configuration must have [`COUNTING`].
    pub fn sandboxes(&self, source: &str) -> f64 {
        let series = format!(r#"glovebox_sandboxes_total{{source="{source}"}}"#);
        metric(self.metrics_port(), &series)
    }

    /// The id of the container in which a process has `marker` in its command line.
    pub fn container_of(&self, marker: &str) -> String {
        let has_it = |id: &String| {
            let top = command("docker").args(["top", id]).output().unwrap();
            String::from_utf8_lossy(&top.stdout).contains(marker)
        };
        self.containers().into_iter().find(has_it).unwrap()
    }

    pub fn networks(&self) -> Vec<String> {
        self.list(&["network", "ls"])
    }

    pub async fn expect_no_containers(&self) {
        eventually("no container is left", async || {
            self.containers().is_empty()
        })
        .await;
    }

    fn list(&self, what: &[&str]) -> Vec<String> {
        let filter = format!("label=dev.glovebox.instance={}", self.instance);
        let ids = docker(&[what, &["--quiet", "--filter", &filter]].concat());
        ids.lines().map(Into::into).collect()
    }
}

impl Deref for Executor {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl DerefMut for Executor {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.server
    }
}

/// Runs the `docker` command, which must succeed.
#[track_caller]
pub fn docker(args: &[&str]) -> String {
    succeed(command("docker").args(args))
}

/// Kills the supervisor of a container for cells, or that of its current cell.
pub fn kill_supervisor(container: &str, of_the_cell: bool) {
    let kill: &[&str] = match of_the_cell {
        true => &[
            "exec",
            container,
            "pkill",
            "-KILL",
            "--full",
            "supervisor cell",
        ],
        false => &["kill", container],
    };
    // The container may be gone before the command has ended, which then fails.
    command("docker").args(kill).output().unwrap();
}

/// Builds those of the images that are missing. `scripts/test` builds them all beforehand.
pub fn need_images(languages: &[&str]) {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    succeed(glovebox().args(["images", "build"]).args(languages));
}

/// A snippet, with time enough for a loaded machine.
pub fn snippet(language: &str, code: &str) -> pb::ExecuteRequest {
    request(program(language, code))
}

pub fn request(program: pb::Program) -> pb::ExecuteRequest {
    pb::ExecuteRequest {
        program: Some(program),
        limits: Some(patient()),
        ..Default::default()
    }
}

pub fn program(language: &str, code: &str) -> pb::Program {
    pb::Program {
        language: language.into(),
        code: code.into(),
        ..Default::default()
    }
}

/// A program whose entry point is the first of `files`.
pub fn project(language: &str, files: &[(&str, &str)]) -> pb::Program {
    pb::Program {
        files: files.iter().map(|(path, text)| file(path, text)).collect(),
        ..program(language, "")
    }
}

pub fn file(path: &str, content: impl AsRef<[u8]>) -> pb::SourceFile {
    pb::SourceFile {
        path: path.into(),
        content: content.as_ref().to_vec().into(),
        executable: false,
    }
}

/// The default limits, but for a wall time that a loaded machine does not reach.
pub fn patient() -> pb::Limits {
    pb::Limits {
        wall_time: seconds(80.0),
        ..Default::default()
    }
}

/// A wall time that outlasts [`HANG_TIMEOUT`](crate::support::HANG_TIMEOUT), for a run that something else
/// must end.
pub fn endless(request: pb::ExecuteRequest) -> pb::ExecuteRequest {
    request.with_limits(|limits| limits.wall_time = seconds(300.0))
}

pub fn seconds(count: f64) -> Option<prost_types::Duration> {
    Duration::from_secs_f64(count).try_into().ok()
}

pub fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).into()).collect()
}

/// Changes to a request, for chaining.
pub trait With: Sized {
    fn with(self, change: impl FnOnce(&mut pb::ExecuteRequest)) -> pb::ExecuteRequest;

    fn with_program(self, change: impl FnOnce(&mut pb::Program)) -> pb::ExecuteRequest {
        self.with(|request| change(request.program.get_or_insert_default()))
    }

    fn with_limits(self, change: impl FnOnce(&mut pb::Limits)) -> pb::ExecuteRequest {
        self.with(|request| change(request.limits.get_or_insert_default()))
    }

    fn with_stdin(self, stdin: impl AsRef<[u8]>) -> pb::ExecuteRequest {
        self.with(|request| request.stdin = stdin.as_ref().to_vec().into())
    }

    fn with_key(self, key: &str) -> pb::ExecuteRequest {
        let placement = pb::execute_request::Placement::ReuseKey(key.into());
        self.with(|request| request.placement = Some(placement))
    }

    fn in_cell(self) -> pb::ExecuteRequest {
        self.with(|request| request.set_isolation(pb::Isolation::Cell))
    }

    fn in_session(self, id: &str) -> pb::ExecuteRequest {
        let placement = pb::execute_request::Placement::SessionId(id.into());
        self.with(|request| request.placement = Some(placement))
    }
}

impl With for pb::ExecuteRequest {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

/// All that a run's stream carried.
#[derive(Default)]
pub struct Run {
    pub execution_id: String,
    pub compile_output: Vec<u8>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub files: BTreeMap<String, Vec<u8>>,
    /// By media type.
    pub displays: BTreeMap<String, Vec<u8>>,
    pub tests: Vec<pb::TestResult>,
    pub result: pb::RunResult,
}

impl Run {
    pub fn add(&mut self, response: pb::ExecuteResponse) {
        match response.event.unwrap() {
            Event::Started(started) => self.execution_id = started.execution_id,
            Event::CompileOutput(bytes) => self.compile_output.extend_from_slice(&bytes),
            Event::Stdout(bytes) => self.stdout.extend_from_slice(&bytes),
            Event::Stderr(bytes) => self.stderr.extend_from_slice(&bytes),
            Event::FileChunk(chunk) => self.files.entry(chunk.path).or_default().extend(chunk.data),
            Event::Display(part) => {
                let display = self.displays.entry(part.media_type).or_default();
                display.extend(part.data);
            }
            Event::TestResult(test) => self.tests.push(test),
            Event::Result(result) => self.result = result,
        }
    }

    /// Reads until stdout holds `text`.
    pub async fn read_until(&mut self, events: &mut Streaming<pb::ExecuteResponse>, text: &str) {
        while !self.out().contains(text) {
            let response = events.message().await.unwrap();
            self.add(response.unwrap_or_else(|| panic!("{text:?} never came: {self:?}")));
        }
    }

    pub async fn read_all(
        mut self,
        mut events: Streaming<pb::ExecuteResponse>,
    ) -> Result<Self, Status> {
        while let Some(response) = events.message().await? {
            self.add(response);
        }
        Ok(self)
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into()
    }

    /// The stdout of a run that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert!(self.result.succeeded, "{self:?}");
        self.out()
    }

    /// The run must have ended with `outcome`, and a message that holds `words`.
    #[track_caller]
    pub fn expect(&self, outcome: pb::Outcome, words: &str) {
        let result = &self.result;
        assert!(
            result.outcome() == outcome && result.message.contains(words),
            "expected {outcome:?} and {words:?}: {self:?}"
        );
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(out, "{:?}", self.result)?;
        for (name, bytes) in [
            ("compiler", &self.compile_output),
            ("stdout", &self.stdout),
            ("stderr", &self.stderr),
        ] {
            let start = &bytes[..bytes.len().min(4000)];
            writeln!(out, "{name}: {}", String::from_utf8_lossy(start))?;
        }
        Ok(())
    }
}

pub async fn run(stub: &mut Stub, request: pb::ExecuteRequest) -> Result<Run, Status> {
    let events = stub.execute(request).await?.into_inner();
    Run::default().read_all(events).await
}

/// `status` must have `code`, and a message that holds `words`.
#[track_caller]
pub fn expect_status(status: &Status, code: Code, words: &str) {
    assert!(
        status.code() == code && status.message().contains(words),
        "expected {code:?} and {words:?}, got {:?}: {}",
        status.code(),
        status.message()
    );
}
