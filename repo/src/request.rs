//! Packing a request into the parts of a stream.

use std::mem;

use glovebox_common::pb::{
    Baseline, BaselineEntry, Excerpt, ReviewRequest, ReviewStreamRequest, SourceFile,
};
use tokio::sync::mpsc;

/// The reviewer starts on each part as it arrives, so parts are small.
const PART_BYTES: usize = 256 << 10;
/// About what a baseline entry or one of its sources takes.
const HASH_BYTES: usize = 64;

/// Collects files and excerpts, and sends a part whenever it is full.
pub(crate) struct RequestWriter {
    parts: mpsc::Sender<ReviewStreamRequest>,
    part: ReviewRequest,
    bytes: usize,
    /// False once the call has ended.
    pub open: bool,
    pub has_excerpts: bool,
}

impl RequestWriter {
    /// Sends `options` as the first part.
    pub fn new(parts: mpsc::Sender<ReviewStreamRequest>, options: ReviewRequest) -> Self {
        let mut writer = Self {
            parts,
            part: options,
            bytes: 0,
            open: true,
            has_excerpts: false,
        };
        writer.flush();
        writer
    }

    pub fn file(&mut self, file: SourceFile, is_earlier: bool) {
        let bytes = file.path.len() + file.content.len();
        match is_earlier {
            true => self.baseline(bytes).files.push(file),
            false => self.part_with_room(bytes).files.push(file),
        }
    }

    /// Returns whether the call goes on.
    pub fn excerpt(&mut self, excerpt: Excerpt) -> bool {
        let bytes = excerpt.path.len() + excerpt.commit.len() + excerpt.text.len();
        self.has_excerpts = true;
        self.part_with_room(bytes).excerpts.push(excerpt);
        self.open
    }

    pub fn entry(&mut self, entry: BaselineEntry) {
        let bytes = entry.path.len() + HASH_BYTES * (1 + entry.sources.len());
        self.part_with_room(bytes).baseline_entries.push(entry);
    }

    pub fn baseline(&mut self, bytes: usize) -> &mut Baseline {
        self.part_with_room(bytes).baseline.get_or_insert_default()
    }

    /// The part to add `bytes` to. The current one is sent first if they would not fit.
    fn part_with_room(&mut self, bytes: usize) -> &mut ReviewRequest {
        if self.bytes > 0 && self.bytes + bytes > PART_BYTES {
            self.flush();
        }
        self.bytes += bytes;
        &mut self.part
    }

    pub fn flush(&mut self) {
        self.bytes = 0;
        let part = Some(mem::take(&mut self.part));
        self.open &= self
            .parts
            .blocking_send(ReviewStreamRequest { part })
            .is_ok();
    }
}

pub(crate) fn excerpt(path: &str, excerpt: &glovebox_source::Excerpt, earlier: bool) -> Excerpt {
    Excerpt {
        path: path.to_owned(),
        text: excerpt.text.clone(),
        start_line: excerpt.start.line,
        start_column: excerpt.start.column,
        commit: String::new(),
        earlier,
    }
}
