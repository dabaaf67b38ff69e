//! Summaries and diagnostics as plain bytes, which can be hashed, cached, and read on any thread.
//!
//! The bytes spell out every name, identify a function by its key, and count positions from the
//! start of the function. They therefore stay the same when other code moves. Traces come last, so
//! that two summaries can be compared without them.

mod forms;
mod reader;
mod traces;
mod writer;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::forms::Stored;
use self::reader::Reader;
use self::writer::Writer;
use super::index::Index;
use crate::solve::domain::{Names, Traces};

#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Blob {
    bytes: Arc<[u8]>,
    /// Where the traces start.
    meaning: usize,
}

impl Blob {
    pub fn new(content: &impl Stored, index: &Index, names: &Names, traces: &Traces) -> Self {
        let mut writer = Writer::new(index, names);
        content.write(&mut writer);
        let meaning = writer.bytes.len();
        writer.write_traces(traces);
        Self {
            bytes: writer.bytes.into(),
            meaning,
        }
    }

    /// # Panics
    /// If the bytes were not made from a `T` and this project. Going on would lose findings.
    pub fn open<T: Stored>(&self, index: &Index, names: &mut Names, traces: &mut Traces) -> T {
        let mut reader = Reader::new(&self.bytes, index, names, traces);
        let content = T::read(&mut reader).filter(|_| reader.read_traces().is_some());
        content.expect("a stored summary refers only to what its inputs declare")
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether two blobs are equal, ignoring their traces.
    pub fn means_the_same(&self, other: &Self) -> bool {
        self.bytes.get(..self.meaning) == other.bytes.get(..other.meaning)
    }
}
