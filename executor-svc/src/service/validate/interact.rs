//! The messages of an `Interact` stream.

use futures_util::{StreamExt, stream::BoxStream};
use glovebox_common::pb::{self, interact_request::Action};
use glovebox_runtime::status::invalid;
use glovebox_supervisor::message::TerminalSize;
use tonic::{Code, Status, Streaming};

use crate::{job::Control, service::status::CallError};

const LAST_SIGNAL: i32 = 64;

pub fn interact_start(
    first: Option<pb::InteractRequest>,
) -> Result<(pb::ExecuteRequest, Option<TerminalSize>), Status> {
    let Some(Action::Start(start)) = first.and_then(|message| message.action) else {
        return Err(invalid("start", "it must be the stream's first message"));
    };
    let request = start
        .request
        .ok_or_else(|| invalid("start.request", "it is missing"))?;
    Ok((
        request,
        start
            .terminal
            .map(|size| terminal_size("start.terminal", size))
            .transpose()?,
    ))
}

/// The messages after `start`. A bad one ends the call.
pub fn controls(
    messages: Streaming<pb::InteractRequest>,
    has_terminal: bool,
) -> BoxStream<'static, Result<Control, Status>> {
    let mut closed = false;
    let mut control = move |action| match action {
        Some(Action::Stdin(_)) if closed => Err(invalid("stdin", "it comes after close_stdin")),
        Some(Action::Stdin(bytes)) => Ok(Control::Stdin(bytes)),
        Some(Action::CloseStdin(false)) => Ok(Control::Stdin(bytes::Bytes::new())),
        Some(Action::CloseStdin(true)) => {
            closed = true;
            Ok(Control::CloseStdin)
        }
        Some(Action::Signal(number)) => signal(number).map(Control::Signal),
        Some(Action::Resize(size)) if has_terminal => {
            terminal_size("resize", size).map(Control::Resize)
        }
        Some(Action::Resize(_)) => Err(invalid("resize", "the run has no terminal")),
        Some(Action::Start(_)) => Err(invalid("start", "it may come only once")),
        None => Err(invalid(
            "action",
            "it is missing, or unknown to this version",
        )),
    };
    messages
        .map(move |message| control(received(message)?.action))
        .boxed()
}

/// A client's message, or why the stream has no more.
pub(super) fn received<T>(message: Result<T, Status>) -> Result<T, Status> {
    match message {
        // tonic has no other code for a connection that broke.
        Err(status) if status.code() == Code::Unknown => Err(CallError::Cancelled.into()),
        message => message,
    }
}

pub fn signal(number: i32) -> Result<i32, Status> {
    match number {
        1..=LAST_SIGNAL => Ok(number),
        _ => Err(invalid(
            "signal",
            format!("{number} is not from 1 to {LAST_SIGNAL}"),
        )),
    }
}

pub(super) fn terminal_size(field: &str, size: pb::TerminalSize) -> Result<TerminalSize, Status> {
    match (u16::try_from(size.rows), u16::try_from(size.columns)) {
        (Ok(rows @ 1..), Ok(columns @ 1..)) => Ok(TerminalSize { rows, columns }),
        _ => Err(invalid(
            field,
            format!("rows and columns must be from 1 to {}", u16::MAX),
        )),
    }
}
