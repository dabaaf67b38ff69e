//! A request body that can be sent again.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body as _, Frame};
use tonic::{Status, body::Body};

use super::lock;

/// A stream that has sent more than this cannot be retried. A single message always can.
const MAX_RECORDED_BYTES: usize = 32 << 20;

pub(super) struct Tape(Arc<Mutex<State>>);

struct State {
    source: Body,
    ended: bool,
    /// Everything taken from `source`, or `None` once some of it has been let go.
    recorded: Option<Vec<Bytes>>,
    recorded_bytes: usize,
    recording: bool,
    /// Only the latest playback may read, or an abandoned attempt would steal messages.
    playbacks: u64,
}

struct Playback {
    state: Arc<Mutex<State>>,
    number: u64,
    position: usize,
}

impl Tape {
    pub(super) fn new(source: Body) -> Self {
        Self(Arc::new(Mutex::new(State {
            source,
            ended: false,
            recorded: Some(Vec::new()),
            recorded_bytes: 0,
            recording: true,
            playbacks: 0,
        })))
    }

    /// The body from its start, if it is still whole.
    pub(super) fn play(&self) -> Option<Body> {
        let mut state = lock(&self.0);
        state.recorded.as_ref()?;
        state.playbacks += 1;
        Some(Body::new(Playback {
            state: self.0.clone(),
            number: state.playbacks,
            position: 0,
        }))
    }

    /// The first frame, which holds at least one whole message: tonic never splits one.
    pub(super) async fn first_frame(&self) -> Option<Bytes> {
        let mut body = self.play()?;
        let frame = std::future::poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await;
        frame?.ok()?.into_data().ok()
    }

    pub(super) fn is_whole(&self) -> bool {
        lock(&self.0).recorded.is_some()
    }

    pub(super) fn stop_recording(&self) {
        lock(&self.0).recording = false;
    }
}

impl http_body::Body for Playback {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let state = &mut *lock(&this.state);
        if this.number != state.playbacks {
            // Not a clean end, which would pass a part of the request off as all of it.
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
