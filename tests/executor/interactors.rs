//! Interactive problems: a solution and an interactor that talk with each other.

use pb::{CheckerConvention, Verdict::*};

use super::prelude::*;
use crate::batches::{batch, case, judge};

/// Each pair has the solution's script and the interactor's.
fn dialogues(convention: CheckerConvention, pairs: &[(&str, &str)]) -> pb::ExecuteBatchRequest {
    let of_pair = |(solution, interactor): &(&str, &str)| pb::Case {
        args: strings(&[solution]),
        ..case(interactor, "the answer")
    };
    pb::ExecuteBatchRequest {
        interactor: Some(program("bash", "source $1")),
        checker_convention: convention.into(),
        ..batch(
            program("bash", "eval \"$1\""),
            pairs.iter().map(of_pair).collect(),
        )
    }
}

#[tokio::test]
async fn verdicts_come_in_the_formats_order() {
    let asks = "echo 6; read -r n; [[ $n == 42 ]] && exit 42; exit 43";
    let rows = [
        ("read -r n; echo $((n * 7))", asks, Accepted),
        // The interactor rejects first, whatever the solution does next.
        ("echo 1; sleep 600", asks, WrongAnswer),
        ("echo 1; cat; exit 1", asks, WrongAnswer),
        (
            "echo 1; read -r; exit 1",
            "read -r; echo -1; for i in {1..30000}; do :; done; exit 43",
            WrongAnswer,
        ),
        // The solution fails first, or after it was accepted.
        ("read -r; exit 1", asks, RuntimeError),
        ("echo 42; cat; exit 1", asks, RuntimeError),
        ("read -r", asks, WrongAnswer),
        // Writing to a side that has gone hurts neither.
        ("echo 42; cat; seq 100000", asks, Accepted),
        ("", "cat; seq 300000 && exit 42", Accepted),
        ("exit 1", "cat; exit 1", JudgeError),
        // A flood is judged as if a pipe had held it up, but nobody waits for all of it to be read.
        (
            "yes",
            "for i in {1..30000}; do :; done; exit 43",
            WrongAnswer,
        ),
        ("yes", "while read -r; do sleep 0.1; done", OutputLimit),
        // An interactor may end its output, and go on reading.
        ("wc -l", "seq 42; exec >&-; read -r n; exit $n", Accepted),
        (
            "find /work /tmp -type f",
            "[[ $(cat) == /work/main.sh ]] && exit 42",
            Accepted,
        ),
    ];
    let pairs = rows.map(|(solution, interactor, _)| (solution, interactor));
    let request = dialogues(CheckerConvention::Kattis, &pairs);
    let judged = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(judged.verdicts(), rows.map(|row| row.2), "{judged:#?}");
    assert!(
        judged.cases[9]
            .feedback
            .starts_with("the interactor failed: on case 9")
    );
    assert_eq!(judged.cases[0].stdout, "42\n");
    assert_eq!(
        judged.cases[0].result.as_ref().unwrap().isolation(),
        ISOLATION
    );
}

#[tokio::test]
async fn a_solution_that_does_not_flush_runs_out_of_time_and_a_slow_interactor_costs_it_none() {
    let solution = "#include <stdio.h>\nint main(int count, char **args) {
        puts(\"ready\"); if (count > 1) fflush(stdout); return getchar() != 'x'; }";
    let thinks = "import sys, time
line = sys.stdin.readline()
while line and time.process_time() < 3: pass
print('x'); sys.exit(42 if line else 43)";
    let flushing = pb::Case {
        args: strings(&["flush"]),
        ..case("", "")
    };
    let mut request = pb::ExecuteBatchRequest {
        interactor: Some(program("python", thinks)),
        checker_convention: CheckerConvention::Kattis.into(),
        ..batch(program("c", solution), vec![case("", ""), flushing])
    };
    request.limits.as_mut().unwrap().wall_time = seconds(2.0);
    let judged = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(judged.verdicts(), [TimeLimit, Accepted], "{judged:#?}");
}

#[tokio::test]
async fn a_checker_judges_what_a_testlib_interactor_wrote() {
    let relays = "echo hello; read -r said; echo -n $said > $2";
    let pairs = [
        ("read -r; echo the answer", relays),
        ("read -r; echo another", relays),
        ("cat", "echo wrong output format >&2; exit 2"),
    ];
    let mut request = dialogues(CheckerConvention::Testlib, &pairs);
    request.checker = Some(program("bash", "cmp $2 $3"));
    let judged = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(
        judged.verdicts(),
        [Accepted, WrongAnswer, WrongAnswer],
        "{judged:#?}"
    );
    assert!(judged.cases[1].feedback.contains("differ"));
    assert_eq!(judged.cases[2].feedback, "wrong output format");
}
