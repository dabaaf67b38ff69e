//! The commands in the tutorials and on the README's first screen, run as a reader would type them.
//!
//! In a `console` block, a line that begins with `$ ` is a command, and the lines after it are what it
//! prints. `…` stands for any text on one line or, alone on its line, for any number of lines. A command
//! must succeed, unless the next one is `echo $?`. A block that follows "as `NAME`:" is saved to that file.

use std::{env, fs, path::Path};

use regex::Regex;
use tempfile::TempDir;

use crate::{
    read, root,
    support::{self, ports::free_port},
};

/// The tutorials' ports. Something else on this machine may have them, so each gets a free one.
const PORTS: [&str; 2] = ["50051", "9451"];
/// Reaching it is a hang, not slowness.
const TIMEOUT: &str = "600s";

#[test]
fn the_tutorial_on_running_code_works() {
    follow_tutorial("docs/tutorial-running.md");
}

#[test]
fn the_tutorial_on_reviewing_code_works() {
    follow_tutorial("docs/tutorial-reviewing.md");
}

#[test]
fn the_tutorial_on_operating_the_services_works() {
    follow_tutorial("docs/tutorial-operating.md");
}

#[test]
fn the_readme_shows_real_output() {
    let faults = follow(&read("README.md"), &root());
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_wrong_transcript_is_noticed() {
    let faults = |transcript: &str| {
        let page = format!(
            "Save it as `a/b`:\n\n```text\none\ntwo\n```\n\n```console\n{transcript}\n```\n"
        );
        follow(&page, TempDir::new().unwrap().path()).len()
    };
    for right in [
        "$ cat a/b\none\ntwo",
        "$ cat a/b\no…\n…",
        "$ false\n$ echo $?\n1",
    ] {
        assert_eq!(faults(right), 0, "{right}");
    }
    for wrong in [
        "$ cat a/b\none",
        "$ cat a/b\no…o",
        "$ cat a/b",
        "$ false",
        "$ exit",
    ] {
        assert_eq!(faults(wrong), 1, "{wrong}");
    }
}

#[track_caller]
fn follow_tutorial(path: &str) {
    let page = PORTS.iter().fold(read(path), |page, port| {
        page.replace(port, &free_port().to_string())
    });
    let unused = blocks(&page).into_iter();
    let unused: Vec<_> = unused
        .filter(|it| it.file.is_none() && !it.is_console)
        .collect();
    assert!(unused.is_empty(), "neither saved nor run: {unused:?}");
    let faults = follow(&page, TempDir::new().unwrap().path());
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[derive(Debug)]
struct Block<'a> {
    file: Option<&'a str>,
    is_console: bool,
    text: &'a str,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let fenced = Regex::new(r"(?ms)(?:\bas\s`([^`\n]+)`:\n\n)?^```(\w*)\n(.*?)^```").unwrap();
    let found = fenced.captures_iter(page).map(|it| Block {
        file: it.get(1).map(|name| name.as_str()),
        is_console: &it[2] == "console",
        text: it.get(3).unwrap().as_str(),
    });
    found.collect()
}

/// A command, and what the page says that it prints.
struct Step {
    command: String,
    output: String,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let silent = |command| Step {
        command,
        output: String::new(),
    };
    for block in blocks(page) {
        if let Some(file) = block.file {
            let save = format!(
                "install -D -m 644 /dev/stdin {file} <<'END'\n{}END",
                block.text
            );
            steps.push(silent(save));
        } else if block.is_console {
            for line in block.text.lines() {
                match line.strip_prefix("$ ") {
                    Some(command) => steps.push(silent(command.into())),
                    None => steps.last_mut().unwrap().output += &format!("{line}\n"),
                }
            }
        }
    }
    steps
}

/// Runs the page's commands in one shell, and says how each one that differs from the page does so.
fn follow(page: &str, directory: &Path) -> Vec<String> {
    let steps = steps(page);
    assert!(!steps.is_empty(), "the page has no commands");
    let results = TempDir::new().unwrap();
    let mut script = String::from("trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n");
    for (number, step) in steps.iter().enumerate() {
        // The last part hands the status on, for `echo $?`.
        script += &format!(
            "{{ {}\n}} >$RESULTS/{number} 2>&1; last=$?; echo $last >$RESULTS/{number}.status; (exit $last)\n",
            step.command
        );
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_glovebox")).parent().unwrap();
    let mut shell = support::command("timeout");
    shell
        .args([TIMEOUT, "bash", "-c", &script])
        .current_dir(directory);
    shell.env(
        "PATH",
        format!("{}:{}", binaries.display(), env::var("PATH").unwrap()),
    );
    shell.env("RESULTS", results.path());
    // The reader's git knows who they are, and nothing else of it matters.
    let git_config = results.path().join("gitconfig");
    fs::write(
        &git_config,
        "[user]\nname = Reader\nemail = reader@example.org\n",
    )
    .unwrap();
    shell.env("GIT_CONFIG_GLOBAL", git_config).output().unwrap();

    let mut faults = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        let result = |name| fs::read_to_string(results.path().join(name)).unwrap_or_default();
        let (output, status) = (
            result(number.to_string()),
            result(format!("{number}.status")),
        );
        let may_fail = steps
            .get(number + 1)
            .is_some_and(|next| next.command == "echo $?");
        if !(status == "0\n" || may_fail) || !pattern(&step.output).is_match(&output) {
            let Step {
                command,
                output: shown,
            } = step;
            faults.push(format!(
                "$ {command}\nThe page shows:\n{shown}It ended with {status:?}, and printed:\n{output}"
            ));
        }
    }
    faults
}

fn pattern(shown: &str) -> Regex {
    let lines = shown.lines().map(|line| match line {
        "…" => "(?:.*\n)*".to_owned(),
        _ => regex::escape(line).replace('…', ".*") + " *\n",
    });
    Regex::new(&format!("^{}$", lines.collect::<String>())).unwrap()
}
