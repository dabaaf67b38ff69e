//! The test runners and libraries that the images have for real test suites.

use crate::prelude::*;

fn with_command(language: &str, files: &[(&str, &str)], command: &[&str]) -> pb::ExecuteRequest {
    request(project(language, files)).with_program(|program| program.command = strings(command))
}

#[track_caller]
fn expect_report(run: &Run, exit_code: i32, lines: &[&str]) {
    let report = run.out() + &run.err();
    assert!(
        run.result.exit_code == Some(exit_code) && lines.iter().all(|it| report.contains(it)),
        "{run:?}"
    );
}

#[tokio::test]
async fn java_takes_the_jars_and_classes_that_are_sent() {
    let executor = Executor::start("");
    let library = |name: &str| {
        format!("package extra; public class {name} {{ public static int get() {{ return 21; }} }}")
    };
    let (packed, loose) = (library("Packed"), library("Loose"));
    let script = "javac -d out *.java && jar cf extra.jar -C out extra/Packed.class";
    let sources = [("Packed.java", &*packed), ("Loose.java", &*loose)];
    let build = with_command("java", &sources, &["sh", "-c", script])
        .with(|request| request.collect = strings(&["*.jar", "out/**"]));
    let built = executor.run(build).await.files;
    let with_libraries = |program: &mut pb::Program| {
        program.files.extend([
            file("lib/deep down/extra.jar", &built["extra.jar"]),
            file("out/extra/Loose.class", &built["out/extra/Loose.class"]),
        ]);
    };

    let main = "class Main { public static void main(String[] a) {\n\
                System.out.print(org.javatuples.Pair.with(extra.Packed.get(), extra.Loose.get()));\n\
                assert false : \"asserted\"; } }";
    let ordinary = || snippet("java", main).with_program(with_libraries);
    assert_eq!(executor.run(ordinary()).await.ok(), "[21, 21]");
    let asserting =
        ordinary().with_program(|it| it.compile_args = strings(&["-ea", "-cp", "out:lib/*"]));
    expect_report(&executor.run(asserting).await, 1, &["[21, 21]", "asserted"]);

    let test = "import static org.assertj.core.api.Assertions.assertThat;\n\
                class SumTest { @org.junit.jupiter.api.Test void adds() {\n\
                assertThat(extra.Packed.get() + extra.Loose.get()).isEqualTo(42); } }";
    let suite = with_command("java", &[("SumTest.java", test)], &["junit"])
        .with_program(with_libraries)
        .with_program(|it| it.env = [("CLASSPATH".into(), "out".into())].into());
    expect_report(&executor.run(suite).await, 0, &["1 tests successful"]);
}

#[tokio::test]
async fn jest_runs_commonjs_modules_and_typescript() {
    let executor = Executor::start("");
    let module = "import { twice } from './maths'; import { expect, test } from '@jest/globals';\n\
                  test('right', () => expect(twice(2)).toBe(4)); test('wrong', () => expect(twice(2)).toBe(5));";
    let mut files = vec![
        ("maths.js", "export const twice = (n) => 2 * n;"),
        ("maths.spec.js", module),
        (
            "mock.test.js",
            "jest.mock('./maths'); test('mock', () => expect(require('./maths').twice(1)).toBeUndefined());",
        ),
        (
            "typed.test.ts",
            "const n: number = 1; test('typed', () => expect(n).toBe(1));",
        ),
    ];
    let run = executor.run(with_command("js", &files, &["jest"])).await;
    expect_report(&run, 1, &["1 failed, 3 passed, 4 total"]);

    let manifest = r#"{"babel": {"presets": ["absent"]}, "jest": {"testMatch": ["**/*.spec.js"]}}"#;
    files.push(("package.json", manifest));
    let chosen = with_command("js", &files, &["jest", "-t", "right"]);
    expect_report(&executor.run(chosen).await, 0, &["1 passed, 2 total"]);
}

