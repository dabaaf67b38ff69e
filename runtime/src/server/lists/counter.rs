//! Counts list elements in a stream of gRPC messages, in pieces of any size and without keeping any.
//!
//! Malformed protobuf is left for the decoder to refuse. Counting goes on regardless, and reads the
//! bytes as the decoder does up to the point where that fails.

use std::sync::Arc;

use prost::encoding::WireType;
use tonic::Status;

use super::{fields::Field, limits::ListLimits};
use crate::{server::bodies::PREFIX_BYTES, status};

pub(super) struct Counter {
    fields: Arc<[Field]>,
    limits: ListLimits,
    /// The bytes received so far of the next message's prefix.
    prefix: Vec<u8>,
    message: Message,
}

/// How far one message has been read.
#[derive(Default)]
struct Message {
    length: u64,
    position: u64,
    /// Bytes to pass over before the next number.
    skip: u64,
    next: Number,
    /// The value of that number so far, and how many bits of it have been read.
    partial: (u64, u32),
    /// The nested messages that are open: each one's field, and the position at which it ends.
    open: Vec<(usize, u64)>,
    /// Open groups. The contract has none, so the decoder skips what is in them.
    groups: usize,
    /// The elements so far, for each of the table's fields.
    counts: Vec<usize>,
    total: usize,
}

/// What a varint stands for.
#[derive(Default, Clone, Copy)]
enum Number {
    #[default]
    Tag,
    Value,
    /// With the field, if it is in the table.
    Length(Option<usize>),
}

impl Counter {
    pub(super) fn new(fields: Arc<[Field]>, limits: ListLimits) -> Self {
        Self {
            fields,
            limits,
            prefix: Vec::new(),
            message: Message::default(),
        }
    }

    pub(super) fn read(&mut self, mut data: &[u8]) -> Result<(), Status> {
        while let [byte, ..] = *data {
            let message = &mut self.message;
            let left = message.length - message.position;
            let mut taken = 1;
            if left == 0 {
                self.read_prefix(byte);
            } else if message.skip > 0 {
                let skipped = message.skip.min(left).min(data.len() as u64);
                message.skip -= skipped;
                message.position += skipped;
                taken = usize::try_from(skipped).unwrap_or(data.len());
            } else if let Some(number) = message.read_varint(byte) {
                self.interpret(number)?;
            }
            data = &data[taken..];
        }
        Ok(())
    }

    fn read_prefix(&mut self, byte: u8) {
        self.prefix.push(byte);
        if let Ok([_flag, length @ ..]) = <[u8; PREFIX_BYTES]>::try_from(&self.prefix[..]) {
            self.prefix.clear();
            self.message = Message {
                length: u32::from_be_bytes(length).into(),
                counts: vec![0; self.fields.len()],
                ..Message::default()
            };
        }
    }

    fn interpret(&mut self, number: u64) -> Result<(), Status> {
        match std::mem::take(&mut self.message.next) {
            Number::Tag => self.begin_field(number),
            Number::Length(Some(index)) => self.enter(index, number),
            Number::Length(None) => {
                self.message.skip = number;
                Ok(())
            }
            Number::Value => Ok(()),
        }
    }

    fn begin_field(&mut self, tag: u64) -> Result<(), Status> {
        let index = self.find(tag >> 3);
        let message = &mut self.message;
        match WireType::try_from(tag & 7) {
            Ok(WireType::Varint) => message.next = Number::Value,
            Ok(WireType::LengthDelimited) => message.next = Number::Length(index),
            Ok(WireType::SixtyFourBit) => message.skip = 8,
            Ok(WireType::ThirtyTwoBit) => message.skip = 4,
            Ok(WireType::StartGroup) => message.groups += 1,
            Ok(WireType::EndGroup) => message.groups = message.groups.saturating_sub(1),
            Err(_) => {}
        }
        match index {
            Some(index) if self.fields[index].is_list => self.count(index, 1),
            _ => Ok(()),
        }
    }

    /// The field with this number in the innermost open message.
    fn find(&self, number: u64) -> Option<usize> {
        let (mut index, end) = match self.message.open.last() {
            _ if self.message.groups > 0 => return None,
            Some(&(parent, _)) => (parent + 1, self.fields[parent].end),
            None => (0, self.fields.len()),
        };
        while index < end && self.fields[index].number != number {
            index = self.fields[index].end;
        }
        (index < end).then_some(index)
    }

    fn enter(&mut self, index: usize, length: u64) -> Result<(), Status> {
        let (field, message) = (&self.fields[index], &mut self.message);
        let inside = index + 1..field.end;
        if inside.is_empty() {
            message.skip = length;
        } else {
            // Counts restart for each list element. A singular message may come in several parts,
            // which the decoder merges, so its counts carry on.
            if field.is_list {
                message.counts[inside].fill(0);
            }
            let end = message.position.saturating_add(length);
            message.open.push((index, end));
        }
        if field.is_packed {
            // Each number takes at least a byte, and the tag has counted for one.
            let more = usize::try_from(length.saturating_sub(1)).unwrap_or(usize::MAX);
            return self.count(index, more);
        }
        Ok(())
    }

