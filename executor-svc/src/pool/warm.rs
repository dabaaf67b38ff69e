//! Containers started ahead of the runs that will use them, so that a request need not wait for Docker.
//!
//! No caller's code has run in any container here. Those that have served a reuse key are in `reuse`.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, oneshot},
    time::Instant,
};

use super::{
    PoolSettings,
    launcher::{IdleSandbox, Launcher},
    metrics::count_sandbox,
};
use crate::{
    engine::Image,
    sandbox::{SandboxError, Shape},
    tasks::Tasks,
};

/// The pause between taking a container and starting its replacement. Starting one competes for the
/// CPU with the run, and most runs are over within this time.
const REFILL_DELAY: Duration = Duration::from_millis(60);
/// While a shape still has a ready container, topping it up waits this long for a job to end.
const MAX_REFILL_DEFERRAL: Duration = Duration::from_secs(2);
/// The pause after a job ends, which lets its result reach the client before Docker takes the CPU.
const RESUME_DELAY: Duration = Duration::from_millis(5);
/// After this long without a miss, a shape keeps one container fewer.
const SHRINK_AFTER: Duration = Duration::from_secs(30);

pub struct WarmPool<L: Launcher>(Arc<Shared<L>>);

struct Shared<L: Launcher> {
    launcher: L,
    tasks: Tasks,
    settings: PoolSettings,
    /// Limits how many containers start at once. More would only make each start slower.
    starts: Semaphore,
    state: Mutex<State<L::Sandbox>>,
}

struct State<S> {
    buckets: HashMap<Shape, Bucket<S>>,
    refill_scheduled: bool,
    /// When a container was first taken since a job last ended.
    deferred_since: Option<Instant>,
    closed: bool,
}

/// The containers of one shape, and the callers that wait for one.
struct Bucket<S> {
    ready: VecDeque<S>,
    waiters: VecDeque<oneshot::Sender<Result<S, SandboxError>>>,
    starting: usize,
    /// How many to keep ready.
    target: usize,
    last_used: Instant,
    target_changed: Instant,
}

enum Found<S> {
    Ready(S),
    Starting(oneshot::Receiver<Result<S, SandboxError>>),
}

