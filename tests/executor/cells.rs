//! What is particular to cells. `in_cells` has all that they share with containers.

use std::{collections::HashMap, time::Duration};

use glovebox_client::pb::execute_batch_response::Event;
use serde_json::Value;

use crate::{
    calls::{Held, echo_batch, execute, judge, open_session, waiting},
    prelude::*,
    reuse::{LOOK, MESSES, make},
    site::{OPEN, Site, assert_refused, stop},
};

/// Runs `request` in a cell, and gives the name of its container too.
async fn run_where(stub: &Stub, request: pb::ExecuteRequest) -> (Run, String) {
    let run = execute(stub, request.in_cell()).await.unwrap();
    assert_eq!(run.result.isolation(), pb::Isolation::Cell);
    let container = run.err().lines().last().unwrap_or_default().to_owned();
    (run, container)
}

/// Docker binds this file from a directory that is named after the container.
const NAME_CONTAINER: &str = "grep -om1 '[0-9a-f]\\{64\\}/hostname' /proc/self/mountinfo >&2";

async fn container_for(stub: &Stub, key: &str) -> String {
    let (run, container) = run_where(stub, bash(NAME_CONTAINER).with_key(key)).await;
    run.ok();
    container
}

#[tokio::test]
async fn a_cell_has_namespaces_of_its_own_in_a_container_with_no_privilege() {
    let executor = Executor::start("");
    let kinds = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"];
    let list = format!("readlink /proc/self/ns/{{{}}}", kinds.join(","));
    let request = bash(&format!("{list}; echo up; cat")).in_cell();
    let held = Held::start(executor.stub().await, request).await.unwrap();
    let [container] = &executor.containers()[..] else {
        panic!("one container holds it");
    };
    let outside = docker(&["exec", container, "bash", "-c", &list]);
    let inside = held.run.out();
    assert_eq!(outside.lines().count(), kinds.len());
    for (outer, inner) in outside.lines().zip(inside.lines()) {
        assert!(
            outer != inner && outer[..4] == inner[..4],
            "{outer} {inner}"
        );
    }

    let inspected: Value = serde_json::from_str(&docker(&["inspect", container])).unwrap();
    let settings = &inspected[0]["HostConfig"];
    assert_eq!(settings["Privileged"], false);
    assert_eq!(settings["CapAdd"], Value::Null);
    assert_eq!(settings["CapDrop"], serde_json::json!(["ALL"]));
    held.finish("").await.unwrap().ok();
}

#[tokio::test]
async fn a_program_finds_in_a_cell_what_it_finds_in_a_new_container() {
    let probe = r#"
import os, socket, stat
print(open("/proc/self/limits").read(), sorted(os.environ.items()), os.getcwd(), os.umask(0), os.getppid())
print([line for line in open("/proc/self/status") if line.startswith(("Sig", "Cap", "Umask")) and "SigQ" not in line])
print(open("/proc/self/oom_score_adj").read(), os.getsid(0) == os.getpid(), os.listdir("/proc/self/fd"))
print(sorted(os.listdir("/dev")), os.listdir("/dev/pts"), os.ttyname(os.openpty()[1]), socket.gethostname())
for path in ("/work", "/tmp", "/dev/shm"):
    found, space = os.stat(path), os.statvfs(path)
    print(path, oct(found.st_mode), found.st_uid, found.st_gid, space.f_flag, space.f_blocks, space.f_files)
for family, address in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
    try:
        socket.create_server((address, 80), family=family)
    except OSError as error:
        print(address, error)
for line in open("/proc/self/mounts"):
    _, path, _, options = line.split()[:4]
    if path.startswith(("/proc/", "/sys/")) and "/cgroup" not in path:
        masked = stat.S_ISCHR(os.stat(path).st_mode) or not os.listdir(path) if not os.path.isfile(path) else False
        print("covered", path, "masked" if masked else options[:2])
"#;
    let executor = Executor::start("");
    let split = |run: Run| -> (Vec<String>, Vec<String>) {
        let lines = run.ok().lines().map(String::from).collect::<Vec<_>>();
        lines.into_iter().partition(|it| it.starts_with("covered"))
    };
    let (covered, rest) = split(executor.run(python(probe)).await);
    assert!(covered.contains(&"covered /proc/keys masked".into()));
    assert!(covered.contains(&"covered /proc/sys ro".into()));
    let anew = python(probe).with_program(|it| it.command = strings(&["python3", "main.py"]));
    for request in [python(probe), anew] {
        let (covered_in_cell, rest_in_cell) = split(executor.run(request.in_cell()).await);
        assert_eq!(rest_in_cell, rest);
        for line in &covered {
            assert!(covered_in_cell.contains(line), "{line}");
        }
    }
}

