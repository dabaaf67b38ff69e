//! Wraps a call's request and response bodies, which stream for long after its handler returns.

use std::{
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body as HttpBody, Frame};
use parking_lot::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::{
    Status,
    body::Body,
    codegen::http::{HeaderMap, Request, Response},
};

use super::Call;
use crate::policy::Permit;

/// A gRPC message begins with a flag and a big-endian length.
pub(super) const PREFIX_BYTES: usize = 5;

/// A call whose final status is not known yet. Dropping it releases the call's quota permit.
pub(super) struct InProgress {
    call: Call,
    permit: Arc<Mutex<Permit>>,
    status: Option<Status>,
    _counted: Option<TaskTrackerToken>,
}

impl InProgress {
    pub fn new(call: Call, permit: Permit, counted: Option<TaskTrackerToken>) -> Self {
        Self {
            call,
            permit: Arc::new(Mutex::new(permit)),
            status: None,
            _counted: counted,
        }
    }

    /// Charges each message to the caller as soon as its length arrives.
    pub fn meter(&self, request: Request<Body>) -> Request<Body> {
        let mut meter = Meter {
            permit: Arc::downgrade(&self.permit),
            prefix: Vec::new(),
            left: 0,
        };
        check_data(request, move |data| meter.read(data))
    }

    pub fn follow(mut self, response: Response<Body>) -> Response<Body> {
        if self.ends_with(response.headers()) {
            return response;
        }
        response.map(|inner| {
            Body::new(Followed {
                inner,
                call: Some(self),
            })
        })
    }

    fn ends_with(&mut self, headers: &HeaderMap) -> bool {
        self.status = Status::from_header_map(headers);
        self.status.is_some()
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        let hung_up = || Status::cancelled("the client went away");
        self.call
            .ended_with(&self.status.take().unwrap_or_else(hung_up));
    }
}

struct Meter {
    permit: Weak<Mutex<Permit>>,
    /// The bytes received so far of the next message's prefix.
    prefix: Vec<u8>,
    /// How many bytes of the current message are still to come.
    left: usize,
}

impl Meter {
    fn read(&mut self, mut data: &[u8]) -> Result<(), Status> {
        while !data.is_empty() {
            let skipped = self.left.min(data.len());
            self.left -= skipped;
            let (prefix, rest) = data[skipped..]
                .split_at((PREFIX_BYTES - self.prefix.len()).min(data.len() - skipped));
            self.prefix.extend_from_slice(prefix);
            data = rest;
            if let [_flag, a, b, c, d] = self.prefix[..] {
                let length = u32::from_be_bytes([a, b, c, d]);
                self.prefix.clear();
                self.left = length as usize;
                if let Some(permit) = self.permit.upgrade() {
                    let mut permit = permit.lock();
                    permit.expect_message(length.into())?;
                }
            }
        }
        Ok(())
    }
}

/// Shows each piece of `request` to `check` before its handler can read it. An error ends the call.
pub(super) fn check_data(
    request: Request<Body>,
    check: impl FnMut(&[u8]) -> Result<(), Status> + Send + Unpin + 'static,
) -> Request<Body> {
    request.map(|inner| Body::new(Checked { inner, check }))
}

struct Checked<F> {
    inner: Body,
    check: F,
}

impl<F: FnMut(&[u8]) -> Result<(), Status> + Unpin> HttpBody for Checked<F> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(context)?);
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            (self.check)(data)?;
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }
}

struct Followed {
    inner: Body,
    call: Option<InProgress>,
}

impl HttpBody for Followed {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(context)?);
        // End the call before the trailers are sent, so that a client that has seen them can call
        // again at once.
        if let Some(trailers) = frame.as_ref().and_then(Frame::trailers_ref) {
            self.call.take_if(|call| call.ends_with(trailers));
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }
}
