//! Containers started ahead of the runs that will use them, so that Docker is off a request's path.
//!
//! No caller's code has been in any container here. Those that have served a reuse key are in `reuse`.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, oneshot},
    time::Instant,
};

use crate::{
    config::PoolSettings,
    engine::{Engine, Image},
    error::Error,
    metrics,
    sandbox::{Sandbox, Shape},
    util::{host_cores, lock},
};

/// Starting a container competes for the CPU with the run that took the last one, and most runs
/// are over within this time.
const REFILL_DELAY: Duration = Duration::from_millis(60);
/// While a shelf still has a container, topping it up waits this long for a run to end.
const REFILL_HOLD: Duration = Duration::from_secs(2);
/// Lets a run's result leave before Docker takes the CPU.
const RESUME_DELAY: Duration = Duration::from_millis(5);
/// After this long without a miss, a shape keeps one container fewer.
const SHRINK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    engine: Engine,
    settings: PoolSettings,
    /// Starts at once. More than the engine can work on only makes each one later.
    starts: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shelves: HashMap<Shape, Shelf>,
    refilling: bool,
    /// When a container was first taken since a job last ended.
    held_since: Option<Instant>,
    closed: bool,
}

struct Shelf {
    ready: VecDeque<Sandbox>,
    waiters: VecDeque<oneshot::Sender<Result<Sandbox, Error>>>,
    starting: usize,
    /// How many to keep ready.
    target: usize,
    last_used: Instant,
    last_resized: Instant,
}

enum Source {
    Ready(Box<Sandbox>),
    Coming(oneshot::Receiver<Result<Sandbox, Error>>),
}

impl Pool {
    pub fn new(engine: Engine, settings: PoolSettings) -> Self {
        let starts = Semaphore::new((2 * host_cores()).clamp(4, 16));
        Self(Arc::new(Shared {
            engine,
            settings,
            starts,
            state: Mutex::default(),
        }))
    }

    /// A container that no caller has used.
    pub async fn take(&self, shape: &Shape) -> Result<Sandbox, Error> {
        let source = self.find(shape).ok_or(Error::Stopping)?;
        self.refill_after(REFILL_DELAY);
        match source {
            Source::Ready(mut sandbox) => {
                sandbox.reshape(shape).await?;
                Ok(*sandbox)
            }
            Source::Coming(coming) => coming.await.unwrap_or(Err(Error::Cancelled)),
        }
    }

    /// Says that a job has ended, so that the shelves may be topped up without slowing it.
    pub fn resume(&self) {
        let held = lock(&self.0.state).held_since.take();
        if held.is_some() {
            self.refill_after(RESUME_DELAY);
        }
    }

    /// Says that a container of `shape` will be wanted soon, or is to be kept ready.
    pub fn anticipate(&self, shape: &Shape) {
        let mut state = lock(&self.0.state);
        if state.closed {
            return;
        }
        let shelf = self.shelf(&mut state, shape);
        if shelf.ready.is_empty() && shelf.starting <= shelf.waiters.len() {
            self.start_one(shape, shelf);
        }
    }

    /// Drops dead and unwanted containers, and replaces those that are wanted.
    ///
    /// Images are checked in every round, since a start or a request that was under way when a tag
    /// moved can put the old one back on a shelf.
    pub fn maintain(&self, is_current: impl Fn(&Arc<Image>) -> bool) {
        let settings = &self.0.settings;
        lock(&self.0.state).shelves.retain(|shape, shelf| {
            let proxy_image = shape.route.as_ref().map(|route| &route.proxy_image);
            if !is_current(&shape.image) || !proxy_image.is_none_or(&is_current) {
                shelf.target = 0;
                shelf.ready.clear();
            }
            shelf.ready.retain_mut(Sandbox::is_alive);
            // Callers that left while their containers started can have overfilled it.
            shelf.ready.truncate(settings.max_ready);
            if shelf.target > settings.min_ready && shelf.last_resized.elapsed() > SHRINK_AFTER {
                shelf.target -= 1;
                shelf.last_resized = Instant::now();
                shelf.ready.truncate(shelf.target);
            }
            shelf.starting > 0 || shelf.last_used.elapsed() < settings.idle_timeout.0
        });
        self.refill_after(Duration::ZERO);
    }

    /// Keeps as many containers of `new` ready as there were of `old`.
    pub fn replace_image(&self, old: &Arc<Image>, new: &Arc<Image>) {
        let mut state = lock(&self.0.state);
        let successors: Vec<(Shape, usize)> = state
            .shelves
            .iter()
            .filter(|(shape, _)| shape.image == *old)
            .map(|(shape, shelf)| {
                let successor = Shape {
                    image: new.clone(),
                    ..shape.clone()
                };
                (successor, shelf.target)
            })
            .collect();
        for (shape, target) in successors {
            self.shelf(&mut state, &shape).target = target;
        }
    }

