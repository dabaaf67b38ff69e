//! What must hold for any bytes that come out of a sandbox. libFuzzer calls this, and so does a
//! seeded test.

use glovebox_supervisor::frame::{self, FrameError, MAX_EVENT_BYTES};
use glovebox_supervisor::message::Event;

type Reading = (Vec<(Event, Vec<u8>)>, Option<FrameError>);

/// The first byte says how many of the others arrive at a time.
pub fn check(data: &[u8]) {
    let Some((step, stream)) = data.split_first() else {
        return;
    };
    let whole = read(stream, usize::MAX);
    let in_pieces = read(stream, usize::from(*step) + 1);
    assert_eq!(whole, in_pieces, "how it arrives changes nothing");

    let mut written = Vec::new();
    for (event, data) in &whole.0 {
        frame::encode(&mut written, event, data);
    }
    assert_eq!(read(&written, usize::MAX), (whole.0, None));
}

/// Reads as the executor does, up to the first error.
fn read(stream: &[u8], step: usize) -> Reading {
    let (mut frames, mut buffer) = (Vec::new(), Vec::new());
    for piece in stream.chunks(step) {
        buffer.extend_from_slice(piece);
        loop {
            match frame::decode(&buffer, MAX_EVENT_BYTES) {
                Ok(Some(frame)) => {
                    frames.push((frame.message, buffer[frame.data.clone()].to_vec()));
                    buffer.drain(..frame.data.end);
                }
                Ok(None) => break,
                Err(error) => return (frames, Some(error)),
            }
        }
        assert!(buffer.len() < MAX_EVENT_BYTES + 4, "what waits is bounded");
    }
    (frames, None)
}