    fn count(&mut self, index: usize, elements: usize) -> Result<(), Status> {
        let (message, ListLimits { each, total }) = (&mut self.message, self.limits);
        message.counts[index] = message.counts[index].saturating_add(elements);
        message.total = message.total.saturating_add(elements);
        let cause = if message.counts[index] > each {
            format!("it has more than {each} elements, the most that any list or map may have")
        } else if message.total > total {
            format!("with it, the message's lists and maps have more than {total} elements in all")
        } else {
            return Ok(());
        };
        Err(status::invalid(self.path_to(index), cause))
    }

    /// Such as `cases[3].args`.
    fn path_to(&self, index: usize) -> String {
        let step = |&(parent, _): &(usize, u64)| match &self.fields[parent] {
            Field {
                name,
                is_list: true,
                ..
            } => {
                format!("{name}[{}].", self.message.counts[parent] - 1)
            }
            Field { name, .. } => format!("{name}."),
        };
        self.message.open.iter().map(step).collect::<String>() + &self.fields[index].name
    }
}

impl Message {
    /// Gives the number that `byte` completes.
    fn read_varint(&mut self, byte: u8) -> Option<u64> {
        let (value, bits) = self.partial;
        if bits == 0 && matches!(self.next, Number::Tag) {
            while self.open.pop_if(|(_, end)| *end <= self.position).is_some() {}
        }
        self.position += 1;
        let value = value | u64::from(byte & 0x7f).checked_shl(bits).unwrap_or(0);
        let is_last = byte < 0x80;
        self.partial = if is_last {
            (0, 0)
        } else {
            (value, bits.saturating_add(7))
        };
        is_last.then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use glovebox_common::pb;
    use proptest::prelude::*;
    use prost::Message as _;

    use super::{super::fields, *};

    const LIMITS: ListLimits = ListLimits { each: 4, total: 10 };
    static BATCH: LazyLock<Arc<[Field]>> = LazyLock::new(|| {
        fields::of_requests()["/glovebox.v1.ExecutorService/ExecuteBatch"].clone()
    });

    /// The refusal of a stream of batches, which must not depend on how it is cut into frames.
    fn refusal(messages: &[&[u8]]) -> Option<String> {
        let mut stream = Vec::new();
        for message in messages {
            stream.push(0);
            stream.extend(u32::try_from(message.len()).unwrap().to_be_bytes());
            stream.extend(*message);
        }
        let [whole, bytewise] = [stream.len(), 1].map(|size| {
            let mut counter = Counter::new(BATCH.clone(), LIMITS);
            let read = stream.chunks(size).try_for_each(|data| counter.read(data));
            read.err().map(|status| status.message().to_owned())
        });
        assert_eq!(whole, bytewise);
        whole
    }

    fn batch(arguments: &[usize]) -> Vec<u8> {
        let case = |count: &usize| pb::Case {
            // On the wire this looks like many empty arguments.
            stdin: b"\x12\0".repeat(100).into(),
            args: vec![String::new(); *count],
            ..Default::default()
        };
        let request = pb::ExecuteBatchRequest {
            cases: arguments.iter().map(case).collect(),
            float_tolerance: 0.5,
            stop_on_failure: true,
            ..Default::default()
        };
        request.encode_to_vec()
    }

    #[test]
    fn the_limits_are_exact_and_hold_for_each_message() {
        assert_eq!(refusal(&[&batch(&[4, 4]), &[], &batch(&[4, 4])]), None);
        assert_eq!(
            refusal(&[&batch(&[0]), &batch(&[1, 5])]).unwrap(),
            "cases[1].args: it has more than 4 elements, the most that any list or map may have"
        );
        assert_eq!(
            refusal(&[&batch(&[4, 3, 1])]).unwrap(),
            "cases[2].args: with it, the message's lists and maps have more than 10 elements in all"
        );
    }

    #[test]
    fn no_other_spelling_hides_a_list() {
        let in_parts = b"\x0a\x02\x2a\0".repeat(5);
        let past_its_parent = [b"\x0a\x01".as_slice(), &b"\x2a\0".repeat(5)].concat();
        let long_tags = b"\x92\x80\0\x80\0".repeat(5);
        let after_a_group = [b"\xa3\x01\x0a\x01\xff\xa4\x01".as_slice(), &long_tags].concat();
        for (message, field) in [
            (in_parts, "program.args:"),
            (long_tags, "cases:"),
            (after_a_group, "cases:"),
        ] {
            assert!(pb::ExecuteBatchRequest::decode(&message[..]).is_ok());
            assert!(refusal(&[&message]).unwrap().starts_with(field));
        }
        // The decoder stops where a field runs past the end of its message.
        assert!(pb::ExecuteBatchRequest::decode(&past_its_parent[..]).is_err());
    }

    proptest! {
        #[test]
        fn what_passes_decodes_within_the_limits(
            pieces in prop::collection::vec(
                prop_oneof![
                    8 => Just(vec![0x12, 0]),
                    2 => (0..8u8).prop_map(|length| vec![0x12, 2 * length]),
                    1 => prop::collection::vec(any::<u8>(), 1..4),
                ],
                0..16,
            )
        ) {
            let message = pieces.concat();
            let refused = refusal(&[&message]).is_some();
            if let Ok(request) = pb::ExecuteBatchRequest::decode(&message[..]) {
                let nested = request.cases.iter().map(|case| case.args.len());
                let lengths = Vec::from_iter(nested.chain([request.cases.len()]));
                let too_many = lengths.iter().any(|length| *length > LIMITS.each)
                    || lengths.iter().sum::<usize>() > LIMITS.total;
                prop_assert!(refused || !too_many);
            }
        }
    }
}
