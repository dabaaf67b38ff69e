//! A transport that spreads calls over replicas, and retries only what never started.

mod attempt;
mod deadline;
mod members;
mod progress;
mod sessions;
mod tape;

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use tokio::time::Instant;
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response, request::Parts},
    transport::Channel,
};

use self::{
    attempt::{Attempt, Miss, MissKind},
    members::{Link, Members},
    progress::{Progress, Stage},
    sessions::Sessions,
    tape::Tape,
};
use crate::dial::Dialer;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Every replica of one service, as a transport for its generated stub. Clones share connections.
///
/// - Names are resolved to all their addresses, again every few seconds.
/// - A call goes to the replica that has the fewest of this client's calls.
/// - A call in a session goes to the executor that holds the session.
/// - A call is sent again only if it provably never started: no connection was made, or the server
///   said so in refusing it. Every other failure reaches the caller as it is, so nothing runs twice.
/// - A call that finds the service full waits for as long as this client's other calls are being
///   served, and then for its [patience](crate::Target::patience).
#[derive(Clone)]
pub struct Replicas(Arc<Shared>);

struct Shared {
    members: Members,
    sessions: Sessions,
    patience: Duration,
    progress: Progress,
    /// Until a server has answered, a failure to connect is more likely a wrong address or
    /// certificate than a restart, and is reported at once.
    reached: AtomicBool,
}

impl Replicas {
    pub(crate) fn new(dialers: Vec<Dialer>, patience: Duration) -> Self {
        Self::of(Members::new(dialers), patience)
    }

    fn of(members: Members, patience: Duration) -> Self {
        Self(Arc::new(Shared {
            members,
            sessions: Sessions::default(),
            patience,
            progress: Progress::default(),
            reached: AtomicBool::new(false),
        }))
    }

    /// Says where a session that another client made is: pass the two fields of its
    /// `CreateSessionResponse`. Without this, each replica is asked in turn, which cannot be done
    /// through a TCP balancer.
    pub fn locate_session(&self, session_id: &str, executor_address: &str) {
        let owner = self.0.members.link_to(executor_address);
        self.0
            .sessions
            .remember(session_id, owner.into_iter().collect());
    }
}

/// One channel, with no retries.
impl From<Channel> for Replicas {
    fn from(channel: Channel) -> Self {
        Self::of(Members::fixed(channel), Duration::ZERO)
    }
}

impl std::fmt::Debug for Replicas {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Replicas").finish_non_exhaustive()
    }
}

impl tower::Service<Request<Body>> for Replicas {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let shared = self.0.clone();
        Box::pin(async move { Ok(shared.call(request).await) })
    }
}

struct Call {
    head: Parts,
    tape: Tape,
    session: Option<String>,
    deadline: Option<Instant>,
    progress: Progress,
}

impl Shared {
    async fn call(&self, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let tape = Tape::new(body);
        let session = sessions::named_by(head.uri.path(), &tape).await;
        let deadline = deadline::read(&head.headers);
        let call = Call {
            progress: self.progress.of(head.uri.path()),
            head,
            tape,
            session,
            deadline,
        };
        let (mut pause, mut first_miss) = (FIRST_PAUSE, None);
        loop {
            let sent = Instant::now();
            let Some(tried) = deadline::bound(deadline, self.try_each(&call)).await else {
                return Status::deadline_exceeded("no replica answered in time").into_http();
            };
            let miss = match tried {
                Ok(response) => return response,
                Err(miss) => miss,
            };
            let may_pass = match miss.kind {
                MissKind::Unreachable => self.reached.load(Ordering::Relaxed),
                MissKind::NoSuchSession => false,
                MissKind::Busy => true,
            };
            // Time in the service's queue, before the first refusal, is not taken from patience.
            let first_miss = *first_miss.get_or_insert_with(Instant::now);
            let left = self.time_left(&call, &miss, sent, first_miss);
            // Jitter keeps clients that were refused together from coming back together.
            let wait = pause.max(call.progress.shortest_pause());
            let wait = wait.mul_f64(0.5 + fastrand::f64()).min(left / 2);
            let wait = wait.max(miss.retry_after).max(FIRST_PAUSE / 2);
            if !(may_pass && wait < left && call.tape.is_whole()) {
                return miss.status.into_http();
            }
            let _pausing = call.progress.enter(Stage::Pausing);
            tokio::time::sleep(wait).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// How much longer `call` may be tried, by its patience and by its deadline.
    fn time_left(&self, call: &Call, miss: &Miss, sent: Instant, first_miss: Instant) -> Duration {
        let reason = crate::reason(&miss.status).unwrap_or_default();
        let progress = call.progress.refused(&reason, sent);
        let since = progress.map_or(first_miss, |at| at.max(first_miss));
        let patience = self.patience.saturating_sub(since.elapsed());
        let until = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        call.deadline.map_or(patience, until).min(patience)
    }

    /// Tries each replica once. If none takes the call, gives the miss that says the most.
    async fn try_each(&self, call: &Call) -> Result<Response<Body>, Miss> {
        let owners = call.session.as_deref().map(|id| self.sessions.owners(id));
        let mut telling: Option<Miss> = None;
        let mut members = self.members.by_preference().await?.into_iter();
        let mut owners = owners.unwrap_or_default().into_iter();
        while let Some(link) = owners
            .next()
            .or_else(|| members.next().map(|member| member.link()))
        {
            let Some(request) = call.request() else { break };
            let sent = Instant::now();
            match attempt::send(&link, request, &call.progress).await {
                Attempt::Answered {
                    response,
                    first_message,
                } => {
                    self.reached.store(true, Ordering::Relaxed);
                    call.tape.stop_recording();
                    self.follow_sessions(call, &link, first_message.as_deref());
                    return Ok(response);
                }
                Attempt::Missed(miss) => {
                    if miss.kind != MissKind::Unreachable {
                        self.reached.store(true, Ordering::Relaxed);
                    }
                    if miss.kind != MissKind::NoSuchSession {
                        link.avoid(sent.elapsed());
                    }
                    if telling
                        .as_ref()
                        .is_none_or(|earlier| earlier.kind < miss.kind)
                    {
                        telling = Some(miss);
                    }
                }
            }
        }
        Err(telling.unwrap_or_else(|| Miss::unreachable("the service", "it has no replica")))
    }

    fn follow_sessions(&self, call: &Call, link: &Link, first_message: Option<&[u8]>) {
        let method = call.head.uri.path();
        match (&call.session, first_message) {
            (Some(id), _) if method == sessions::DELETE => self.sessions.forget(id),
            (Some(id), Some(_)) => self.sessions.found_at(id, link),
            (None, Some(message)) if method == sessions::CREATE => {
                if let Some(created) = sessions::created(message) {
                    // The connection that made the session leads to it for as long as it stays
                    // open, even through a balancer from behind which the owner cannot be dialled.
                    let owner = self.members.link_to(&created.executor_address);
                    let links = [link.detached()].into_iter().chain(owner).collect();
                    self.sessions.remember(&created.session_id, links);
                }
            }
            _ => {}
        }
    }
}

impl Call {
    /// The request from its first byte, unless too much of it has already gone out.
    fn request(&self) -> Option<Request<Body>> {
        let mut request = Request::from_parts(self.head.clone(), self.tape.play()?);
        if let Some(deadline) = self.deadline {
            deadline::write(request.headers_mut(), deadline);
        }
        Some(request)
    }
}

/// No state here is left half-changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