/// Runs `first` and then `second` in the same container, and gives the second's run.
async fn one_after_another(
    executor: &Executor,
    first: pb::ExecuteRequest,
    second: pb::ExecuteRequest,
) -> Run {
    let stub = executor.stub().await;
    let named = |request: pb::ExecuteRequest| {
        let name = format!("import os\nos.system({NAME_CONTAINER:?})\n");
        request.with_program(|program| program.code.insert_str(0, &name))
    };
    let (first, second) = (named(first), named(second));
    // A run gets the container that was ready last. If the first's is not ready yet, it gets another.
    for pause in (0..10).map(|attempt| Duration::from_millis(50 << attempt)) {
        let (run, before) = run_where(&stub, first.clone()).await;
        run.ok();
        tokio::time::sleep(pause).await;
        let (run, after) = run_where(&stub, second.clone()).await;
        if before == after {
            return run;
        }
    }
    panic!("no two runs shared a container");
}

#[tokio::test]
async fn nothing_that_a_run_leaves_is_visible_to_the_next() {
    let executor = Executor::start("");
    let look = format!(
        "{LOOK}import json, sys
print(os.getpid(), os.listdir('/dev/pts'))
print(open('/proc/net/dev').read(), hasattr(json, 'mark'), hasattr(sys, 'mark'), 'MARK' in os.environ)"
    );
    let more = [
        "import json, sys; json.mark = sys.mark = os.environ['MARK'] = 'x'",
        "a, b = socket.socketpair(); socket.send_fds(a, [b'x'], [*os.openpty(), a.fileno(), b.fileno()])",
        "for path in '/dev/null', '/proc/keys':\n    try: os.utime(path)\n    except OSError: continue\n    raise SystemExit(path)",
    ];
    let clean = executor.run(python(&look).in_cell()).await.ok();
    for mess in MESSES.iter().chain(&more) {
        let next = one_after_another(&executor, make(mess), python(&look)).await;
        assert_eq!(next.ok(), clean, "after {mess}");
    }
}

#[tokio::test]
async fn memory_that_the_kernel_frees_later_is_not_taken_from_the_next_run() {
    let look_and_hoard = "import glob
statistics = open(glob.glob('/sys/fs/cgroup/**/memory.stat', recursive=True)[0]).read().split()
print(statistics[statistics.index('shmem') + 1])
libc.shmat.restype = ctypes.c_void_p
ctypes.memset(libc.shmat(libc.shmget(0, 100 << 20, 0o1600), None, 0), 1, 100 << 20)";
    let executor = Executor::start("");
    let stub = executor.stub().await;
    // Until a second container has started, each run takes the first as soon as that is ready.
    for _ in 0..4 {
        let (run, _) = run_where(&stub, make(look_and_hoard)).await;
        assert!(
            run.ok().trim().parse::<u64>().unwrap() < 20 * MIB,
            "{run:?}"
        );
    }
}

#[tokio::test]
async fn a_container_serves_one_caller_and_one_key() {
    let executor = Executor::start("");
    let (one, two) = (executor.stub_as("one").await, executor.stub_as("two").await);
    let mut owners = HashMap::new();
    let tenants = [
        (&one, ""),
        (&two, ""),
        (&one, "a"),
        (&one, "b"),
        (&two, "a"),
    ];
    for (number, (stub, key)) in tenants.iter().enumerate().cycle().take(20) {
        let owner = owners.entry(container_for(stub, key).await);
        assert_eq!(*owner.or_insert(number), number);
    }
    assert!(owners.len() < 20, "no container was used again");
}

#[tokio::test]
async fn compilers_and_checkers_have_containers_of_their_own() {
    // Its compiler has the same image and limits as its programs, so only their purposes differ.
    let executor = Executor::start(
        "[languages.named]
        image = 'glovebox/bash'
        snippet = 'main.sh'
        run = ['bash', '{entry}']
        compile = ['bash', '{entry}']
        compile_limits = { memory = '256MiB', processes = 64, disk = '64MiB' }",
    );
    let mut batch = echo_batch(program("named", NAME_CONTAINER), &["a"; 12]);
    batch.checker.clone_from(&batch.program);
    batch.set_isolation(pb::Isolation::Cell);
    let response = executor.stub().await.execute_batch(batch).await;
    let (mut events, mut purposes) = (response.unwrap().into_inner(), HashMap::new());
    let mut note = |name: &[u8], purpose| {
        let name = String::from_utf8_lossy(name).trim().to_owned();
        assert!(name.ends_with("/hostname"), "{name}");
        assert_eq!(*purposes.entry(name).or_insert(purpose), purpose);
    };
    while let Some(response) = events.message().await.unwrap() {
        match response.event.unwrap() {
            Event::CompileOutput(name) => note(&name, "compiler"),
            Event::CaseResult(case) => {
                note(&case.stderr, "solution");
                note(case.feedback.as_bytes(), "checker");
            }
            Event::Started(_) | Event::GroupResult(_) | Event::Result(_) => {}
        }
    }
    assert!(purposes.len() >= 3);
}

