//! The containers that hold cells.

use super::*;
use crate::{
    pool::{
        cell_pool::{CellPool, Tenancy},
        launcher::CellHolder,
    },
    sandbox::Purpose,
};

/// How long a fake container takes to make its next cell, in milliseconds.
const RENEW: u64 = 5;

impl CellHolder for FakeSandbox {
    fn runs(&self) -> u32 {
        1
    }

    fn idle_memory_bytes(&self) -> u64 {
        10 << 20
    }

    async fn new_cell(&mut self) -> Result<(), SandboxError> {
        wait(RENEW).await;
        self.is_alive().then_some(()).ok_or(SandboxError::Timeout)
    }
}

struct Cells {
    pool: CellPool<FakeSandbox>,
    engine: FakeEngine,
}

impl Cells {
    fn new(settings: &str) -> Self {
        Self {
            pool: CellPool::new(toml::from_str(settings).unwrap(), Tasks::default()),
            engine: FakeEngine::default(),
        }
    }

    /// Also says how many milliseconds it took.
    async fn take(&self, caller: &str) -> (FakeSandbox, u128) {
        let (start, tenancy) = (Instant::now(), tenancy(caller));
        let taken = self.pool.take(&tenancy, self.engine.launch(&tenancy.shape));
        (taken.await.unwrap(), start.elapsed().as_millis())
    }

    /// Gives each of `callers` a container, all at once, and takes them back in order.
    async fn serve(&self, callers: &[&str]) {
        let taken = join_all(callers.iter().map(|caller| self.take(caller))).await;
        for (caller, (sandbox, _)) in callers.iter().zip(taken) {
            self.pool.give_back(tenancy(caller), sandbox);
            wait(1).await;
        }
    }

    fn existing(&self) -> Vec<usize> {
        self.engine.existing(&python())
    }
}

fn tenancy(caller: &str) -> Tenancy {
    Tenancy {
        caller: Caller::named(caller),
        reuse_key: None,
        purpose: Purpose::Program,
        shape: python(),
    }
}

#[tokio::test(start_paused = true)]
async fn a_container_goes_back_only_to_its_own_caller() {
    let cells = Cells::new("");
    cells.serve(&["a"]).await;
    settle().await;
    let (other, time) = cells.take("b").await;
    assert_eq!((other.id, time), (1, START.into()));
    let (own, time) = cells.take("a").await;
    assert_eq!((own.id, time), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_caller_with_many_runs_gets_a_spare_and_one_is_enough() {
    let cells = Cells::new("");
    for _ in 0..crate::sandbox::RUNS_WORTH_A_SPARE {
        cells.serve(&["a"]).await;
    }
    assert_eq!(cells.engine.starts(), 1);
    let (_held, time) = cells.take("a").await;
    assert!(time <= RENEW.into());
    assert_eq!(cells.engine.starts(), 2);

    cells.serve(&["b", "b"]).await;
    let (_held, time) = cells.take("b").await;
    assert!(time <= RENEW.into());
    assert_eq!(cells.engine.starts(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_waits_for_containers_that_fail_gets_a_new_one() {
    let cells = Cells::new("");
    cells.serve(&["a", "a"]).await;
    cells.engine.kill(0);
    cells.engine.kill(1);
    assert_eq!(cells.take("a").await.0.id, 2);
}

#[tokio::test(start_paused = true)]
async fn a_container_that_died_while_it_was_idle_is_not_given() {
    let cells = Cells::new("");
    cells.serve(&["a"]).await;
    settle().await;
    cells.engine.kill(0);
    assert_eq!(cells.take("a").await.0.id, 1);
}

#[tokio::test(start_paused = true)]
async fn the_longest_idle_container_makes_room() {
    for settings in ["max_idle = 2", "max_idle_memory = '25MiB'"] {
        let cells = Cells::new(settings);
        cells.serve(&["a", "b", "c"]).await;
        settle().await;
        assert_eq!(cells.existing(), [1, 2], "{settings}");
    }
}

#[tokio::test(start_paused = true)]
async fn idle_containers_go_after_their_timeout_or_with_their_image() {
    let cells = Cells::new("idle_timeout = 8");
    for caller in ["a", "b"] {
        cells.serve(&[caller]).await;
        settle().await;
    }
    cells.pool.expire(|_| true);
    assert_eq!(cells.existing(), [1]);
    cells.pool.expire(|_| false);
    assert!(cells.existing().is_empty());
}

#[tokio::test(start_paused = true)]
async fn closing_destroys_containers_in_every_state() {
    let cells = Cells::new("");
    cells.serve(&["idle"]).await;
    let (held, _) = cells.take("held").await;
    cells.serve(&["renewing"]).await;
    cells.pool.close();
    cells.pool.give_back(tenancy("held"), held);
    settle().await;
    assert!(cells.existing().is_empty());
}
