//! The messages of a `Judge` stream.

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use glovebox_common::pb::{self, judge_request::Action};
use glovebox_runtime::status::invalid;
use tonic::{Status, Streaming};

pub fn judge_start(first: Option<pb::JudgeRequest>) -> Result<pb::ExecuteBatchRequest, Status> {
    match first.and_then(|message| message.action) {
        Some(Action::Batch(batch)) => Ok(batch),
        _ => Err(invalid("batch", "it must be the first message")),
    }
}

/// The messages after the first.
pub fn data_parts(
    messages: Streaming<pb::JudgeRequest>,
) -> BoxStream<'static, Result<Bytes, Status>> {
    let part = |message: Result<pb::JudgeRequest, Status>| match message?.action {
        Some(Action::Data(data)) if !data.is_empty() => Ok(data),
        _ => Err(invalid(
            "data",
            "each message after the first must have some",
        )),
    };
    messages.map(part).boxed()
}
