//! The end of a detached process's output, to be read from any offset.

use std::collections::VecDeque;

use bytes::Bytes;
use glovebox_supervisor::{frame::MAX_DATA_BYTES, message::Stream};

/// Output may change streams once in this many bytes on average, before less of it is kept.
const BYTES_PER_STRETCH: usize = 16;

pub struct KeptOutput {
    limit: usize,
    bytes: VecDeque<u8>,
    /// Where each stretch of one stream ends.
    stretches: VecDeque<(u64, Stream)>,
    end_offset: u64,
}

/// What is at an offset.
#[derive(Debug, PartialEq, Eq)]
pub enum Kept {
    Output(Stream, Bytes),
    /// This many bytes that are no longer kept.
    Dropped(u64),
}

impl KeptOutput {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            bytes: VecDeque::new(),
            stretches: VecDeque::new(),
            end_offset: 0,
        }
    }

    pub fn first_offset(&self) -> u64 {
        self.end_offset - self.bytes.len() as u64
    }

    pub fn end_offset(&self) -> u64 {
        self.end_offset
    }

    pub fn push(&mut self, stream: Stream, data: &[u8]) {
        if data.is_empty() {
            return;
        }
        self.end_offset += data.len() as u64;
        self.stretches.pop_back_if(|(_, last)| *last == stream);
        self.stretches.push_back((self.end_offset, stream));
        let data = &data[data.len().saturating_sub(self.limit)..];
        self.bytes
            .drain(..(self.bytes.len() + data.len()).saturating_sub(self.limit));
        self.bytes.extend(data);
        while let Some(&(end, _)) = self.stretches.front()
            && (end <= self.first_offset() || self.stretches.len() > self.limit / BYTES_PER_STRETCH)
        {
            self.bytes.drain(..self.index_of(end));
            self.stretches.pop_front();
        }
    }

    /// `None` at the end.
    pub fn read(&self, offset: u64) -> Option<Kept> {
        if offset < self.first_offset() {
            return Some(Kept::Dropped(self.first_offset() - offset));
        }
        let index = self.stretches.partition_point(|(end, _)| *end <= offset);
        let (end, stream) = *self.stretches.get(index)?;
        let start = self.index_of(offset);
        let bytes = self
            .bytes
            .range(start..self.index_of(end).min(start + MAX_DATA_BYTES));
        Some(Kept::Output(stream, bytes.copied().collect()))
    }

    fn index_of(&self, offset: u64) -> usize {
        usize::try_from(offset.saturating_sub(self.first_offset())).unwrap_or(usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(20), cases: 500, ..ProptestConfig::default() })]

        #[test]
        fn every_byte_is_read_from_its_own_stream_or_counted_as_dropped(
            writes in vec((any::<bool>(), vec(any::<u8>(), 0..90)), 0..30),
            start in 0..200usize,
        ) {
            let (mut kept, mut all) = (KeptOutput::new(64), Vec::new());
            for (is_stdout, data) in &writes {
                let stream = if *is_stdout { Stream::Stdout } else { Stream::Stderr };
                kept.push(stream, data);
                all.extend(data.iter().map(|byte| (stream, *byte)));
            }
            prop_assert!(kept.bytes.len() <= 64 && kept.bytes.len() >= all.len().min(4));
            let mut offset = start.min(all.len());
            while let Some(part) = kept.read(offset as u64) {
                match part {
                    Kept::Dropped(count) => offset += usize::try_from(count).unwrap(),
                    Kept::Output(stream, bytes) => for byte in bytes {
                        prop_assert_eq!(all[offset], (stream, byte));
                        offset += 1;
                    },
                }
            }
            prop_assert_eq!(offset, all.len());
        }
    }
}
