//! A bounded queue in front of bounded slots and memory. Callers take turns.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use glovebox_common::{identity::Caller, units::TimeSpan};
use tokio::sync::oneshot;

use crate::{config::AdmissionSettings, util::lock};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the executor is full: every slot is taken and so is the queue")]
    QueueFull,
    #[error("the executor is full: no slot came free within {0}")]
    QueueTimeout(TimeSpan),
    #[error("the executor's memory is all promised to sessions and runs")]
    MemoryFull,
}

#[derive(Clone)]
pub struct Admission(Arc<Shared>);

struct Shared {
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
    /// One line for each caller that is waiting, the one that was served longest ago first.
    lines: VecDeque<(Caller, VecDeque<Waiter>)>,
}

struct Waiter {
    memory: u64,
    turn: oneshot::Sender<Result<Permit, Refusal>>,
}

/// Memory, and either a slot or a session's place. Dropping it gives them back.
pub struct Permit {
    admission: Admission,
    memory: u64,
    /// Whose slot it is, if it is one.
    slot: Option<Caller>,
}

impl Admission {
    pub fn new(settings: &AdmissionSettings, total_memory: u64) -> Self {
        Self(Arc::new(Shared {
            queue_limit: settings.queue,
            queue_timeout: settings.queue_timeout.0,
            total_memory,
            state: Mutex::new(State {
                free_slots: settings.slots.get(),
                free_memory: total_memory,
                session_memory: 0,
                running: HashMap::new(),
                lines: VecDeque::new(),
            }),
        }))
    }

    /// Waits for a slot and `memory` bytes. A full queue refuses at once.
    pub async fn admit(&self, caller: &Caller, memory: u64) -> Result<Permit, Refusal> {
        let (turn, waiting) = oneshot::channel();
        self.enqueue(caller, Waiter { memory, turn })?;
        self.dispatch();
        // If this call is dropped or times out at the head of the queue, those behind it may fit.
        let _wake_others = Dispatcher(self);
        let timeout = self.0.queue_timeout;
        let start = std::time::Instant::now();
        match tokio::time::timeout(timeout, waiting).await {
            Ok(Ok(answer)) => answer.inspect(|_| crate::metrics::admitted(start.elapsed())),
            Ok(Err(_)) | Err(_) => Err(Refusal::QueueTimeout(TimeSpan(timeout))),
        }
    }

    /// The slots that are free, and the calls that are waiting.
    pub fn load(&self) -> (usize, usize) {
        let state = lock(&self.0.state);
        let waiting = state.lines.iter().map(|(_, line)| line.len()).sum();
        (state.free_slots, waiting)
    }

    /// Sets memory aside for a session. Sessions together leave a quarter of it to runs.
    pub fn reserve(&self, memory: u64) -> Result<Permit, Refusal> {
        let mut state = lock(&self.0.state);
        if memory > state.free_memory || state.session_memory + memory > self.0.total_memory / 4 * 3
        {
            return Err(Refusal::MemoryFull);
        }
        state.free_memory -= memory;
        state.session_memory += memory;
        Ok(Permit {
            admission: self.clone(),
            memory,
            slot: None,
        })
    }

    fn enqueue(&self, caller: &Caller, waiter: Waiter) -> Result<(), Refusal> {
        let mut state = lock(&self.0.state);
        state.forget_the_departed();
        let own = state.lines.iter().position(|(owner, _)| owner == caller);
        let waiting: usize = state.lines.iter().map(|(_, line)| line.len()).sum();
        let runs_now = waiting == 0 && state.fits(waiter.memory);
        if !runs_now && waiting >= self.0.queue_limit {
            // A flood must not shut others out, so the longest line gives up its last place.
            let own_length = own.map_or(0, |index| state.lines[index].1.len());
            let longest = state
                .lines
                .iter_mut()
                .map(|(_, line)| line)
                .max_by_key(|line| line.len());
            let last = longest
                .filter(|line| line.len() > own_length + 1)
                .and_then(VecDeque::pop_back);
            let _ = last
                .ok_or(Refusal::QueueFull)?
                .turn
                .send(Err(Refusal::QueueFull));
        }
        match own {
            Some(index) => state.lines[index].1.push_back(waiter),
            None => state.lines.push_back((caller.clone(), [waiter].into())),
        }
        Ok(())
    }

    /// Admits whoever is next, for as long as they fit.
    fn dispatch(&self) {
        let mut answers = Vec::new();
        let mut state = lock(&self.0.state);
        state.forget_the_departed();
        while let Some(index) = state.next_line() {
            let (caller, memory) = (state.lines[index].0.clone(), state.lines[index].1[0].memory);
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
                Err(Refusal::MemoryFull)
            } else {
                // Smaller calls do not overtake, or a large one might never run.
                break;
            };
            answers.extend(state.take_turn(index).map(|waiter| (waiter.turn, answer)));
        }
        // Outside the lock, since a permit that nobody receives is dropped and takes it.
        drop(state);
        for (turn, answer) in answers {
            let _ = turn.send(answer);
        }
    }
}

impl State {
    fn fits(&self, memory: u64) -> bool {
        self.free_slots > 0 && memory <= self.free_memory
    }

    /// The line of the caller with the fewest slots. Plain turns would let long runs take them all.
    fn next_line(&self) -> Option<usize> {
        (0..self.lines.len()).min_by_key(|index| self.running.get(&self.lines[*index].0))
    }

    fn take_turn(&mut self, index: usize) -> Option<Waiter> {
        let (caller, mut line) = self.lines.remove(index)?;
        let waiter = line.pop_front();
        if !line.is_empty() {
            self.lines.push_back((caller, line));
        }
        waiter
    }

    fn forget_the_departed(&mut self) {
        self.lines.retain_mut(|(_, line)| {
            line.retain(|waiter| !waiter.turn.is_closed());
            !line.is_empty()
        });
    }
}

struct Dispatcher<'a>(&'a Admission);

impl Drop for Dispatcher<'_> {
    fn drop(&mut self) {
        self.0.dispatch();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = lock(&self.admission.0.state);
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
        assert_eq!(refused.err(), Some(Refusal::QueueFull));
        assert!(matches!(queued.await, Err(Refusal::QueueTimeout(_))));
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
        assert_eq!(admission.reserve(10).err(), Some(Refusal::MemoryFull));
        assert_eq!(
            admission.admit(&Caller::local(), 40).await.err(),
            Some(Refusal::MemoryFull)
        );
        drop(session);
        assert!(admission.admit(&Caller::local(), 100).await.is_ok());
    }
}
