//! Files out.

use super::prelude::*;

fn collecting(code: &str, globs: &[&str]) -> pb::ExecuteRequest {
    bash(code).with(|request| request.collect = strings(globs))
}

#[tokio::test]
async fn files_come_back_whole_even_after_a_limit() {
    let code = "mkdir -p out/deep; seq 500000 > out/deep/n.txt; : > out/empty; echo a > a.txt; echo b > b.log; yes";
    let run = Executor::start("")
        .run(collecting(code, &["out/**", "*.txt"]))
        .await;
    run.expect(Outcome::OutputLimit, "");
    assert_eq!(
        Vec::from_iter(run.files.keys()),
        ["a.txt", "out/deep/n.txt", "out/empty"]
    );
    let numbers: Vec<_> = (1..=500_000).map(|number| format!("{number}\n")).collect();
    assert!(run.files["out/deep/n.txt"] == numbers.concat().as_bytes());
}

#[tokio::test]
async fn only_regular_files_come_back_and_the_rest_are_named() {
    let code = "rm main.sh; echo a > plain; ln -s /etc/passwd link; ln -s /etc directory; mkfifo pipe; echo b > $'bad\\xff'";
    let run = Executor::start("").run(collecting(code, &["**"])).await;
    run.expect(Outcome::Exited, "4 matching path(s) left out");
    assert_eq!(Vec::from_iter(run.files.keys()), ["plain"]);
    assert_eq!(
        run.result.omitted_paths,
        ["bad\u{fffd}", "directory", "link", "pipe"]
    );
}

#[tokio::test]
async fn count_and_size_are_bounded() {
    let executor = Executor::start("calls = { collect_files = 3, collect_bytes = '1MiB' }");
    let run = executor
        .run(collecting(
            "touch {1..5}.a; truncate -s 1T sparse.a",
            &["*.a"],
        ))
        .await;
    assert_eq!((run.files.len(), run.result.omitted_paths.len()), (3, 3));
    assert!(run.result.omitted_paths.contains(&"sparse.a".into()));
}
