//! Copies of the fixtures to change, and what `glovebox judge` says of them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{command, glovebox, stderr, stdout, succeed};

pub struct Package(TempDir);

pub struct Judged {
    pub report: Value,
    pub stderr: String,
}

impl Package {
    pub fn copy(fixture: &str) -> Self {
        let package = Self(TempDir::new().unwrap());
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judge/fixtures");
        succeed(
            command("cp")
                .arg("-r")
                .arg(fixtures.join(fixture))
                .arg(package.path("")),
        );
        package
    }

    /// The fixture's problem, with none of its submissions.
    pub fn bare(fixture: &str) -> Self {
        let package = Self::copy(fixture);
        fs::remove_dir_all(package.path("submissions")).unwrap();
        package
    }

    pub fn with(self, file: &str, content: &str) -> Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
        self
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join("package").join(file)
    }

    /// A path outside the package.
    pub fn beside(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn command(&self) -> Command {
        let mut command = glovebox();
        command
            .current_dir(self.0.path())
            .args(["judge", "package"]);
        command
    }

    /// Judges it, which must end with `code`.
    #[track_caller]
    pub fn judge(&self, code: i32, args: &[&str]) -> Judged {
        judge(self.command().args(args), code)
    }
}

#[track_caller]
pub fn judge(command: &mut Command, code: i32) -> Judged {
    let output = command.args(["--format", "json"]).output().unwrap();
    let (stdout, stderr) = (stdout(&output), stderr(&output));
    assert_eq!(output.status.code(), Some(code), "{stdout}{stderr}");
    Judged {
        report: serde_json::from_str(&stdout).unwrap_or_default(),
        stderr,
    }
}

impl Judged {
    /// For each submission, its path and the values of `members`.
    pub fn rows(&self, members: &[&str]) -> Vec<String> {
        let row = |row: &Value| {
            let values = ["path"]
                .iter()
                .chain(members)
                .map(|member| match &row[member] {
                    Value::String(text) => text.clone(),
                    Value::Number(number) => format!("{:.1}", number.as_f64().unwrap()),
                    other => other.to_string(),
                });
            values.collect::<Vec<_>>().join(" ")
        };
        self.report["submissions"]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect()
    }

    #[track_caller]
    pub fn submission(&self, path: &str) -> &Value {
        let mut all = self.report["submissions"].as_array().unwrap().iter();
        all.find(|it| it["path"] == path).unwrap()
    }

    #[track_caller]
    pub fn expect_error(&self, parts: &[&str]) {
        let error = &self.stderr[self.stderr.rfind("glovebox: ").unwrap()..];
        for part in parts {
            assert!(error.contains(part), "{part:?} is not in {error:?}");
        }
    }
}
