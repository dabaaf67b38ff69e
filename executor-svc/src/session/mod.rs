//! Sessions: sandboxes whose files, and whose interpreter's state, last between runs.

mod error;
mod lease;
mod registry;
mod run;
mod settings;

use std::{
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use glovebox_common::{identity::Caller, units::TimeSpan};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::{error::SessionError, lease::Lease, registry::Sessions, settings::SessionSettings};
use crate::{
    admission::Permit,
    job::Replies,
    language::Language,
    limits::Limits,
    random,
    sandbox::{NetworkSettings, Sandbox},
    tasks::Tasks,
};

pub struct SessionSpec {
    pub caller: Caller,
    pub language: Arc<Language>,
    pub limits: Limits,
    /// Set if the request asked for it. Otherwise each run's CPU time follows its wall time.
    pub cpu_time: Option<TimeSpan>,
    pub network: Option<Arc<NetworkSettings>>,
    pub idle_timeout: Duration,
}

pub struct Session {
    pub id: String,
    pub spec: SessionSpec,
    /// Cancelled when the session is deleted, expires or loses its container.
    pub ended: CancellationToken,
    /// Held by the one call that is using the session. Empty until the container has started.
    state: Arc<tokio::sync::Mutex<Option<State>>>,
    /// Set while the lock is held only to clean up after a cancelled call.
    recovering: AtomicBool,
    last_used: Mutex<Instant>,
    /// Set before `ended` is cancelled. If it is not, the session was lost.
    end_reason: Arc<OnceLock<EndReason>>,
    /// Runs the clean-up after a cancelled call.
    tasks: Tasks,
    _memory: Permit,
}

/// Why a session is over.
#[derive(Clone, Copy)]
pub enum EndReason {
    Deleted,
    Expired,
    /// Its sandbox died.
    Lost,
    ShutDown,
}

struct State {
    sandbox: Sandbox,
    replies: Replies,
    interpreter_alive: bool,
    /// The interpreter died, and no result has said so yet.
    state_lost: bool,
}

impl Session {
    fn new(spec: SessionSpec, memory: Permit, tasks: Tasks) -> Self {
        Self {
            id: random::id(),
            spec,
            ended: CancellationToken::new(),
            state: Arc::default(),
            recovering: AtomicBool::new(false),
            last_used: Mutex::new(Instant::now()),
            end_reason: Arc::default(),
            tasks,
            _memory: memory,
        }
    }

    /// Waits until the session is over. The future does not keep the session alive.
    pub fn wait_for_end(&self) -> impl Future<Output = EndReason> + use<> {
        let (ended, reason) = (self.ended.clone(), self.end_reason.clone());
        async move {
            ended.cancelled().await;
            reason.get().copied().unwrap_or(EndReason::Lost)
        }
    }

    fn end(&self, reason: EndReason) {
        self.end_reason.get_or_init(|| reason);
        self.ended.cancel();
    }

    /// Ends a session that nobody is using if it has been idle too long or its container has died.
    fn is_over(&self) -> bool {
        if let Ok(mut state) = self.state.try_lock() {
            let alive = state.as_mut().is_some_and(|state| state.sandbox.is_alive());
            if !alive {
                self.end(EndReason::Lost);
            } else if self.last_used.lock().elapsed() >= self.spec.idle_timeout {
                self.end(EndReason::Expired);
            }
        }
        self.ended.is_cancelled()
    }
}

impl State {
    fn note_interpreter(&mut self, was_running: bool, alive: bool) {
        self.state_lost |= (was_running || self.interpreter_alive) && !alive;
        self.interpreter_alive = alive;
        if !alive {
            self.replies = Replies::default();
        }
    }
}
