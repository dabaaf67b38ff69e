//! One call's exclusive use of a session. However the call ends, the session is left ready for
//! the next one.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use glovebox_supervisor::message::{Command, Event, Stream};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout},
};

use super::{Session, SessionError, State};
use crate::{
    job::Reply,
    sandbox::{Sandbox, SandboxError},
};

/// How long a call waits for a busy session. A client's cancellation of one call can arrive just
/// after its next call.
const BUSY_WAIT: Duration = Duration::from_millis(100);
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Lease {
    pub(super) session: Arc<Session>,
    /// Absent only during `drop`.
    guard: Option<OwnedMutexGuard<Option<State>>>,
    /// The call may have left the sandbox in the middle of something.
    needs_recovery: bool,
    pub(super) runs_interpreter: bool,
}

impl Session {
    pub async fn lease(self: &Arc<Self>) -> Result<Lease, SessionError> {
        let mut locking = std::pin::pin!(self.state.clone().lock_owned());
        let guard = match timeout(BUSY_WAIT, &mut locking).await {
            Ok(guard) => guard,
            Err(_) if self.recovering.load(Ordering::SeqCst) => timeout(RECOVERY_TIMEOUT, locking)
                .await
                .map_err(|_| SessionError::Busy)?,
            Err(_) => return Err(SessionError::Busy),
        };
        if guard.is_none() || self.ended.is_cancelled() {
            return Err(SessionError::NotFound);
        }
        Ok(Lease {
            session: self.clone(),
            guard: Some(guard),
            needs_recovery: false,
            runs_interpreter: false,
        })
    }
}

impl Lease {
    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    /// Whoever uses this calls [`Self::release`] once it is done.
    pub fn sandbox(&mut self) -> &mut Sandbox {
        &mut self.state().sandbox
    }

    /// The id of the image that the session runs in.
    pub fn image_id(&self) -> &str {
        let state = self.guard.as_ref().and_then(|guard| guard.as_ref());
        state.map_or("", |state| state.sandbox.image_id())
    }

    /// Ends a call that left nothing half done.
    pub fn release(mut self) {
        self.needs_recovery = false;
    }

    pub(super) fn state(&mut self) -> &mut State {
        self.needs_recovery = true;
        self.guard
            .as_mut()
            .and_then(|guard| guard.as_mut())
            .expect("a lease is made only of a live session")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (session, runs_interpreter) = (self.session.clone(), self.runs_interpreter);
        *session.last_used.lock() = Instant::now();
        let Some(mut guard) = self.guard.take() else {
            return;
        };
        if session.ended.is_cancelled() {
            *guard = None;
        }
        if guard.is_none() || !self.needs_recovery {
            return;
        }
        session.recovering.store(true, Ordering::SeqCst);
        self.session.tasks.spawn(async move {
            let Some(state) = guard.as_mut() else { return };
            if !matches!(
                timeout(RECOVERY_TIMEOUT, recover(state, runs_interpreter)).await,
                Ok(Ok(()))
            ) {
                session.ended.cancel();
                *guard = None;
            }
            drop(guard);
            session.recovering.store(false, Ordering::SeqCst);
        });
    }
}

/// Stops the run or the transfer that a call left behind, and reads it to its end.
async fn recover(state: &mut State, runs_interpreter: bool) -> Result<(), SandboxError> {
    state.sandbox.queue(&Command::Stop, &[]);
    while state.sandbox.is_busy() {
        match state.sandbox.receive().await? {
            (Event::Output(Stream::Replies), bytes) => {
                let replies = state.replies.push(&bytes);
                if replies.iter().any(|it| matches!(it, Reply::Done { .. })) {
                    state.sandbox.queue(&Command::Finish, &[]);
                }
            }
            (Event::Ended(report), _) => {
                state.note_interpreter(runs_interpreter, report.interpreter_alive)
            }
            _ => {}
        }
    }
    state.sandbox.queue(&Command::Abandon, &[]);
    match state.sandbox.sync().await {
        Err(SandboxError::Write { .. }) => Ok(()),
        synced => synced,
    }
}
