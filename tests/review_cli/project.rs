//! A project in a temporary directory, and code to put in it. The bridge's tests use this too.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::support::succeed;

/// The line of [`view`] that runs the command.
pub const SINK_LINE: u64 = 9;

/// A web view that passes `argument`, an expression of the request's `host`, to a shell.
pub fn view(name: &str, argument: &str) -> String {
    format!(
        "import os\nimport shlex\nfrom flask import Flask, request\n\napp = Flask(__name__)\n\
         @app.route('/{name}')\ndef {name}():\n    host = request.args['{name}']\n    \
         os.system('{name} ' + {argument})\n"
    )
}

pub fn flawed(name: &str) -> String {
    view(name, "host")
}

pub fn repaired(name: &str) -> String {
    view(name, "shlex.quote(host)")
}

/// Code with a finding on line 4 that has a fix, and the same code fixed.
pub const FIXABLE: &str = "import yaml\nfrom flask import request\ndef read():\n    return 'é', yaml.load(request.data)\n";
pub const FIXED: &str = "import yaml\nfrom flask import request\ndef read():\n    return 'é', yaml.safe_load(request.data)\n";

/// A line with a made-up GitLab token, which is built here so that no file of ours holds one.
pub fn leaked_key() -> String {
    let letters = (b'a'..=b'z').chain(b'A'..=b'Z').chain(b'0'..=b'9').cycle();
    let body: String = letters.step_by(17).take(20).map(char::from).collect();
    format!("TOKEN = 'glpat-{body}'\n")
}

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A repository with `files` committed on `main`, and the branch `change` checked out.
    pub fn committed(files: &[(&str, &str)]) -> Self {
        let project = Self::new();
        project.git(&["init", "--quiet", "--initial-branch=main"]);
        project.commit(files);
        project.git(&["checkout", "--quiet", "-b", "change"]);
        project
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let file = self.dir().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    /// Writes `files`, commits everything, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        succeed(git(self.dir()).args(arguments)).trim().to_owned()
    }
}

/// Git without the developer's own settings.
pub fn git(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(directory)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
        ]);
    command
}
