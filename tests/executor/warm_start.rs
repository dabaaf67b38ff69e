//! A program cannot tell whether its runtime was started ahead.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;

use crate::{
    calls::{open_session, upload},
    prelude::*,
};

const NO_WARM_START: &str = "[languages]
    python.warm_start.command = []
    javascript.warm_start.command = []
    typescript = { warm_start.command = [], compile_warm_start.command = [] }
    java.compile_warm_start.command = []";

/// An entry of `fixtures/awkward_programs.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Awkward {
    code: String,
    #[serde(default)]
    entry: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// Text that it must print, so that the two ways do not merely fail alike.
    shows: String,
    #[serde(default)]
    starts_anew: bool,
}

impl Awkward {
    fn request(&self, language: &str) -> pb::ExecuteRequest {
        let mut program = match self.entry.as_str() {
            "" => program(language, &self.code),
            entry => project(language, &[(entry, &self.code)]),
        };
        let others = self.files.iter().map(|(path, text)| file(path, text));
        program.files.extend(others);
        program.args = strings(&["", "é \"x\"", "-v"]);
        let collect = |it: &mut pb::ExecuteRequest| it.collect = strings(&["out*"]);
        request(program).with_stdin("one\ntwö\n").with(collect)
    }
}

fn awkward_programs(language: &str) -> BTreeMap<String, Awkward> {
    let all = include_str!("fixtures/awkward_programs.toml");
    let mut all: BTreeMap<String, _> = toml::from_str(all).unwrap();
    all.remove(language).unwrap()
}

fn all_that_shows(run: &Run) -> String {
    let result = &run.result;
    let ending = (result.outcome(), result.exit_code, result.signal);
    let files = run
        .files
        .iter()
        .map(|(path, it)| (path, String::from_utf8_lossy(it)));
    let (files, compiler) = (
        files.collect::<Vec<_>>(),
        String::from_utf8_lossy(&run.compile_output),
    );
    format!(
        "{ending:?}\n{compiler}\n{}\n{}\n{files:?}",
        run.out(),
        run.err()
    )
}

