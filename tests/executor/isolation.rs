//! What a program can see and do, asked from inside the sandbox.

use super::prelude::*;

#[tokio::test]
async fn a_program_has_no_privileges() {
    let status = "id -u; id -G; grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status";
    let executor = Executor::start("");
    let none = "0000000000000000";
    let capabilities =
        ["Inh", "Prm", "Eff", "Bnd", "Amb"].map(|set| format!("Cap{set}:\t{none}\n"));
    let expected = format!(
        "65534\n65534\n{}NoNewPrivs:\t1\nSeccomp:\t2\n",
        capabilities.concat()
    );
    // In a cell, Python is forked from a process that has confined itself.
    let from_python = python(&format!("import os\nos.system({status:?})"));
    for request in [bash(status), from_python] {
        assert_eq!(executor.run(request).await.ok(), expected);
    }
}

#[tokio::test]
async fn only_the_capped_directories_can_be_written() {
    let probe = r#"
import os
for line in open("/proc/self/mounts"):
    _, path, _, options = line.split()[:4]
    if path in ("/", "/.glovebox", "/etc/hosts"):
        assert "ro" in options.split(","), line
for root, dirs, _ in os.walk("/"):
    dirs[:] = [d for d in dirs if os.path.join(root, d) not in ("/proc", "/sys", "/usr/share", "/usr/lib")]
    try:
        open(os.path.join(root, "probe"), "w").close()
    except OSError:
        continue
    space = os.statvfs(root)
    print(root, space.f_blocks * space.f_frsize >> 20)
"#;
    let run = Executor::start("").run(python(probe)).await;
    let output = run.ok();
    let mut writable: Vec<_> = output.lines().collect();
    writable.sort_unstable();
    // A message queue is not a file, and counts as memory.
    writable.retain(|line| *line != "/dev/mqueue 0");
    assert_eq!(writable, ["/dev/shm 64", "/tmp 64", "/work 64"]);
}

#[tokio::test]
async fn nothing_of_the_host_or_the_executor_is_visible() {
    let marker = tempfile::NamedTempFile::new().unwrap();
    let mut binary = command(env!("CARGO_BIN_EXE_glovebox-executor"));
    binary.env("A_HOST_SECRET", "1");
    let probe = r#"
import glob, os, socket, sys
assert not os.path.exists(sys.argv[1])
assert not glob.glob("/run/*.sock") + glob.glob("/dev/[sv]d*") + glob.glob("/dev/nvme*")
assert "A_HOST_SECRET" not in os.environ and not [n for n in os.environ if "GLOVEBOX_EXECUTOR" in n]
assert sorted(os.listdir("/proc/self/fd")) == ["0", "1", "2", "3"]
print(socket.gethostname(), sorted(int(p) for p in os.listdir("/proc") if p.isdigit()) == [1, os.getpid()])
"#;
    let request = python(probe)
        .with_program(|program| program.args = vec![marker.path().display().to_string()]);
    let run = Executor::start_with(binary, "").run(request).await;
    assert_eq!(run.ok(), "sandbox True\n");
}

