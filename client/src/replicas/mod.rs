//! A transport that spreads calls over replicas, and retries only what never started.

mod attempt;
mod deadline;
mod framing;
mod listing;
mod members;
mod progress;
mod rejection;
mod replay;
mod resource;
mod routes;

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

use bytes::Bytes;
use http_body_util::Full;
use tokio::{task::JoinSet, time::Instant};
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response, request::Parts},
    transport::Channel,
};

use self::{
    attempt::Attempt,
    listing::Listing,
    members::{Link, Member, Members},
    progress::{Progress, Stage},
    rejection::{Rejection, RejectionKind},
    replay::ReplayableBody,
    resource::Resource,
    routes::Routes,
};
use crate::dial::Dialer;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// These are made again after a connection drops. So while the session's executor is known and
/// cannot be reached, the other replicas' word that they lack the session is not the answer.
const WAIT_FOR_HOLDER: [&str; 2] = ["AttachProcess", "ForwardPort"];

/// Every replica of one service, as a transport for its generated stub. Clones share connections.
///
/// - Names are resolved to all their addresses, again every few seconds.
/// - A call goes to the replica that has the fewest of this client's calls.
/// - A call in a session goes to the executor that holds the session. A call that starts a
///   session from a snapshot, or deletes one, goes to the executor that holds the snapshot.
/// - `ListSessions` and `ListSnapshots` go to every replica, and their answers are joined. If a
///   replica does not answer, the stream has the others' entries and then ends with an error. A TCP
///   balancer counts as one replica, so a list through it has only one executor's entries.
/// - A call is retried only if it provably never started: no connection was made, or the server
///   said so in its refusal. Every other failure is returned as it is, so nothing runs twice.
/// - If a connection's certificate has expired, a new connection is made with the renewed files.
/// - If the service is full, a call is retried for as long as this client's other calls are being
///   served, and then until the [retry timeout](crate::Target::patience) ends.
#[derive(Clone)]
pub struct Replicas(Arc<Shared>);

struct Shared {
    members: Members,
    routes: Routes,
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
            routes: Routes::default(),
            retry_timeout,
            progress: Progress::default(),
            reached: AtomicBool::new(false),
        }))
    }

    /// Tells this client which executor holds a session that another client created. Pass the two
    /// fields of its `CreateSessionResponse`. Without this, the client asks each replica in turn,
    /// which does not work through a TCP balancer.
    pub fn locate_session(&self, session_id: &str, executor_address: &str) {
        self.locate(&Resource::Session(session_id.into()), executor_address);
    }

    /// As [`Self::locate_session`], with the two fields of a [`Snapshot`](crate::pb::Snapshot).
    pub fn locate_snapshot(&self, snapshot_id: &str, executor_address: &str) {
        self.locate(&Resource::Snapshot(snapshot_id.into()), executor_address);
    }

    fn locate(&self, resource: &Resource, executor_address: &str) {
        let owner = self.0.members.link_to(executor_address);
        let links = owner.into_iter().collect();
        self.0.routes.remember(resource, links);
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
    destination: Destination,
    deadline: Option<Instant>,
    progress: Progress,
}

enum Destination {
    Any,
    HolderOf(Resource),
    Only(Arc<Member>),
}

impl Shared {
    async fn call(self: Arc<Self>, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let mut call = self.prepare(head, body);
        if let Some(listing) = Listing::of(call.rpc()) {
            return self.list(listing, call).await;
        }
        if let Some(resource) = resource::needed_by(call.rpc(), &call.body).await {
            call.destination = Destination::HolderOf(resource);
        }
        self.retry(call).await
    }

    fn prepare(&self, head: Parts, body: Body) -> Call {
        Call {
            progress: self.progress.of(head.uri.path()),
            deadline: deadline::read(&head.headers),
            head,
            body: ReplayableBody::new(body),
            destination: Destination::Any,
        }
    }

