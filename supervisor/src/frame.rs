//! Frames: a little-endian `u32` length, a message in postcard, and then raw bytes to the end.

use serde::{Serialize, de::DeserializeOwned};

/// The most raw bytes that either end puts in one frame.
pub const MAX_DATA_BYTES: usize = 64 << 10;
/// The largest frame from the supervisor.
pub const MAX_EVENT_BYTES: usize = MAX_DATA_BYTES + (8 << 10);
/// The largest frame from the executor. It has room for a command line that names every file.
pub const MAX_COMMAND_BYTES: usize = 4 << 20;
const LENGTH_BYTES: usize = 4;

/// Why bytes are not a frame. The stream cannot be used afterwards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameError {
    TooLarge,
    Malformed,
}

impl std::fmt::Display for FrameError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::TooLarge => "a frame is larger than the protocol allows",
            Self::Malformed => "a frame is malformed",
        })
    }
}

impl std::error::Error for FrameError {}

/// A frame at the start of a buffer.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame<M> {
    pub message: M,
    /// Where its raw bytes lie in the buffer. The frame ends where they do.
    pub data: std::ops::Range<usize>,
}

/// Appends one frame to `buffer`.
pub fn encode(buffer: &mut Vec<u8>, message: &impl Serialize, data: &[u8]) {
    let start = buffer.len();
    buffer.extend_from_slice(&[0; LENGTH_BYTES]);
    postcard::to_io(message, &mut *buffer).expect("our messages serialise, and a Vec takes them");
    buffer.extend_from_slice(data);
    let length = u32::try_from(buffer.len() - start - LENGTH_BYTES).unwrap_or(u32::MAX);
    buffer[start..start + LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
}

/// Reads the first frame of `buffer`, if it is all there. A length over `limit` fails at once.
pub fn decode<M: DeserializeOwned>(
    buffer: &[u8],
    limit: usize,
) -> Result<Option<Frame<M>>, FrameError> {
    let Some((length, rest)) = buffer.split_first_chunk::<LENGTH_BYTES>() else {
        return Ok(None);
    };
    let length = u32::from_le_bytes(*length) as usize;
    if length > limit {
        return Err(FrameError::TooLarge);
    }
    let Some(body) = rest.get(..length) else {
        return Ok(None);
    };
    let (message, data) = postcard::take_from_bytes(body).map_err(|_| FrameError::Malformed)?;
    let end = LENGTH_BYTES + length;
    Ok(Some(Frame {
        message,
        data: end - data.len()..end,
    }))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::message::{Event, Stream};

    #[test]
    fn an_oversized_length_fails_before_its_body_arrives() {
        assert_eq!(
            decode::<Event>(&[0xff; 4], MAX_EVENT_BYTES),
            Err(FrameError::TooLarge)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn a_frame_is_read_whole_or_not_at_all(data in vec(any::<u8>(), 0..99), cut in 0..120usize) {
            let mut buffer = Vec::new();
            encode(&mut buffer, &Event::Output(Stream::Stderr), &data);
            let whole = cut >= buffer.len();
            buffer.resize(cut, 0xff);
            match decode::<Event>(&buffer, MAX_EVENT_BYTES).unwrap() {
                Some(frame) => {
                    prop_assert_eq!(frame.message, Event::Output(Stream::Stderr));
                    prop_assert_eq!(&buffer[frame.data], &data[..]);
                }
                None => prop_assert!(!whole),
            }
        }

        #[test]
        fn garbage_never_yields_bytes_outside_the_frame(kind in 0..12u8, rest in vec(any::<u8>(), 0..60)) {
            let length = u32::try_from(rest.len() + 1).unwrap();
            let buffer = [&length.to_le_bytes()[..], &[kind], &rest, b"next"].concat();
            if let Ok(Some(frame)) = decode::<Event>(&buffer, MAX_EVENT_BYTES) {
                prop_assert!(frame.data.start > LENGTH_BYTES);
                prop_assert_eq!(frame.data.end, buffer.len() - 4);
            }
        }
    }
}
