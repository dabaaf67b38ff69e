//! A request body that can be sent again.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body as _, Frame};
use parking_lot::Mutex;
use tonic::{Status, body::Body};

/// A stream that has sent more than this cannot be retried. A single message always can.
const MAX_RECORDED_BYTES: usize = 32 << 20;

pub(super) struct ReplayableBody(Arc<Mutex<State>>);

struct State {
    source: Body,
    ended: bool,
    /// Every frame read from `source`, or `None` once a frame was not recorded.
    recorded: Option<Vec<Bytes>>,
    recorded_bytes: usize,
    recording: bool,
    /// How many replays have begun. Only the latest may read, or an abandoned attempt would steal
    /// messages.
    replays: u64,
}

struct Replay {
    state: Arc<Mutex<State>>,
    number: u64,
    position: usize,
}

impl ReplayableBody {
    pub(super) fn new(source: Body) -> Self {
        Self(Arc::new(Mutex::new(State {
            source,
            ended: false,
            recorded: Some(Vec::new()),
            recorded_bytes: 0,
            recording: true,
            replays: 0,
        })))
    }

    /// The body from its start, or `None` if part of it was not recorded.
    pub(super) fn replay(&self) -> Option<Body> {
        let mut state = self.0.lock();
        state.recorded.as_ref()?;
        state.replays += 1;
        Some(Body::new(Replay {
            state: self.0.clone(),
            number: state.replays,
            position: 0,
        }))
    }

    /// The first frame, which holds at least one whole message: tonic never splits one.
    pub(super) async fn first_frame(&self) -> Option<Bytes> {
        let mut body = self.replay()?;
        let frame = std::future::poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await;
        frame?.ok()?.into_data().ok()
    }

    pub(super) fn can_replay(&self) -> bool {
        self.0.lock().recorded.is_some()
    }

    pub(super) fn stop_recording(&self) {
        self.0.lock().recording = false;
    }
}

impl http_body::Body for Replay {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let state = &mut *this.state.lock();
        if this.number != state.replays {
            // An error, because a clean end would make part of the request look like all of it.
            return Poll::Ready(Some(Err(Status::cancelled(
                "the call moved to another replica",
            ))));
        }
        if let Some(data) = state
            .recorded
            .as_ref()
            .and_then(|all| all.get(this.position))
        {
            this.position += 1;
            return Poll::Ready(Some(Ok(Frame::data(data.clone()))));
        }
        if state.ended {
            return Poll::Ready(None);
        }
        let Some(frame) = ready!(Pin::new(&mut state.source).poll_frame(context)) else {
            state.ended = true;
            return Poll::Ready(None);
        };
        let data = frame.as_ref().ok().and_then(Frame::data_ref);
        match (data, &mut state.recorded) {
            (Some(data), Some(all))
                if state.recording && state.recorded_bytes <= MAX_RECORDED_BYTES =>
            {
                state.recorded_bytes += data.len();
                all.push(data.clone());
                this.position += 1;
            }
            _ => state.recorded = None,
        }
        Poll::Ready(Some(frame))
    }
}
