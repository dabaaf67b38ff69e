//! Keeps the bodies of requests and responses within limits on their size and time.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::StatusCode,
    response::Response,
};
use futures_util::future::poll_fn;
use glovebox_common::units::{ByteSize, TimeSpan};
use tokio::time::timeout;

use crate::access::RequestMemory;

const READ_TIMEOUT: TimeSpan = TimeSpan::seconds(60);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

type Refusal = (StatusCode, String);

/// The most that `body` can turn out to be.
pub fn most_bytes(body: &Body, limit: ByteSize) -> Result<u64, Refusal> {
    match body.size_hint().upper() {
        Some(size) if size > limit.0 => Err(too_large(limit)),
        size => Ok(size.unwrap_or(limit.0)),
    }
}

pub async fn read(body: &mut Body, limit: ByteSize) -> Result<Bytes, Refusal> {
    let whole = async {
        let mut bytes = Vec::new();
        while let Some(part) = next(body).await {
            let part = part.map_err(|cause| {
                (
                    StatusCode::BAD_REQUEST,
                    format!("cannot read the body: {cause}"),
                )
            })?;
            if bytes.len() + part.len() > limit.as_usize() {
                return Err(too_large(limit));
            }
            bytes.extend_from_slice(&part);
        }
        Ok(bytes.into())
    };
    let late = || {
        (
            StatusCode::REQUEST_TIMEOUT,
            format!("the body did not arrive within {READ_TIMEOUT}"),
        )
    };
    timeout(READ_TIMEOUT.0, whole).await.map_err(|_| late())?
}

/// Many clients read no answer until they have sent everything, and would see only a broken pipe.
pub async fn discard(body: &mut Body, limit: ByteSize) {
    let mut left = limit.as_usize().saturating_mul(8);
    let rest = async {
        while left > 0
            && let Some(Ok(part)) = next(body).await
        {
            left = left.saturating_sub(part.len());
        }
    };
    let _ = timeout(DISCARD_TIMEOUT, rest).await;
}

/// Counts `response` against `memory` until the client has taken it.
pub async fn counted(response: Response, memory: Arc<RequestMemory>) -> Result<Response, String> {
    let (head, body) = response.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await;
    let bytes = bytes.map_err(|cause| cause.to_string())?;
    memory.grow_to(bytes.len())?;
    let body = Bytes::from_owner(Counted {
        bytes,
        _memory: memory,
    });
    Ok(Response::from_parts(head, body.into()))
}

struct Counted {
    bytes: Bytes,
    _memory: Arc<RequestMemory>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn next(body: &mut Body) -> Option<Result<Bytes, axum::Error>> {
    let frame = poll_fn(|context| std::pin::Pin::new(&mut *body).poll_frame(context)).await?;
    Some(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn too_large(limit: ByteSize) -> Refusal {
    (
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than the limit of {limit}"),
    )
}
