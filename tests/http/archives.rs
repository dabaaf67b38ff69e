//! Judge0's `additional_files` and multi-file programs.

use std::io::Cursor;

use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::harness::*;

const MULTI_FILE: u32 = 89;

#[tokio::test]
async fn an_archive_is_unpacked_beside_the_source_and_never_over_it() {
    let Services { caller, .. } = &Services::start("");
    let files = zip(&[
        ("script.sh", "echo replaced"),
        ("data/é.txt", "one\n"),
        ("windows\\two.txt", "two\n"),
        ("__MACOSX/._script.sh", "\0"),
    ]);
    let request = submission(BASH, "cat data/é.txt windows/two.txt; ls");
    let shown = caller
        .judge(and(request, json!({ "additional_files": files })))
        .await;
    assert_eq!(shown["stdout"], "one\ntwo\ndata\nscript.sh\nwindows\n");
}

#[tokio::test]
async fn a_further_source_is_compiled_only_if_it_is_named_or_included() {
    let Services { caller, .. } = &Services::start("");
    let files = zip(&[("two.c", "int two() { return 2; }")]);
    for (start, options) in [("int two();", "two.c"), ("#include \"two.c\"", "main.c")] {
        let request = submission(C, &format!("{start}\nint main() {{ return two(); }}"));
        let more = json!({ "additional_files": files, "compiler_options": options });
        assert_holds(
            &caller.judge(and(request, more)).await,
            json!({ "exit_code": 2 }),
        );
    }
}

#[tokio::test]
async fn java_compiles_the_classes_that_main_uses_and_no_others() {
    let Services { caller, .. } = &Services::start("");
    let files = zip(&[
        ("Used.java", "class Used { static int n = 42; }"),
        ("Unused.java", "broken"),
    ]);
    let source = "class Main { public static void main(String[] a) { System.exit(Used.n); } }";
    let request = and(submission(62, source), json!({ "additional_files": files }));
    assert_holds(&caller.judge(request).await, json!({ "exit_code": 42 }));
}

#[tokio::test]
async fn a_multi_file_program_brings_its_own_scripts() {
    let Services { caller, .. } = &Services::start("");
    let program = |compile| {
        let files = zip(&[
            ("compile.sh", compile),
            ("run", "./twice | python3 -c 'print(int(input()) + 1)'"),
            (
                "src/a.cpp",
                "#include <iostream>\nint main() { int n; std::cin >> n; std::cout << 2 * n; }",
            ),
        ]);
        json!({ "language_id": MULTI_FILE, "additional_files": files, "stdin": "20" })
    };
    let built = caller.judge(program("g++ src/a.cpp -o twice")).await;
    assert_holds(&built, json!({ "status_id": 3, "stdout": "41\n" }));
    let failed = caller.judge(program("echo broken; exit 1")).await;
    assert_holds(
        &failed,
        json!({ "status_id": 6, "compile_output": "broken\n" }),
    );
}

#[tokio::test]
async fn a_bad_archive_is_refused_with_its_cause() {
    let config = "judge0.max_extract_size = 64\nlimits.request_bytes = '256KiB'";
    let Services { caller, .. } = &Services::start(config);
    let mut with_link = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default();
    with_link.add_symlink("link", "elsewhere", options).unwrap();
    let (large, names) = ("0".repeat(60_000), (0..1000).map(|it| it.to_string()));
    let names: Vec<_> = names.collect();
    let many = |count, content| {
        let files = names[..count].iter().map(|name| (name.as_str(), content));
        zip(&files.collect::<Vec<_>>())
    };
    for (archive, cause) in [
        (base64("plain text"), "is not a zip archive"),
        (zip(&[("run", "true")])[..60].into(), "is not a zip archive"),
        (zip(&[("../run", "")]), "../run"),
        (zip(&[("/run", "")]), "/run"),
        (zip(&[("a", ""), ("a/b", "")]), "a/b"),
        (
            base64(with_link.finish().unwrap().into_inner()),
            "symbolic link",
        ),
        (
            zip(&[("big", &large.repeat(2))]),
            "unpacks to more than 64 KiB",
        ),
        (many(5, &*large), "unpacks to more than 256 KiB"),
        (many(1000, ""), "more than 999 files"),
        (
            zip(&[("project/run", "")]),
            "no script called run or run.sh at its top level",
        ),
    ] {
        let request = json!({ "language_id": MULTI_FILE, "additional_files": archive });
        let errors = caller.post("/submissions", &request).await.with(422);
        assert_says(&errors["additional_files"][0], cause);
    }
}
