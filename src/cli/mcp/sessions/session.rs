//! One session: what it can do, the order of its calls, and keeping it alive under a job.

use std::time::Duration;

use anyhow::{Result, ensure};
use glovebox_client::{Code, Status, pb, reason};
use tokio::{
    sync::{Mutex, MutexGuard, OnceCell},
    task::JoinSet,
    time::sleep,
};

use crate::cli::{
    execute::connection::Executor,
    mcp::{ports::Forwards, progress},
};

/// The pause before asking again for a session that another client is using.
const BUSY_PAUSE: Duration = Duration::from_millis(500);
/// The longest pause between two calls that keep a session alive.
const MAX_KEEP_ALIVE_PAUSE: Duration = Duration::from_secs(30);
const WAITING: &str = "waiting for another call in the session to end";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Live,
    /// It serves one call at a time.
    Plain,
    /// Plain, on an executor that would silently ignore a request's newer fields.
    Older,
}

pub struct Session {
    pub id: String,
    pub executor: Executor,
    /// If another client opened the session, this is empty until a tool needs it.
    kind: OnceCell<Kind>,
    /// Held for each call, if the session serves one at a time.
    turn: Mutex<()>,
    changing_files: Mutex<()>,
    /// At most one task, which dropping the set aborts.
    keeper: parking_lot::Mutex<JoinSet<()>>,
    pub forwards: Forwards,
}

impl Kind {
    pub fn of(description: Option<&pb::Session>) -> Self {
        match description {
            Some(session) if session.live => Self::Live,
            Some(_) => Self::Plain,
            None => Self::Older,
        }
    }
}

impl Session {
    pub fn new(id: String, executor: Executor, kind: Option<Kind>) -> Self {
        Self {
            id,
            executor,
            kind: OnceCell::new_with(kind),
            turn: Mutex::default(),
            changing_files: Mutex::default(),
            keeper: Default::default(),
            forwards: Forwards::default(),
        }
    }

    pub async fn kind(&self) -> Result<Kind, Status> {
        let ask = async || Ok(Kind::of(self.describe().await?.as_ref()));
        self.kind.get_or_try_init(ask).await.copied()
    }

    /// Fails unless the session is live, which `feature` needs.
    pub async fn require_live(&self, feature: &str) -> Result<()> {
        ensure!(
            self.kind().await? == Kind::Live,
            "{feature} needs a live session, and this one is plain"
        );
        Ok(())
    }

    /// `None` if the executor is too old to say, or its policy does not let us ask.
    pub async fn describe(&self) -> Result<Option<pb::Session>, Status> {
        let request = pb::GetSessionRequest {
            session_id: self.id.clone(),
        };
        match self.executor.clone().get_session(request).await {
            Ok(response) => Ok(response.into_inner().session),
            Err(status) => match status.code() {
                Code::Unimplemented | Code::PermissionDenied => Ok(None),
                _ => Err(status),
            },
        }
    }

    /// Makes a call, which first waits for its turn if the session serves one at a time.
    pub async fn call<T, F>(&self, call: impl Fn(Executor) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let _turn = match self.kind.get() {
            Some(Kind::Plain | Kind::Older) => {
                progress::report(WAITING);
                Some(self.turn.lock().await)
            }
            _ => None,
        };
        progress::report("working in the session");
        loop {
            match call(self.executor.clone()).await {
                Err(status) if reason(&status).as_deref() == Some("SESSION_BUSY") => {
                    progress::report(WAITING);
                    sleep(BUSY_PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// An edit reads a file and writes it back, so no other tool may change files in between.
    pub async fn lock_files(&self) -> MutexGuard<'_, ()> {
        self.changing_files.lock().await
    }

    /// From now until no detached process runs, makes a call well within each idle timeout.
    pub fn keep_alive(&self, description: &pb::Session) {
        let idle_timeout = description.idle_timeout.map(Duration::try_from);
        let pause = match idle_timeout {
            Some(Ok(timeout)) => (timeout / 4).min(MAX_KEEP_ALIVE_PAUSE),
            _ => MAX_KEEP_ALIVE_PAUSE,
        };
        let mut executor = self.executor.clone();
        let request = pb::ListProcessesRequest {
            session_id: self.id.clone(),
        };
        let mut keeper = JoinSet::new();
        keeper.spawn(async move {
            loop {
                let needed = match executor.list_processes(request.clone()).await {
                    Ok(listed) => listed.get_ref().processes.iter().any(|it| it.running),
                    // A dropped connection or a rate limit may pass.
                    Err(status) => !matches!(
                        status.code(),
                        Code::NotFound | Code::PermissionDenied | Code::FailedPrecondition
                    ),
                };
                if !needed {
                    return;
                }
                sleep(pause).await;
            }
        });
        *self.keeper.lock() = keeper;
    }
}