async fn compare_in_cells(language: &str) {
    let (warm, cold) = (Executor::start(""), Executor::start(NO_WARM_START));
    let mut faults = Vec::new();
    for (name, awkward) in awkward_programs(language) {
        let request = awkward.request(language).in_cell();
        let (ahead, anew) = tokio::join!(warm.run(request.clone()), cold.run(request));
        let (found, expected) = (all_that_shows(&ahead), all_that_shows(&anew));
        let starts = (ahead.result.warm_start, anew.result.warm_start);
        if found != expected
            || !expected.contains(&awkward.shows)
            || starts != (!awkward.starts_anew, false)
        {
            faults.push(format!(
                "== {name}, warm: {starts:?}\n{found}\n-- anew:\n{expected}"
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn python_behaves_as_if_it_had_started_anew() {
    compare_in_cells("python").await;
}

#[tokio::test]
async fn python_with_pandas_imported_behaves_as_if_it_had_started_anew() {
    compare_in_cells("python-data").await;
}

#[tokio::test]
async fn python_full_starts_warm_with_no_limit_on_digits() {
    let request = snippet("python-full", "print(len(str(10 ** 5000)))").in_cell();
    let run = Executor::start("").run(request).await;
    assert_eq!((&*run.ok(), run.result.warm_start), ("5001\n", true));
}

#[tokio::test]
async fn node_behaves_as_if_it_had_started_anew() {
    compare_in_cells("javascript").await;
    compare_in_cells("typescript").await;
}

#[tokio::test]
async fn the_java_compiler_behaves_as_if_it_had_started_anew() {
    compare_in_cells("java").await;
}

#[tokio::test]
async fn a_container_that_serves_one_run_has_its_interpreter_started_ahead() {
    let (warm, cold) = (Executor::start("[pool]"), Executor::start(""));
    for language in ["python", "javascript"] {
        let request = awkward_programs(language)["traceback"].request(language);
        let expected = all_that_shows(&cold.run(request.clone()).await);
        // Nothing says when a container's standby is ready, and a run does not wait for it.
        with_growing_pauses("a run starts warm", async || {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let run = warm.run(request.clone()).await;
            assert_eq!(all_that_shows(&run), expected);
            assert_eq!(run.result.isolation(), pb::Isolation::Container);
            run.result.warm_start
        })
        .await;
    }
}

#[tokio::test]
async fn a_request_that_changes_how_python_starts_starts_it_anew() {
    let executor = Executor::start("");
    let code = "import sys\nprint(sys.flags.optimize)";
    let variable = |it: &mut pb::Program| it.env = [("PYTHONOPTIMIZE".into(), "1".into())].into();
    let flag = |it: &mut pb::Program| it.command = strings(&["python3", "-O", "main.py"]);
    for request in [
        python(code).with_program(variable),
        python(code).with_program(flag),
    ] {
        let run = executor.run(request.in_cell()).await;
        assert_eq!((&*run.ok(), run.result.warm_start), ("1\n", false));
    }
}

#[tokio::test]
async fn a_variable_that_names_the_entry_point_has_its_value() {
    let executor = Executor::start("languages.python.env.SCRIPT = '{entry}'");
    let request = python("import os\nprint(os.environ['SCRIPT'])").in_cell();
    assert_eq!(executor.run(request).await.ok(), "main.py\n");
}

#[tokio::test]
async fn a_standby_that_is_still_starting_is_killed_before_a_callers_file_arrives() {
    let executor = Executor::start(
        "languages.bash.warm_start.command = ['sleep', '777']
        [pool]
        warm = ['bash']
        min_ready = 1",
    );
    let is_starting = |id: &String| {
        let top = command("docker").args(["top", id]).output().unwrap();
        stdout(&top).contains("sleep 777")
    };
    let waiting = async || executor.containers().iter().any(is_starting);
    eventually("a standby is starting", waiting).await;
    let (container, stub) = (executor.container_of("sleep 777"), executor.stub().await);
    let session = open_session(&stub, "bash").await.unwrap();
    assert!(is_starting(&container));
    upload(&stub, &session, "a", "a").await.unwrap();
    assert!(!is_starting(&container));
}

#[tokio::test]
async fn each_fork_has_random_numbers_of_its_own() {
    let executor = Executor::start("");
    let code =
        "import random, uuid, numpy\nprint(random.random(), numpy.random.rand(), uuid.uuid4())";
    let mut seen = std::collections::HashSet::new();
    for _ in 0..6 {
        let run = executor.run(snippet("python-data", code).in_cell()).await;
        assert!(run.result.warm_start);
        for number in run.ok().split_whitespace() {
            assert!(seen.insert(number.to_owned()), "{number} came twice");
        }
    }
}

#[tokio::test]
async fn what_the_fork_server_holds_is_not_the_programs() {
    let executor = Executor::start("");
    let allocate = |mebibytes: u64, ending: &str| {
        snippet(
            "python-data",
            &format!("x = b'x' * ({mebibytes} << 20)\n{ending}"),
        )
        .with_limits(|limits| limits.memory_bytes = Some(96 * MIB))
        .in_cell()
    };
    // Each ends the interpreter in another way. A function keeps `x` until garbage is collected.
    for ending in [
        "",
        "def f(): ...\nexit()",
        "def f(): ...\nleft = open('main.py')",
    ] {
        let run = executor.run(allocate(80, ending)).await;
        run.ok();
        let usage = run.result.usage.unwrap();
        assert!(run.result.warm_start);
        assert!(
            (80 * MIB..100 * MIB).contains(&usage.peak_memory_bytes),
            "{usage:?}"
        );
        assert!(
            usage.read_bytes < 64 * KIB && usage.written_bytes == 0,
            "{usage:?}"
        );
    }
    let run = executor.run(allocate(100, "")).await;
    run.expect(Outcome::MemoryLimit, "96 MiB");
}

#[tokio::test]
async fn a_standby_that_fails_or_could_not_be_kept_apart_is_not_used() {
    // The fork server as it ships, but for one change that is made before it starts.
    let changed = |change: &str| {
        let directory = "/.glovebox/warm_start";
        let code = format!(
            "import sys, runpy; sys.path[0] = '{directory}'; {change}; runpy.run_path('{directory}/python.py')"
        );
        format!("command = ['python3', '-c', {code:?}]")
    };
    for (setting, logged) in [
        ("imports = ['absent']".into(), "No module named 'absent'"),
        (
            changed("import mmap; kept = mmap.mmap(-1, 1)"),
            "shared memory",
        ),
        (changed("kept = open('/etc/passwd')"), "left a file open"),
        (
            changed("import _thread, time; _thread.start_new_thread(time.sleep, (999,))"),
            "thread or process",
        ),
        (changed("import forking; forking.confine = len"), ""),
    ] {
        let executor = Executor::start(&format!("languages.python.warm_start.{setting}"));
        let code = "print([line for line in open('/proc/self/status') if 'CapEff' in line])";
        let run = executor.run(python(code).in_cell()).await;
        assert!(
            run.ok().contains("0000000000000000") && !run.result.warm_start,
            "{setting}"
        );
        eventually(logged, async || executor.log().contains(logged)).await;
    }
    let control = format!("languages.python.warm_start.{}", changed("pass"));
    let run = Executor::start(&control)
        .run(python("pass").in_cell())
        .await;
    assert!(run.result.warm_start, "{run:?}");
}
