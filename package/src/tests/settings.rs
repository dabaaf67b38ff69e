//! `problem.yaml`, the groups' settings and the time limit.

use glovebox_client::pb::ScoreAggregation;

use super::{CURRENT, batch, expect_error, read};
use crate::TimeLimitSource;

#[test]
fn yaml_may_come_from_windows_and_have_unknown_keys() {
    let text = "\u{feff}colour: red\r\nlimits:\r\n  memory: '256'\r\n  memroy: 1\r\n";
    let package = read(&[("problem.yaml", text)]);
    assert_eq!(
        batch(&package).limits.unwrap().memory_bytes,
        Some(256 << 20)
    );
    assert_eq!(
        package.warnings,
        [
            "problem.yaml: `colour` is an unknown key, and is ignored",
            "problem.yaml: `limits.memroy` is an unknown key, and is ignored"
        ]
    );
}

#[test]
fn a_wrong_value_names_its_file_and_key() {
    for (file, text, cause) in [
        (
            "problem.yaml",
            "limits: {memory: lots}",
            "`limits.memory` is \"lots\"",
        ),
        (
            "problem.yaml",
            "limits: {time_limit: 0}",
            "`limits.time_limit` is 0",
        ),
        ("problem.yaml", "limits: 3", "`limits` must have keys"),
        (
            "problem.yaml",
            "problem_format_version: 2099-01",
            "`problem_format_version` has",
        ),
        (
            "problem.yaml",
            "type: [scoring, submit-answer]",
            "`type` is submit-answer",
        ),
        (
            "problem.yaml",
            "validator_flags: float_tolerance",
            "`validator_flags` has float_tolerance",
        ),
        ("problem.yaml", "- a list", "it must have lines like"),
        (".timelimit", "1,5", "`timelimit` is \"1,5\""),
        (
            "data/testdata.yaml",
            "on_reject: stop",
            "`on_reject` has \"stop\"",
        ),
        ("data/secret/testdata.yaml", "range: 9 1", "`range` must be"),
        (
            "data/secret/1.yaml",
            "output_validator_args: [exact]",
            "`output_validator_args` has \"exact\"",
        ),
        (
            "submissions/submissions.yaml",
            "a: {permitted: [OK]}",
            "`a.permitted` has \"OK\"",
        ),
    ] {
        expect_error(&[(file, text)], &format!("{file}: {cause}"));
    }
}

#[test]
fn the_time_limit_comes_from_the_first_file_that_has_one() {
    let files = [
        ("problem.yaml", "limits: {time_limit: 1.5}"),
        (".timelimit", "2\r\n"),
        (
            "domjudge-problem.ini",
            "name = A\ntimelimit='3.0' ; seconds\n",
        ),
    ];
    let limits = [0, 1, 2, 3].map(|first| read(&files[first..]).timing.limit(None));
    assert_eq!(
        limits.map(|it| (it.seconds, it.source)),
        [
            (1.5, TimeLimitSource::ProblemYaml),
            (2.0, TimeLimitSource::TimeLimitFile),
            (3.0, TimeLimitSource::DomjudgeIni),
            (10.0, TimeLimitSource::Default),
        ]
    );
}

#[test]
fn a_time_limit_is_a_multiple_of_the_slowest_run_rounded_up() {
    let limit = |text, slowest| {
        read(&[("problem.yaml", text)])
            .timing
            .limit(Some(slowest))
            .seconds
    };
    assert_eq!(limit("", 0.0), 1.0);
    assert_eq!(limit("", 0.61), 4.0);
    assert_eq!(limit(CURRENT.1, 0.61), 2.0);
    let tenths = "limits: {time_resolution: 0.1, time_multipliers: {ac_to_time_limit: 3}}";
    assert_eq!(limit(tenths, 0.1), 0.3);
}

#[test]
fn legacy_settings_are_inherited_and_flags_are_joined() {
    let batch = batch(&read(&[
        (
            "problem.yaml",
            "type: scoring\nvalidation: score\nvalidator: custom a\nvalidator_flags: b",
        ),
        ("output_validators/v.py", ""),
        (
            "data/testdata.yaml",
            "accept_score: 7\ngrader_flags: max min\nrange: -inf +inf",
        ),
        (
            "data/secret/testdata.yaml",
            "on_reject: continue\noutput_validator_flags: c",
        ),
    ]));
    assert_eq!(batch.cases[0].checker_args, ["a", "b", "c"]);
    let [root, secret] = &batch.groups[..] else {
        panic!("{:?}", batch.groups);
    };
    assert!(root.stop_on_failure && !secret.stop_on_failure && secret.requires_checker_score);
    assert_eq!(secret.accepted_case_score, Some(7.0));
    assert_eq!(secret.score_aggregation(), ScoreAggregation::Min);
}

#[test]
fn a_package_with_domjudges_score_tags_is_scored_as_there() {
    let groups = |source| {
        let package = read(&[
            ("problem.yaml", "type: scoring"),
            ("data/sample/1.in", ""),
            ("data/sample/1.ans", ""),
            ("data/secret/testdata.yaml", "accept_score: 7"),
            ("submissions/accepted/a.py", source),
        ]);
        let groups = batch(&package).groups;
        (groups[1].ignored, groups[2].score_aggregation())
    };
    assert_eq!(groups(""), (false, ScoreAggregation::Unspecified));
    assert_eq!(
        groups("# @EXPECTED_SCORE@: 7"),
        (true, ScoreAggregation::Min)
    );
}

#[test]
fn a_scored_group_needs_a_score_and_earlier_requirements() {
    let file = "data/secret/g/test_group.yaml";
    for (text, cause) in [
        ("", "`max_score` must be"),
        (
            "max_score: 5\nrequire_pass: secret/h",
            "`require_pass` has \"secret/h\"",
        ),
        (
            "max_score: 5\nrequire_pass: secret",
            "`require_pass` has \"secret\"",
        ),
    ] {
        let problem = (
            "problem.yaml",
            "problem_format_version: 2025-09\ntype: scoring",
        );
        let files = [
            problem,
            (file, text),
            ("data/secret/g/1.in", ""),
            ("data/secret/g/1.ans", ""),
        ];
        expect_error(&files, &format!("{file}: {cause}"));
    }
}

#[test]
fn an_output_limit_that_is_not_stated_leaves_room_for_the_answer() {
    let answer = ("data/secret/1.ans", &*"1".repeat(9 << 20));
    let limit = |files: &[_]| batch(&read(files)).limits.unwrap().output_bytes() >> 20;
    assert_eq!(limit(&[]), 8);
    assert_eq!(limit(&[answer]), 18);
    assert_eq!(
        limit(&[answer, ("problem.yaml", "limits: {output: 10}")]),
        10
    );
}