#[tokio::test]
async fn a_limit_or_a_cancellation_costs_a_cell_and_not_its_container() {
    let executor = Executor::start("");
    let stub = executor.stub().await;
    let mut used = Vec::new();
    for code in ["yes", "kill -SEGV $$", "head -c 99M /dev/zero > f"] {
        let (run, container) =
            run_where(&stub, bash(&format!("{NAME_CONTAINER}; exec 2>&-; {code}"))).await;
        assert!(!run.result.succeeded);
        used.push(container);
    }
    let marker = format!("marker-{}", std::process::id());
    let request = waiting().with_program(|it| it.args = vec![marker.clone()]);
    let held = Held::start(stub.clone(), endless(request).in_cell()).await;
    let container = executor.container_of(&marker);
    drop(held);
    eventually("the program is killed", async || {
        !docker(&["top", &container]).contains(&marker)
    })
    .await;
    let alive = executor.containers();
    for name in used {
        assert!(alive.iter().any(|id| name.starts_with(id)), "{name}");
    }
}

#[tokio::test]
async fn a_container_is_replaced_after_its_last_run_and_after_a_kill_for_memory() {
    let executor = Executor::start("cells.max_runs_per_container = 1");
    executor.run(bash(":").in_cell()).await.ok();
    executor.expect_no_containers().await;

    let executor = Executor::start("");
    let hog = bash("tail /dev/zero").with_limits(|it| it.memory_bytes = Some(32 * MIB));
    let run = executor.run(hog.in_cell()).await;
    run.expect(Outcome::MemoryLimit, "32 MiB");
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn the_smallest_limits_leave_room_for_a_cell() {
    let executor = Executor::start("");
    let one_process =
        |request: pb::ExecuteRequest| request.with_limits(|it| it.processes = Some(1));
    let tiny = bash("echo 1").with_limits(|it| it.memory_bytes = Some(8 * MIB));
    for request in [one_process(python("print(1)")), one_process(tiny)] {
        for _ in 0..3 {
            let (run, _) = run_where(&executor.stub().await, request.clone()).await;
            assert_eq!(run.ok(), "1\n");
        }
    }
}

#[tokio::test]
async fn the_policy_chooses_or_forbids_cells_and_the_result_and_record_say_which_was_used() {
    use pb::Isolation::{Cell, Container, Unspecified};
    let all = "rpcs = ['*'], languages = ['*']";
    let site = Site::new(&format!(
        "{OPEN}\n'~chosen' = {{ {all}, isolation = 'cell' }}\n'~denied' = {{ {all}, allow_cells = false }}"
    ));
    let executor = site.executor("");
    let mut expected = Vec::new();
    for (caller, asked, given, name) in [
        ("client", Unspecified, Container, "container"),
        ("client", Cell, Cell, "cell"),
        ("chosen", Unspecified, Cell, "cell"),
        ("chosen", Container, Container, "container"),
        ("denied", Unspecified, Container, "container"),
    ] {
        let request = bash(":").with(|request| request.set_isolation(asked));
        let run = execute(&executor.stub_as(caller).await, request)
            .await
            .unwrap();
        assert_eq!(run.result.isolation(), given, "{caller} {asked:?}");
        expected.push(name);
    }

    let denied = executor.stub_as("denied").await;
    let mut batch = echo_batch(program("bash", "cat"), &["a"]);
    batch.set_isolation(Cell);
    for outcome in [
        execute(&denied, bash(":").in_cell()).await.map(drop),
        judge(&denied, batch).await.map(drop),
    ] {
        assert_refused(outcome, Code::PermissionDenied, "ISOLATION_DENIED");
    }
    stop(executor.server).await;
    let records = site.records("started");
    let recorded: Vec<_> = records.iter().map(|it| &it["isolation"]).collect();
    assert_eq!(recorded, expected);
}

#[tokio::test]
async fn a_session_cannot_ask_for_a_cell_and_an_unknown_isolation_is_refused() {
    let executor = Executor::start("");
    let session = open_session(&executor.stub().await, "bash").await.unwrap();
    let refusal = executor.refusal(bash(":").in_session(&session).in_cell());
    expect_status(
        &refusal.await,
        Code::InvalidArgument,
        "isolation: a run in a session",
    );
    let refusal = executor.refusal(bash(":").with(|request| request.isolation = 9));
    expect_status(&refusal.await, Code::InvalidArgument, "isolation: 9");
}

#[test]
fn the_command_line_asks_for_a_cell_and_says_when_it_got_none() {
    let run = |enabled: &str| {
        let mut command = glovebox();
        command.env("GLOVEBOX_EXECUTOR__CELLS__ENABLED", enabled);
        let args = "run --isolation cell -l bash -c".split(' ');
        let output = command.args(args).arg("cat /proc/self/uid_map").output();
        let output = output.unwrap();
        (
            stdout(&output).contains("65534      65534"),
            stderr(&output),
        )
    };
    assert_eq!(run("true"), (true, String::new()));
    let (in_cell, warning) = run("false");
    assert!(!in_cell && warning.contains("not a cell"), "{warning}");
}
