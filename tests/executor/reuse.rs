//! A container that is used again shows nothing of the run before.

use crate::prelude::*;

/// Prints whatever an earlier run could have left.
pub const LOOK: &str = r#"
import os, socket
for d in ("/work", "/tmp", "/dev/shm", "/dev/mqueue"):
    if os.path.isdir(d):
        print(d, os.listdir(d), oct(os.stat(d).st_mode), os.listxattr(d), os.stat(d).st_mtime > 1e9)
print(sum(p.isdigit() for p in os.listdir("/proc")), os.nice(0), os.sched_getaffinity(0), os.umask(0))
for f in ("self/limits", "sysvipc/shm", "sysvipc/sem", "sysvipc/msg", "net/tcp", "net/unix"):
    print(open("/proc/" + f).read())
"#;
/// Each leaves something behind.
pub const MESSES: [&str; 10] = [
    "for d in ('/work', '/tmp', '/dev/shm'):\n    os.makedirs(d + '/a/b'); open(d + '/a/b/.f', 'w'); os.symlink('/usr', d + '/l'); os.chmod(d + '/a', 0); os.utime(d, (1, 1)); os.chmod(d, 0o500)",
    "for _ in range(3000): os.mkdir('d'); os.chdir('d')",
    "if not os.fork(): os.setsid(); time.sleep(600)",
    "libc.shmget(1, 4096, 0o1600)",
    "libc.semget(1, 1, 0o1600); libc.msgget(1, 0o1600)",
    "libc.mq_open(b'/q', os.O_CREAT | os.O_RDWR, 0o600, None)",
    "with contextlib.suppress(OSError): os.setxattr('/work', 'user.a', b'1')",
    "s = socket.create_server(('localhost', 4000)); c = socket.create_connection(('localhost', 4000)); s.accept()[0].close()",
    "s = socket.socket(socket.AF_UNIX); s.bind('\\0name'); a, b = socket.socketpair(); socket.send_fds(a, [b'x'], [s.fileno(), a.fileno(), b.fileno()])",
    "os.nice(5); os.umask(0o777); os.sched_setaffinity(0, {0}); resource.setrlimit(resource.RLIMIT_NOFILE, (9, 9))",
];

pub fn make(mess: &str) -> pb::ExecuteRequest {
    python(&format!(
        "import contextlib, ctypes, os, resource, socket, time\nlibc = ctypes.CDLL(None)\n{mess}"
    ))
}

/// Process ids go on counting in a container that is used again. In a new one they start low, at a
/// number that varies with the threads that the runtime used to set it up.
pub async fn is_fresh(stub: &mut Stub, key: &str) -> bool {
    let count = bash("echo $$; for _ in {1..100}; do (:); done");
    let run = run(stub, count.with_key(key)).await.unwrap();
    run.ok().trim().parse::<u32>().unwrap() < 100
}

#[tokio::test]
async fn only_the_same_caller_and_key_get_the_container_again() {
    let executor = Executor::start("");
    let (mut one, mut two) = (executor.stub_as("one").await, executor.stub_as("two").await);
    assert!(is_fresh(&mut one, "a").await);
    assert!(!is_fresh(&mut one, "a").await);
    assert!(is_fresh(&mut one, "b").await);
    assert!(is_fresh(&mut two, "a").await);
    assert!(is_fresh(&mut one, "").await);
}

#[tokio::test]
async fn nothing_that_a_run_leaves_is_visible_to_the_next() {
    let executor = Executor::start(COUNTING);
    let clean = executor.run(python(LOOK).with_key("k")).await.ok();
    for mess in MESSES {
        executor.run(make(mess).with_key("k")).await.ok();
        let before = executor.sandboxes("reused");
        assert_eq!(
            executor.run(python(LOOK).with_key("k")).await.ok(),
            clean,
            "after {mess}"
        );
        assert_eq!(executor.sandboxes("reused"), before + 1.0, "after {mess}");
    }
}

#[tokio::test]
async fn usage_is_per_run() {
    let executor = Executor::start(COUNTING);
    let heavy = "import time\nx = b'x' * 100 * 2**20\nopen('f', 'wb').write(x[:2**23])\nwhile time.process_time() < 1: pass";
    executor.run(python(heavy).with_key("k")).await.ok();
    let light = python("pass")
        .with_key("k")
        .with_limits(|limits| limits.cpu_time = seconds(0.9));
    let run = executor.run(light).await;
    run.ok();
    assert_eq!(executor.sandboxes("reused"), 1.0);
    let usage = run.result.usage.unwrap();
    assert!(
        usage.peak_memory_bytes < 30 * MIB && usage.written_bytes == 0 && usage.disk_bytes < MIB,
        "{usage:?}"
    );
}

#[tokio::test]
async fn a_container_is_destroyed_after_anything_abnormal_and_after_its_last_run() {
    let executor =
        Executor::start("pool = { max_runs_per_container = 3, reuse_idle_timeout = '1h' }");
    for abnormal in ["yes", "kill -SEGV $$"] {
        assert!(
            !executor
                .run(bash(abnormal).with_key("k"))
                .await
                .result
                .succeeded
        );
        executor.expect_no_containers().await;
    }
    for _ in 0..2 {
        executor.run(bash(":").with_key("k")).await.ok();
        assert_eq!(executor.containers().len(), 1);
    }
    executor.run(bash(":").with_key("k")).await.ok();
    executor.expect_no_containers().await;
}
