//! Which verdicts fit which labels.

use glovebox_client::pb::{self, execute_batch_response::Event};

use super::{CURRENT, read, requests};
use crate::{Judgement, Package};

const YAML: &str = "submissions/submissions.yaml";

/// A judgement in which the cases `secret/0`, `secret/1` and so on get these verdicts, and the case
/// with number N takes N seconds.
fn judgement(package: &Package, verdicts: &str) -> Judgement {
    let verdict = |code| match code {
        "AC" => pb::Verdict::Accepted,
        "WA" => pb::Verdict::WrongAnswer,
        "TLE" => pb::Verdict::TimeLimit,
        "MLE" => pb::Verdict::MemoryLimit,
        "OLE" => pb::Verdict::OutputLimit,
        "RTE" => pb::Verdict::RuntimeError,
        _ => pb::Verdict::CompileError,
    };
    let verdicts: Vec<_> = verdicts.split(' ').map(verdict).collect();
    let names: Vec<_> = (0..verdicts.len())
        .map(|it| format!("secret/{it}"))
        .collect();
    let mut judgement = requests(package).empty_judgement();
    for (index, verdict) in (0..).zip(&verdicts) {
        let mut case = pb::CaseResult {
            index,
            verdict: (*verdict).into(),
            ..Default::default()
        };
        let usage = case
            .result
            .get_or_insert_default()
            .usage
            .get_or_insert_default();
        usage.cpu_time.get_or_insert_default().seconds = index.into();
        judgement.record(Event::CaseResult(case), &names);
    }
    let failure = verdicts.into_iter().find(|it| *it != pb::Verdict::Accepted);
    let result = pb::BatchResult {
        verdict: failure.unwrap_or(pb::Verdict::Accepted).into(),
        ..Default::default()
    };
    judgement.record(Event::Result(result), &names);
    judgement
}

/// `fitting` and `others` are lists of cases' verdicts, with commas between the lists.
#[track_caller]
fn check(files: &[(&str, &str)], directory: &str, source: &str, fitting: &str, others: &str) {
    let path = format!("submissions/{directory}/x.py");
    let package = read(&[files, &[(&path, source)]].concat());
    let submission = package
        .submissions
        .iter()
        .find(|it| path.ends_with(&it.path))
        .unwrap();
    for (lists, fits) in [(fitting, true), (others, false)] {
        for verdicts in lists.split(", ") {
            let fault = submission.label.fault(&judgement(&package, verdicts));
            assert_eq!(fault.is_none(), fits, "{directory}: {verdicts}: {fault:?}");
        }
    }
}

#[test]
fn a_legacy_label_is_about_the_first_failure() {
    check(&[], "accepted", "", "AC AC", "AC WA, OLE, CE");
    check(
        &[],
        "wrong_answer",
        "",
        "AC WA, WA TLE, OLE",
        "AC, TLE WA, CE",
    );
    check(&[], "run_time_error", "", "RTE, MLE, OLE", "WA RTE");
    check(&[], "runtime_error", "", "RTE", "WA");
    check(&[], "compiler_error", "", "CE", "AC, RTE");
}

#[test]
fn a_current_label_is_about_every_case() {
    check(&[CURRENT], "accepted", "", "AC AC", "AC WA, CE");
    check(
        &[CURRENT],
        "wrong_answer",
        "",
        "WA AC WA",
        "AC, WA TLE, WA MLE",
    );
    check(
        &[CURRENT],
        "time_limit_exceeded",
        "",
        "AC TLE",
        "AC, TLE WA",
    );
    check(&[CURRENT], "brute_force", "", "TLE RTE, MLE", "AC, TLE WA");
    check(&[CURRENT], "rejected", "", "WA TLE RTE", "AC, CE");
}

#[test]
fn a_directorys_name_replaces_its_rule_and_a_glob_adds_one() {
    let with = |text| [CURRENT, (YAML, text)];
    check(
        &with("wrong_answer: {permitted: [WA, TLE]}"),
        "wrong_answer",
        "",
        "WA TLE",
        "TLE, AC WA",
    );
    check(
        &with("wrong_answer/*: {permitted: [WA, TLE]}"),
        "wrong_answer",
        "",
        "WA",
        "WA TLE",
    );
    let cases = "'*/{x, y}.py': {secret/0: {permitted: [AC]}, 'secret/{1,2}': {required: [TLE]}}";
    check(
        &with(cases),
        "other",
        "",
        "AC WA TLE",
        "TLE TLE, AC AC AC TLE",
    );
}

#[test]
fn a_tag_widens_a_legacy_label_but_cannot_contradict_it() {
    let tag = "# @EXPECTED_RESULTS@: CORRECT, TIMELIMIT";
    check(&[], "mixed", tag, "AC, TLE", "WA");
    check(&[], "time_limit_exceeded", tag, "AC, TLE", "WA");
    check(&[], "wrong_answer", tag, "WA", "AC, TLE");
    check(&[CURRENT], "time_limit_exceeded", tag, "TLE", "AC");
}

#[test]
fn only_cases_that_may_not_time_out_bound_the_limit() {
    let slowest = |problem, yaml: &[(&str, &str)]| {
        let package = read(&[&[problem, ("submissions/wrong_answer/x.py", "")], yaml].concat());
        package.submissions[1]
            .label
            .slowest_bound(&judgement(&package, "AC WA AC"))
    };
    assert_eq!(slowest(("problem.yaml", ""), &[]), None);
    assert_eq!(slowest(CURRENT, &[]), Some(2.0));
    let text = "wrong_answer: {use_for_time_limit: false, secret/1: {use_for_time_limit: lower}}";
    assert_eq!(slowest(CURRENT, &[(YAML, text)]), Some(1.0));
}

#[test]
fn a_submission_close_to_the_limit_gets_a_warning() {
    let package = read(&[CURRENT, ("submissions/time_limit_exceeded/x.py", "")]);
    let warnings = |index: usize, verdicts, limit| {
        let label = &package.submissions[index].label;
        label.warnings(&judgement(&package, verdicts), &package.timing, limit)
    };
    assert_eq!(
        warnings(0, "AC AC", 1.5),
        ["it takes 1.00 s, and the time limit is less than 2 times that"]
    );
    assert_eq!(
        warnings(1, "AC TLE", 0.9),
        ["it takes 1.00 s, which is less than 1.5 times the time limit"]
    );
    assert!(warnings(0, "AC AC", 2.0).is_empty() && warnings(1, "AC TLE", 0.5).is_empty());
}
