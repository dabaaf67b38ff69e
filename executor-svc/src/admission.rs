//! Decides when a call may run. A call needs a slot and enough free memory, and waits for them in
//! a bounded queue. Each caller has a queue of its own, so that one caller cannot starve the others.

use std::{
    collections::{HashMap, VecDeque},
    num::{NonZeroU32, NonZeroUsize},
    sync::{Arc, LazyLock},
    time::Duration,
};

use glovebox_common::{
    identity::Caller,
    units::{ByteSize, TimeSpan},
};
use glovebox_runtime::telemetry::metrics::{Gauge, Histogram, SECONDS, on_scrape};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::oneshot;

static QUEUE_WAIT: LazyLock<Histogram<0>> = LazyLock::new(|| {
    Histogram::new(
        "queue_wait_seconds",
        "Time spent waiting for a slot",
        [],
        SECONDS,
    )
});

/// The `[admission]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdmissionSettings {
    /// Calls that run at once.
    pub slots: NonZeroUsize,
    /// Compilers that run at once.
    pub compile_slots: NonZeroUsize,
    /// Calls that wait for a slot.
    pub queue: usize,
    pub queue_timeout: TimeSpan,
    /// What the memory limits of all runs and sessions may add up to. Unset: 75% of the engine's.
    pub memory: Option<ByteSize>,
    /// The CPU for the background processes of all live sessions. Unset: half of the engine's cores.
    pub background_millicores: Option<NonZeroU32>,
}

impl Default for AdmissionSettings {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self {
            slots: NonZeroUsize::new((2 * cores.get()).max(8)).unwrap_or(cores),
            compile_slots: cores,
            queue: 256,
            // Time for 64 runs to use their default 10 s on two cores.
            queue_timeout: TimeSpan::seconds(360),
            memory: None,
            background_millicores: None,
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AdmissionError {
    #[error("the executor is full: every slot is taken and so is the queue")]
    QueueFull,
    #[error("the executor is full: no slot came free within {0}")]
    QueueTimeout(TimeSpan),
    #[error("the executor's memory is all promised to sessions and runs")]
    MemoryFull,
    #[error("the executor's CPU for background processes, {0} millicores, is all in use")]
    BackgroundCpuFull(u32),
}

#[derive(Clone)]
pub struct Admission(Arc<Shared>);

struct Shared {
    slots: usize,
    queue_limit: usize,
    queue_timeout: Duration,
    total_memory: u64,
    state: Mutex<State>,
}

struct State {
    free_slots: usize,
    free_memory: u64,
    /// Promised to sessions, which may not give it back for hours.
    session_memory: u64,
    /// How many slots each caller has.
    running: HashMap<Caller, usize>,
    /// One queue for each caller that is waiting, the one that was served longest ago first.
    queues: VecDeque<(Caller, VecDeque<Waiter>)>,
}

struct Waiter {
    memory: u64,
    reply: oneshot::Sender<Result<Permit, AdmissionError>>,
}

/// A slot and memory for a call, or memory alone for a session. Dropping it gives them back.
pub struct Permit {
    admission: Admission,
    memory: u64,
    /// The caller that holds the slot. A session's permit has none.
    slot: Option<Caller>,
}

impl Admission {
    pub fn new(settings: &AdmissionSettings, total_memory: u64) -> Self {
        Self(Arc::new(Shared {
            slots: settings.slots.get(),
            queue_limit: settings.queue,
            queue_timeout: settings.queue_timeout.0,
            total_memory,
            state: Mutex::new(State {
                free_slots: settings.slots.get(),
                free_memory: total_memory,
                session_memory: 0,
                running: HashMap::new(),
                queues: VecDeque::new(),
            }),
        }))
    }

    /// Waits for a slot and `memory` bytes. A full queue refuses at once.
    pub async fn admit(&self, caller: &Caller, memory: u64) -> Result<Permit, AdmissionError> {
        let (reply, waiting) = oneshot::channel();
        self.enqueue(caller, Waiter { memory, reply })?;
        self.dispatch();
        // If this call is dropped or times out at the head of the queue, those behind it may fit.
        let _wake_others = DispatchOnDrop(self);
        let timeout = self.0.queue_timeout;
        let start = std::time::Instant::now();
        match tokio::time::timeout(timeout, waiting).await {
            Ok(Ok(answer)) => answer.inspect(|_| QUEUE_WAIT.observe_time([], start.elapsed())),
            Ok(Err(_)) | Err(_) => Err(AdmissionError::QueueTimeout(TimeSpan(timeout))),
        }
    }

    /// Reports the slots and the length of the queue at each scrape.
    pub fn export_gauges(&self) {
        Gauge::new("slots", "Calls that may run at once", []).set([], self.0.slots as f64);
        let in_use = Gauge::new("slots_in_use", "Calls that are running", []);
        let queue = Gauge::new("queue_depth", "Calls that are waiting for a slot", []);
        let shared = Arc::downgrade(&self.0);
        on_scrape(move || {
            if let Some(shared) = shared.upgrade() {
                let state = shared.state.lock();
                in_use.set([], (shared.slots - state.free_slots) as f64);
                queue.set([], state.waiting() as f64);
            }
        });
    }

    /// Sets memory aside for a session. Sessions together leave a quarter of it to runs.
    pub fn reserve(&self, memory: u64) -> Result<Permit, AdmissionError> {
        let mut state = self.0.state.lock();
        if memory > state.free_memory || state.session_memory + memory > self.0.total_memory / 4 * 3
        {
            return Err(AdmissionError::MemoryFull);
        }
        state.free_memory -= memory;
        state.session_memory += memory;
        Ok(Permit {
            admission: self.clone(),
            memory,
            slot: None,
        })
    }

