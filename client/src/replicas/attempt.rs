//! Sends a call to one replica, and decides whether it provably never started.

use std::{
    error::Error,
    fmt::Display,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use glovebox_common::{status, text};
use http_body::{Body as _, Frame};
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{HeaderMap, Request, Response},
};
use tonic_types::StatusExt;
use tower::ServiceExt;

use super::{
    members::{Link, Load},
    progress::{InStage, Progress, Stage},
    sessions,
};

pub(super) enum Attempt {
    /// The outcome, good or bad, belongs to the caller.
    Answered {
        response: Response<Body>,
        first_message: Option<Bytes>,
    },
    Missed(Miss),
}

/// A call that never started, and that another replica or a later try may take.
pub(super) struct Miss {
    pub(super) kind: MissKind,
    pub(super) status: Status,
    pub(super) retry_after: Duration,
}

/// In the order of how much each tells the caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MissKind {
    Unreachable,
    NoSuchSession,
    Busy,
}

pub(super) async fn send(link: &Link, request: Request<Body>, progress: &Progress) -> Attempt {
    let _sent = progress.enter(Stage::Sent);
    let to_executor = request.uri().path().starts_with(sessions::EXECUTOR);
    let response = match link.channel.clone().oneshot(request).await {
        Ok(response) => response,
        Err(error) if never_sent(&error) => {
            let cause = text::error_chain(&error).replace("transport error: ", "");
            return Attempt::Missed(Miss::unreachable(link.label(), cause));
        }
        Err(error) => {
            let response = Status::from_error(error.into()).into_http();
            return Attempt::Answered {
                response,
                first_message: None,
            };
        }
    };
    if let Some(miss) = Miss::read(response.headers()) {
        return Attempt::Missed(miss);
    }
    let (head, mut rest) = response.into_parts();
    // An executor may refuse after the headers, up to its first event. The reviewer's first message
    // needs the whole request, which the caller may not send until this returns.
    let mut first = None;
    if to_executor {
        first = Some(std::future::poll_fn(|context| Pin::new(&mut rest).poll_frame(context)).await);
    }
    let frame = first
        .as_ref()
        .and_then(|first| first.as_ref()?.as_ref().ok());
    if let Some(miss) = frame.and_then(Frame::trailers_ref).and_then(Miss::read) {
        return Attempt::Missed(miss);
    }
    let first_message = frame.and_then(Frame::data_ref).cloned();
    let body = Body::new(Answer {
        first,
        rest,
        progress: progress.clone(),
        awaited: None,
        _load: link.load.clone(),
    });
    Attempt::Answered {
        response: Response::from_parts(head, body),
        first_message,
    }
}

impl Miss {
    pub(super) fn unreachable(address: &str, cause: impl Display) -> Self {
        let message = format!("cannot connect to {address}: {cause}");
        Self {
            kind: MissKind::Unreachable,
            status: status::with_reason(
                Code::Unavailable,
                "UNREACHABLE",
                &message,
                Default::default(),
            ),
            retry_after: Duration::ZERO,
        }
    }

    fn read(trailers: &HeaderMap) -> Option<Self> {
        let status = Status::from_header_map(trailers).filter(status::never_started)?;
        let delay = status.get_details_retry_info().map(|info| info.retry_delay);
        let kind = match status.code() {
            Code::NotFound => MissKind::NoSuchSession,
            Code::Unavailable => MissKind::Busy,
            Code::ResourceExhausted if delay.is_some() => MissKind::Busy,
            _ => return None,
        };
        Some(Self {
            kind,
            status,
            retry_after: delay.flatten().unwrap_or_default(),
        })
    }
}

/// Whether no server can have acted on the request. A connection that merely broke proves nothing.
fn never_sent(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source()).any(|error| {
        // h2 reports a peer's graceful GOAWAY only on streams above the last one that the peer will handle
        // (RFC 9113, section 8.7).
        let unprocessed = |error: &h2::Error| {
            let expected = if error.is_go_away() {
                h2::Reason::NO_ERROR
            } else {
                h2::Reason::REFUSED_STREAM
            };
            error.is_remote() && error.reason() == Some(expected)
        };
        error.is::<tonic::ConnectError>()
            || error.downcast_ref().is_some_and(hyper::Error::is_canceled)
            || error.downcast_ref().is_some_and(unprocessed)
    })
}

type Polled = Option<Result<Frame<Bytes>, Status>>;

/// A response body whose first frame may have been read already.
struct Answer {
    first: Option<Polled>,
    rest: Body,
    progress: Progress,
    /// Only while the caller waits: an answer that nobody reads may have ended long ago.
    awaited: Option<InStage>,
    _load: Option<Arc<Load>>,
}

impl http_body::Body for Answer {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Polled> {
        let polled = match self.first.take() {
            Some(first) => Poll::Ready(first),
            None => Pin::new(&mut self.rest).poll_frame(context),
        };
        if matches!(&polled, Poll::Ready(Some(Ok(frame))) if frame.is_data()) {
            self.progress.served();
        }
        self.awaited = (polled.is_pending()).then(|| self.progress.enter(Stage::Running));
        polled
    }
}
