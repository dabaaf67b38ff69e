//! Runs published Python problems from a standby and anew, and counts the differences.

use serde_json::Value;

use crate::executor::{Executor, Run, With, snippet};

/// One program in this many also runs in a container that serves one run, which is much slower.
const CONTAINER_SHARE: usize = 25;

/// Each of `files` is HumanEval or MBPP, with one problem on each line.
pub async fn compare(files: &[String]) {
    let warm = Executor::start("[pool]\nwarm = ['python']");
    let cold = Executor::start("languages.python.warm_start.command = []");
    println!(
        "| Problems | Programs | That fail | From a fork | From a standby in a container | Different |"
    );
    for file in files {
        let text = std::fs::read_to_string(file).unwrap();
        let problems = text.lines().map(|line| serde_json::from_str(line).unwrap());
        let programs: Vec<String> = problems.flat_map(|it| right_and_wrong(&it)).collect();
        let [mut failing, mut forked, mut ahead, mut different] = [0; 4];
        for (number, code) in programs.iter().enumerate() {
            let request = snippet("python", code);
            let anew = cold.run(request.clone().in_cell()).await;
            failing += usize::from(!anew.result.succeeded);
            let mut runs = vec![(&mut forked, warm.run(request.clone().in_cell()).await)];
            if number % CONTAINER_SHARE == 0 {
                runs.push((&mut ahead, warm.run(request).await));
            }
            for (count, run) in runs {
                *count += usize::from(run.result.warm_start);
                if visible(&run) != visible(&anew) {
                    different += 1;
                    eprintln!("{code}\n-- warm: {run:?}\n-- anew: {anew:?}");
                }
            }
        }
        let count = programs.len();
        println!("| {file} | {count} | {failing} | {forked} | {ahead} | {different} |");
    }
}

/// A problem's solution with its tests, and the same with a fault that gives a traceback.
pub fn right_and_wrong(problem: &Value) -> [String; 2] {
    let text = |key: &str| problem[key].as_str().unwrap();
    let Some(tests) = problem["test_list"].as_array() else {
        let check = format!(
            "{}\ncheck({})\nprint('passed')",
            text("test"),
            text("entry_point")
        );
        return [text("canonical_solution"), "    pass\n"]
            .map(|body| format!("{}{body}\n{check}", text("prompt")));
    };
    let tests: Vec<&str> = tests.iter().filter_map(Value::as_str).collect();
    let (start, tests) = (
        format!("{}\n{}", text("code"), text("test_setup_code")),
        tests.join("\n"),
    );
    [tests.clone(), tests.replace("==", "!=")]
        .map(|tests| format!("{start}\n{tests}\nprint('passed')"))
}

fn visible(run: &Run) -> impl PartialEq {
    let result = &run.result;
    (
        run.out(),
        run.err(),
        result.outcome,
        result.exit_code,
        result.signal,
    )
}
