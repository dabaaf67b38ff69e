//! Groups of cases: their verdicts and scores, what they skip, and graders.

use pb::{ScoreAggregation, Verdict::*, VerdictAggregation};

use super::prelude::*;
use crate::batches::{Judged, batch, case, judge};

/// Each case has its group, and a script that must print "ok".
fn grouped(groups: Vec<pb::Group>, cases: &[(&str, &str)]) -> pb::ExecuteBatchRequest {
    let in_group = |(group, script): &(&str, &str)| pb::Case {
        group: (*group).into(),
        ..case(script, "ok")
    };
    pb::ExecuteBatchRequest {
        groups,
        isolation: pb::Isolation::Cell.into(),
        ..batch(
            program("bash", "eval \"$(cat)\""),
            cases.iter().map(in_group).collect(),
        )
    }
}

fn group(name: &str, change: impl FnOnce(&mut pb::Group)) -> pb::Group {
    let mut group = pb::Group {
        name: name.into(),
        ..Default::default()
    };
    change(&mut group);
    group
}

fn grades(judged: &Judged) -> Vec<(&str, pb::Verdict, f64)> {
    let groups = judged
        .groups
        .iter()
        .map(|it| (&*it.name, it.verdict(), it.score));
    groups
        .chain([("", judged.total.verdict(), judged.total.score)])
        .collect()
}

#[tokio::test]
async fn groups_are_scored_and_skipped_by_their_rules() {
    let executor = Executor::start("");
    let subtask = |name, score, required: &[&str]| {
        group(name, |it| {
            it.set_score_aggregation(ScoreAggregation::PassFail);
            (it.max_score, it.stop_on_failure) = (Some(score), true);
            it.required_groups = strings(required);
        })
    };
    let groups = vec![
        group("sample", |it| it.ignored = true),
        group("secret", |it| {
            it.set_verdict_aggregation(VerdictAggregation::WorstError)
        }),
        subtask("secret/1", 20.0, &[]),
        subtask("secret/2", 30.0, &["secret/1"]),
        subtask("secret/3", 40.0, &["secret/2"]),
        group("secret/4", |it| it.accepted_case_score = Some(5.0)),
    ];
    let cases = [
        ("sample", "echo no"),
        ("secret/1", "echo ok"),
        ("secret/2", "echo no"),
        ("secret/2", "echo ok"),
        ("secret/3", "echo ok"),
        ("secret/4", "exit 1"),
        ("secret/4", "echo ok"),
    ];
    let mut request = grouped(groups, &cases);
    request.deduplicate = true;
    let judged = judge(&executor, request.clone()).await.unwrap();
    let expected = [
        ("sample", WrongAnswer, 0.0),
        ("secret/1", Accepted, 20.0),
        ("secret/2", WrongAnswer, 0.0),
        ("secret/3", Skipped, 0.0),
        ("secret/4", RuntimeError, 5.0),
        ("secret", RuntimeError, 25.0),
        ("", RuntimeError, 25.0),
    ];
    assert_eq!(grades(&judged), expected);
    let run: Vec<_> = judged
        .cases
        .iter()
        .map(|it| (it.index, it.duplicate_of, it.score))
        .collect();
    assert_eq!(
        run,
        [
            (0, None, 0.0),
            (1, None, 1.0),
            (2, Some(0), 0.0),
            (5, None, 0.0),
            (6, Some(1), 5.0)
        ]
    );
    assert_eq!(
        (
            judged.total.passed,
            judged.total.failed,
            judged.total.skipped
        ),
        (2, 3, 2)
    );

    // What was never run is not accepted, although the only failure does not count.
    request.stop_on_failure = true;
    let judged = judge(&executor, request).await.unwrap();
    assert_eq!((judged.cases.len(), judged.total.verdict()), (1, Skipped));
}

#[tokio::test]
async fn a_grader_decides_a_group_and_its_fault_is_a_judge_error() {
    let executor = Executor::start("");
    let graded = |name, script| {
        group(name, |it| {
            (it.use_grader, it.max_score) = (true, Some(100.0));
            it.grader_args = strings(&[script]);
        })
    };
    let groups = vec![
        group("", |it| {
            it.set_verdict_aggregation(VerdictAggregation::AlwaysAccept)
        }),
        graded("a", "[[ $(cat) == $'AC 1\\nRTE 0' ]] && echo AC 12.5"),
        graded("b", "echo maybe"),
        graded("c", "echo AC 101"),
    ];
    let cases = [("a", "echo ok"), ("a", "exit 1"), ("b", ""), ("c", "")];
    let mut request = grouped(groups, &cases);
    let refusal = judge(&executor, request.clone()).await.unwrap_err();
    expect_status(&refusal, Code::InvalidArgument, "groups[1].use_grader");

    request.grader = Some(program("bash", "eval \"$1\""));
    let judged = judge(&executor, request).await.unwrap();
    let expected = [
        ("a", Accepted, 12.5),
        ("b", JudgeError, 0.0),
        ("c", JudgeError, 0.0),
        ("", JudgeError, 0.0),
    ];
    assert_eq!(grades(&judged), expected);
    assert!(
        judged
            .total
            .feedback
            .starts_with("the grader failed: on the group \"b\", it printed \"maybe\"")
    );
    assert!(
        judged.groups[2]
            .feedback
            .contains("101 is above the maximum of 100")
    );
}

#[tokio::test]
async fn a_case_over_the_time_limit_runs_on_to_show_its_time() {
    let spin = "import time\nend = float(input())\nwhile time.process_time() < end: pass";
    let mut request = batch(
        program("python", spin),
        vec![case("0", ""), case("1.5", "")],
    );
    request.time_limit = seconds(1.0);
    let judged = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(judged.verdicts(), [Accepted, TimeLimit]);
    assert!(judged.cases[1].result.as_ref().unwrap().succeeded);
}
