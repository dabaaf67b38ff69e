//! One package of each kind.

use serde_json::json;

use crate::harness::Package;

#[test]
fn a_legacy_package_gets_a_time_limit_and_every_verdict() {
    let judged = Package::copy("greeting").judge(0, &[]);
    assert_eq!(
        judged.rows(&["language", "verdict", "cause", "matches"]),
        [
            "accepted/old.py python2 null null null",
            "accepted/plain.ml .ml null null null",
            "accepted/plain.py pypy AC accepted true",
            "accepted/shouting.c c AC accepted true",
            "run_time_error/divides.py pypy RTE runtime_error true",
            "run_time_error/hoards.py pypy RTE memory_limit true",
            "time_limit_exceeded/spins.py pypy TLE time_limit true",
            "wrong_answer/only_ada.py pypy WA wrong_answer true",
        ]
    );
    let time = |path| judged.submission(path)["cpu_seconds"].as_f64().unwrap();
    let slowest = time("accepted/plain.py").max(time("accepted/shouting.c"));
    assert_eq!(
        judged.report["time_limit"],
        json!({"seconds": (5.0 * slowest).ceil().max(1.0), "source": "submissions"})
    );
    let wrong = judged.submission("wrong_answer/only_ada.py");
    assert_eq!(
        (&wrong["failed_case"], &wrong["cases_run"]),
        (&json!("secret/1"), &json!(2))
    );
    let crash = judged.submission("run_time_error/divides.py")["message"].to_string();
    assert!(crash.contains("ZeroDivisionError"), "{crash}");
    assert!(judged.stderr.contains("[6/6] "), "{}", judged.stderr);
}

#[test]
fn each_case_has_its_own_tolerance_arguments_and_files() {
    assert_eq!(
        Package::copy("thirds")
            .judge(0, &[])
            .rows(&["verdict", "failed_case"]),
        [
            "accepted/exact.py AC null",
            "rejected/lower_case.py WA secret/2-fine",
            "wrong_answer/coarse.py WA secret/2-fine",
        ]
    );
}

#[test]
fn a_custom_validator_old_code_and_domjudges_labels_work() {
    let judged = Package::copy("divisor").judge(0, &["--check-inputs"]);
    assert_eq!(
        judged.rows(&["verdict", "matches"]),
        [
            "accepted/implicit.c AC true",
            "accepted/largest.py AC true",
            "compiler_error/unclosed.py CE true",
            "mixed/three.py WA true",
            "wrong_answer/two.py WA true",
        ]
    );
    assert_eq!(
        judged.report["time_limit"]["source"],
        "domjudge-problem.ini"
    );
    assert_eq!(
        judged.submission("wrong_answer/two.py")["message"],
        "not a proper divisor"
    );
    assert_eq!(
        judged.submission("accepted/implicit.c")["warnings"],
        json!(["it compiles only with -std=gnu17 -fpermissive"])
    );
}

#[test]
fn a_validators_scripts_run_only_in_a_sandbox() {
    let package = Package::copy("scripts");
    let trace = package.beside("trace");
    let build = format!(
        "#!/bin/sh\ntouch '{}'\ncc -o even even.c\n",
        trace.display()
    );
    let package = package.with("output_validator/build", &build);
    assert_eq!(
        package.judge(0, &[]).rows(&["verdict", "failed_case"]),
        [
            "accepted/double.py AC null",
            "wrong_answer/same.py WA secret/2"
        ]
    );
    assert!(!trace.exists() && !package.path("output_validator/even").exists());
}

#[test]
fn legacy_groups_are_scored_by_the_default_grader_and_a_custom_one() {
    assert_eq!(
        Package::copy("graded")
            .judge(0, &[])
            .rows(&["verdict", "score"]),
        [
            "accepted/all.py AC 100.0",
            "partially_accepted/small.py AC 40.0",
            "wrong_answer/zero.py WA 0.0",
        ]
    );
}

#[test]
fn a_group_scores_only_if_those_it_requires_have_passed() {
    assert_eq!(
        Package::copy("subtasks")
            .judge(0, &[])
            .rows(&["verdict", "score"]),
        [
            "accepted/all.py AC 100.0",
            "partially_accepted/large.py WA 33.3",
            "partially_accepted/small.py WA 36.7",
        ]
    );
}

#[test]
fn an_interactive_validator_talks_with_the_submission() {
    assert_eq!(
        Package::copy("guessing")
            .judge(0, &[])
            .rows(&["verdict", "message"]),
        [
            "accepted/halves.py AC null",
            "wrong_answer/counts.py WA out of guesses"
        ]
    );
}

#[test]
fn a_submission_keeps_nothing_from_one_pass_to_the_next() {
    assert_eq!(
        Package::copy("cipher").judge(0, &[]).rows(&["verdict"]),
        ["accepted/reverses.py AC", "wrong_answer/remembers.py WA"]
    );
}
