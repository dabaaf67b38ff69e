//! The messages of a `ForwardPort` stream.

use futures_util::{StreamExt, stream::BoxStream};
use glovebox_common::pb::{self, forward_port_request::Action};
use glovebox_runtime::status::invalid;
use tonic::{Status, Streaming};

use super::interact::received;
use crate::job::Control;

/// The session's id, and the port.
pub fn port_start(first: Option<pb::ForwardPortRequest>) -> Result<(String, u16), Status> {
    let Some(Action::Start(start)) = first.and_then(|message| message.action) else {
        return Err(invalid("start", "it must be the stream's first message"));
    };
    match u16::try_from(start.port) {
        Ok(port @ 1..) => Ok((start.session_id, port)),
        _ => Err(invalid(
            "start.port",
            format!("{} is not from 1 to {}", start.port, u16::MAX),
        )),
    }
}

/// The messages after `start`.
pub fn port_data(
    messages: Streaming<pb::ForwardPortRequest>,
) -> BoxStream<'static, Result<Control, Status>> {
    let data = |message| match received::<pb::ForwardPortRequest>(message)?.action {
        Some(Action::Data(data)) => Ok(Control::Stdin(data)),
        _ => Err(invalid("data", "each message after the first must have it")),
    };
    messages.map(data).boxed()
}
