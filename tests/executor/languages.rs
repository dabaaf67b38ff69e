//! An ordinary program in each language, within the default limits but for wall time.

use super::prelude::*;

async fn prints(language: &str, programs: &[&[(&str, &str)]]) -> Executor {
    let executor = Executor::start("");
    for files in programs {
        let request = request(project(language, files))
            .with_stdin("21\n")
            .with_program(|program| program.args = strings(&["é"]));
        assert_eq!(executor.run(request).await.ok(), "é 42\n", "{files:?}");
    }
    executor
}

/// `code` prints `up` and then waits, and the line must not be held in a buffer.
async fn streams(executor: &Executor, language: &str, code: &str) {
    let mut events = executor
        .stub()
        .await
        .execute(snippet(language, code))
        .await
        .unwrap()
        .into_inner();
    Run::default().read_until(&mut events, "up\n").await;
}

#[tokio::test]
async fn python_runs_packages_and_pytest() {
    let main = "import sys, multiprocessing\nfrom lib.maths import double\n\
                with multiprocessing.Pool() as pool: print(sys.argv[1], *pool.map(double, [int(input())]))";
    let library = ("lib/maths.py", "def double(n): return 2 * n");
    let executor = prints("python", &[&[("app/main.py", main), library]]).await;
    let tests = "from lib.maths import double\ndef test_a(): assert double(2) == 4\ndef test_b(): assert double(2) == 5";
    let suite = request(project(
        "python",
        &[library, ("tests/test_maths.py", tests)],
    ))
    .with_program(|program| program.command = strings(&["pytest", "-q"]));
    let run = executor.run(suite).await;
    assert!(
        run.result.exit_code == Some(1) && run.out().contains("1 failed, 1 passed"),
        "{run:?}"
    );
}

#[tokio::test]
async fn python_data_reads_a_fifty_megabyte_csv() {
    let row = "12345,0.125,some words in a column of text here\n";
    let rows = 50_000_000 / row.len();
    let table = file("t.csv", format!("a,b,c\n{}", row.repeat(rows)));
    let code = "import numpy, pandas\nt = pandas.read_csv('t.csv')\nprint(len(t), numpy.mean(t.b))";
    let request = snippet("python-data", code).with_program(|program| program.files = vec![table]);
    assert_eq!(
        Executor::start("").run(request).await.ok(),
        format!("{rows} 0.125\n")
    );
}

#[tokio::test]
async fn javascript_runs_commonjs_and_es_modules() {
    let common =
        "console.log(process.argv[2], require('./lib')(require('fs').readFileSync(0, 'utf8')))";
    let module = "import fs from 'node:fs'; import double from './lib.js';\n\
                  console.log(process.argv[2], await double(fs.readFileSync(0, 'utf8')))";
    let executor = prints(
        "javascript",
        &[
            &[
                ("main.js", common),
                ("lib.js", "module.exports = n => 2 * n"),
            ],
            &[("main.js", module), ("lib.js", "export default n => 2 * n")],
        ],
    )
    .await;
    let hog = snippet(
        "js",
        "const all = []; for (;;) all.push(new Array(1e5).fill(1.5))",
    );
    executor
        .run(hog)
        .await
        .expect(Outcome::MemoryLimit, "256 MiB");
}

#[tokio::test]
async fn typescript_runs_imports_and_names_its_own_lines() {
    let main = "import * as fs from 'fs'; import { double } from './lib'; enum A { First = 2 }\n\
                const n: number = await Promise.resolve(+fs.readFileSync(0, 'utf8'));\n\
                console.log(process.argv[A.First], double(n))";
    let common = "const n: number = +require('fs').readFileSync(0, 'utf8'); console.log(process.argv[2], 2 * n)";
    let library = (
        "lib.ts",
        "export const double = (n: number): number => 2 * n",
    );
    let executor = prints(
        "typescript",
        &[&[("main.ts", main), library], &[("a.ts", common)]],
    )
    .await;
    let failed = executor
        .run(snippet("ts", "type A = 1;\n\nthrow new Error('x')"))
        .await;
    assert!(failed.err().contains("main.ts:3"), "{failed:?}");
}

#[tokio::test]
async fn bash_sources_other_files() {
    let main = ". lib/maths.sh; read -r n; echo \"$1\" \"$(double \"$n\")\"";
    prints(
        "bash",
        &[&[
            ("run", main),
            ("lib/maths.sh", "double() { echo $((2 * $1)); }"),
        ]],
    )
    .await;
}

