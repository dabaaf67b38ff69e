//! Reads gRPC messages out of a body's bytes.

use prost::Message;

/// gRPC puts a compression flag and a length before each message.
pub(super) const PREFIX_BYTES: usize = 5;

/// The first message in `bytes`, without its prefix, if it is whole and not compressed.
pub(super) fn first_message(bytes: &[u8]) -> Option<&[u8]> {
    let ([0, length @ ..], rest) = bytes.split_first_chunk::<PREFIX_BYTES>()? else {
        return None;
    };
    rest.get(..usize::try_from(u32::from_be_bytes(*length)).ok()?)
}

/// Decodes the first message in `frame`, and shares its memory.
pub(super) fn decode<M: Message + Default>(frame: &bytes::Bytes) -> Option<M> {
    M::decode(frame.slice_ref(first_message(frame)?)).ok()
}
