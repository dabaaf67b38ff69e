//! Every language of the three APIs, with programs of the age of its old toolchain.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use glovebox_client::pb;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::*;

/// It reads `20` and prints `42`, unless it is a test suite.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Program {
    code: String,
    #[serde(default)]
    judge0: Vec<u64>,
    piston: Option<(String, String)>,
    sandboxfusion: Option<String>,
    /// Makes a suite fail when it replaces the first `42`.
    suite: Option<String>,
}

fn programs() -> Vec<Program> {
    let all: BTreeMap<String, Program> =
        toml::from_str(include_str!("fixtures/programs.toml")).unwrap();
    all.into_values().collect()
}

#[track_caller]
fn assert_prints_42(stdout: &Value, whole: &Value) {
    assert_eq!(stdout.as_str().map(str::trim), Some("42"), "{whole}");
}

#[tokio::test]
async fn each_of_judge0s_languages_runs_within_its_default_memory() {
    let Services { caller, .. } = &Services::start("");
    let programs = programs();
    let ids = programs
        .iter()
        .flat_map(|it| it.judge0.iter().map(|id| (*id, &it.code)));
    let run = async |(id, code)| {
        let request = json!({ "language_id": id, "source_code": code, "stdin": "20" });
        let shown = caller.judge(request).await;
        assert_prints_42(&shown["stdout"], &shown);
    };
    stream::iter(ids).for_each_concurrent(2, run).await;

    // Ids that share a table differ only in their names. These three have tests of their own.
    let tried = programs
        .iter()
        .flat_map(|it| &it.judge0)
        .chain(&[43, 44, 89]);
    let tried: BTreeSet<String> = tried.map(u64::to_string).collect();
    let tables: toml::Table = include_str!("../../http/data/judge0.toml").parse().unwrap();
    for ids in tables
        .values()
        .filter_map(|table| table.get("ids")?.as_table())
    {
        assert!(
            ids.keys().any(|id| tried.contains(id)),
            "none of {ids} is tried"
        );
    }
}

#[tokio::test]
async fn each_of_pistons_runtimes_runs_under_an_old_version_and_states_its_real_one() {
    let Services {
        caller, executor, ..
    } = &Services::start("");
    let programs = programs();
    let cases = || {
        programs
            .iter()
            .filter_map(|it| Some((it.piston.as_ref()?, &it.code)))
    };
    let run = async |((language, version), code): (&(String, String), &String)| {
        let answer = caller
            .execute(language, code, json!({ "version": version, "stdin": "20" }))
            .await;
        assert_prints_42(&answer["run"]["stdout"], &answer);
    };
    stream::iter(cases()).for_each_concurrent(2, run).await;

    let listed = executor
        .stub()
        .await
        .list_languages(pb::ListLanguagesRequest::default())
        .await;
    let listed = listed.unwrap().into_inner().languages;
    let tables: toml::Table = include_str!("../../http/data/piston.toml").parse().unwrap();
    for (name, table) in &tables {
        assert!(
            cases().any(|((tried, _), _)| tried == name),
            "{name} is not tried"
        );
        let [language, version] = ["language", "version"].map(|key| table[key].as_str().unwrap());
        let real = &listed
            .iter()
            .find(|it| it.name == language)
            .unwrap()
            .version;
        // Debian's updates change the later numbers. TypeScript's image states esbuild's version.
        let mut numbers = real.split(|next: char| !next.is_ascii_digit() && next != '.');
        let same_major = |real: &str| real.split('.').next() == version.split('.').next();
        assert!(
            name == "typescript" || numbers.any(same_major),
            "{name} {version} is {real}"
        );
    }
}

#[tokio::test]
async fn each_of_sandboxfusions_languages_runs_and_a_failing_suite_fails() {
    let Services { caller, .. } = &Services::start("");
    let programs = programs();
    let cases = || {
        programs
            .iter()
            .filter_map(|it| Some((it.sandboxfusion.as_deref()?, it)))
    };
    let run = async |(language, program): (&str, &Program)| {
        let answer = caller
            .run_code(language, &program.code, json!({ "stdin": "20" }))
            .await;
        assert_eq!(answer["status"], "Success", "{language}: {answer}");
        let Some(wrong) = &program.suite else {
            return assert_prints_42(&answer["run_result"]["stdout"], &answer);
        };
        let answer = caller
            .run_code(language, &program.code.replacen("42", wrong, 1), json!({}))
            .await;
        assert_eq!(answer["status"], "Failed", "{language}: {answer}");
    };
    stream::iter(cases()).for_each_concurrent(2, run).await;

    let tables: toml::Table = include_str!("../../http/data/sandboxfusion.toml")
        .parse()
        .unwrap();
    for name in tables.keys() {
        assert!(
            cases().any(|(tried, _)| tried == name),
            "{name} is not tried"
        );
    }
}

#[tokio::test]
async fn a_submissions_compiler_options_replace_ours() {
    let Services { caller, .. } = &Services::start("");
    for (id, options, code) in [
        (
            54,
            "-std=c++20 -O2",
            "#include <bit>\nint main() { return 41 + std::popcount(1u); }",
        ),
        (
            73,
            "--edition 2021 -O",
            "async fn f() {}\nfn main() { let _ = f(); std::process::exit(42) }",
        ),
        (50, "-DN=42 -Wall -lm", "int main() { return N; }"),
        (
            62,
            "-Xlint:all",
            "class Main { public static void main(String[] a) { System.exit(42); } }",
        ),
        (74, "--target es2017", "process.exit(42 as number)"),
    ] {
        let request = and(submission(id, code), json!({ "compiler_options": options }));
        assert_holds(&caller.judge(request).await, json!({ "exit_code": 42 }));
    }
}

#[tokio::test]
async fn an_operator_can_add_an_id_or_point_one_elsewhere() {
    let config =
        "judge0.languages.pypy.ids.70 = 'PyPy'\nsandboxfusion.languages.python.language = 'pypy'";
    let Services { caller, .. } = &Services::start(config);
    let code = "import sys; print(sys.implementation.name)";
    assert_eq!(caller.judge(submission(70, code)).await["stdout"], "pypy\n");
    assert_eq!(
        caller.run_code("python", code, json!({})).await["run_result"]["stdout"],
        "pypy\n"
    );
}
