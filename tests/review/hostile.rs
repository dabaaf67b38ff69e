//! Files made to break a parser. Each fails alone, with a reason, and fails the gate.

use crate::*;

/// Reviews the files between two ordinary ones, whose findings must survive.
async fn review_among_others(reviewer: &Reviewer, hostile: &[(&str, String)]) -> ReviewResponse {
    let mut files = vec![("0.py", INJECTION.to_owned())];
    files.extend_from_slice(hostile);
    files.push(("z.py", INJECTION.into()));
    let response = reviewer.review_with("gates.severity = 'off'", &files).await;
    let mut places = places(&response.findings);
    places.retain(|place| place.starts_with("0.py") || place.starts_with("z.py"));
    assert_eq!(places, ["0.py:6", "z.py:6"]);
    assert_eq!(coverage(&response, "z.py").0, Coverage::Full);
    response
}

async fn fails_alone(reviewer: &Reviewer, path: &str, content: String, reason: &str) {
    let response = review_among_others(reviewer, &[(path, content)]).await;
    let (coverage, given) = coverage(&response, path);
    assert!(
        coverage == Coverage::Failed && given.contains(reason),
        "{path}: {coverage:?} {given}"
    );
    assert_eq!(
        summary(&response).failures,
        [format!("1 file could not be analysed: \"{path}\"")]
    );
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

#[tokio::test]
async fn deep_nesting() {
    let reviewer = Reviewer::start();
    let deep = nested("(", ")", 100_000);
    for (path, content) in [
        ("a.py", format!("x = {deep}")),
        ("a.js", nested("[", "]", 100_000)),
        ("a.go", format!("package a\nvar x = {deep}")),
        ("a.rs", format!("fn f() {}", nested("{", "}", 100_000))),
    ] {
        fails_alone(&reviewer, path, content, "nested more than").await;
    }
    let cells = format!("{{\"cells\": {}}}", nested("[", "]", 100_000));
    fails_alone(&reviewer, "a.ipynb", cells, "not a valid Jupyter notebook").await;
}

#[tokio::test]
async fn a_file_that_the_first_releases_client_cut_off() {
    let content = "x\n".repeat(16 << 20) + "x";
    fails_alone(&Reviewer::start(), "a.txt", content, "cut off after 32 MiB").await;
}

#[tokio::test]
async fn a_parser_that_aborts() {
    let word = "A".repeat(300);
    fails_alone(
        &Reviewer::start(),
        "a.rb",
        format!("x = <<{word}\ntext\n{word}\n"),
        "crashed",
    )
    .await;
}

#[tokio::test]
async fn indentation_that_overflows_the_python_scanner() {
    let levels: String = (0..600)
        .map(|depth| format!("{}if x:\n", " ".repeat(depth)))
        .collect();
    let content = format!("{levels}{}'text'\n", " ".repeat(600));
    fails_alone(&Reviewer::start(), "a.py", content, "").await;
}

#[tokio::test]
async fn the_time_limit() {
    let reviewer = Reviewer::with("workers.file_time = '1s'");
    let slow = "f(a,b);g[c]=d;\n".repeat(1_000_000);
    fails_alone(&reviewer, "a.js", slow, "more than 1 s of CPU time").await;
}

#[tokio::test]
async fn the_memory_limit() {
    let reviewer = Reviewer::with("[workers]\nmemory = '256M'\nfile_time = '10m'");
    let large = "[[[1]]];\n".repeat(600_000);
    fails_alone(&reviewer, "a.js", large, "more than 256 MiB of memory").await;
}

#[tokio::test]
async fn an_encoding_that_could_hide_code() {
    let content = "# coding: utf-7\n# +AAo-print(1)\n".into();
    fails_alone(&Reviewer::start(), "a.py", content, "`utf-7`").await;
}

#[tokio::test]
async fn a_flood_of_findings() {
    let content = format!("{}\n", token(1)).repeat(1_500);
    fails_alone(
        &Reviewer::start(),
        "a.txt",
        content,
        "more than 1000 findings",
    )
    .await;
}

#[tokio::test]
async fn a_decoding_bomb() {
    let pack = "import base64, zlib; print(base64.b64encode(zlib.compress(b'#' * 10**8)).decode())";
    let bomb = support::succeed(support::command("python3").args(["-c", pack]));
    let content = format!(
        "import base64, zlib\nexec(zlib.decompress(base64.b64decode('{}')))\n",
        bomb.trim()
    );
    fails_alone(&Reviewer::start(), "a.py", content, "decodes to more than").await;
}
