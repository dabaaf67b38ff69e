//! Runs in containers that were started ahead, as they are unless the pool is turned off.
//!
//! Where the storage driver is not an overlay, those containers have been warmed up too.

use std::cell::Cell;

use crate::{
    calls::{delete_session, echo_batch, judge},
    prelude::*,
};

/// Where a call's containers must come from, as `glovebox_sandboxes_total` names it.
const READY: &str = "pool";
const RESIZED: &str = "resized";

struct Pooled {
    executor: Executor,
    attempts: Cell<u32>,
}

impl Pooled {
    /// The pool has its default settings.
    fn start(language: &str, config: &str) -> Self {
        let config = format!("{COUNTING}{config}\n[pool]\nwarm = ['{language}']");
        Self {
            executor: Executor::start(&config),
            attempts: Cell::new(0),
        }
    }

    /// Repeats `call`, which makes its own checks, until it takes a container from `source` and
    /// waits for no new one. It must ask for the limits that it is given.
    async fn using(&self, source: &str, call: impl AsyncFn(pb::Limits)) {
        let taken = || [source, "new"].map(|it| self.executor.sandboxes(it));
        let what = format!("a call takes its containers from {source:?}");
        eventually("the pool has containers", async || {
            self.executor.containers().len() >= 2
        })
        .await;
        with_growing_pauses(&what, async || {
            self.attempts.set(self.attempts.get() + 1);
            // Only limits that nobody has asked for before are sure to need a change.
            let cpu_millicores = (source == RESIZED).then(|| 1000 - self.attempts.get());
            let before = taken();
            call(pb::Limits {
                cpu_millicores,
                ..patient()
            })
            .await;
            let after = taken();
            after[0] > before[0] && after[1] == before[1]
        })
        .await;
    }

    async fn run(&self, request: pb::ExecuteRequest, limits: pb::Limits) -> Run {
        self.executor
            .run(request.with(|it| it.limits = Some(limits)))
            .await
    }
}

/// isolation.rs checks what these facts must be, in a container that is made for its run.
#[tokio::test]
async fn a_program_is_confined_as_in_a_new_container_and_finds_nothing_left() {
    let look = r#"
import os, re, socket
print(os.getuid(), os.getgroups(), socket.gethostname(), os.nice(0), os.umask(0), sorted(os.environ.items()))
print(re.findall(r"(?m)^(?:Cap|NoNewPrivs|Seccomp|SigBlk|SigIgn).*", open("/proc/self/status").read()))
print(sorted((line.split()[1], line.split()[3][:2]) for line in open("/proc/self/mounts")))
for d in ("/work", "/tmp", "/dev/shm"):
    print(d, os.listdir(d), oct(os.stat(d).st_mode), os.statvfs(d).f_blocks, os.statvfs(d).f_bfree)
print(sum(p.isdigit() for p in os.listdir("/proc")), os.listdir("/proc/self/fd"))
for f in ("self/limits", "self/oom_score_adj", "net/route", "net/tcp", "sysvipc/shm"):
    print(open("/proc/" + f).read())
print(os.access("/proc/1/mem", os.R_OK))
open("/tmp/left", "w").close()
"#;
    let new = Executor::start("").run(python(look)).await.ok();
    let pool = Pooled::start("python", "");
    for source in [READY, RESIZED] {
        pool.using(source, async |limits| {
            assert_eq!(pool.run(python(look), limits).await.ok(), new);
        })
        .await;
    }
}

#[tokio::test]
async fn each_limit_holds_in_a_resized_container() {
    type Change = fn(&mut pb::Limits);
    let forks = "import os, time\nfor _ in range(5):\n    if not os.fork(): time.sleep(600)";
    let cases: [(&str, Change, Outcome, &str); 7] = [
        (
            "b'x' * (180 << 20)",
            |it| it.memory_bytes = Some(128 * MIB),
            Outcome::MemoryLimit,
            "128 MiB",
        ),
        (
            "b'x' * (300 << 20)",
            |it| it.memory_bytes = Some(400 * MIB),
            Outcome::Exited,
            "",
        ),
        (
            forks,
            |it| it.processes = Some(5),
            Outcome::ProcessLimit,
            "limit of 5",
        ),
        (
            "while True: pass",
            |it| it.cpu_time = seconds(0.3),
            Outcome::CpuTimeLimit,
            "0.3 s",
        ),
        (
            "import time; time.sleep(600)",
            |it| it.wall_time = seconds(0.5),
            Outcome::WallTimeLimit,
            "0.5 s",
        ),
        (
            "print('x' * 11)",
            |it| it.output_bytes = Some(10),
            Outcome::OutputLimit,
            "",
        ),
        (
            "open('f', 'wb').write(b'x' * (65 << 20))",
            |_| {},
            Outcome::DiskLimit,
            "64 MiB",
        ),
    ];
    let pool = Pooled::start("python", "");
    for (code, change, outcome, words) in cases {
        pool.using(RESIZED, async |mut limits| {
            change(&mut limits);
            let run = pool.run(python(code), limits).await;
            run.expect(outcome, words);
            assert_eq!(run.result.succeeded, outcome == Outcome::Exited, "{run:?}");
        })
        .await;
    }
}

