//! Checkers in testlib's and Kattis's conventions, with their messages, scores, faults and passes.

use pb::{CheckerConvention, Verdict::*};

use super::prelude::*;
use crate::batches::{batch, case, judge};

/// The checker runs each case's answer as a script. The solution prints its input.
fn scripted(convention: CheckerConvention, scripts: &[&str]) -> pb::ExecuteBatchRequest {
    let answer = if convention == CheckerConvention::Kattis {
        2
    } else {
        3
    };
    let named = |(index, script): (usize, &&str)| pb::Case {
        name: format!("secret/{index}"),
        checker_args: strings(&["a flag"]),
        ..case("given", script)
    };
    pb::ExecuteBatchRequest {
        checker: Some(program("bash", &format!("source ${answer}"))),
        checker_convention: convention.into(),
        isolation: pb::Isolation::Cell.into(),
        ..batch(
            program("bash", "echo $(cat) back"),
            scripts.iter().enumerate().map(named).collect(),
        )
    }
}

async fn expect(
    convention: CheckerConvention,
    rows: &[(&str, pb::Verdict, f64, &str)],
) -> pb::BatchResult {
    let scripts: Vec<_> = rows.iter().map(|row| row.0).collect();
    let judged = judge(&Executor::start(""), scripted(convention, &scripts))
        .await
        .unwrap();
    assert_eq!(judged.cases.len(), rows.len());
    for (case, (script, verdict, score, words)) in judged.cases.iter().zip(rows) {
        assert_eq!(
            (case.verdict(), case.score),
            (*verdict, *score),
            "{script}: {case:?}"
        );
        let said = format!("{}|{}", case.feedback, case.team_feedback);
        assert!(said.contains(words), "{script}: {said}");
        assert_eq!(case.passed, *verdict == Accepted);
    }
    judged.total
}

#[tokio::test]
async fn testlibs_exit_codes_give_verdicts_and_points() {
    let rows = [
        (
            "echo ok $(cat $1 $2) $4 >&2",
            Accepted,
            1.0,
            "ok givengiven back a flag",
        ),
        (
            "echo wrong answer 1st >&2; exit 1",
            WrongAnswer,
            0.0,
            "wrong answer 1st",
        ),
        (
            "echo wrong output format >&2; exit 2",
            WrongAnswer,
            0.0,
            "format",
        ),
        ("exit 4", WrongAnswer, 0.0, ""),
        ("exit 8", WrongAnswer, 0.0, ""),
        ("echo points 2.5 close >&2; exit 7", Accepted, 2.5, "close"),
        ("echo points 0 >&2; exit 7", WrongAnswer, 0.0, ""),
        (
            "echo 'partially correct (3) some' >&2; exit 3",
            Accepted,
            3.0,
            "some",
        ),
        (
            "echo 'partially correct (0) none' >&2",
            WrongAnswer,
            0.0,
            "none",
        ),
        // A message may quote the contestant's output.
        (
            "printf 'wrong answer\\npartially correct (1) ' >&2; exit 1",
            WrongAnswer,
            0.0,
            "",
        ),
        (
            "echo FAIL bad answer >&2; exit 3",
            JudgeError,
            0.0,
            "the checker failed: on case \"secret/10\", it exited with code 3: FAIL bad answer",
        ),
        ("echo points nan >&2; exit 7", JudgeError, 0.0, "code 7"),
        ("kill -SEGV $$", JudgeError, 0.0, "SIGSEGV"),
    ];
    let total = expect(CheckerConvention::Testlib, &rows).await;
    assert_eq!((total.passed, total.failed, total.judge_errors), (3, 7, 3));
    assert_eq!(total.verdict(), JudgeError);
    assert!(total.feedback.contains("secret/10"), "{total:?}");
}