    /// Sends `call` to every replica at once, and joins their answers.
    async fn list(self: Arc<Self>, listing: Listing, call: Call) -> Response<Body> {
        let members = match deadline::bound(call.deadline, self.members.by_preference()).await {
            Some(Ok(members)) => members,
            Some(Err(rejection)) => return rejection.status.into_http(),
            None => return too_late(),
        };
        let mut failures = self.members.unknown().await;
        if members.len() == 1 && failures.is_empty() {
            return self.retry(call).await;
        }
        let message = call.body.first_frame().await.unwrap_or_default();
        let mut answers = JoinSet::new();
        for member in members {
            let copy = Call {
                destination: Destination::Only(member.clone()),
                deadline: call.deadline,
                ..self.prepare(call.head.clone(), Body::new(Full::new(message.clone())))
            };
            let shared = self.clone();
            answers.spawn(async move { (member, listing.read(shared.retry(copy).await).await) });
        }
        let mut entries = Vec::new();
        for (member, answer) in answers.join_all().await {
            match answer {
                Ok(listed) => {
                    let link = member.link();
                    for entry in &listed {
                        self.routes.found_at(&entry.resource, &link);
                    }
                    entries.extend(listed);
                }
                Err(status) => failures.push((member.address().to_owned(), status)),
            }
        }
        listing::respond(entries, &failures)
    }

    /// Sends `call` until a replica answers, or a refusal is final.
    async fn retry(&self, call: Call) -> Response<Body> {
        let (mut pause, mut first_rejection) = (FIRST_PAUSE, None);
        loop {
            let sent = Instant::now();
            let Some(tried) = deadline::bound(call.deadline, self.try_each(&call)).await else {
                return too_late();
            };
            let rejection = match tried {
                Ok(response) => return response,
                Err(rejection) => rejection,
            };
            let is_temporary = match rejection.kind {
                RejectionKind::Unreachable => self.reached.load(Ordering::Relaxed),
                RejectionKind::NotHeld | RejectionKind::TooOld => false,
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
        let (owners, members) = match &call.destination {
            Destination::Any => (Vec::new(), self.members.by_preference().await?),
            Destination::HolderOf(resource) => (
                self.routes.owners(resource),
                self.members.by_preference().await?,
            ),
            Destination::Only(member) => (Vec::new(), vec![member.clone()]),
        };
        let (known, mut rejections) = (owners.len(), Vec::new());
        for link in owners.into_iter().chain(members.iter().map(Member::link)) {
            let Some(request) = call.request() else { break };
            let sent = Instant::now();
            let (link, attempt) = call.send(link, request).await;
            let rejection = match attempt {
                Attempt::Rejected(rejection) => rejection,
                // While replicas are being upgraded, a newer one may be the holder.
                Attempt::Answered { response, .. }
                    if call.resource().is_some()
                        && let Some(rejection) = Rejection::too_old(response.headers()) =>
                {
                    rejection
                }
                Attempt::Answered {
                    response,
                    first_message,
                } => {
                    self.reached.store(true, Ordering::Relaxed);
                    call.body.stop_recording();
                    self.learn_routes(call, &link, &response, first_message);
                    return Ok(response);
                }
            };
            if rejection.kind != RejectionKind::Unreachable {
                self.reached.store(true, Ordering::Relaxed);
            }
            if let RejectionKind::Unreachable | RejectionKind::Busy = rejection.kind {
                link.avoid(sent.elapsed());
            }
            rejections.push(rejection);
        }
        let is_unreachable = |rejection: &Rejection| rejection.kind == RejectionKind::Unreachable;
        if WAIT_FOR_HOLDER.contains(&call.rpc())
            && known > 0
            && rejections.iter().take(known).all(is_unreachable)
        {
            rejections.truncate(known);
        }
        Err(Rejection::most_informative(rejections))
    }

    fn learn_routes(
        &self,
        call: &Call,
        link: &Link,
        response: &Response<Body>,
        first_message: Option<Bytes>,
    ) {
        if let Some(resource) = call.resource() {
            if let "DeleteSession" | "DeleteSnapshot" = call.rpc() {
                self.routes.forget(resource);
            } else if Status::from_header_map(response.headers()).is_none() {
                self.routes.found_at(resource, link);
            }
        }
        let made = first_message.and_then(|frame| resource::made_by(call.rpc(), &frame));
        if let Some((resource, address)) = made {
            // Keep the connection that made it. While that stays open it reaches the right
            // executor, even behind a balancer that hides the executor's own address.
            let owner = self.members.link_to(&address);
            let links = [link.detached()].into_iter().chain(owner).collect();
            self.routes.remember(&resource, links);
        }
    }
}

fn too_late() -> Response<Body> {
    Status::deadline_exceeded("no replica answered in time").into_http()
}

impl Call {
    /// Empty unless the call is to an executor.
    fn rpc(&self) -> &str {
        resource::executor_rpc(self.head.uri.path()).unwrap_or_default()
    }

    fn resource(&self) -> Option<&Resource> {
        match &self.destination {
            Destination::HolderOf(resource) => Some(resource),
            Destination::Any | Destination::Only(_) => None,
        }
    }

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