#[tokio::test]
async fn a_resized_container_has_the_new_share_and_a_warm_up_is_not_in_the_runs_usage() {
    let heavy = "['bash', '-c', 'head -c 60M /dev/zero | tail > /tmp/warm']";
    let pool = Pooled::start("bash", &format!("languages.bash.warm_up = {heavy}"));
    let read =
        "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || echo $(cat cpu/cpu.cfs_{quota,period}_us)";
    for source in [READY, RESIZED] {
        pool.using(source, async |limits| {
            let run = pool.run(bash(read), limits).await;
            let quota = limits.cpu_millicores.unwrap_or(1000) * 100;
            assert_eq!(run.ok(), format!("{quota} 100000\n"));
            let usage = run.result.usage.unwrap();
            let largest = usage
                .peak_memory_bytes
                .max(usage.written_bytes)
                .max(usage.disk_bytes);
            assert!(largest < 16 * MIB, "{usage:?}");
        })
        .await;
    }
}

#[tokio::test]
async fn a_compiler_and_its_program_both_take_ready_containers() {
    let pool = Pooled::start("c", "");
    // Each attempt has source of its own, so that none comes from the cache.
    let source = |body: &str| {
        format!(
            "#include <stdio.h>\n// {}\nint main() {{ {body} }}",
            pool.attempts.get()
        )
    };
    pool.using(READY, async |limits| {
        let run = pool
            .run(snippet("c", &source(r#"printf("%d", 6 * 7);"#)), limits)
            .await;
        assert_eq!(run.ok(), "42");
        assert!(as_seconds(run.result.compile_usage.unwrap().wall_time) > 0.0);
    })
    .await;
    // What the warm-up compiled must not be run in place of a program that does not compile.
    pool.using(READY, async |limits| {
        let run = pool.run(snippet("c", &source("(")), limits).await;
        run.expect(Outcome::CompileFailed, "");
    })
    .await;
}

#[tokio::test]
async fn a_batch_is_judged_and_recovers_from_a_limit() {
    let pool = Pooled::start("bash", "");
    let stub = pool.executor.stub().await;
    let code = r#"read -r word; [[ $word != hog ]] || tail /dev/zero; ls /tmp; touch /tmp/left; echo "$word""#;
    for source in [READY, RESIZED] {
        pool.using(source, async |limits| {
            let mut batch = echo_batch(program("bash", code), &["a", "b", "hog", "c"]);
            batch.limits = Some(limits);
            let (_, total) = judge(&stub, batch).await.unwrap();
            assert_eq!((total.passed, total.failed), (3, 1));
        })
        .await;
    }
}

#[tokio::test]
async fn a_session_keeps_its_state_and_its_own_memory_limit() {
    let pool = Pooled::start("python", "");
    for (source, mebibytes) in [(READY, 256), (RESIZED, 128)] {
        pool.using(source, async |limits| {
            let request = pb::CreateSessionRequest {
                language: "python".into(),
                limits: Some(pb::Limits {
                    memory_bytes: Some(mebibytes * MIB),
                    ..limits
                }),
                ..Default::default()
            };
            let mut stub = pool.executor.stub().await;
            let id = stub
                .create_session(request)
                .await
                .unwrap()
                .into_inner()
                .session_id;
            let run = async |code| pool.executor.run(python(code).in_session(&id)).await;
            run("import os; n = 6 + len(os.listdir())").await.ok();
            assert_eq!(run("print(n * 7)").await.ok(), "42\n");
            let hog = run("x = b'x' * (300 << 20)").await;
            hog.expect(Outcome::MemoryLimit, &format!("{mebibytes} MiB"));
            delete_session(&stub, &id).await.unwrap();
        })
        .await;
    }
}

#[tokio::test]
async fn a_ready_container_is_kept_for_its_key_and_never_goes_back_to_the_pool() {
    let pool = Pooled::start("bash", "");
    // Process ids go on counting in a container that is used again.
    let count = "ls /tmp; touch /tmp/left; echo $(($$ > 500)); for _ in {1..500}; do (:); done";
    for source in [READY, RESIZED] {
        pool.using(source, async |limits| {
            let key = format!("key-{}", pool.attempts.get());
            for (key, is_used) in [(&*key, 0), ("", 0), (&key, 1)] {
                let run = pool.run(bash(count).with_key(key), limits).await;
                assert_eq!(run.ok(), format!("{is_used}\n"), "{key:?}");
            }
        })
        .await;
    }
}
