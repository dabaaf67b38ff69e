//! A transport that spreads calls over replicas, and retries only what never started.

mod attempt;
mod deadline;
mod members;
mod progress;
mod rejection;
mod replay;
mod sessions;

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{
        Arc,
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
    attempt::Attempt,
    members::{Link, Members},
    progress::{Progress, Stage},
    rejection::{Rejection, RejectionKind},
    replay::ReplayableBody,
    sessions::Sessions,
};
use crate::dial::Dialer;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Every replica of one service, as a transport for its generated stub. Clones share connections.
///
/// - Names are resolved to all their addresses, again every few seconds.
/// - A call goes to the replica that has the fewest of this client's calls.
/// - A call in a session goes to the executor that holds the session.
/// - A call is retried only if it provably never started: no connection was made, or the server
///   said so in its refusal. Every other failure is returned as it is, so nothing runs twice.
/// - If a connection's certificate has expired, a new connection is made with the renewed files.
/// - If the service is full, a call is retried for as long as this client's other calls are being
///   served, and then until the [retry timeout](crate::Target::patience) ends.
#[derive(Clone)]
pub struct Replicas(Arc<Shared>);

struct Shared {
    members: Members,
    sessions: Sessions,
    retry_timeout: Duration,
    progress: Progress,
    /// Until a server has answered, a failure to connect is more likely a wrong address or
    /// certificate than a restart, and is reported at once.
    reached: AtomicBool,
}

impl Replicas {
    pub(crate) fn new(dialers: Vec<Dialer>, retry_timeout: Duration) -> Self {
        Self::of(Members::new(dialers), retry_timeout)
    }

    fn of(members: Members, retry_timeout: Duration) -> Self {
        Self(Arc::new(Shared {
            members,
            sessions: Sessions::default(),
            retry_timeout,
            progress: Progress::default(),
            reached: AtomicBool::new(false),
        }))
    }

    /// Tells this client which executor holds a session that another client created. Pass the two
    /// fields of its `CreateSessionResponse`. Without this, the client asks each replica in turn,
    /// which does not work through a TCP balancer.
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
    body: ReplayableBody,
    session: Option<String>,
    deadline: Option<Instant>,
    progress: Progress,
}

impl Shared {
    async fn call(&self, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let body = ReplayableBody::new(body);
        let session = sessions::named_by(head.uri.path(), &body).await;
        let deadline = deadline::read(&head.headers);
        let call = Call {
            progress: self.progress.of(head.uri.path()),
            head,
            body,
            session,
            deadline,
        };
        let (mut pause, mut first_rejection) = (FIRST_PAUSE, None);
        loop {
            let sent = Instant::now();
            let Some(tried) = deadline::bound(deadline, self.try_each(&call)).await else {
                return Status::deadline_exceeded("no replica answered in time").into_http();
            };
            let rejection = match tried {
                Ok(response) => return response,
                Err(rejection) => rejection,
            };
            let is_temporary = match rejection.kind {
                RejectionKind::Unreachable => self.reached.load(Ordering::Relaxed),
                RejectionKind::NoSuchSession => false,
                RejectionKind::Busy => true,
            };
            // The retry timeout starts at the first refusal, so time in the service's queue before
            // that does not count.
            let first_rejection = *first_rejection.get_or_insert_with(Instant::now);
            let left = self.time_left(&call, &rejection, sent, first_rejection);
            // Jitter keeps clients that were refused together from coming back together.
            let wait = pause.max(call.progress.shortest_pause());
            let wait = wait.mul_f64(0.5 + fastrand::f64()).min(left / 2);
            let wait = wait.max(rejection.retry_after).max(FIRST_PAUSE / 2);
            if !(is_temporary && wait < left && call.body.can_replay()) {
                return rejection.status.into_http();
            }
            let _pausing = call.progress.enter(Stage::Pausing);
            tokio::time::sleep(wait).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// How much longer `call` may be retried, given the retry timeout and its deadline.
    fn time_left(
        &self,
        call: &Call,
        rejection: &Rejection,
        sent: Instant,
        first_rejection: Instant,
    ) -> Duration {
        let reason = crate::reason(&rejection.status).unwrap_or_default();
        let progress = call.progress.refused(&reason, sent);
        let since = progress.map_or(first_rejection, |at| at.max(first_rejection));
        let retry_timeout = self.retry_timeout.saturating_sub(since.elapsed());
        let until = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        call.deadline
            .map_or(retry_timeout, until)
            .min(retry_timeout)
    }

    /// Tries each replica once. If none accepts the call, returns the most informative rejection.
    async fn try_each(&self, call: &Call) -> Result<Response<Body>, Rejection> {
        let owners = call.session.as_deref().map(|id| self.sessions.owners(id));
        let mut most_informative: Option<Rejection> = None;
        let mut members = self.members.by_preference().await?.into_iter();
        let mut owners = owners.unwrap_or_default().into_iter();
        while let Some(link) = owners
            .next()
            .or_else(|| members.next().map(|member| member.link()))
        {
            let Some(request) = call.request() else { break };
            let sent = Instant::now();
            let (link, attempt) = call.send(link, request).await;
            match attempt {
                Attempt::Answered {
                    response,
                    first_message,
                } => {
                    self.reached.store(true, Ordering::Relaxed);
                    call.body.stop_recording();
                    self.follow_sessions(call, &link, first_message.as_deref());
                    return Ok(response);
                }
                Attempt::Rejected(rejection) => {
                    if rejection.kind != RejectionKind::Unreachable {
                        self.reached.store(true, Ordering::Relaxed);
                    }
                    if rejection.kind != RejectionKind::NoSuchSession {
                        link.avoid(sent.elapsed());
                    }
                    if most_informative
                        .as_ref()
                        .is_none_or(|earlier| earlier.kind < rejection.kind)
                    {
                        most_informative = Some(rejection);
                    }
                }
            }
        }
        Err(most_informative
            .unwrap_or_else(|| Rejection::unreachable("the service", "it has no replica")))
    }

    fn follow_sessions(&self, call: &Call, link: &Link, first_message: Option<&[u8]>) {
        let method = call.head.uri.path();
        match (&call.session, first_message) {
            (Some(id), _) if method == sessions::DELETE => self.sessions.forget(id),
            (Some(id), Some(_)) => self.sessions.found_at(id, link),
            (None, Some(message)) if method == sessions::CREATE => {
                if let Some(created) = sessions::created(message) {
                    // Keep the connection that created the session. While it stays open it reaches
                    // the right executor, even behind a balancer that hides the executor's own
                    // address.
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
    /// A connection has the certificate that it was opened with. If that is refused, the files may
    /// hold a renewed one, so a new connection is tried. Gives the connection that counts.
    async fn send(&self, link: Link, request: Request<Body>) -> (Link, Attempt) {
        let first = attempt::send(&link, request, &self.progress).await;
        if first.refuses_certificate()
            && let Some(new) = link.reopened()
            && let Some(request) = self.request()
        {
            match attempt::send(&new, request, &self.progress).await {
                Attempt::Rejected(rejection) if rejection.kind == RejectionKind::Unreachable => {}
                second => {
                    new.keep();
                    return (new, second);
                }
            }
        }
        (link, first)
    }

    /// The request from its first byte, unless too much of it has already gone out.
    fn request(&self) -> Option<Request<Body>> {
        let mut request = Request::from_parts(self.head.clone(), self.body.replay()?);
        if let Some(deadline) = self.deadline {
            deadline::write(request.headers_mut(), deadline);
        }
        Some(request)
    }
}
