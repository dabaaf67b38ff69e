//! Packages are written to a temporary directory, and read as the command reads them.

mod files;
mod labels;
mod programs;
mod settings;

use std::fs;

use glovebox_client::pb;
use tempfile::TempDir;

use crate::{Languages, Options, Package, Program, Requests};

const CURRENT: (&str, &str) = ("problem.yaml", "problem_format_version: 2025-09\n");
/// The least that a package needs. A test's files are laid over it.
const BASE: [(&str, &str); 4] = [
    ("problem.yaml", ""),
    ("data/secret/1.in", "1\n"),
    ("data/secret/1.ans", "1\n"),
    ("submissions/accepted/a.py", "print(1)\n"),
];

fn write(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (path, content) in BASE.iter().chain(files) {
        let path = directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    directory
}

fn options() -> Options {
    let names = "c cpp java multi-file perl pypy python python-data".split(' ');
    let language = |name: &str| pb::Language {
        name: name.into(),
        ..Default::default()
    };
    Options {
        languages: Languages {
            available: names.map(language).collect(),
            ..Default::default()
        },
        ..Default::default()
    }
}

#[track_caller]
fn read(files: &[(&str, &str)]) -> Package {
    Package::read(write(files).path(), &options()).unwrap()
}

#[track_caller]
fn error_at(path: &std::path::Path) -> String {
    Package::read(path, &options()).err().unwrap().to_string()
}

#[track_caller]
fn expect_error(files: &[(&str, &str)], start: &str) {
    let error = error_at(write(files).path());
    assert!(error.starts_with(start), "{error}");
}

fn requests(package: &Package) -> Requests<'_> {
    Requests {
        package,
        validator_attempt: 0,
    }
}

/// The batch for the package's first submission.
fn batch(package: &Package) -> pb::ExecuteBatchRequest {
    let Program::Runnable(program) = &package.submissions[0].program else {
        panic!("its language is absent");
    };
    requests(package).batch(program, 0, 1.0, 2.0)
}
