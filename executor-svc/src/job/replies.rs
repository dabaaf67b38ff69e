//! Reads what a session's interpreter writes to its file descriptor 4. The caller's code can write there too.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::{Bytes, BytesMut};
use serde::Deserialize;

/// A longer line is dropped. The interpreters send 32 KiB of a display at a time.
const MAX_LINE_BYTES: usize = 128 << 10;
const MAX_MEDIA_TYPE_BYTES: usize = 100;

pub struct Display {
    pub media_type: String,
    pub data: Bytes,
    pub last: bool,
}

pub enum Reply {
    Display(Display),
    Done { exit_code: u8 },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Display {
        media_type: String,
        data: String,
        last: bool,
    },
    Done {
        exit_code: u8,
    },
}

#[derive(Default)]
pub struct Replies(BytesMut);

impl Replies {
    /// The replies that `bytes` complete. Lines that are not replies are dropped.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Reply> {
        let mut replies = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.0.len() < MAX_LINE_BYTES {
                self.0.extend_from_slice(part);
            }
            if part.ends_with(b"\n") {
                replies.extend(parse(&self.0.split()));
            }
        }
        replies
    }
}

fn parse(line: &[u8]) -> Option<Reply> {
    match serde_json::from_slice(line).ok()? {
        Line::Done { exit_code } => Some(Reply::Done { exit_code }),
        Line::Display {
            media_type,
            data,
            last,
        } => {
            let plain = media_type.len() <= MAX_MEDIA_TYPE_BYTES
                && media_type.bytes().all(|b| b.is_ascii_graphic());
            let data = BASE64_STANDARD.decode(data).ok()?.into();
            plain.then_some(Reply::Display(Display {
                media_type,
                data,
                last,
            }))
        }
    }
}
