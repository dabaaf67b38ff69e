//! Summaries and diagnostics as plain bytes, which can be hashed, cached, and read on any thread.
//!
//! The bytes spell out every name, identify a function by its key, and count positions from the
//! start of the function. They therefore stay the same when other code moves. Traces come last, so
//! that two summaries can be compared without them.

mod encodable;
mod reader;
mod traces;
mod writer;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::encodable::Encodable;
use self::reader::Reader;
use self::writer::Writer;
use super::index::Index;
use crate::solve::domain::{Names, Traces};

#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Blob {
    bytes: Arc<[u8]>,
    /// Where the traces start.
    traces_start: usize,
}

impl Blob {
    pub fn new(content: &impl Encodable, index: &Index, names: &Names, traces: &Traces) -> Self {
        let mut writer = Writer::new(index, names);
        content.write(&mut writer);
        let traces_start = writer.bytes.len();
        writer.write_traces(traces);
        Self {
            bytes: writer.bytes.into(),
            traces_start,
        }
    }

    /// # Panics
    /// If the bytes were not made from a `T` and this project. Going on would lose findings.
    pub fn open<T: Encodable>(&self, index: &Index, names: &mut Names, traces: &mut Traces) -> T {
        let mut reader = Reader::new(&self.bytes, index, names, traces);
        let content = T::read(&mut reader).filter(|_| reader.read_traces().is_some());
        content.expect("a stored summary refers only to what its inputs declare")
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether two blobs are equal, ignoring their traces.
    pub fn equals_ignoring_traces(&self, other: &Self) -> bool {
        self.bytes.get(..self.traces_start) == other.bytes.get(..other.traces_start)
    }
}
