//! The runs of the soak.

use glovebox_client::pb::{self, Outcome};

use crate::{
    calls::{Held, bash, echo_batch, execute, judge, waiting},
    executor::{Executor, Stub, With, endless, kill_supervisor, program, snippet},
};

/// Each kind of run that costs a container comes once in this many, and each other hog ten times.
pub const CYCLE: usize = 1000;
const DOUBLE: &str =
    "#include <stdio.h>\nint main() { long n; scanf(\"%ld\", &n); printf(\"%ld\", 2 * n); }";

/// A run's id, and the outcome that the audit trail must have for it.
pub type Story = (String, &'static str);

/// Makes run `number`, and checks its result.
pub async fn run(executor: &Executor, stub: &Stub, number: usize) -> Story {
    let send = async |request: pb::ExecuteRequest| {
        let run = execute(stub, request.in_cell()).await;
        run.unwrap_or_else(|status| panic!("run {number}: {status:?}"))
    };
    let breaks = async |request, outcome, name| {
        let run = send(request).await;
        run.expect(outcome, "limit");
        (run.execution_id, name)
    };
    let prints = async |request: pb::ExecuteRequest, expected: String| {
        let run = send(request.with_stdin(format!("{number}\n"))).await;
        assert_eq!(run.ok(), expected);
        (run.execution_id, "exited")
    };
    match (number % CYCLE, number % 100) {
        (300, _) => {
            let hog = bash("tail /dev/zero");
            breaks(hog, Outcome::MemoryLimit, "memory_limit").await
        }
        (600, _) => {
            let marker = format!("victim-{number}");
            let request = waiting().with_program(|it| it.args = vec![marker.clone()]);
            let held = Held::start(stub.clone(), endless(request).in_cell())
                .await
                .unwrap();
            let id = held.run.execution_id.clone();
            let of_the_cell = (number / CYCLE).is_multiple_of(2);
            kill_supervisor(&executor.container_of(&marker), of_the_cell);
            held.outcome().await.unwrap_err();
            (id, "failed")
        }
        (_, 11) => {
            let forks = snippet(
                "python",
                "import os, time\nwhile os.fork(): pass\ntime.sleep(600)",
            );
            breaks(forks, Outcome::ProcessLimit, "process_limit").await
        }
        (_, 31) => breaks(bash("yes"), Outcome::OutputLimit, "output_limit").await,
        (_, 51) => {
            breaks(
                bash("exec cat /dev/zero > big"),
                Outcome::DiskLimit,
                "disk_limit",
            )
            .await
        }
        (_, 71) => {
            let held = Held::start(stub.clone(), waiting().in_cell()).await;
            (held.unwrap().run.execution_id, "cancelled")
        }
        (_, 15 | 65) => {
            let mut batch = echo_batch(
                program(
                    "c",
                    "#include <stdio.h>\nint main() { for (int c; (c = getchar()) != EOF;) putchar(c); }",
                ),
                &[&number.to_string(), "b"],
            );
            batch.set_isolation(pb::Isolation::Cell);
            let (id, total) = judge(stub, batch).await.unwrap();
            assert_eq!((total.passed, total.failed), (2, 0), "run {number}");
            (id, "judged")
        }
        (_, rest) if rest % 4 == 0 => {
            // It would print any file that an earlier run had left.
            let code =
                format!("import os\nprint(input(), *os.listdir())\nopen('{number}', 'w').close()");
            prints(snippet("python", &code), format!("{number} main.py\n")).await
        }
        (_, rest) if rest % 4 == 1 => {
            let code = format!("read -r line; echo \"$line\" *; : > left-{number}");
            prints(bash(&code), format!("{number} main.sh\n")).await
        }
        _ => prints(snippet("c", DOUBLE), (2 * number).to_string()).await,
    }
}
