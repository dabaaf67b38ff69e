//! Sends a call to one replica, and decides whether it provably never started.

use std::{
    error::Error,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use glovebox_common::text;
use http_body::{Body as _, Frame};
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response},
};
use tower::ServiceExt;

use super::{
    members::{Link, Load},
    progress::{InStage, Progress, Stage},
    rejection::Rejection,
    resource::executor_rpc,
};

pub(super) enum Attempt {
    /// The replica may have acted on the call, so its response goes to the caller, even if it is an
    /// error.
    Answered {
        response: Response<Body>,
        first_message: Option<Bytes>,
    },
    Rejected(Rejection),
}

impl Attempt {
    /// The server checks the certificate before anything else, so such a call has not started.
    pub(super) fn refuses_certificate(&self) -> bool {
        let Self::Answered { response, .. } = self else {
            return false;
        };
        let status = Status::from_header_map(response.headers());
        status.and_then(|status| crate::reason(&status)).as_deref() == Some("CERTIFICATE_REFUSED")
    }
}

pub(super) async fn send(link: &Link, request: Request<Body>, progress: &Progress) -> Attempt {
    let _sent = progress.enter(Stage::Sent);
    // An executor may refuse after the headers, up to its first event. But the reviewer's first
    // message needs the whole request, and a process may be silent until it gets input. The caller
    // may send neither until this returns.
    let awaits_first = executor_rpc(request.uri().path()).is_some_and(|rpc| rpc != "AttachProcess");
    let response = match link.channel.clone().oneshot(request).await {
        Ok(response) => response,
        Err(error) if never_sent(&error) => {
            let cause = text::error_chain(&error).replace("transport error: ", "");
            return Attempt::Rejected(Rejection::unreachable(link.label(), cause));
        }
        Err(error) => {
            let response = Status::from_error(error.into()).into_http();
            return Attempt::Answered {
                response,
                first_message: None,
            };
        }
    };
    if let Some(rejection) = Rejection::read(response.headers()) {
        return Attempt::Rejected(rejection);
    }
    let (head, mut rest) = response.into_parts();
    let mut first = None;
    if awaits_first {
        first = Some(std::future::poll_fn(|context| Pin::new(&mut rest).poll_frame(context)).await);
    }
    let frame = first
        .as_ref()
        .and_then(|first| first.as_ref()?.as_ref().ok());
    if let Some(rejection) = frame
        .and_then(Frame::trailers_ref)
        .and_then(Rejection::read)
    {
        return Attempt::Rejected(rejection);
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
    /// Set only while the caller waits for a frame. A response that nobody reads may have ended
    /// long ago.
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
