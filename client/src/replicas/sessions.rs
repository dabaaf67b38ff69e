//! Which calls belong to a session, and where each known session is.

use std::collections::HashMap;

use parking_lot::Mutex;
use prost::Message;

use super::{members::Link, replay::ReplayableBody};
use crate::pb;

pub(super) const EXECUTOR: &str = "/glovebox.v1.ExecutorService/";
pub(super) const CREATE: &str = "/glovebox.v1.ExecutorService/CreateSession";
pub(super) const DELETE: &str = "/glovebox.v1.ExecutorService/DeleteSession";
/// Past this many, the least recently used session is forgotten. A call in it then asks each
/// replica.
const MAX_REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Route>>);

struct Route {
    links: Vec<Link>,
    used: std::time::Instant,
}

impl Sessions {
    /// The connections that may reach the session's executor, best first.
    pub(super) fn owners(&self, id: &str) -> Vec<Link> {
        let mut routes = self.0.lock();
        let Some(route) = routes.get_mut(id) else {
            return Vec::new();
        };
        route.used = std::time::Instant::now();
        route.links.iter().map(Link::loaded).collect()
    }

    pub(super) fn remember(&self, id: &str, links: Vec<Link>) {
        let mut routes = self.0.lock();
        if routes.len() >= MAX_REMEMBERED
            && let Some(oldest) = routes.values().map(|route| route.used).min()
        {
            routes.retain(|_, route| route.used != oldest);
        }
        routes.insert(
            id.to_owned(),
            Route {
                links,
                used: std::time::Instant::now(),
            },
        );
    }

    /// Notes that `link` led to the session, so that it is tried first from now on.
    pub(super) fn found_at(&self, id: &str, link: &Link) {
        let known = self
            .0
            .lock()
            .remove(id)
            .map(|route| route.links)
            .unwrap_or_default();
        let others = known.into_iter().filter(|other| !other.same_member(link));
        self.remember(id, [link.detached()].into_iter().chain(others).collect());
    }

    pub(super) fn forget(&self, id: &str) {
        self.0.lock().remove(id);
    }
}

/// The session that a call's first message names.
pub(super) async fn named_by(method: &str, request: &ReplayableBody) -> Option<String> {
    let read: fn(bytes::Bytes) -> Option<String> = match method.strip_prefix(EXECUTOR)? {
        "Execute" => |message| of_run(pb::ExecuteRequest::decode(message).ok()?),
        "Interact" => |message| match pb::InteractRequest::decode(message).ok()?.action? {
            pb::interact_request::Action::Start(start) => of_run(start.request?),
            _ => None,
        },
        "WriteFiles" => |message| Some(pb::WriteFilesRequest::decode(message).ok()?.session_id),
        "ReadFiles" => |message| Some(pb::ReadFilesRequest::decode(message).ok()?.session_id),
        "DeleteSession" => {
            |message| Some(pb::DeleteSessionRequest::decode(message).ok()?.session_id)
        }
        _ => return None,
    };
    let frame = request.first_frame().await?;
    read(frame.slice_ref(first_message(&frame)?))
}

/// The answer to `CreateSession`, from the response's first frame.
pub(super) fn created(frame: &[u8]) -> Option<pb::CreateSessionResponse> {
    pb::CreateSessionResponse::decode(first_message(frame)?).ok()
}

fn of_run(request: pb::ExecuteRequest) -> Option<String> {
    match request.placement? {
        pb::execute_request::Placement::SessionId(id) => Some(id),
        pb::execute_request::Placement::ReuseKey(_) => None,
    }
}

/// gRPC puts a compression flag and a length before each message.
fn first_message(frame: &[u8]) -> Option<&[u8]> {
    let ([0, length @ ..], rest) = frame.split_first_chunk::<5>()? else {
        return None;
    };
    rest.get(..usize::try_from(u32::from_be_bytes(*length)).ok()?)
}
