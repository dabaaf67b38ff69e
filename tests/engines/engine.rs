//! A Docker engine with no images, which belongs to one test.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::support::{command, glovebox, succeed};

/// A language whose image is BusyBox alone, which takes no time to make.
const TINY: &str =
    "[languages.tiny]\nimage = 'tiny'\nsnippet = 'a.sh'\nrun = ['/busybox', 'sh', '{entry}']\n";

pub struct Engine {
    script: Child,
    dir: TempDir,
}

impl Engine {
    pub fn start(options: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let mut script = command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/start-engine"))
            .arg(dir.path())
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(line, "ready\n");
        fs::write(dir.path().join("executor.toml"), TINY).unwrap();
        Self { script, dir }
    }

    /// With the image of the language `tiny`.
    pub fn with_tiny(self) -> Self {
        self.import_busybox("tiny");
        self
    }

    pub fn import_busybox(&self, tag: &str) {
        let archive = self.path("busybox.tar");
        succeed(
            command("tar")
                .arg("-cf")
                .arg(&archive)
                .args(["-C", "/bin", "busybox"]),
        );
        succeed(self.docker().arg("import").arg(archive).arg(tag));
    }

    pub fn host(&self) -> String {
        format!("unix://{}", self.path("docker.sock").display())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The `docker` command, for this engine.
    pub fn docker(&self) -> Command {
        let mut docker = self.without_choice(command("docker"));
        docker.env("DOCKER_HOST", self.host());
        docker
    }

    /// The `glovebox` command, for this engine.
    pub fn glovebox(&self) -> Command {
        let mut glovebox = self.without_choice(glovebox());
        glovebox.env("DOCKER_HOST", self.host());
        glovebox
    }

    /// `command` with this test's own settings for Docker and the executor, and no engine chosen.
    pub fn without_choice(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("DOCKER_")) {
            command.env_remove(name);
        }
        command
            .env("DOCKER_CONFIG", self.path("client"))
            .env("GLOVEBOX_EXECUTOR_CONFIG", self.path("executor.toml"));
        command
    }

    pub fn list(&self, what: &[&str]) -> Vec<String> {
        let names = succeed(self.docker().args(what));
        names.lines().map(Into::into).collect()
    }

    pub fn containers(&self) -> Vec<String> {
        self.list(&["ps", "--all", "--quiet"])
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // `wait` closes the script's stdin.
        self.script.wait().unwrap();
    }
}

/// Makes `glovebox` run `script` in the language `tiny`.
pub fn run_tiny<'a>(glovebox: &'a mut Command, script: &str) -> &'a mut Command {
    glovebox.args(["run", "--wall-time", "80s", "-l", "tiny", "-c", script])
}

/// The port in the line of the log at `path` that has `words` before it, once there is one.
pub async fn logged_port(path: &Path, words: &str) -> u16 {
    let find = || {
        let log = fs::read_to_string(path).unwrap();
        let (_, rest) = log.split_once(words)?;
        rest.split_once('"')?.0.parse().ok()
    };
    crate::support::eventually("it listens", async || find().is_some()).await;
    find().unwrap()
}

/// What `command`, which must fail, says on stdout and stderr.
#[track_caller]
pub fn fail(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!output.status.success(), "{command:?}: {said}");
    said
}

#[track_caller]
pub fn assert_says(said: &str, words: &str) {
    assert!(said.contains(words), "expected {words:?} in: {said}");
}
