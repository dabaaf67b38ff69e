//! Frames that wait to be decoded, and frames that wait to be sent.

use std::io;

use glovebox_supervisor::frame;
use serde::{Serialize, de::DeserializeOwned};

#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    /// How much of `bytes` has been decoded.
    consumed: usize,
}

#[derive(Default)]
pub struct Outbox(pub Vec<u8>);

impl Inbox {
    /// The next message, if it has arrived whole. A frame may have up to `limit` bytes.
    pub fn next<M: DeserializeOwned>(&mut self, limit: usize) -> io::Result<Option<(M, Vec<u8>)>> {
        let unread = &self.bytes[self.consumed..];
        let Some(frame) = frame::decode(unread, limit).map_err(io::Error::other)? else {
            return Ok(None);
        };
        self.consumed += frame.data.end;
        Ok(Some((frame.message, unread[frame.data].to_vec())))
    }

    /// Whether any part of a message has arrived and not yet been taken.
    pub fn has_unread(&self) -> bool {
        self.consumed < self.bytes.len()
    }

    /// The bytes that have not been taken, for more to be added to.
    pub fn unread(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..std::mem::take(&mut self.consumed));
        &mut self.bytes
    }
}

impl Outbox {
    /// Whether more should be queued before what is there has left.
    pub fn has_room(&self) -> bool {
        self.0.len() < frame::MAX_DATA_BYTES
    }

    pub fn queue(&mut self, message: &impl Serialize, data: &[u8]) {
        frame::encode(&mut self.0, message, data);
    }
}