    fn enqueue(&self, caller: &Caller, waiter: Waiter) -> Result<(), AdmissionError> {
        let mut state = self.0.state.lock();
        state.remove_cancelled();
        let own = state.queues.iter().position(|(owner, _)| owner == caller);
        let waiting = state.waiting();
        let runs_now = waiting == 0 && state.fits(waiter.memory);
        if !runs_now && waiting >= self.0.queue_limit {
            // One caller's flood must not shut others out, so the longest queue loses its last call.
            let own_length = own.map_or(0, |index| state.queues[index].1.len());
            let longest = state
                .queues
                .iter_mut()
                .map(|(_, queue)| queue)
                .max_by_key(|queue| queue.len());
            let last = longest
                .filter(|queue| queue.len() > own_length + 1)
                .and_then(VecDeque::pop_back);
            let _ = last
                .ok_or(AdmissionError::QueueFull)?
                .reply
                .send(Err(AdmissionError::QueueFull));
        }
        match own {
            Some(index) => state.queues[index].1.push_back(waiter),
            None => state.queues.push_back((caller.clone(), [waiter].into())),
        }
        Ok(())
    }

    /// Admits whoever is next, for as long as they fit.
    fn dispatch(&self) {
        let mut answers = Vec::new();
        let mut state = self.0.state.lock();
        state.remove_cancelled();
        while let Some(index) = state.next_queue() {
            let (caller, memory) = (
                state.queues[index].0.clone(),
                state.queues[index].1[0].memory,
            );
            let answer = if state.fits(memory) {
                state.free_slots -= 1;
                *state.running.entry(caller.clone()).or_default() += 1;
                state.free_memory -= memory;
                Ok(Permit {
                    admission: self.clone(),
                    memory,
                    slot: Some(caller),
                })
            } else if memory > self.0.total_memory - state.session_memory {
                Err(AdmissionError::MemoryFull)
            } else {
                // Smaller calls do not overtake, or a large one might never run.
                break;
            };
            answers.extend(state.pop_waiter(index).map(|waiter| (waiter.reply, answer)));
        }
        // Send outside the lock: a permit that nobody receives is dropped, and dropping takes the lock.
        drop(state);
        for (reply, answer) in answers {
            let _ = reply.send(answer);
        }
    }
}

impl State {
    fn waiting(&self) -> usize {
        self.queues.iter().map(|(_, queue)| queue.len()).sum()
    }

    fn fits(&self, memory: u64) -> bool {
        self.free_slots > 0 && memory <= self.free_memory
    }

    /// The queue of the caller with the fewest slots. With round robin, a caller whose runs are
    /// long would end up with every slot.
    fn next_queue(&self) -> Option<usize> {
        (0..self.queues.len()).min_by_key(|index| self.running.get(&self.queues[*index].0))
    }

    fn pop_waiter(&mut self, index: usize) -> Option<Waiter> {
        let (caller, mut queue) = self.queues.remove(index)?;
        let waiter = queue.pop_front();
        if !queue.is_empty() {
            self.queues.push_back((caller, queue));
        }
        waiter
    }

    fn remove_cancelled(&mut self) {
        self.queues.retain_mut(|(_, queue)| {
            queue.retain(|waiter| !waiter.reply.is_closed());
            !queue.is_empty()
        });
    }
}

/// Admits the next calls when it is dropped.
struct DispatchOnDrop<'a>(&'a Admission);

impl Drop for DispatchOnDrop<'_> {
    fn drop(&mut self) {
        self.0.dispatch();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.admission.0.state.lock();
        state.free_memory += self.memory;
        if let Some(caller) = self.slot.take() {
            if let Some(count @ 2..) = state.running.remove(&caller) {
                state.running.insert(caller, count - 1);
            }
            state.free_slots += 1;
        } else {
            state.session_memory -= self.memory;
        }
        drop(state);
        self.admission.dispatch();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn admission(settings: &str) -> Admission {
        Admission::new(&toml::from_str(settings).unwrap(), 100)
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_queue_refuses_at_once_and_a_long_wait_times_out() {
        let (admission, caller) = (admission("slots = 1\nqueue = 1"), Caller::local());
        let _running = admission.admit(&caller, 1).await.unwrap();
        let mut queued = Box::pin(admission.admit(&caller, 1));
        assert!((&mut queued).now_or_never().is_none());
        let refused = admission.admit(&caller, 1).now_or_never().unwrap();
        assert_eq!(refused.err(), Some(AdmissionError::QueueFull));
        assert!(matches!(queued.await, Err(AdmissionError::QueueTimeout(_))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_call_waits_for_memory_and_holds_nobody_up_once_it_leaves() {
        let (admission, caller) = (admission(""), Caller::local());
        let _running = admission.admit(&caller, 60).await.unwrap();
        let mut large = Box::pin(admission.admit(&caller, 60));
        let mut small = Box::pin(admission.admit(&caller, 10));
        assert!((&mut large).now_or_never().is_none());
        assert!((&mut small).now_or_never().is_none());
        drop(large);
        assert!(small.now_or_never().unwrap().is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn memory_held_by_sessions_is_not_waited_for() {
        let admission = admission("");
        let session = admission.reserve(70).unwrap();
        assert_eq!(
            admission.reserve(10).err(),
            Some(AdmissionError::MemoryFull)
        );
        assert_eq!(
            admission.admit(&Caller::local(), 40).await.err(),
            Some(AdmissionError::MemoryFull)
        );
        drop(session);
        assert!(admission.admit(&Caller::local(), 100).await.is_ok());
    }
}
