//! The executor under measurement, configured as in production.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use glovebox_client::pb;
use tempfile::TempDir;

use crate::{
    executor::{Executor, Stub, program, run},
    support::Pki,
    table::Samples,
};

const POLICY: &str = "version = 1\n[callers.'spiffe://glovebox/client/*']\n\
                      rpcs = ['*']\nlanguages = ['*']";
/// The hundredths of a second of CPU time that an idle machine may use while it is watched.
const IDLE_TICKS: u64 = 3;
pub const PRINT: &str = "print(1)";

pub struct Service {
    pub executor: Executor,
    pub stub: Stub,
    _files: (Pki, TempDir),
}

impl Service {
    /// With the default pool, and `language` ready in it.
    pub async fn start(language: &str) -> Self {
        Self::with(language, "").await
    }

    /// `config` is further lines of dotted keys.
    pub async fn with(language: &str, config: &str) -> Self {
        // Not under /tmp, where a sync may cost nothing.
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (keys, policy) = (Pki::new(), dir.path().join("policy.toml"));
        std::fs::write(&policy, POLICY).unwrap();
        let (trail, key) = (
            dir.path().join("audit"),
            keys.path("signing/executor-audit.key"),
        );
        let executor = Executor::start(&format!(
            "policy.file = {policy:?}\naudit = {{ dir = {trail:?}, key = {key:?} }}\n{config}\n\
             [pool]\nwarm = [{language:?}]"
        ));
        let service = Self {
            stub: executor.stub().await,
            executor,
            _files: (keys, dir),
        };
        service.settle().await;
        service
    }

    /// Waits until the machine is idle: no container is being started, warmed up or removed.
    pub async fn settle(&self) {
        loop {
            let before = busy_ticks();
            tokio::time::sleep(Duration::from_millis(300)).await;
            if busy_ticks() - before <= IDLE_TICKS {
                return;
            }
        }
    }

    /// From the call to its result, for a program that prints `1`.
    pub async fn time(&self, request: pb::ExecuteRequest) -> Duration {
        time(&self.stub, request).await
    }

    /// Each of `callers` makes `runs` calls, one after another. Gives runs a second too.
    pub async fn flood(
        &self,
        callers: u32,
        runs: u32,
        request: impl Fn(u32) -> pb::ExecuteRequest,
    ) -> (f64, Samples) {
        flood(&vec![self.stub.clone(); callers as usize], runs, request).await
    }
}

/// As [`Service::flood`], with a stub for each caller.
pub async fn flood(
    stubs: &[Stub],
    runs: u32,
    request: impl Fn(u32) -> pb::ExecuteRequest,
) -> (f64, Samples) {
    let caller = async |(number, stub)| {
        let mut times = Vec::new();
        for _ in 0..runs {
            times.push(time(stub, request(number)).await);
        }
        times
    };
    let start = Instant::now();
    let times = join_all((0..).zip(stubs).map(caller)).await.concat();
    (
        times.len() as f64 / start.elapsed().as_secs_f64(),
        Samples(times),
    )
}

async fn time(stub: &Stub, request: pb::ExecuteRequest) -> Duration {
    let wants_cell = request.isolation() == pb::Isolation::Cell;
    let start = Instant::now();
    let run = run(&mut stub.clone(), request).await.unwrap();
    let time = start.elapsed();
    assert_eq!(run.ok(), "1\n");
    assert_eq!(run.result.isolation() == pb::Isolation::Cell, wants_cell);
    time
}

/// The user and system time of the whole machine.
fn busy_ticks() -> u64 {
    let times = std::fs::read_to_string("/proc/stat").unwrap();
    let busy = times.split_whitespace().skip(1).take(3);
    busy.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// With the default limits.
pub fn request(language: &str, code: &str) -> pb::ExecuteRequest {
    pb::ExecuteRequest {
        program: Some(program(language, code)),
        ..Default::default()
    }
}

pub fn print_one() -> pb::ExecuteRequest {
    request("python", PRINT)
}
