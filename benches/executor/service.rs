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

const POLICY: &str = "version = 1\n[callers.'spiffe://glovebox/client/client']\n\
                      rpcs = ['Execute', 'ExecuteBatch']\nlanguages = ['*']";
pub const PRINT: &str = "print(1)";

pub struct Service {
    pub executor: Executor,
    pub stub: Stub,
    _files: (Pki, TempDir),
}

impl Service {
    /// With the default pool, and `language` ready in it.
    pub async fn start(language: &str) -> Self {
        // Not under /tmp, where a sync may cost nothing.
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (keys, policy) = (Pki::new(), dir.path().join("policy.toml"));
        std::fs::write(&policy, POLICY).unwrap();
        let (trail, key) = (
            dir.path().join("audit"),
            keys.path("signing/executor-audit.key"),
        );
        let executor = Executor::start(&format!(
            "policy.file = {policy:?}\naudit = {{ dir = {trail:?}, key = {key:?} }}\n\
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

    /// Waits until no container is being started or removed.
    pub async fn settle(&self) {
        let mut before = Vec::new();
        loop {
            tokio::time::sleep(Duration::from_millis(700)).await;
            let now = self.executor.containers();
            if std::mem::replace(&mut before, now.clone()) == now {
                return;
            }
        }
    }

    /// From the call to its result, for a program that prints `1`.
    pub async fn time(&self, request: pb::ExecuteRequest) -> Duration {
        let start = Instant::now();
        let run = run(&mut self.stub.clone(), request).await.unwrap();
        let time = start.elapsed();
        assert_eq!(run.ok(), "1\n");
        time
    }

    /// Each of `callers` makes `runs` calls, one after another. Gives runs a second too.
    pub async fn flood(
        &self,
        callers: u32,
        runs: u32,
        request: impl Fn(u32) -> pb::ExecuteRequest,
    ) -> (f64, Samples) {
        let caller = async |number| {
            let mut times = Vec::new();
            for _ in 0..runs {
                times.push(self.time(request(number)).await);
            }
            times
        };
        let start = Instant::now();
        let times = join_all((0..callers).map(caller)).await.concat();
        let rate = f64::from(callers * runs) / start.elapsed().as_secs_f64();
        (rate, Samples(times))
    }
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
