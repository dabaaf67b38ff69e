//! A file, a plot or a value of any size, as a reply shows it.

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::ContentBlock;

use super::trim::Trimmed;

/// In base64 this is 4 MiB, which the usual models' APIs accept.
const MAX_IMAGE_BYTES: usize = 3 << 20;

pub struct Attachment {
    text: Trimmed,
    /// Up to one byte more than an image may have.
    start: Vec<u8>,
}

impl Attachment {
    /// `limit` is the most bytes that are shown of text.
    pub fn new(limit: usize) -> Self {
        Self {
            text: Trimmed::new(limit),
            start: Vec::new(),
        }
    }

    pub fn of(limit: usize, data: &[u8]) -> Self {
        let mut attachment = Self::new(limit);
        attachment.push(data);
        attachment
    }

    pub fn push(&mut self, data: &[u8]) {
        self.text.push(data);
        let room = MAX_IMAGE_BYTES + 1 - self.start.len();
        self.start.extend(&data[..data.len().min(room)]);
    }

    pub fn start(&self) -> &[u8] {
        &self.start
    }

    pub fn blocks(self, title: &str) -> Vec<ContentBlock> {
        let size = self.text.total();
        let text = match image_type(&self.start) {
            Some(media_type) if size <= MAX_IMAGE_BYTES => {
                let image = ContentBlock::image(BASE64_STANDARD.encode(self.start), media_type);
                return vec![ContentBlock::text(format!("{title}:")), image];
            }
            Some(_) => format!(
                "{title}: an image of {size} bytes, not shown; the most is {MAX_IMAGE_BYTES}"
            ),
            None if self.start.contains(&0) => format!("{title}: {size} binary bytes, not shown"),
            None => format!("{title}:\n{}", self.text.text()),
        };
        vec![ContentBlock::text(text)]
    }
}

/// Detects the type from the content, since a model's API rejects a whole conversation for one
/// mislabelled image.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        _ => None,
    }
}
