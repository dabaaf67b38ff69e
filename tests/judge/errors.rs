//! Broken packages exit 2, and the error names the file and the cause.

use std::{fs, os::unix::fs::symlink};

use crate::harness::Package;

#[test]
fn a_package_that_cannot_be_read_names_the_file() {
    let package = Package::copy("greeting");
    fs::remove_file(package.path("data/secret/2.ans")).unwrap();
    package
        .judge(2, &[])
        .expect_error(&["data/secret/2.ans: it is missing"]);
    let package = package.with("problem.yaml", "name: Greeting\nlimits: [\n");
    package
        .judge(2, &[])
        .expect_error(&["problem.yaml: it is not valid YAML", "line 2"]);
}

#[test]
fn a_link_that_leaves_the_package_needs_a_flag() {
    let package = Package::bare("greeting").with("../shared/plain.py", "print('hello', input())\n");
    fs::create_dir_all(package.path("submissions/accepted")).unwrap();
    symlink(
        "../../../shared/plain.py",
        package.path("submissions/accepted/plain.py"),
    )
    .unwrap();
    let refused = package.judge(2, &[]);
    refused.expect_error(&[
        "submissions/accepted/plain.py: it is a link",
        "--allow-links-to",
    ]);
    let allowed = package.judge(0, &["--allow-links-to", "shared"]);
    assert_eq!(allowed.rows(&["verdict"]), ["accepted/plain.py AC"]);
}

#[test]
fn a_validator_that_fails_is_not_the_submissions_fault() {
    let package =
        Package::copy("cipher").with("output_validator/relay.py", "raise SystemExit(0)\n");
    let judged = package.judge(2, &["accepted"]);
    judged.expect_error(&[
        "output_validator: it failed on data/secret/1.in",
        "accepted/reverses.py",
    ]);
    assert_eq!(
        judged.rows(&["verdict", "matches"]),
        ["accepted/reverses.py JE null"]
    );
}

#[test]
fn a_validator_that_does_not_compile_shows_the_compilers_output() {
    let package = Package::copy("cipher").with("output_validator/relay.py", "def broken(:\n");
    package.judge(2, &["accepted"]).expect_error(&[
        "output_validator: ",
        "relay.py",
        "SyntaxError",
    ]);
}

#[test]
fn an_input_that_its_validator_rejects_is_named() {
    let package = Package::copy("divisor").with("data/secret/1.in", "102\n");
    let judged = package.judge(2, &["--check-inputs"]);
    judged.expect_error(&[
        "data/secret/1.in: input_validators/bounds.py rejects it",
        "too large",
    ]);
}