#[tokio::test]
async fn go_tests_have_testify_with_and_without_a_module() {
    let executor = Executor::start("");
    let test = "package main\nimport (\"testing\"; \"github.com/stretchr/testify/assert\")\n\
                func TestRight(t *testing.T) { for n := range 2 { assert.Less(t, n, 2) } }\n\
                func TestWrong(t *testing.T) { assert.Equal(t, 1, 2) }";
    let alone = with_command("go", &[("main_test.go", test)], &["go-test", "-v"]);
    let run = executor.run(alone).await;
    expect_report(&run, 1, &["PASS: TestRight", "FAIL: TestWrong"]);

    let module = "module example.com/m\n\ngo 1.22\n\nrequire github.com/stretchr/testify v1.8.4\n";
    let files = [("go.mod", module), ("a/main_test.go", test)];
    let chosen = with_command("go", &files, &["go-test", "-run=Right", "./a"]);
    expect_report(&executor.run(chosen).await, 0, &["example.com/m/a"]);
}

#[tokio::test]
async fn go_takes_sources_that_are_not_new() {
    let executor = Executor::start("");
    let main = "package main\nimport \"os\"\nfunc main() { os.Stdout.WriteString(\"built\") }";
    let files = [
        ("main.go", main),
        ("go.mod", "module m\n\ngo 1.24\n"),
        (
            "main_test.go",
            "package main\nimport \"testing\"\nfunc TestA(*testing.T) {}",
        ),
    ];
    let script = "touch -d yesterday * && go test && go build && ./m";
    let commands = with_command("go", &files, &["sh", "-c", script]);
    expect_report(&executor.run(commands).await, 0, &["PASS", "built"]);
}

#[tokio::test]
async fn kotlin_runs_scripts() {
    let files = [(
        "a.kts",
        "println(args[0] + readln())\ncheck(false) { \"broken\" }",
    )];
    let script = with_command("kotlin", &files, &["kotlin-script", "a.kts", "-é"]);
    let run = Executor::start("").run(script.with_stdin("42\n")).await;
    expect_report(&run, 3, &["-é42\n", "broken"]);
}

/// What the compiler prints for a C++ program that must compile and run.
async fn compile_cpp(executor: &Executor, code: &str, flags: &str) -> String {
    let flags = flags.split_whitespace().map(String::from).collect();
    let request = snippet("cpp", code).with_program(|it| it.compile_args = flags);
    let run = executor.run(request).await;
    run.ok();
    String::from_utf8(run.compile_output).unwrap()
}

#[tokio::test]
async fn cpp_compiles_programs_for_older_compilers_and_links_openssl() {
    let old = "#include <iostream>\n#include <map>\n#include <openssl/crypto.h>\n\
               int main() { std::array<uint64_t, 1> a{std::numeric_limits<uint8_t>::max()};\n\
               return a[0] > OpenSSL_version_num(); }";
    let flags = "-std=gnu++14 -isystem/opt/glovebox/old-headers -lssl -lcrypto";
    compile_cpp(&Executor::start(""), old, flags).await;
}

#[tokio::test]
async fn cpp_takes_a_precompiled_header_with_the_usual_flags() {
    let executor = Executor::start("");
    let unoptimised = "-O0 -fno-unreachable-traps";
    let old = format!("{unoptimised} -isystem/opt/glovebox/old-headers");
    for (header, flags) in [
        ("gnu++20", String::new()),
        ("c++17", "-std=c++17".into()),
        ("gnu++17", format!("-std=gnu++17 {unoptimised}")),
        ("gnu++17", format!("-std=gnu++17 {old}")),
        ("gnu++14", format!("-std=gnu++14 {old} -fpermissive")),
    ] {
        let code = "#include <bits/stdc++.h>\n#include <vector>\n\
                    int main() { std::cout << std::vector<int>(1).at(0); }";
        let headers = compile_cpp(&executor, code, &format!("{flags} -H")).await;
        // `-H` marks the precompiled header that is taken with `!`.
        let is_taken = |line: &str| line.starts_with("! ") && line.ends_with(header);
        assert!(headers.lines().any(is_taken), "{flags}: {headers}");
    }
}
