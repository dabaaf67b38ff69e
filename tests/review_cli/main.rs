//! `glovebox review`, run as a user runs it.

mod accepted;
mod baseline;
mod cache;
mod custom_rules;
mod files;
mod fix;
mod history;
mod pipelines;
mod project;
mod reports;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod unread;

use std::process::Output;

use project::Project;
use serde_json::Value;

impl Project {
    fn run(&self, arguments: &[&str]) -> Output {
        let mut command = support::glovebox();
        command
            .current_dir(self.dir())
            .arg("review")
            .args(arguments)
            .output()
            .unwrap()
    }

    #[track_caller]
    fn review(&self, arguments: &[&str]) -> Review {
        Review::from(self.run(&[&["--format", "json"], arguments].concat()))
    }

    /// Standard error of a run that must end with an error.
    #[track_caller]
    fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(
            (output.status.code(), support::stdout(&output)),
            (Some(2), String::new())
        );
        support::stderr(&output)
    }
}

struct Review {
    code: i32,
    report: Value,
}

impl From<Output> for Review {
    #[track_caller]
    fn from(output: Output) -> Self {
        let Ok(report) = serde_json::from_slice(&output.stdout) else {
            panic!("no report: {}", support::stderr(&output));
        };
        Self {
            code: output.status.code().unwrap(),
            report,
        }
    }
}

impl Review {
    fn summary(&self, field: &str) -> &Value {
        &self.report["summary"][field]
    }

    fn findings(&self) -> &[Value] {
        self.report["findings"].as_array().unwrap()
    }

    /// The path of each security finding.
    fn flagged(&self) -> Vec<&str> {
        let findings = self.findings().iter();
        let security = findings.filter(|finding| finding["category"] != "CATEGORY_QUALITY");
        security
            .map(|finding| finding["location"]["path"].as_str().unwrap())
            .collect()
    }

    /// The paths whose coverage is `coverage`.
    fn files(&self, coverage: &str) -> Vec<&str> {
        let files = self.report["files"].as_array().unwrap().iter();
        let covered = files.filter(|file| file["coverage"] == format!("COVERAGE_{coverage}"));
        covered.map(|file| file["path"].as_str().unwrap()).collect()
    }
}