impl<L: Launcher> WarmPool<L> {
    /// Containers are started by `launcher`, in background `tasks`.
    pub fn new(launcher: L, tasks: Tasks, settings: PoolSettings) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Shared {
            launcher,
            tasks,
            settings,
            starts: Semaphore::new((2 * cores).clamp(4, 16)),
            state: Mutex::new(State {
                buckets: HashMap::new(),
                refill_scheduled: false,
                deferred_since: None,
                closed: false,
            }),
        }))
    }

    /// A container that no caller has used.
    pub async fn take(&self, shape: &Shape) -> Result<L::Sandbox, SandboxError> {
        let source = self.find(shape).ok_or(SandboxError::Stopping)?;
        self.refill_after(REFILL_DELAY);
        match source {
            Found::Ready(mut sandbox) => {
                sandbox.reshape(shape).await?;
                Ok(sandbox)
            }
            // Only closing the pool drops a waiter.
            Found::Starting(receiver) => receiver.await.unwrap_or(Err(SandboxError::Stopping)),
        }
    }

    /// Ends the deferral of topping up, since starting containers cannot slow a job that has ended.
    pub fn job_ended(&self) {
        let deferred = self.0.state.lock().deferred_since.take();
        if deferred.is_some() {
            self.refill_after(RESUME_DELAY);
        }
    }

    /// Starts a container of `shape` unless a spare one is ready or starting, and marks the shape as used.
    pub fn prepare(&self, shape: &Shape) {
        let mut state = self.0.state.lock();
        if state.closed {
            return;
        }
        let bucket = self.bucket(&mut state, shape);
        if bucket.ready.is_empty() && bucket.starting <= bucket.waiters.len() {
            self.start_one(shape, bucket);
        }
    }

    /// Destroys dead and surplus containers, and starts those that are missing.
    ///
    /// Images are checked in every round, since a start or a request that was under way when a tag
    /// moved can put a container of the old image back into the pool.
    pub fn maintain(&self, is_current: impl Fn(&Arc<Image>) -> bool) {
        let settings = &self.0.settings;
        self.0.state.lock().buckets.retain(|shape, bucket| {
            let proxy_image = shape.route.as_ref().map(|route| &route.proxy_image);
            if !is_current(&shape.image) || !proxy_image.is_none_or(&is_current) {
                bucket.target = 0;
                bucket.ready.clear();
            }
            bucket.ready.retain_mut(IdleSandbox::is_alive);
            // Callers that left while their containers started can have overfilled it.
            let (min_ready, max_ready) = settings.ready_bounds(shape);
            bucket.ready.truncate(max_ready);
            if bucket.target > min_ready && bucket.target_changed.elapsed() > SHRINK_AFTER {
                bucket.target -= 1;
                bucket.target_changed = Instant::now();
                bucket.ready.truncate(bucket.target);
            }
            bucket.starting > 0 || bucket.last_used.elapsed() < settings.idle_timeout.0
        });
        self.refill_after(Duration::ZERO);
    }

    /// Keeps as many containers of `new` ready as there were of `old`.
    pub fn replace_image(&self, old: &Arc<Image>, new: &Arc<Image>) {
        let mut state = self.0.state.lock();
        let successors: Vec<(Shape, usize)> = state
            .buckets
            .iter()
            .filter(|(shape, _)| shape.image == *old)
            .map(|(shape, bucket)| {
                let successor = Shape {
                    image: new.clone(),
                    ..shape.clone()
                };
                (successor, bucket.target)
            })
            .collect();
        for (shape, target) in successors {
            self.bucket(&mut state, &shape).target = target;
        }
    }

    /// Destroys every container, and fails the callers that wait for one.
    pub fn close(&self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        state.buckets.clear();
    }

    /// `None` once the pool is closed, since nothing would remove a container started then.
    fn find(&self, shape: &Shape) -> Option<Found<L::Sandbox>> {
        let (min_ready, max_ready) = self.0.settings.ready_bounds(shape);
        let mut state = self.0.state.lock();
        if state.closed {
            return None;
        }
        state.deferred_since.get_or_insert_with(Instant::now);
        let bucket = self.bucket(&mut state, shape);
        bucket.target = bucket.target.max(min_ready);
        if let Some(sandbox) = bucket.take_ready() {
            count_sandbox("pool");
            return Some(Found::Ready(sandbox));
        }
        // A miss while a container is still starting means that the target is too low.
        if bucket.starting > 0 {
            bucket.target = (bucket.target + 1).min(max_ready);
            bucket.target_changed = Instant::now();
        }
        // Changing a ready container's limits is many times quicker than starting one.
        let mut resizable = state
            .buckets
            .iter_mut()
            .filter(|(other, _)| other.can_become(shape));
        if let Some(sandbox) = resizable.find_map(|(_, bucket)| bucket.take_ready()) {
            count_sandbox("resized");
            return Some(Found::Ready(sandbox));
        }
        count_sandbox("new");
        let (sender, receiver) = oneshot::channel();
        let bucket = self.bucket(&mut state, shape);
        bucket.waiters.retain(|waiter| !waiter.is_closed());
        bucket.waiters.push_back(sender);
        if bucket.starting < bucket.waiters.len() {
            self.start_one(shape, bucket);
        }
        Some(Found::Starting(receiver))
    }

    /// The bucket for `shape`, marked as used. A new one may evict the least recently used one.
    fn bucket<'a>(
        &self,
        state: &'a mut State<L::Sandbox>,
        shape: &Shape,
    ) -> &'a mut Bucket<L::Sandbox> {
        while !state.buckets.contains_key(shape)
            && state.buckets.len() >= self.0.settings.max_shapes
        {
            let idle = state
                .buckets
                .iter()
                .filter(|(_, bucket)| bucket.starting == 0);
            let Some((oldest, _)) = idle.min_by_key(|(_, bucket)| bucket.last_used) else {
                break;
            };
            state.buckets.remove(&oldest.clone());
        }
        let now = Instant::now();
        let bucket = state
            .buckets
            .entry(shape.clone())
            .or_insert_with(|| Bucket {
                ready: VecDeque::new(),
                waiters: VecDeque::new(),
                starting: 0,
                target: self.0.settings.ready_bounds(shape).0,
                last_used: now,
                target_changed: now,
            });
        bucket.last_used = now;
        bucket
    }

    /// Tops the buckets up one container at a time, and only while no caller is waiting for one.
    fn refill_after(&self, delay: Duration) {
        if std::mem::replace(&mut self.0.state.lock().refill_scheduled, true) {
            return;
        }
        let pool = Self(self.0.clone());
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let mut state = pool.0.state.lock();
            state.refill_scheduled = false;
            pool.refill(&mut state);
        });
    }

    fn refill(&self, state: &mut State<L::Sandbox>) {
        if state.closed || state.buckets.values().any(|bucket| bucket.starting > 0) {
            return;
        }
        let deferred = state
            .deferred_since
            .is_some_and(|since| since.elapsed() < MAX_REFILL_DEFERRAL);
        let short = state
            .buckets
            .iter_mut()
            .filter(|(_, bucket)| bucket.ready.len() < bucket.target)
            .filter(|(_, bucket)| !deferred || bucket.ready.is_empty());
        if let Some((shape, bucket)) =
            short.min_by_key(|(_, bucket)| (bucket.ready.len(), bucket.last_used.elapsed()))
        {
            self.start_one(shape, bucket);
        }
    }

    fn start_one(&self, shape: &Shape, bucket: &mut Bucket<L::Sandbox>) {
        bucket.starting += 1;
        let (pool, shape) = (Self(self.0.clone()), shape.clone());
        self.0.tasks.spawn(async move {
            let permit = pool.0.starts.acquire().await;
            let started = pool.0.launcher.launch(&shape).await;
            drop(permit);
            pool.deliver(&shape, started);
        });
    }

    /// Gives a new container, or the failure to start it, to the first caller that still waits.
    /// If none does, the container joins the ready ones.
    fn deliver(&self, shape: &Shape, mut started: Result<L::Sandbox, SandboxError>) {
        let mut state = self.0.state.lock();
        let Some(bucket) = state.buckets.get_mut(shape) else {
            return;
        };
        bucket.starting = bucket.starting.saturating_sub(1);
        let succeeded = started.is_ok();
        loop {
            let Some(waiter) = bucket.waiters.pop_front() else {
                match started {
                    Ok(mut sandbox) => {
                        sandbox.warm_up();
                        bucket.ready.push_back(sandbox);
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot start a container ahead");
                        // Stop until a caller asks again, so that a broken image is not tried for ever.
                        bucket.target = 0;
                    }
                }
                break;
            };
            match waiter.send(started) {
                Ok(()) => break,
                Err(unwanted) => started = unwanted,
            }
        }
        if succeeded {
            self.refill(&mut state);
        }
    }
}

impl<S: IdleSandbox> Bucket<S> {
    fn take_ready(&mut self) -> Option<S> {
        std::iter::from_fn(|| self.ready.pop_front())
            .find_map(|mut sandbox| sandbox.is_alive().then_some(sandbox))
    }
}