#[tokio::test]
async fn c_has_libm_and_threads() {
    let main = r#"#include <pthread.h>
#include <stdio.h>
#include "lib/maths.h"
int main(int c, char **v) { double n; pthread_t t; scanf("%lf", &n);
    pthread_create(&t, 0, twice, &n); pthread_join(t, 0); printf("%s %g\n", v[1], n); }"#;
    let library = "#include <math.h>\nvoid *twice(void *p) { double *n = p; *n = round(exp(log(*n) + log(2))); return 0; }";
    let files = [
        ("main.c", main),
        ("lib/maths.h", "void *twice(void *);"),
        ("lib/maths.c", library),
    ];
    let executor = prints("c", &[&files]).await;
    streams(
        &executor,
        "c",
        "#include <stdio.h>\n#include <unistd.h>\nint main() { puts(\"up\"); pause(); }",
    )
    .await;
    let crash = executor
        .run(snippet("c", "int main() { *(volatile int *)0 = 1; }"))
        .await;
    crash.expect(Outcome::Signaled, "SIGSEGV");
}

#[tokio::test]
async fn cpp_has_the_whole_library_and_takes_compile_args() {
    let main = r#"#include <bits/stdc++.h>
int twice(int);
int main(int, char **v) { int n; std::cin >> n; std::cout << v[1] << ' ' << twice(n) << '\n'; }"#;
    let executor = prints(
        "cpp",
        &[&[
            ("a.cpp", main),
            ("b.cc", "int twice(int n) { return 2 * n; }"),
        ]],
    )
    .await;
    let standard = snippet(
        "c++",
        "#include <cstdio>\nint main() { std::printf(\"%ld\", __cplusplus); }",
    )
    .with_program(|program| program.compile_args = strings(&["-std=c++17"]));
    assert_eq!(executor.run(standard).await.ok(), "201703");
}

#[tokio::test]
async fn a_source_that_includes_another_is_compiled_alone_if_asked() {
    let executor = Executor::start("");
    let files = [
        (
            "main.c",
            "#include \"answer.c\"\nint main() { return answer(); }",
        ),
        ("answer.c", "int answer() { return 0; }"),
    ];
    let together = request(project("c", &files));
    let alone = together
        .clone()
        .with_program(|it| it.compile_entrypoint_only = true);
    executor.run(alone).await.ok();
    // The cache does not answer with the program that has just been compiled.
    let failed = executor.run(together).await;
    failed.expect(Outcome::CompileFailed, "exited with code 1");
    assert!(String::from_utf8_lossy(&failed.compile_output).contains("multiple definition"));
}

#[tokio::test]
async fn go_runs_with_and_without_a_module() {
    let main = |import: &str, double: &str| {
        format!(
            "package main\nimport (\"fmt\"; \"os\"; {import})\nfunc main() {{ var n int; fmt.Scan(&n); fmt.Println(os.Args[1], {double}(n)) }}"
        )
    };
    let (plain, module) = (
        main("", "double"),
        main("\"example.com/m/lib\"", "lib.Double"),
    );
    prints(
        "go",
        &[
            &[
                ("main.go", &plain),
                (
                    "b.go",
                    "package main\nfunc double(n int) int { return 2 * n }",
                ),
            ],
            &[
                ("cmd/app/main.go", &module),
                ("go.mod", "module example.com/m\n\ngo 1.21\n"),
                (
                    "lib/lib.go",
                    "package lib\nfunc Double(n int) int { return 2 * n }",
                ),
            ],
        ],
    )
    .await;
}

#[tokio::test]
async fn rust_runs_modules() {
    let main = r#"mod maths;
fn main() { let n: i32 = std::io::read_to_string(std::io::stdin()).unwrap().trim().parse().unwrap();
    println!("{} {}", std::env::args().nth(1).unwrap(), maths::double(n)); }"#;
    prints(
        "rust",
        &[&[
            ("src/main.rs", main),
            ("src/maths.rs", "pub fn double(n: i32) -> i32 { 2 * n }"),
        ]],
    )
    .await;
}

#[tokio::test]
async fn java_runs_a_class_of_any_name_in_any_package() {
    let main = r#"package org.example.app;
import org.example.Maths;
public class Solver { public static void main(String[] a) {
    System.out.println(a[0] + " " + Maths.twice(new java.util.Scanner(System.in).nextInt())); } }"#;
    let library = "package org.example; public class Maths { public static int twice(int n) { return 2 * n; } }";
    let executor = prints(
        "java",
        &[&[
            ("src/Solver.java", main),
            ("src/org/example/Maths.java", library),
        ]],
    )
    .await;
    let hog = "class Helper {} public class Hog { public static void main(String[] a) {\n\
               var all = new java.util.ArrayList<long[]>(); for (;;) all.add(new long[1 << 17]); } }";
    executor
        .run(snippet("java", hog))
        .await
        .expect(Outcome::MemoryLimit, "256 MiB");
}

