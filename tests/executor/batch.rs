//! `ExecuteBatch`: one compile, many cases.

use tonic::Status;

use super::prelude::*;
use crate::batches::{self, batch, case};

async fn judge(
    executor: &Executor,
    request: pb::ExecuteBatchRequest,
) -> Result<(Vec<pb::CaseResult>, pb::BatchResult), Status> {
    let judged = batches::judge(executor, request).await?;
    for case in &judged.cases {
        assert_eq!(case.result.as_ref().unwrap().isolation(), ISOLATION);
    }
    Ok((judged.cases, judged.total))
}

fn passes(cases: &[pb::CaseResult]) -> Vec<bool> {
    cases.iter().map(|case| case.passed).collect()
}

#[tokio::test]
async fn a_compiled_program_is_judged_on_each_case() {
    let executor = Executor::start("");
    let double = program(
        "c",
        "#include <stdio.h>\nint main() { int n; scanf(\"%d\", &n); printf(\"%d\\n\", 2 * n); }",
    );
    let mut cases: Vec<_> = (0..50)
        .map(|n| case(&n.to_string(), &format!("{} \r\n\r\n", 2 * n)))
        .collect();
    cases[7] = case("7", "15");
    let request = batch(double, cases);
    let (cases, total) = judge(&executor, request.clone()).await.unwrap();
    assert_eq!((total.passed, total.failed, total.skipped), (49, 1, 0));
    assert!(total.compile.unwrap().succeeded);
    assert_eq!(cases[7].feedback, r#"line 1: expected "15", got "14""#);

    let (_, total) = judge(
        &executor,
        pb::ExecuteBatchRequest {
            stop_on_failure: true,
            ..request
        },
    )
    .await
    .unwrap();
    assert_eq!((total.passed, total.failed, total.skipped), (7, 1, 42));

    let (cases, total) = judge(
        &executor,
        batch(program("c", "int main("), vec![case("", "")]),
    )
    .await
    .unwrap();
    assert_eq!((cases.len(), total.skipped), (0, 1));
    assert_eq!(total.compile.unwrap().outcome(), Outcome::CompileFailed);
}

#[tokio::test]
async fn a_case_that_hits_a_limit_does_not_disturb_the_next() {
    let scripts = [
        ("sleep 600", Outcome::WallTimeLimit),
        ("tail /dev/zero", Outcome::MemoryLimit),
        ("yes", Outcome::OutputLimit),
        ("cat /dev/zero > big", Outcome::DiskLimit),
        ("kill -SEGV $$", Outcome::Signaled),
    ];
    let cases = scripts
        .iter()
        .flat_map(|(script, _)| [case(script, ""), case("echo fine", "fine")]);
    let mut request = batch(program("bash", "eval \"$(cat)\""), cases.collect());
    request.limits = Some(pb::Limits {
        wall_time: seconds(8.0),
        memory_bytes: Some(32 * MIB),
        ..patient()
    });
    let (cases, _) = judge(&Executor::start(""), request).await.unwrap();
    for ((_, outcome), pair) in scripts.iter().zip(cases.as_chunks::<2>().0) {
        let results = pair.clone().map(|case| case.result.unwrap());
        assert_eq!(
            (results[0].outcome(), passes(pair)),
            (*outcome, vec![false, true]),
            "{results:?}"
        );
        assert!(results[1].usage.unwrap().peak_memory_bytes < 16 * MIB);
    }
    assert_eq!(cases.len(), 10);
}

#[tokio::test]
async fn a_case_sees_no_answer_and_nothing_of_another_case() {
    let look = "find /work /tmp /dev/shm -type f | sort; cat; echo \"$@\"; echo changed >> main.sh; touch /tmp/left";
    let mut first = case("first", "an answer");
    first.files = vec![file("own.txt", "")];
    first.args = strings(&["one"]);
    let request = batch(
        program("bash", &format!("{look}; exit\n")),
        vec![first, case("second", "an answer")],
    );
    let (cases, _) = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(cases[0].stdout, "/work/main.sh\n/work/own.txt\nfirstone\n");
    assert_eq!(cases[1].stdout, "/work/main.sh\nsecond\n");
}

#[tokio::test]
async fn long_output_is_judged_whole_and_shown_in_part() {
    let answer = "y\n".repeat(400_000);
    let cases = vec![case("", &answer), case("", &format!("{answer}n"))];
    let request = batch(program("bash", "yes | head -n 400000"), cases);
    let (cases, _) = judge(&Executor::start(""), request).await.unwrap();
    assert_eq!(passes(&cases), [true, false]);
    assert!(cases[0].output_truncated && cases[1].feedback.starts_with("line 400001"));
}

#[tokio::test]
async fn tokens_are_compared_within_a_tolerance() {
    let mut request = batch(
        program("bash", "cat"),
        vec![case("0.3333\nx", "0.33333 x"), case("0.34", "0.33")],
    );
    request.set_comparison(pb::Comparison::Tokens);
    request.float_tolerance = 1e-3;
    assert_eq!(
        passes(&judge(&Executor::start(""), request).await.unwrap().0),
        [true, false]
    );
}

#[tokio::test]
async fn stdin_is_a_regular_file_that_takes_none_of_the_programs_room() {
    let inspect = "import mmap, os, sys
size = os.fstat(0).st_size
start = os.read(0, 2)
sys.stdin.seek(0)
assert sys.stdin.read(2).encode() == start == mmap.mmap(0, 2, prot=mmap.PROT_READ)[:]
assert open('/dev/stdin', 'rb').read(2) == start
if start == b'up': kept = b'x' * (40 << 20)
if start == b'ow': os.write(0, b'!')
print(size)";
    let large = "x".repeat(30 << 20);
    let cases = vec![
        case("ab", "2"),
        case(&large, "31457280"),
        case("up", "2"),
        case("ow", "2"),
    ];
    let mut request = batch(program("python", inspect), cases);
    request.limits.as_mut().unwrap().memory_bytes = Some(32 * MIB);
    let (cases, _) = judge(&Executor::start(""), request).await.unwrap();
    let verdicts: Vec<_> = cases.iter().map(pb::CaseResult::verdict).collect();
    use pb::Verdict::*;
    assert_eq!(
        verdicts,
        [Accepted, Accepted, MemoryLimit, RuntimeError],
        "{cases:?}"
    );
}

#[tokio::test]
async fn a_checker_judges_in_a_sandbox_of_its_own() {
    let executor = Executor::start("");
    let check = "import sys\ngiven, got, wanted = (open(p).read() for p in sys.argv[1:])\n\
                 print('for', given); sys.exit(sorted(got) != sorted(wanted))";
    let solution = program("bash", "cat; find /tmp -type f");
    let mut request = batch(
        solution,
        vec![case("ab", "ba"), case("ab", "bb"), case("c", "c")],
    );
    request.checker = Some(program("python", check));
    let (cases, _) = judge(&executor, request.clone()).await.unwrap();
    assert_eq!(
        (passes(&cases), &*cases[1].feedback),
        (vec![true, false, true], "for ab")
    );

    request.checker = Some(program("bash", "echo broken; exit 3"));
    expect_status(
        &judge(&executor, request).await.unwrap_err(),
        Code::FailedPrecondition,
        "code 3: broken",
    );
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn a_bad_batch_is_refused() {
    let executor = Executor::start("");
    let with_cases = |cases| batch(program("bash", "cat"), cases);
    let good = || with_cases(vec![case("", "")]);
    let clash = pb::Case {
        files: vec![file("main.sh", "")],
        ..case("", "")
    };
    for (request, words) in [
        (with_cases(vec![]), "there are 0 cases"),
        (with_cases(vec![case("", ""); 10_001]), "from 1 to 10000"),
        (
            with_cases(vec![case("", ""); 100_000]),
            "cases: it has more than 65536",
        ),
        (with_cases(vec![clash]), "cases[0].files[0].path"),
        (
            pb::ExecuteBatchRequest {
                comparison: 99,
                ..good()
            },
            "comparison",
        ),
        (
            pb::ExecuteBatchRequest {
                float_tolerance: f64::NAN,
                ..good()
            },
            "float_tolerance",
        ),
        (
            pb::ExecuteBatchRequest {
                checker: Some(program("cobol", "x")),
                ..good()
            },
            "checker.language",
        ),
    ] {
        expect_status(
            &judge(&executor, request).await.unwrap_err(),
            Code::InvalidArgument,
            words,
        );
    }
    executor.expect_no_containers().await;
}
