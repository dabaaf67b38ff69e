//! `glovebox run`, `test`, `session` and `doctor`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::prelude::*;

pub fn directory(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (path, text) in files {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

#[test]
fn the_readmes_first_command_needs_no_server() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hello.py");
    assert!(succeed(glovebox().args(["run", example])).starts_with("Hello"));
}

#[test]
fn the_language_comes_from_the_extension_the_shebang_or_the_directory() {
    let executor = Executor::start("");
    let dir = directory(&[
        ("A.PY", "import sys; print(*sys.argv[1:])"),
        ("tool", "#!/usr/bin/env bash\r\necho \"$@\"\r\n"),
        ("project/main.py", "import lib"),
        ("project/lib.py", "import sys; print(*sys.argv[1:])"),
        ("notes.txt", "words"),
    ]);
    let run = |path| {
        executor
            .glovebox()
            .current_dir(&dir)
            .args(["run", path, "--", "-a", "b"])
            .output()
            .unwrap()
    };
    for path in ["A.PY", "tool", "project"] {
        assert_eq!(stdout(&run(path)), "-a b\n", "{path}");
    }
    for (path, words) in [("notes.txt", "--lang"), ("absent.py", "absent.py")] {
        let output = run(path);
        assert!(
            output.status.code() == Some(125) && stderr(&output).contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn a_compiled_program_adds_nothing_to_stderr_and_can_be_compiled_alone() {
    let executor = Executor::start("");
    let main = "#include \"greet.c\"\nint main() { greet(); }";
    let greet = "#include <stdio.h>\nvoid greet() { puts(\"hello\"); }";
    let dir = directory(&[("main.c", main), ("greet.c", greet)]);
    let mut run = executor.glovebox();
    run.args(["run", "--compile-entry-only", "--wall-time=80s"]);
    let output = run.arg(dir.path()).output().unwrap();
    assert_eq!((&*stdout(&output), &*stderr(&output)), ("hello\n", ""));
}

#[test]
fn the_exit_code_tells_how_the_run_ended() {
    let executor = Executor::start("");
    for (code, flag, exit, words) in [
        ("exit 7", "--timeout=60s", 7, ""),
        ("sleep 600", "--timeout=200ms", 124, "wall time limit"),
        ("kill -SEGV $$", "--timeout=60s", 139, "SIGSEGV"),
        ("yes", "--output-limit=10", 137, "output limit"),
        (":", "--timeout=999s", 125, "above the ceiling"),
        (":", "--no-such-flag", 125, "--no-such-flag"),
    ] {
        let output = executor
            .glovebox()
            .args(["run", "-l", "bash", "-c", code, flag])
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(exit) && stderr(&output).contains(words),
            "{code}: {output:?}"
        );
    }
}

#[test]
fn piped_stdin_and_ctrl_c_are_forwarded_as_they_come() {
    let executor = Executor::start("");
    let code = "import sys\ntry:\n    for line in sys.stdin: print(line.upper(), end='')\nexcept KeyboardInterrupt: sys.exit(9)";
    let mut client = executor.glovebox();
    client
        .args(["run", "--timeout=80s", "-l", "python", "-c", code])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut client = client.spawn().unwrap();
    let (mut input, output) = (client.stdin.take().unwrap(), client.stdout.take().unwrap());
    let mut lines = BufReader::new(output).lines();
    for word in ["one", "two"] {
        writeln!(input, "{word}").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), word.to_uppercase());
    }
    kill_process(Pid::from_child(&client), Signal::INT).unwrap();
    assert_eq!(client.wait().unwrap().code(), Some(9));
}

#[test]
fn collected_files_are_written_only_beneath_the_given_directory() {
    let executor = Executor::start("");
    let dir = directory(&[("elsewhere/kept", "kept"), ("out/.keep", "")]);
    let at = |path: &str| dir.path().join(path);
    std::os::unix::fs::symlink(at("elsewhere/kept"), at("out/file")).unwrap();
    std::os::unix::fs::symlink(at("elsewhere"), at("out/link")).unwrap();
    let collect = |code| {
        let mut client = executor.glovebox();
        client
            .args(["run", "-l", "bash", "-c", code, "--collect", "**", "-o"])
            .arg(at("out"));
        client.output().unwrap().status.code()
    };
    assert_eq!(collect("echo new > file"), Some(0));
    assert_eq!(collect("mkdir link; echo new > link/kept"), Some(125));
    assert_eq!(collect("mkdir .git; echo new > .git/config"), Some(125));
    assert_eq!(fs::read_to_string(at("out/file")).unwrap(), "new\n");
    assert_eq!(fs::read_to_string(at("elsewhere/kept")).unwrap(), "kept");
}

#[test]
fn session_commands_share_state_and_files() {
    let executor = Executor::start("");
    let dir = directory(&[("data/n.txt", "20")]);
    let session = |args: &[&str]| {
        succeed(
            executor
                .glovebox()
                .current_dir(&dir)
                .arg("session")
                .args(args),
        )
    };
    let id = session(&["create", "--timeout=60s"]);
    let id = id.trim();
    session(&["put", id, "data"]);
    session(&["run", id, "-c", "n = int(open('data/n.txt').read())"]);
    assert_eq!(session(&["run", id, "-c", "n + 22"]), "42\n");
    session(&["run", id, "--command", "--", "cp", "data/n.txt", "copy"]);
    session(&["get", id, "copy", "-o", "back"]);
    assert_eq!(
        fs::read_to_string(dir.path().join("back/copy")).unwrap(),
        "20"
    );
    session(&["delete", id]);
}

#[test]
fn doctor_reports_the_engine_and_the_images_ages() {
    let report = succeed(glovebox().arg("doctor"));
    for words in [
        "cgroup v",
        "with its limits in force",
        "glovebox/python is ",
        "a confined worker",
    ] {
        assert!(report.contains(words), "{report}");
    }
}

#[test]
fn a_missing_or_forbidden_engine_says_what_to_do() {
    let dir = TempDir::new().unwrap();
    let mode = |path: &std::path::Path, mode| {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap()
    };
    let (socket, binary) = (dir.path().join("docker.sock"), dir.path().join("glovebox"));
    // Root may open any socket, so it becomes another user, who may not see the build directory.
    fs::copy(env!("CARGO_BIN_EXE_glovebox"), &binary).unwrap();
    mode(dir.path(), 0o755);
    let advice = || {
        let mut client = command("env");
        client
            .arg(&binary)
            .args(["run", "-l", "bash", "-c", ":"])
            .current_dir("/");
        if rustix::process::geteuid().is_root() {
            client.uid(65534);
        }
        let output = client
            .env("DOCKER_HOST", format!("unix://{}", socket.display()))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(125), "{output:?}");
        stderr(&output)
    };
    assert!(advice().contains("Install Docker and start it"));
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    mode(&socket, 0);
    assert!(advice().contains("Join the `docker` group"));
}
