//! Packing a request into the parts of a stream.

use std::mem;

use glovebox_common::pb::{
    Baseline, BaselineEntry, Excerpt, ReviewRequest, ReviewStreamRequest, SourceFile,
};
use glovebox_scan::source;
use tokio::sync::mpsc;

/// The reviewer starts on each part as it arrives, so parts are small.
const PART_BYTES: usize = 256 << 10;
/// About what a baseline entry or one of its sources takes.
const HASH_BYTES: usize = 64;

pub(crate) struct Outbox {
    parts: mpsc::Sender<ReviewStreamRequest>,
    part: ReviewRequest,
    bytes: usize,
    /// False once the call has ended.
    pub open: bool,
    pub has_excerpts: bool,
}

impl Outbox {
    /// Sends `options` as the first part.
    pub fn new(parts: mpsc::Sender<ReviewStreamRequest>, options: ReviewRequest) -> Self {
        let mut outbox = Self {
            parts,
            part: options,
            bytes: 0,
            open: true,
            has_excerpts: false,
        };
        outbox.flush();
        outbox
    }

    pub fn file(&mut self, file: SourceFile, is_earlier: bool) {
        let bytes = file.path.len() + file.content.len();
        match is_earlier {
            true => self.baseline(bytes).files.push(file),
            false => self.room(bytes).files.push(file),
        }
    }

    /// Returns whether the call goes on.
    pub fn excerpt(&mut self, excerpt: Excerpt) -> bool {
        let bytes = excerpt.path.len() + excerpt.commit.len() + excerpt.text.len();
        self.has_excerpts = true;
        self.room(bytes).excerpts.push(excerpt);
        self.open
    }

    pub fn entry(&mut self, entry: BaselineEntry) {
        let bytes = entry.path.len() + HASH_BYTES * (1 + entry.sources.len());
        self.room(bytes).baseline_entries.push(entry);
    }

    pub fn baseline(&mut self, bytes: usize) -> &mut Baseline {
        self.room(bytes).baseline.get_or_insert_default()
    }

    fn room(&mut self, bytes: usize) -> &mut ReviewRequest {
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

pub(crate) fn excerpt(path: &str, excerpt: &source::Excerpt, earlier: bool) -> Excerpt {
    Excerpt {
        path: path.to_owned(),
        text: excerpt.text.clone(),
        start_line: excerpt.start.line,
        start_column: excerpt.start.column,
        commit: String::new(),
        earlier,
    }
}
