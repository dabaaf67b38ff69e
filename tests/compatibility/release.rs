//! A copy of one release's fixtures, and today's binaries set to work on it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::SystemTime,
};

use glovebox_client::Service;
use tempfile::TempDir;

use crate::{
    executor::{Executor, docker},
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

    fn reviewer_with(&self, command: Command, pki: Arc<Pki>) -> Server {
        let config = self.read("input/reviewer.toml");
        Server::start_with(command, Service::Reviewer, &config, pki)
    }

    fn executor_with(&self, mut command: Command, pki: Arc<Pki>) -> Executor {
        let host = docker(&["context", "inspect", "--format={{.Endpoints.docker.Host}}"]);
        command.env("GLOVEBOX_EXECUTOR__ENGINE__HOST", host.trim());
        let instance = format!("test{}", self.dir.path().file_name().unwrap().display());
        Executor::start_as(command, &self.read("input/executor.toml"), pki, instance)
    }
}