    pub fn close(&self) {
        let mut state = lock(&self.0.state);
        state.closed = true;
        state.shelves.clear();
    }

    /// `None` once the pool is closed, since nothing would remove a container started then.
    fn find(&self, shape: &Shape) -> Option<Source> {
        let settings = &self.0.settings;
        let mut state = lock(&self.0.state);
        if state.closed {
            return None;
        }
        state.held_since.get_or_insert_with(Instant::now);
        let shelf = self.shelf(&mut state, shape);
        shelf.target = shelf.target.max(settings.min_ready);
        if let Some(sandbox) = shelf.take_ready() {
            metrics::took_sandbox("pool");
            return Some(Source::Ready(sandbox.into()));
        }
        // Demand has outrun the shelf, unless this is its first use.
        if shelf.starting > 0 {
            shelf.target = (shelf.target + 1).min(settings.max_ready);
            shelf.last_resized = Instant::now();
        }
        // Changing a ready container's limits is many times quicker than starting one.
        let mut donors = state
            .shelves
            .iter_mut()
            .filter(|(other, _)| other.can_become(shape));
        if let Some(sandbox) = donors.find_map(|(_, shelf)| shelf.take_ready()) {
            metrics::took_sandbox("resized");
            return Some(Source::Ready(sandbox.into()));
        }
        metrics::took_sandbox("new");
        let (sender, coming) = oneshot::channel();
        let shelf = self.shelf(&mut state, shape);
        shelf.waiters.retain(|waiter| !waiter.is_closed());
        shelf.waiters.push_back(sender);
        if shelf.starting < shelf.waiters.len() {
            self.start_one(shape, shelf);
        }
        Some(Source::Coming(coming))
    }

    /// The shelf for `shape`, marked as used. A new one may push out the one that was used least lately.
    fn shelf<'a>(&self, state: &'a mut State, shape: &Shape) -> &'a mut Shelf {
        while !state.shelves.contains_key(shape)
            && state.shelves.len() >= self.0.settings.max_shapes
        {
            let idle = state
                .shelves
                .iter()
                .filter(|(_, shelf)| shelf.starting == 0);
            let Some((oldest, _)) = idle.min_by_key(|(_, shelf)| shelf.last_used) else {
                break;
            };
            state.shelves.remove(&oldest.clone());
        }
        let now = Instant::now();
        let shelf = state.shelves.entry(shape.clone()).or_insert_with(|| Shelf {
            ready: VecDeque::new(),
            waiters: VecDeque::new(),
            starting: 0,
            target: self.0.settings.min_ready,
            last_used: now,
            last_resized: now,
        });
        shelf.last_used = now;
        shelf
    }

    /// Tops the shelves up one container at a time, and only while no caller is waiting for one.
    fn refill_after(&self, delay: Duration) {
        if std::mem::replace(&mut lock(&self.0.state).refilling, true) {
            return;
        }
        let pool = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let mut state = lock(&pool.0.state);
            state.refilling = false;
            pool.refill(&mut state);
        });
    }

    fn refill(&self, state: &mut State) {
        if state.closed || state.shelves.values().any(|shelf| shelf.starting > 0) {
            return;
        }
        let held = state
            .held_since
            .is_some_and(|since| since.elapsed() < REFILL_HOLD);
        let short = state
            .shelves
            .iter_mut()
            .filter(|(_, shelf)| shelf.ready.len() < shelf.target)
            .filter(|(_, shelf)| !held || shelf.ready.is_empty());
        if let Some((shape, shelf)) =
            short.min_by_key(|(_, shelf)| (shelf.ready.len(), shelf.last_used.elapsed()))
        {
            self.start_one(shape, shelf);
        }
    }

    fn start_one(&self, shape: &Shape, shelf: &mut Shelf) {
        shelf.starting += 1;
        let (pool, shape) = (self.clone(), shape.clone());
        self.0.engine.spawn(async move {
            let turn = pool.0.starts.acquire().await;
            let started = Sandbox::start(&pool.0.engine, &shape).await;
            drop(turn);
            pool.deliver(&shape, started);
        });
    }

    fn deliver(&self, shape: &Shape, mut started: Result<Sandbox, Error>) {
        let mut state = lock(&self.0.state);
        let Some(shelf) = state.shelves.get_mut(shape) else {
            return;
        };
        shelf.starting = shelf.starting.saturating_sub(1);
        let succeeded = started.is_ok();
        loop {
            let Some(waiter) = shelf.waiters.pop_front() else {
                match started {
                    Ok(mut sandbox) => {
                        sandbox.warm_up();
                        shelf.ready.push_back(sandbox);
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot start a container ahead");
                        // Until a caller asks again, so that a broken image is not tried for ever.
                        shelf.target = 0;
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

impl Shelf {
    fn take_ready(&mut self) -> Option<Sandbox> {
        std::iter::from_fn(|| self.ready.pop_front())
            .find_map(|mut sandbox| sandbox.is_alive().then_some(sandbox))
    }
}
