//! A TCP connection to a port inside a live session.

use std::{io, time::Duration};

use glovebox_supervisor::message::{Command, Event as Received};

use super::{Client, Event, Input, JobError};
use crate::sandbox::{Sandbox, SandboxError};

/// While a server's queue of new connections is full, it is tried again this often.
const RETRIES: u32 = 50;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The inner error says why the port did not take the connection.
pub async fn connect(sandbox: &mut Sandbox, port: u16) -> Result<io::Result<()>, SandboxError> {
    for _ in 0..RETRIES {
        sandbox.queue(&Command::Connect(port), &[]);
        let Received::Synced(failure) = sandbox.reply().await?.0 else {
            return Err(sandbox.distrust(SandboxError::Unexpected));
        };
        match failure.map(|it| io::Error::from_raw_os_error(it.errno)) {
            Some(error) if error.kind() == io::ErrorKind::TimedOut => {
                tokio::time::sleep(RETRY_PAUSE).await
            }
            failure => return Ok(failure.map_or(Ok(()), Err)),
        }
    }
    Ok(Err(io::ErrorKind::TimedOut.into()))
}

/// Sends `input` to the server, and what the server sends as [`Event::Stdout`], until it closes.
pub async fn relay(
    sandbox: &mut Sandbox,
    mut input: Input,
    client: &mut impl Client,
) -> Result<(), JobError> {
    loop {
        input.feed(sandbox);
        let received = tokio::select! {
            control = input.next_control() => {
                control?;
                continue;
            }
            received = sandbox.receive() => received?,
        };
        match received {
            (Received::Output(_), bytes) if !bytes.is_empty() => {
                client.send(Event::Stdout(bytes)).await?
            }
            (Received::Taken(bytes), _) => input.note_taken(bytes),
            (Received::Disconnected, _) => return Ok(()),
            _ => return Err(sandbox.distrust(SandboxError::Unexpected).into()),
        }
    }
}