#[tokio::test]
async fn there_is_loopback_and_no_other_network() {
    let listener = std::net::TcpListener::bind("0.0.0.0:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let addresses = succeed(command("hostname").arg("-I"));
    let probe = r#"
import socket, sys
for address in ["127.0.0.1", *sys.argv[2].split()]:
    try:
        socket.create_connection((address, int(sys.argv[1])), 5)
        print("reached", address)
    except OSError:
        pass
own = socket.create_server(("localhost", 0))
socket.create_connection(own.getsockname())
up = [line.split(":")[0].strip() for line in open("/proc/net/dev") if ":" in line and int(line.split()[1])]
print(up, len(open("/proc/net/route").readlines()[1:]))
"#;
    let request = python(probe).with_program(|it| it.args = vec![port.to_string(), addresses]);
    assert_eq!(Executor::start("").run(request).await.ok(), "['lo'] 0\n");
    assert_eq!(
        listener.accept().unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );
}

#[tokio::test]
async fn system_calls_outside_the_allowlist_are_refused() {
    let calls = [
        ("ptrace", libc::SYS_ptrace),
        ("process_vm_readv", libc::SYS_process_vm_readv),
        ("io_uring_setup", libc::SYS_io_uring_setup),
        ("io_setup", libc::SYS_io_setup),
        ("vmsplice", libc::SYS_vmsplice),
        ("personality", libc::SYS_personality),
        ("keyctl", libc::SYS_keyctl),
        ("unshare", libc::SYS_unshare),
        ("setns", libc::SYS_setns),
        ("mount", libc::SYS_mount),
        ("umount2", libc::SYS_umount2),
        ("pivot_root", libc::SYS_pivot_root),
        ("fsopen", libc::SYS_fsopen),
        // The control, which is allowed.
        ("getpid", libc::SYS_getpid),
    ];
    let probe = format!(
        r#"
import contextlib, ctypes, errno, socket
libc = ctypes.CDLL(None, use_errno=True)
for name, number in {calls:?}:
    if libc.syscall(number, 0, 0, 0, 0, 0, 0) != -1 or ctypes.get_errno() not in (errno.ENOSYS, errno.EPERM):
        print(name)
# A new user namespace, which needs no privilege.
if libc.syscall({clone}, 0x10000000, 0, 0, 0, 0) != -1:
    print("clone")
for protocol in range(1, 32):
    with contextlib.suppress(OSError):
        print(socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, protocol))
print("done")
"#,
        clone = libc::SYS_clone
    );
    let executor = Executor::start("");
    let anew = python(&probe).with_program(|it| it.command = strings(&["python3", "main.py"]));
    for request in [python(&probe), anew] {
        assert_eq!(executor.run(request).await.ok(), "getpid\ndone\n");
    }
}

#[tokio::test]
async fn the_supervisor_is_out_of_the_programs_reach() {
    let probe = r#"
import os, resource, signal
for name, attempt in dict(
    stdout=lambda: open("/proc/1/fd/1", "w"),
    memory=lambda: open("/proc/1/mem", "rb"),
    environment=lambda: open("/proc/1/environ").read(),
    oom_score=lambda: open("/proc/1/oom_score_adj", "w"),
    limits=lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (4, 4)),
    priority=lambda: os.setpriority(os.PRIO_PROCESS, 1, 19),
    group_priority=lambda: os.setpriority(os.PRIO_PGRP, 1, 19),
    user_priority=lambda: os.setpriority(os.PRIO_USER, 0, 19),
    processors=lambda: os.sched_setaffinity(1, {0}),
    scheduler=lambda: os.sched_setscheduler(1, os.SCHED_IDLE, os.sched_param(0)),
).items():
    try:
        attempt()
        print(name)
    except PermissionError:
        pass
for number in signal.valid_signals():
    os.kill(1, number)
print("done")
"#;
    assert_eq!(Executor::start("").run(python(probe)).await.ok(), "done\n");
}

#[tokio::test]
async fn a_sandbox_serves_one_run_and_is_then_removed() {
    let executor = Executor::start("");
    let mut stub = executor.stub().await;
    for _ in 0..2 {
        assert!(crate::reuse::is_fresh(&mut stub, "").await);
    }
    executor.expect_no_containers().await;
}

#[tokio::test]
async fn a_callers_text_never_passes_through_a_shell() {
    let text = "$(touch /tmp/a); `touch /tmp/a` {build} * \"'\n";
    let name = "-c $(touch a); b.py";
    let code = "import os, sys\nprint(sys.argv[1], os.environ['V'], os.listdir('/tmp'), os.listdir(), sep='|')";
    let request = request(project("python", &[(name, code)])).with_program(|program| {
        program.args = strings(&[text]);
        program.env = [("V".into(), text.into())].into();
    });
    let run = Executor::start("").run(request).await;
    assert_eq!(run.ok(), format!("{text}|{text}|[]|['{name}']\n"));
}
