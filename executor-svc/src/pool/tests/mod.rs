//! The pool and the reuse cache, with a fake engine and a paused clock.

mod cells;

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};
use glovebox_common::identity::Caller;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    launcher::{IdleSandbox, Launcher},
    reuse::ReuseCache,
    warm::WarmPool,
};
use crate::{
    engine::{EngineError, Image},
    limits::Limits,
    sandbox::{ReuseKey, SandboxError, Shape},
    tasks::Tasks,
};

/// How long the fake engine takes to start a container, in milliseconds.
const START: u64 = 300;

#[derive(Clone, Default)]
struct FakeEngine(Arc<Mutex<EngineState>>);

#[derive(Default)]
struct EngineState {
    failing: bool,
    /// How many starts have begun.
    starts: usize,
    /// Each container that has started, by id.
    containers: Vec<Container>,
}

struct Container {
    shape: Shape,
    dead: bool,
    destroyed: bool,
}

struct FakeSandbox {
    engine: FakeEngine,
    id: usize,
    shape: Shape,
    warmed_up: bool,
}

impl Launcher for FakeEngine {
    type Sandbox = FakeSandbox;

    async fn launch(&self, shape: &Shape) -> Result<FakeSandbox, SandboxError> {
        self.0.lock().starts += 1;
        wait(START).await;
        let mut state = self.0.lock();
        if state.failing {
            return Err(EngineError::Timeout.into());
        }
        state.containers.push(Container {
            shape: shape.clone(),
            dead: false,
            destroyed: false,
        });
        Ok(FakeSandbox {
            engine: self.clone(),
            id: state.containers.len() - 1,
            shape: shape.clone(),
            warmed_up: false,
        })
    }
}

impl IdleSandbox for FakeSandbox {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn is_alive(&mut self) -> bool {
        !self.engine.0.lock().containers[self.id].dead
    }

    fn warm_up(&mut self) {
        self.warmed_up = true;
    }

    async fn reshape(&mut self, shape: &Shape) -> Result<(), SandboxError> {
        self.shape = shape.clone();
        Ok(())
    }
}

impl Drop for FakeSandbox {
    fn drop(&mut self) {
        self.engine.0.lock().containers[self.id].destroyed = true;
    }
}

impl FakeEngine {
    fn starts(&self) -> usize {
        self.0.lock().starts
    }

    /// The ids of the containers that were started with `shape` and are not destroyed.
    fn existing(&self, shape: &Shape) -> Vec<usize> {
        let state = self.0.lock();
        let all = state.containers.iter().enumerate();
        all.filter(|(_, container)| container.shape == *shape && !container.destroyed)
            .map(|(id, _)| id)
            .collect()
    }

    fn count(&self, shape: &Shape) -> usize {
        self.existing(shape).len()
    }

    fn kill(&self, id: usize) {
        self.0.lock().containers[id].dead = true;
    }

    fn set_failing(&self, failing: bool) {
        self.0.lock().failing = failing;
    }
}

type Pool = WarmPool<FakeEngine>;

fn pool(settings: &str) -> (Pool, FakeEngine) {
    let (engine, settings) = (FakeEngine::default(), toml::from_str(settings).unwrap());
    (
        Pool::new(engine.clone(), Tasks::default(), settings),
        engine,
    )
}

/// A pool that has `min_ready` containers of [`python`] ready.
async fn filled_pool(settings: &str) -> (Pool, FakeEngine) {
    let (pool, engine) = pool(settings);
    pool.prepare(&python());
    settle().await;
    (pool, engine)
}

fn shape(image: &str, limits: Limits) -> Shape {
    let image = Image {
        id: image.into(),
        ..Image::default()
    };
    Shape::new(image.into(), &limits, None)
}

fn python() -> Shape {
    shape("python", Limits::RUN)
}

