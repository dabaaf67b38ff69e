//! A copy of one release's fixtures, and today's binaries set to work on it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::SystemTime,
};

use glovebox_client::Service;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    executor::{Executor, docker},
    harness::client,
    site::{EXECUTOR, REVIEWER},
    support::{self, Pki, Server, clock::Clock, succeed},
};

pub const GLOVEBOX: &str = env!("CARGO_BIN_EXE_glovebox");
pub const FIXTURES: &str = "tests/compatibility/fixtures";
pub const CERTS: &str = "recorded/test-only-certs";

/// Half an hour after `scripts/record-release` starts its clock, at the beginning of 2020.
const JUST_AFTER_RECORDING: i64 = 1_577_836_800 + 1800;

pub struct Release {
    dir: TempDir,
    /// By this clock, the release's certificates and its clearance still hold.
    pub clock: Clock,
    /// Today's certificates, for where the release's own are not what is tested.
    pki: Arc<Pki>,
}

pub struct Bridge {
    pub url: String,
    /// Trusts the bridge's certificate.
    pub client: reqwest::Client,
    _process: tokio::process::Child,
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A fresh copy of each release.
pub fn releases() -> impl Iterator<Item = Release> {
    let entries = fs::read_dir(in_repository(FIXTURES)).unwrap();
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.retain(|path| path.is_dir());
    assert!(folders.iter().any(|path| path.ends_with("eb8c0b0")));
    folders.into_iter().map(|folder| {
        // A test that fails shows its output, which then names the release.
        println!("the release in {}", folder.display());
        let dir = TempDir::new().unwrap();
        succeed(Command::new("cp").arg("-rT").arg(folder).arg(dir.path()));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        Release {
            dir,
            clock: Clock::ahead_by(JUST_AFTER_RECORDING - now.cast_signed()),
            pki: Pki::new().into(),
        }
    })
}

impl Release {
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `program`, in the release's folder.
    pub fn command(&self, program: &str) -> Command {
        let mut command = support::command(program);
        command.current_dir(self.dir.path());
        command
    }

    /// As [`Self::command`], on the day of the recording.
    pub fn command_in_2020(&self, program: &str) -> Command {
        let mut command = self.clock.command(program);
        command.current_dir(self.dir.path());
        command
    }

    /// The output of `glovebox` with these words, which must succeed.
    #[track_caller]
    pub fn glovebox(&self, words: &str) -> String {
        succeed(self.command(GLOVEBOX).args(words.split_whitespace()))
    }

    /// The reviewer with the release's configuration and trail, and today's certificates.
    pub fn reviewer(&self) -> Server {
        self.reviewer_with(self.command(REVIEWER), self.pki.clone())
    }

    /// The reviewer with the release's certificates too.
    pub fn reviewer_in_2020(&self) -> Server {
        self.reviewer_with(self.command_in_2020(REVIEWER), self.own_pki().into())
    }

    pub fn executor(&self) -> Executor {
        self.executor_with(self.command(EXECUTOR), self.pki.clone())
    }

    pub fn executor_in_2020(&self) -> Executor {
        self.executor_with(self.command_in_2020(EXECUTOR), self.own_pki().into())
    }

    /// The bridge with the release's configuration, after `prepare` has seen the folder of its
    /// certificates.
    pub async fn bridge(&self, prepare: impl FnOnce(&Path)) -> Bridge {
        // The test is the TLS client here, so the certificate has to be valid today.
        for name in ["reviewer.pem", "reviewer.key"] {
            fs::copy(self.pki.path(name), self.path(CERTS).join(name)).unwrap();
        }
        prepare(&self.path(CERTS));
        let mut bridge =
            tokio::process::Command::from(self.command(env!("CARGO_BIN_EXE_glovebox-bridge")));
        bridge
            .args(["--config", "input/bridge.toml"])
            .kill_on_drop(true);
        bridge.stderr(fs::File::create(self.path("log")).unwrap());
        let mut bridge = bridge.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(bridge.stdout.take().unwrap()).lines();
        let line = lines.next_line().await.unwrap();
        let line = line.unwrap_or_else(|| panic!("{}", self.read("log")));
        let ca = reqwest::Certificate::from_pem(&fs::read(self.pki.path("ca.pem")).unwrap());
        Bridge {
            url: line.replace("listening on 127.0.0.1", "https://localhost"),
            client: client().tls_certs_only([ca.unwrap()]).build().unwrap(),
            _process: bridge,
        }
    }

    /// `today` must have each line of the release's `list`.
    #[track_caller]
    pub fn assert_still_listed(&self, list: &str, today: &str) {
        let listed = self.read(list);
        assert!(listed.lines().count() > 100, "{list} has been cut short");
        let is_gone = |line: &&str| !today.lines().any(|it| it == *line);
        let gone: Vec<_> = listed.lines().filter(is_gone).collect();
        assert!(gone.is_empty(), "no longer so:\n{}", gone.join("\n"));
    }

    fn own_pki(&self) -> Pki {
        Pki::copy_of(&self.path(CERTS))
    }

    pub fn reviewer_with(&self, command: Command, pki: Arc<Pki>) -> Server {
        let config = fs::read(self.path("input/reviewer.toml")).unwrap();
        Server::start_with(command, Service::Reviewer, config, pki)
    }

    fn executor_with(&self, mut command: Command, pki: Arc<Pki>) -> Executor {
        let host = docker(&["context", "inspect", "--format={{.Endpoints.docker.Host}}"]);
        command.env("GLOVEBOX_EXECUTOR__ENGINE__HOST", host.trim());
        let instance = format!("test{}", self.dir.path().file_name().unwrap().display());
        Executor::start_as(command, &self.read("input/executor.toml"), pki, instance)
    }
}
