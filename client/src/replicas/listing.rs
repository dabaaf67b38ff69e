//! Joins every replica's answer to `ListSessions` or `ListSnapshots` into one.

use std::convert::Infallible;

use bytes::Bytes;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{HeaderMap, HeaderValue, Response, header::CONTENT_TYPE},
};

use super::{
    framing::{self, PREFIX_BYTES, decode},
    rejection::reworded,
    resource::Resource,
};
use crate::pb;

#[derive(Clone, Copy)]
pub(super) enum Listing {
    Sessions,
    Snapshots,
}

pub(super) struct Entry {
    pub(super) resource: Resource,
    created: (i64, i32),
    /// As the replica sent it, so that fields which this client does not know are kept.
    message: Bytes,
}

impl Listing {
    pub(super) fn of(rpc: &str) -> Option<Self> {
        match rpc {
            "ListSessions" => Some(Self::Sessions),
            "ListSnapshots" => Some(Self::Snapshots),
            _ => None,
        }
    }

    /// Reads the whole of one replica's answer.
    pub(super) async fn read(self, response: Response<Body>) -> Result<Vec<Entry>, Status> {
        let (head, body) = response.into_parts();
        let body = body.collect().await?;
        match Status::from_header_map(body.trailers().unwrap_or(&head.headers)) {
            Some(status) if status.code() == Code::Ok => {}
            Some(status) => return Err(status),
            None => return Err(Status::unknown("the answer ended without a status")),
        }
        let (mut rest, mut entries) = (body.to_bytes(), Vec::new());
        while !rest.is_empty() {
            let length = framing::first_message(&rest).map(<[u8]>::len);
            let entry = length.and_then(|length| self.entry(rest.split_to(PREFIX_BYTES + length)));
            entries.push(entry.ok_or_else(|| Status::internal("the answer is malformed"))?);
        }
        Ok(entries)
    }

    fn entry(self, message: Bytes) -> Option<Entry> {
        let (resource, created) = match self {
            Self::Sessions => {
                let it = decode::<pb::ListSessionsResponse>(&message)?.session?;
                (Resource::Session(it.session_id), it.create_time)
            }
            Self::Snapshots => {
                let it = decode::<pb::ListSnapshotsResponse>(&message)?.snapshot?;
                (Resource::Snapshot(it.snapshot_id), it.create_time)
            }
        };
        Some(Entry {
            resource,
            created: created.map_or((0, 0), |time| (time.seconds, time.nanos)),
            message,
        })
    }
}

/// A response with `entries`, oldest first. It ends with an error if any replica has `failures`,
/// which are addresses with their statuses.
pub(super) fn respond(mut entries: Vec<Entry>, failures: &[(String, Status)]) -> Response<Body> {
    // Two addresses may lead to one executor.
    let mut seen = std::collections::HashSet::new();
    entries.retain(|entry| seen.insert(entry.resource.clone()));
    entries.sort_by_key(|entry| entry.created);
    let mut trailers = HeaderMap::new();
    if let Err(status) = outcome(failures).add_header(&mut trailers) {
        return status.into_http();
    }
    let frames = entries.into_iter().map(|entry| Frame::data(entry.message));
    let frames = frames.chain([Frame::trailers(trailers)]);
    let frames = tokio_stream::iter(frames.map(Ok::<_, Infallible>));
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    let grpc = HeaderValue::from_static("application/grpc");
    response.headers_mut().insert(CONTENT_TYPE, grpc);
    response
}

/// It has the code and the reason of the first failure, and the message of each.
fn outcome(failures: &[(String, Status)]) -> Status {
    let Some((_, first)) = failures.first() else {
        return Status::ok("");
    };
    let causes: Vec<_> = failures
        .iter()
        .map(|(address, status)| match status.message() {
            "" => format!("{address} did not answer ({:?})", status.code()),
            cause => format!("{address} did not answer ({cause})"),
        })
        .collect();
    let message = format!("the list is incomplete: {}", causes.join("; "));
    reworded(first, message)
}
