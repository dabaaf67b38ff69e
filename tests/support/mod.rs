//! What the end-to-end tests share: certificates, and the real binaries as child processes.
//!
//! Each test binary includes this with `#[path = "../support/mod.rs"] mod support;`.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod clock;
pub mod ports;
pub mod secrets;

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output, Stdio},
    time::{Duration, Instant},
};

use glovebox_client::{Channel, Service, Target};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Long enough for anything on a loaded machine. Reaching it is a hang, not slowness.
pub const HANG_TIMEOUT: Duration = Duration::from_secs(90);

/// The `glovebox` command, with none of the developer's own settings, and without their cache.
pub fn glovebox() -> Command {
    command(env!("CARGO_BIN_EXE_glovebox"))
}

pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("GLOVEBOX_")) {
        command.env_remove(name);
    }
    command.env("GLOVEBOX_NO_CACHE", "1").stdin(Stdio::null());
    command
}

/// Runs `command`, which must succeed, and gives its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}{}",
        stdout(&output),
        stderr(&output)
    );
    stdout(&output)
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// Waits until `condition` holds.
pub async fn eventually(what: &str, condition: impl AsyncFnMut() -> bool) {
    repeat(what, 1, condition).await;
}

/// As [`eventually`], for an attempt that uses up what it waits for, such as a ready container. Each
/// pause is twice the last, so that a slow machine catches up.
pub async fn with_growing_pauses(what: &str, attempt: impl AsyncFnMut() -> bool) {
    repeat(what, 2, attempt).await;
}

async fn repeat(what: &str, growth: u32, mut condition: impl AsyncFnMut() -> bool) {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
    while !condition().await {
        assert!(
            start.elapsed() < HANG_TIMEOUT,
            "it never came true that {what}"
        );
        tokio::time::sleep(pause).await;
        pause *= growth;
    }
}

/// A directory made by `glovebox certs init`.
pub struct Pki(TempDir);

impl Pki {
    pub fn new() -> Self {
        let pki = Self(TempDir::new().unwrap());
        pki.certs(&["init"]);
        pki
    }

    pub fn copy_of(dir: &Path) -> Self {
        let pki = Self(TempDir::new().unwrap());
        succeed(command("cp").arg("-rT").arg(dir).arg(pki.dir()));
        pki
    }

    /// Runs `glovebox certs` on this directory.
    pub fn certs(&self, args: &[&str]) {
        succeed(
            glovebox()
                .arg("certs")
                .args(args)
                .arg("--dir")
                .arg(self.dir()),
        );
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.dir().join(file)
    }

    /// How the holder `name` reaches `service` at `address`.
    pub fn target(&self, service: Service, address: &str, name: &str) -> Target {
        let (cert, key) = (
            self.path(&format!("{name}.pem")),
            self.path(&format!("{name}.key")),
        );
        Target::new(service, address, self.path("ca.pem"), cert, key)
    }
}

/// A service's real binary, listening on a free loopback port. It is stopped on drop.
pub struct Server {
    pub address: String,
    pub pki: std::sync::Arc<Pki>,
    pub service: Service,
    child: Child,
    /// Holds `config.toml` and `log`.
    dir: TempDir,
}

impl Server {
    /// Starts `binary` with new certificates, and `config` as its configuration file.
    pub fn start(binary: &str, service: Service, config: &str) -> Self {
        Self::start_with(command(binary), service, config, Pki::new().into())
    }

    pub fn start_with(
        mut command: Command,
        service: Service,
        config: impl AsRef<[u8]>,
        pki: std::sync::Arc<Pki>,
    ) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("config.toml"), config).unwrap();
        let name = if service == Service::Executor {
            "executor"
        } else {
            "reviewer"
        };
        let prefix = format!("{}__SERVER", service.address_variable());
        let listen = format!("{prefix}__LISTEN");
        if !command
            .get_envs()
            .any(|(name, value)| name == listen.as_str() && value.is_some())
        {
            command.env(listen, "127.0.0.1:0");
        }
        let mut child = command
            .arg("--config")
            .arg(dir.path().join("config.toml"))
            .env(format!("{prefix}__TLS__CA"), pki.path("ca.pem"))
            .env(format!("{prefix}__TLS__CRL"), pki.path("crl.pem"))
            .env(
                format!("{prefix}__TLS__CERT"),
                pki.path(&format!("{name}.pem")),
            )
            .env(
                format!("{prefix}__TLS__KEY"),
                pki.path(&format!("{name}.key")),
            )
            .stdout(Stdio::piped())
            .stderr(fs::File::create(dir.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let mut server = Self {
            address: String::new(),
            pki,
            service,
            child,
            dir,
        };
        let Some(address) = line.trim().strip_prefix("listening on ") else {
            panic!("the {name} did not start: {}", server.log());
        };
        server.address = address.replace("127.0.0.1:", "localhost:");
        server
    }

    /// A connection as the client named `client`.
    pub async fn channel(&self) -> Channel {
        self.channel_as("client").await
    }

    /// A connection as the client `name`, whose certificate is issued if need be.
    pub async fn channel_as(&self, name: &str) -> Channel {
        if !self.pki.path(&format!("{name}.pem")).exists() {
            self.pki.certs(&["issue", name]);
        }
        self.pki
            .target(self.service, &self.address, name)
            .connect()
            .await
            .unwrap()
    }

    /// The variables that point a client at this server.
    pub fn client_env(&self) -> [(&'static str, PathBuf); 4] {
        [
            (self.service.address_variable(), self.address.clone().into()),
            ("GLOVEBOX_CA", self.pki.path("ca.pem")),
            ("GLOVEBOX_CERT", self.pki.path("client.pem")),
            ("GLOVEBOX_KEY", self.pki.path("client.key")),
        ]
    }

    /// The `glovebox` command, pointed at this server.
    pub fn glovebox(&self) -> Command {
        let mut command = glovebox();
        command.envs(self.client_env());
        command
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.path().join("log")).unwrap()).into()
    }

    /// The port that it took for `telemetry.listen = '127.0.0.1:0'`.
    pub fn metrics_port(&self) -> u16 {
        let log = self.log();
        let line = log.lines().find(|line| line.contains("serving metrics"));
        let (_, rest) = line.unwrap().split_once("127.0.0.1:").unwrap();
        let digits = rest.split(|next: char| !next.is_ascii_digit()).next();
        digits.unwrap().parse().unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// A row of its status: `VmHWM` is its peak, and `RssAnon` leaves out its code, which the kernel
    /// may drop at any time.
    pub fn memory_bytes(&self, row: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|word| !word.starts_with(row));
        words.nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the process to end, or gives `None` after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.child.try_wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            // The test's connections are no longer polled, so they cannot take part in a drain:
            // a second signal ends it.
            self.signal(Signal::TERM);
            self.signal(Signal::INT);
            if self.wait(HANG_TIMEOUT).is_none() {
                self.child.kill().unwrap();
                self.child.wait().unwrap();
            }
        }
        if std::thread::panicking() {
            eprintln!("--- server log ---\n{}", self.log());
        }
    }
}
