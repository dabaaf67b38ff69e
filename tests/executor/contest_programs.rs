//! What a contest expects of a run: a deep stack, compile errors, data files and ordinary buffering.

use futures_util::future::join_all;

use super::prelude::*;
use crate::batches::{batch, case, judge};

/// Each goes as deep as its input says, and prints that.
const RECURSIONS: [(&str, &str, &str); 4] = [
    (
        "c",
        "#include <stdio.h>
        int down(int n) { volatile char pad[100]; pad[0] = 1; return n ? down(n - 1) + pad[0] : 0; }
        int main() { int n; scanf(\"%d\", &n); printf(\"%d\", down(n)); }",
        "1000000",
    ),
    (
        "javascript",
        "const down = n => n ? down(n - 1) + 1 : 0; console.log(down(+require('fs').readFileSync(0)))",
        "1000000",
    ),
    (
        "java",
        "class A { static int down(int n) { return n == 0 ? 0 : down(n - 1) + 1; }
        public static void main(String[] a) { System.out.print(down(new java.util.Scanner(System.in).nextInt())); } }",
        "5000000",
    ),
    ("ruby", "def down(n) = n == 0 ? 0 : down(n - 1) + 1\np down(gets.to_i)", "1000000"),
];

#[tokio::test]
async fn in_a_batch_the_stack_may_reach_the_memory_limit_unless_it_has_its_own() {
    let executor = Executor::start("");
    let test = async |(language, code, depth): (&str, &str, &str)| {
        for (stack_bytes, verdict) in [
            (None, pb::Verdict::Accepted),
            (Some(8 * MIB), pb::Verdict::RuntimeError),
        ] {
            let mut request = batch(program(language, code), vec![case(depth, depth)]);
            request.limits = Some(pb::Limits {
                memory_bytes: Some(768 * MIB),
                stack_bytes,
                ..patient()
            });
            let judged = judge(&executor, request).await.unwrap();
            assert_eq!(
                judged.verdicts(),
                [verdict],
                "{language}: {:?}",
                judged.cases[0].result
            );
        }
    };
    join_all(RECURSIONS.map(test)).await;
}

#[tokio::test]
async fn a_run_has_the_stack_that_it_asks_for() {
    let executor = Executor::start("");
    let with_stack = |bytes| {
        bash("ulimit -s")
            .in_cell()
            .with_limits(|it| it.stack_bytes = bytes)
    };
    assert_eq!(executor.run(with_stack(None)).await.ok(), "65536\n");
    assert_eq!(
        executor.run(with_stack(Some(256 * MIB))).await.ok(),
        "262144\n"
    );
    for bytes in [257 * MIB, MIB - 1] {
        let refusal = executor.refusal(with_stack(Some(bytes))).await;
        expect_status(&refusal, Code::InvalidArgument, "limits.stack_bytes");
    }
}

#[tokio::test]
async fn a_program_that_could_never_start_is_a_compile_error_on_request() {
    let executor = Executor::start("");
    let strict = |program| {
        request(program)
            .in_cell()
            .with_program(|it| it.strict_compile = true)
    };
    for (language, name, good, bad) in [
        ("python", "struct.py", "print(1)", "print(1"),
        ("pypy", "a.py", "print(1)", "print 1"),
        ("javascript", "a.js", "console.log(1)", "console.log(1"),
        ("bash", "a.sh", "echo 1", "echo 1\nif"),
        ("ruby", "a.rb", "p 1", "def"),
        ("php", "a.php", "<?= 1;", "<?= (;"),
        ("perl", "a.pl", "print 1", "print ("),
        ("lua", "a.lua", "print(1)", "print(1"),
        ("r", "a.r", "cat(1)", "cat(1"),
    ] {
        let run = executor
            .run(strict(project(language, &[(name, good)])))
            .await;
        assert_eq!(
            (run.ok().trim(), &run.compile_output[..]),
            ("1", &b""[..]),
            "{language}"
        );
        let run = executor
            .run(strict(project(language, &[(name, bad)])))
            .await;
        run.expect(Outcome::CompileFailed, "");
        assert!(
            run.stdout.is_empty() && !run.compile_output.is_empty(),
            "{run:?}"
        );
    }
    let broken_module = project("python", &[("a.py", "print(1)"), ("b.py", "(")]);
    assert_eq!(
        executor
            .run(request(broken_module.clone()).in_cell())
            .await
            .ok(),
        "1\n"
    );
    executor
        .run(strict(broken_module))
        .await
        .expect(Outcome::CompileFailed, "");

    // Perl runs this while it checks the syntax, and PyPy would compute a huge constant.
    let greedy = executor
        .run(strict(program("perl", "BEGIN { $a = 'x' x 2**30 }")))
        .await;
    greedy.expect(Outcome::MemoryLimit, "");

    let library = executor.run(strict(program("go", "package library"))).await;
    library.expect(Outcome::CompileFailed, "is there a main function?");
    let wrong_main = executor
        .run(strict(program(
            "java",
            "class A { static int main() { return 0; } }",
        )))
        .await;
    wrong_main.expect(Outcome::CompileFailed, "");
    let binary = pb::Program {
        files: vec![file("a.py", b"\x7fELF\0\0\xff\xfe")],
        ..program("python", "")
    };
    expect_status(
        &executor.refusal(request(binary.clone())).await,
        Code::InvalidArgument,
        "a.py",
    );
    executor
        .run(strict(binary))
        .await
        .expect(Outcome::CompileFailed, "a.py");
}

#[tokio::test]
async fn files_that_only_the_run_sees_do_not_compile_it_again() {
    let executor = Executor::start("");
    let code = "#include <stdio.h>\n#if __has_include(\"data.txt\")\n#error\n#endif
        int main() { putchar(fgetc(fopen(\"data.txt\", \"r\"))); }";
    let with_file =
        |name, text| snippet("c", code).with(|it| it.run_files = vec![file(name, text)]);
    for (text, compiles) in [("a", true), ("b", false)] {
        let run = executor.run(with_file("data.txt", text)).await;
        let compiled = as_seconds(run.result.compile_usage.unwrap().cpu_time) > 0.0;
        assert_eq!((&*run.ok(), compiled), (text, compiles));
    }
    let refusal = executor.refusal(with_file("main.c", "")).await;
    expect_status(&refusal, Code::InvalidArgument, "run_files[0].path");
}

#[tokio::test]
async fn buffered_output_arrives_only_when_it_is_flushed() {
    let executor = Executor::start("");
    for (language, code) in [
        (
            "c",
            "#include <stdio.h>\n#include <unistd.h>\nint main() { puts(\"7?\"); _exit(0); }",
        ),
        ("python", "import os; print('7?'); os._exit(0)"),
    ] {
        for (buffered, seen) in [(false, "7?\n"), (true, "")] {
            let request = snippet(language, code)
                .in_cell()
                .with(|it| it.buffered_output = buffered);
            assert_eq!(executor.run(request).await.ok(), seen, "{language}");
        }
    }
}