#[tokio::test]
async fn java_runs_junit_suites() {
    let five = "import org.junit.jupiter.api.*; class FiveTest { @Test void adds() { Assertions.assertEquals(2, 1 + 1); } }";
    let four = "import org.junit.*; public class FourTest { @Test public void fails() { Assert.assertEquals(3, 1 + 1); } }";
    let suite = request(project(
        "java",
        &[("FiveTest.java", five), ("FourTest.java", four)],
    ))
    .with_program(|program| program.command = strings(&["junit"]));
    let run = Executor::start("").run(suite).await;
    let counted = ["1 tests successful", "1 tests failed"].map(|words| run.out().contains(words));
    assert!(
        run.result.exit_code == Some(1) && counted == [true; 2],
        "{run:?}"
    );
}

#[tokio::test]
async fn ruby_requires_other_files() {
    let main = "require_relative 'lib'; require 'json'; puts \"#{ARGV[0]} #{double($stdin.gets.to_i).to_json}\"";
    let executor = prints(
        "ruby",
        &[&[("main.rb", main), ("lib.rb", "def double(n) = 2 * n")]],
    )
    .await;
    streams(&executor, "ruby", "puts 'up'; sleep").await;
}

#[tokio::test]
async fn php_requires_other_files() {
    let main =
        "\u{feff}<?php require 'lib.php'; echo $argv[1], ' ', twice((int) fgets(STDIN)), \"\\n\";";
    prints(
        "php",
        &[&[
            ("main.php", main),
            (
                "lib.php",
                "<?php function twice($n) { return bcmul($n, 2); }",
            ),
        ]],
    )
    .await;
}

#[tokio::test]
async fn a_compiler_takes_an_extension_in_capitals_or_none() {
    let executor = Executor::start("");
    let only_c = "#include <stdio.h>\nint main() { int class = 1; printf(\"%d\", class); }";
    let go = "package main\nimport \"os\"\nfunc main() { os.Stdout.WriteString(\"1\") }";
    for (language, name, code) in [("c", "A.C", only_c), ("c", "a", only_c), ("go", "A.GO", go)] {
        let run = executor.run(request(project(language, &[(name, code)])));
        assert_eq!(run.await.ok(), "1", "{name}");
    }
}

#[tokio::test]
async fn compiling_has_its_own_output_and_limits() {
    let executor = Executor::start("languages.c.compile_limits.output = '2KiB'");
    let latin = file("a.c", b"#error \xe9\n");
    let failed = executor
        .run(snippet("c", "").with_program(|it| it.files = vec![latin]))
        .await;
    failed.expect(Outcome::CompileFailed, "exited with code 1");
    assert!(
        failed.compile_output.contains(&0xe9) && failed.stderr.is_empty(),
        "{failed:?}"
    );

    let noisy = executor
        .run(snippet("c", &"#warning noise\n".repeat(200)))
        .await;
    noisy.expect(Outcome::CompileFailed, "output limit of 2 KiB");

    // The compiler could not work within the program's limits.
    let tight = snippet("c", "int main() {}").with_limits(|limits| {
        limits.memory_bytes = Some(8 * MIB);
        limits.processes = Some(1);
    });
    executor.run(tight).await.ok();
}

#[tokio::test]
async fn a_compiled_program_is_cached_for_its_caller_key_and_flags_alone() {
    let executor = Executor::start("");
    // It spoils its own binary, which must not be what the cache holds.
    let code =
        "#warning kept\n#include <unistd.h>\nint main(int c, char **v) { return unlink(v[0]); }";
    let compiles = async |caller: &str, request| {
        let run = run(&mut executor.stub_as(caller).await, request)
            .await
            .unwrap();
        run.ok();
        assert!(String::from_utf8_lossy(&run.compile_output).contains("kept"));
        as_seconds(run.result.compile_usage.unwrap().wall_time) > 0.0
    };
    let plain = || snippet("c", code);
    assert!(compiles("one", plain()).await);
    assert!(!compiles("one", plain()).await);
    assert!(compiles("two", plain()).await);
    assert!(compiles("one", plain().with_key("k")).await);
    assert!(
        compiles(
            "one",
            plain().with_program(|it| it.compile_args = strings(&["-O0"]))
        )
        .await
    );
}

#[tokio::test]
async fn every_language_is_listed_with_its_toolchains_version() {
    let executor = Executor::start("");
    let listed = executor
        .stub()
        .await
        .list_languages(pb::ListLanguagesRequest {})
        .await;
    let languages = listed.unwrap().into_inner().languages;
    let names: Vec<_> = languages.iter().map(|language| &*language.name).collect();
    assert_eq!(
        names.join(" "),
        "bash c cpp csharp dotnet go haskell java javascript kotlin lua multi-file pascal perl php \
         pypy python python-data python-full r ruby rust sqlite typescript"
    );
    for language in languages {
        assert!(
            language.version.contains(|c: char| c.is_ascii_digit()),
            "{language:?}"
        );
        assert!(
            language.default_limits.unwrap().memory_bytes
                < language.max_limits.unwrap().memory_bytes
        );
    }
}