async fn wait(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

/// Waits until the pool has started all that it is going to.
async fn settle() {
    wait(5000).await;
}

async fn maintain_after(pool: &Pool, milliseconds: u64) {
    wait(milliseconds).await;
    pool.maintain(|_| true);
}

/// Takes a container, and says how many milliseconds that took.
async fn timed_take(pool: &Pool, shape: &Shape) -> (FakeSandbox, u64) {
    let start = Instant::now();
    let sandbox = pool.take(shape).await.unwrap();
    (sandbox, start.elapsed().as_millis().try_into().unwrap())
}

/// Runs `count` jobs at once, and waits for the pool to be topped up after them.
async fn burst(pool: &Pool, count: usize) {
    let shape = python();
    join_all((0..count).map(|_| timed_take(pool, &shape))).await;
    pool.job_ended();
    settle().await;
}

/// Asks for a container, and leaves before it has started.
fn take_and_cancel(pool: &Pool) {
    assert!(pool.take(&python()).now_or_never().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_hit_gives_the_oldest_ready_container_at_once() {
    let (pool, _) = filled_pool("min_ready = 2").await;
    let (sandbox, waited) = timed_take(&pool, &python()).await;
    assert_eq!((sandbox.id, sandbox.warmed_up, waited), (0, true, 0));
}

#[tokio::test(start_paused = true)]
async fn a_miss_waits_for_one_start_and_the_shape_is_then_kept_ready() {
    let (pool, engine) = pool("min_ready = 2");
    let (sandbox, waited) = timed_take(&pool, &python()).await;
    assert_eq!((sandbox.warmed_up, waited), (false, START));
    drop(sandbox);
    pool.job_ended();
    settle().await;
    assert_eq!(engine.existing(&python()), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_prepared_container_goes_to_the_caller_that_follows() {
    let (pool, engine) = pool("min_ready = 0\nmax_ready = 0");
    pool.prepare(&python());
    pool.prepare(&python());
    wait(100).await;
    assert_eq!(timed_take(&pool, &python()).await.1, START - 100);
    settle().await;
    assert_eq!(engine.starts(), 1);
}

#[tokio::test(start_paused = true)]
async fn topping_up_starts_one_container_at_a_time() {
    let (pool, engine) = pool("min_ready = 3");
    pool.prepare(&python());
    maintain_after(&pool, 10).await;
    for expected in [1, 2, 3, 3] {
        wait(10).await;
        assert_eq!(engine.starts(), expected);
        wait(START).await;
    }
}

#[tokio::test(start_paused = true)]
async fn topping_up_waits_for_the_job_to_end() {
    let (pool, engine) = filled_pool("min_ready = 2").await;
    let _running = timed_take(&pool, &python()).await;
    wait(1000).await;
    pool.job_ended();
    wait(2).await;
    assert_eq!(engine.starts(), 2);
    wait(8).await;
    assert_eq!(engine.starts(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_long_job_defers_topping_up_for_only_two_seconds() {
    let (pool, engine) = filled_pool("min_ready = 2").await;
    let _running = timed_take(&pool, &python()).await;
    maintain_after(&pool, 1900).await;
    wait(10).await;
    assert_eq!(engine.starts(), 2);
    maintain_after(&pool, 100).await;
    wait(10).await;
    assert_eq!(engine.starts(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_last_ready_container_is_replaced_during_the_job() {
    let (pool, engine) = filled_pool("min_ready = 1").await;
    let _running = timed_take(&pool, &python()).await;
    wait(50).await;
    assert_eq!(engine.starts(), 1);
    wait(20).await;
    assert_eq!(engine.starts(), 2);
}

#[tokio::test(start_paused = true)]
async fn demand_raises_the_number_kept_ready_up_to_max_ready() {
    for (jobs, ready) in [(1, 1), (2, 2), (8, 3)] {
        let (pool, engine) = pool("min_ready = 1\nmax_ready = 3");
        burst(&pool, jobs).await;
        assert_eq!(engine.count(&python()), ready, "after {jobs} jobs");
    }
}

#[tokio::test(start_paused = true)]
async fn without_misses_the_number_kept_ready_falls_to_min_ready() {
    let (pool, engine) = pool("min_ready = 1\nmax_ready = 3");
    burst(&pool, 8).await;
    for (seconds, ready) in [(20, 3), (10, 2), (20, 2), (11, 1), (31, 1)] {
        maintain_after(&pool, seconds * 1000).await;
        assert_eq!(engine.count(&python()), ready);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shape_that_is_unused_for_the_idle_timeout_is_dropped() {
    let (pool, engine) = filled_pool("min_ready = 2\nidle_timeout = 60").await;
    wait(50_000).await;
    pool.prepare(&python());
    maintain_after(&pool, 59_000).await;
    assert_eq!(engine.count(&python()), 2);
    maintain_after(&pool, 2000).await;
    settle().await;
    assert_eq!(engine.count(&python()), 0);
}

#[tokio::test(start_paused = true)]
async fn one_shape_too_many_evicts_the_least_recently_used() {
    let (pool, engine) = pool("min_ready = 1\nmax_shapes = 2");
    let [a, b, c] = ["a", "b", "c"].map(|image| shape(image, Limits::RUN));
    for shape in [&a, &b, &a, &c] {
        pool.prepare(shape);
        settle().await;
    }
    assert_eq!([a, b, c].map(|shape| engine.count(&shape)), [1, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_shape_that_a_caller_waits_for_is_neither_evicted_nor_expired() {
    let (pool, _) = pool("max_shapes = 1\nidle_timeout = 0");
    let (python, other) = (python(), shape("other", Limits::RUN));
    let (first, second, ()) = tokio::join!(
        timed_take(&pool, &python),
        timed_take(&pool, &other),
        maintain_after(&pool, 100),
    );
    assert_eq!((first.1, second.1), (START, START));
}

#[tokio::test(start_paused = true)]
async fn a_miss_resizes_a_ready_container_of_the_same_image_and_disk() {
    let (pool, _) = filled_pool("min_ready = 2").await;
    let (mut more_memory, mut more_disk) = (Limits::RUN, Limits::RUN);
    more_memory.memory_bytes *= 2;
    more_disk.disk_bytes *= 2;
    for (wanted, expected_wait) in [
        (shape("python", more_memory), 0),
        (shape("python", more_disk), START),
        (shape("other", Limits::RUN), START),
    ] {
        let (sandbox, waited) = timed_take(&pool, &wanted).await;
        assert_eq!((&sandbox.shape, waited), (&wanted, expected_wait));
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_image_takes_over_the_demand_for_the_old_one() {
    let (pool, engine) = pool("min_ready = 1\nmax_ready = 3");
    burst(&pool, 8).await;
    let (old, new) = (python(), shape("newer python", Limits::RUN));
    pool.replace_image(&old.image, &new.image);
    pool.maintain(|image| *image == new.image);
    settle().await;
    assert_eq!((engine.count(&old), engine.count(&new)), (0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_is_the_waiting_callers_error() {
    let (pool, engine) = pool("");
    engine.set_failing(true);
    let error = pool.take(&python()).await.err().unwrap();
    assert!(matches!(error, SandboxError::Engine(EngineError::Timeout)));
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_ahead_is_not_retried_until_a_caller_asks() {
    let (pool, engine) = pool("min_ready = 2");
    engine.set_failing(true);
    pool.prepare(&python());
    maintain_after(&pool, 2000).await;
    settle().await;
    assert_eq!(engine.starts(), 1);
    engine.set_failing(false);
    burst(&pool, 1).await;
    assert_eq!(engine.count(&python()), 2);
}

#[tokio::test(start_paused = true)]
async fn a_dead_container_is_not_handed_out() {
    let (pool, engine) = filled_pool("min_ready = 2").await;
    engine.kill(0);
    let (sandbox, waited) = timed_take(&pool, &python()).await;
    assert_eq!((sandbox.id, waited), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn maintenance_replaces_a_dead_container() {
    let (pool, engine) = filled_pool("min_ready = 2").await;
    engine.kill(0);
    maintain_after(&pool, 0).await;
    settle().await;
    assert_eq!(engine.existing(&python()), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_callers_container_goes_to_the_next_caller() {
    let (pool, engine) = pool("min_ready = 0\nmax_ready = 0");
    take_and_cancel(&pool);
    wait(100).await;
    assert_eq!(timed_take(&pool, &python()).await.1, START - 100);
    assert_eq!(engine.starts(), 1);
}

#[tokio::test(start_paused = true)]
async fn containers_of_cancelled_callers_are_kept_up_to_max_ready() {
    let (pool, engine) = pool("min_ready = 1\nmax_ready = 2");
    let shape = python();
    let callers = join_all((0..4).map(|_| pool.take(&shape)));
    assert!(callers.now_or_never().is_none());
    settle().await;
    assert_eq!(engine.count(&shape), 4);
    maintain_after(&pool, 0).await;
    assert_eq!(engine.count(&shape), 2);
}

#[tokio::test(start_paused = true)]
async fn closing_destroys_every_container_and_starts_no_more() {
    let (pool, engine) = filled_pool("min_ready = 2").await;
    let other = shape("other", Limits::RUN);
    let close = async {
        wait(100).await;
        pool.close();
    };
    let (waiting, ()) = tokio::join!(pool.take(&other), close);
    assert!(matches!(waiting, Err(SandboxError::Stopping)));
    let later = pool.take(&python()).await;
    assert!(matches!(later, Err(SandboxError::Stopping)));
    pool.prepare(&python());
    settle().await;
    assert_eq!((engine.count(&python()), engine.count(&other)), (0, 0));
    assert_eq!(engine.starts(), 3);
}

fn key(caller: &str, key: &str) -> ReuseKey {
    ReuseKey {
        caller: Caller::named(caller),
        key: key.into(),
    }
}

/// A cache that has kept `count` containers for `key("a", "k")`, [`START`] milliseconds apart.
async fn reuse_cache(settings: &str, count: usize) -> (ReuseCache<FakeSandbox>, FakeEngine) {
    let engine = FakeEngine::default();
    let cache = ReuseCache::new(&toml::from_str(settings).unwrap());
    for _ in 0..count {
        cache.keep(key("a", "k"), engine.launch(&python()).await.unwrap());
    }
    (cache, engine)
}

#[tokio::test(start_paused = true)]
async fn a_kept_container_serves_only_its_caller_key_and_shape_newest_first() {
    let (cache, _) = reuse_cache("", 2).await;
    let take = |key, shape| cache.take(&key, &shape).map(|sandbox| sandbox.id);
    assert_eq!(take(key("b", "k"), python()), None);
    assert_eq!(take(key("a", "other"), python()), None);
    assert_eq!(take(key("a", "k"), shape("python", Limits::COMPILE)), None);
    for expected in [Some(1), Some(0), None] {
        assert_eq!(take(key("a", "k"), python()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn kept_containers_expire_when_idle_or_dead() {
    let (cache, engine) = reuse_cache("reuse_idle_timeout = 60", 3).await;
    engine.kill(1);
    // The first has been idle for just over a minute, and the others for just under.
    wait(60_000 - 2 * START + 10).await;
    cache.expire();
    assert_eq!(engine.existing(&python()), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_full_reuse_cache_destroys_its_oldest_container() {
    let (_cache, engine) = reuse_cache("max_reused = 2", 3).await;
    assert_eq!(engine.existing(&python()), [1, 2]);
}
