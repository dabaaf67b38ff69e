//! One call's use of a session. However the call ends, the session is left ready for the next one.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use glovebox_common::units::TimeSpan;
use glovebox_supervisor::message::{ChannelId, Command, Event, Stream};
use tokio::{sync::OwnedMutexGuard, time::timeout};

use super::{InUse, Session, SessionError, State};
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
    held: Option<Held>,
    /// The call may have left the sandbox in the middle of something.
    needs_recovery: bool,
    pub(super) runs_interpreter: bool,
    /// Set if it has a channel of its own.
    pub(super) channel: Option<ChannelId>,
    /// Absent for a detached process, which does not keep its session alive.
    in_use: Option<InUse>,
}

enum Held {
    /// The session's one sandbox or, if the session is live, its interpreter's channel.
    Shared(OwnedMutexGuard<Option<State>>),
    /// A channel of a live session. Dropping it ends whatever it has in progress.
    Own(Box<State>),
}

impl Session {
    /// In a live session this waits for no other call.
    pub async fn lease(self: &Arc<Self>) -> Result<Lease, SessionError> {
        if let Ok(live) = self.live() {
            let (id, channel) = live.channels.open()?;
            let mut lease = self.hold(Held::Own(State::new(channel).into()))?;
            lease.channel = Some(id);
            return Ok(lease);
        }
        let mut locking = std::pin::pin!(self.state.clone().lock_owned());
        let guard = match timeout(BUSY_WAIT, &mut locking).await {
            Ok(guard) => guard,
            Err(_) if self.recovering.load(Ordering::SeqCst) => timeout(RECOVERY_TIMEOUT, locking)
                .await
                .map_err(|_| SessionError::Busy)?,
            Err(_) => return Err(SessionError::Busy),
        };
        self.hold(Held::Shared(guard))
    }

    /// For a snippet. In a live session it waits its turn, for up to `patience`.
    pub async fn lease_interpreter(
        self: &Arc<Self>,
        patience: TimeSpan,
    ) -> Result<Lease, SessionError> {
        if !self.spec.live {
            return self.lease().await;
        }
        let guard = timeout(patience.0, self.state.clone().lock_owned()).await;
        self.hold(Held::Shared(
            guard.map_err(|_| SessionError::InterpreterBusy(patience))?,
        ))
    }

    fn hold(self: &Arc<Self>, held: Held) -> Result<Lease, SessionError> {
        if self.ended.is_cancelled() || matches!(&held, Held::Shared(guard) if guard.is_none()) {
            return Err(SessionError::NotFound);
        }
        Ok(Lease {
            session: self.clone(),
            held: Some(held),
            needs_recovery: false,
            runs_interpreter: false,
            channel: None,
            in_use: Some(self.enter()),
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

    /// Makes it a detached process's, and gives the channel that it has in its live session.
    pub fn detach(&mut self) -> Result<ChannelId, SessionError> {
        self.in_use = None;
        self.channel.ok_or(SessionError::NotLive)
    }

    pub(super) fn is_detached(&self) -> bool {
        self.in_use.is_none()
    }

    /// Ends a call that left nothing half done.
    pub fn release(mut self) {
        self.needs_recovery = false;
    }

    pub(super) fn state(&mut self) -> &mut State {
        self.needs_recovery = true;
        let state = self.held.as_mut().and_then(|held| match held {
            Held::Shared(guard) => guard.as_mut(),
            Held::Own(state) => Some(state),
        });
        state.expect("a lease is made only of a session that has its sandbox")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (session, runs_interpreter) = (self.session.clone(), self.runs_interpreter);
        let Some(Held::Shared(mut guard)) = self.held.take() else {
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
            (Event::Ended(report), _) => state.note_interpreter(
                runs_interpreter,
                report.new_interpreter,
                report.interpreter_alive,
            ),
            _ => {}
        }
    }
    state.sandbox.queue(&Command::Abandon, &[]);
    match state.sandbox.sync().await {
        Err(SandboxError::Write { .. }) => Ok(()),
        synced => synced,
    }
}