#[tokio::test]
async fn kattis_validators_read_stdin_and_write_feedback_files() {
    let rows = [
        (
            "echo $(cat $1 -) $4 > $3judgemessage.txt; exit 42",
            Accepted,
            1.0,
            "givengiven back a flag|",
        ),
        (
            "echo why >&2; echo hint > $3teammessage.txt; exit 43",
            WrongAnswer,
            0.0,
            "why|hint",
        ),
        (
            "ls $3 >&2; echo 7.5 > $3score.txt; exit 42",
            Accepted,
            7.5,
            "|",
        ),
        (
            "echo 0.25 > $3score_multiplier.txt; exit 42",
            Accepted,
            0.25,
            "",
        ),
        (
            "exit 0",
            JudgeError,
            0.0,
            "on case \"secret/4\", it exited with code 0",
        ),
        (
            "echo no file > $3judgeerror.txt; exit 1",
            JudgeError,
            0.0,
            "code 1: no file",
        ),
        (
            "echo many > $3score.txt; exit 42",
            JudgeError,
            0.0,
            "\"many\", and no number",
        ),
        (
            "echo 2 > $3score_multiplier.txt; exit 42",
            JudgeError,
            0.0,
            "from 0 to 1",
        ),
        (
            "echo 1 | tee $3score{,_multiplier}.txt; exit 42",
            JudgeError,
            0.0,
            "both",
        ),
        (
            "touch $3nextpass.in; exit 42",
            JudgeError,
            0.0,
            "another pass, and the limit is 1",
        ),
        (
            "touch $3nextpass.in; exit 43",
            JudgeError,
            0.0,
            "still wrote nextpass.in",
        ),
        (
            "head -c 2M /dev/zero > $3log; exit 42",
            JudgeError,
            0.0,
            "output limit",
        ),
        (
            "ln -s $1 $3judgemessage.txt; exit 42",
            JudgeError,
            0.0,
            "regular files",
        ),
        (
            "yes | head -c 20000 > $3judgemessage.txt; exit 43",
            WrongAnswer,
            0.0,
            "…|",
        ),
    ];
    let total = expect(CheckerConvention::Kattis, &rows).await;
    assert_eq!((total.passed, total.failed, total.judge_errors), (3, 2, 9));
}

#[tokio::test]
async fn each_pass_gets_the_next_input_and_nothing_else_of_the_last() {
    let validator = "read -r got; echo \"$(cat $1): $got\" >> $3judgemessage.txt
        [[ -e $3nextpass.in ]] && exit 1
        (( $(wc -l < $3judgemessage.txt) < 3 )) && echo $got > $3nextpass.in
        exit 42";
    let solution = "read -r n; (( n == 8 )) && exit 1; echo $((n * 2)) $(ls /tmp); touch /tmp/note";
    let request = pb::ExecuteBatchRequest {
        checker: Some(program("bash", validator)),
        checker_convention: CheckerConvention::Kattis.into(),
        max_passes: 3,
        ..batch(
            program("bash", solution),
            vec![case("3", ""), case("4", "")],
        )
    };
    let judged = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(judged.verdicts(), [Accepted, RuntimeError], "{judged:?}");
    assert_eq!(judged.cases[0].feedback, "3: 6\n6: 12\n12: 24");
    assert_eq!((judged.cases[0].passes, judged.cases[1].passes), (3, 2));
}

#[tokio::test]
async fn our_own_convention_still_fails_the_call_and_names_the_case() {
    let executor = Executor::start("");
    let refusal = judge(
        &executor,
        scripted(CheckerConvention::Unspecified, &["exit 1", "exit 2"]),
    )
    .await;
    let words = "on case \"secret/1\", it exited with code 2; if that is a verdict of testlib's";
    expect_status(&refusal.unwrap_err(), Code::FailedPrecondition, words);

    let mut request = scripted(CheckerConvention::Testlib, &[""]);
    request.checker = Some(program("c", "#include \"testlib.h\""));
    let refusal = judge(&executor, request).await.unwrap_err();
    expect_status(
        &refusal,
        Code::FailedPrecondition,
        "testlib.h: No such file",
    );
}

#[tokio::test]
async fn fields_that_do_not_go_together_are_refused() {
    let executor = Executor::start("");
    type Change = fn(&mut pb::ExecuteBatchRequest);
    let changes: [(Change, &str); 9] = [
        (
            |it| it.checker = None,
            "checker_convention: there is no checker",
        ),
        (|it| it.checker_convention = 9, "9 is not a known value"),
        (
            |it| it.interactor = it.checker.clone(),
            "the interactor alone",
        ),
        (|it| it.max_passes = 1001, "limit of 1000"),
        (
            |it| (it.checker_convention, it.max_passes) = (1, 2),
            "needs CHECKER_CONVENTION_KATTIS",
        ),
        (
            |it| it.cases[0].comparison_options = Some(Default::default()),
            "cases[0].comparison_options",
        ),
        (
            |it| it.checker_limits.as_mut().unwrap().memory_bytes = Some(1),
            "checker_limits.memory_bytes",
        ),
        (
            |it| it.time_limit = seconds(500.0),
            "at most the CPU time limit",
        ),
        (|it| it.cases[0].name = "x".repeat(1025), "cases[0].name"),
    ];
    for (change, words) in changes {
        let mut request = scripted(CheckerConvention::Kattis, &[""]);
        change(&mut request);
        expect_status(
            &judge(&executor, request).await.unwrap_err(),
            Code::InvalidArgument,
            words,
        );
    }
    executor.expect_no_containers().await;
}
