//! `glovebox session attach`.

use std::{
    io::{Stderr, Stdout},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use glovebox_client::pb::{self, attach_process_response::Event};
use tonic::{Code, Status, Streaming};

use crate::cli::execute::{
    connection::Executor,
    stream::{OutputWriter, report_result},
};

/// How long the executor may stay out of reach before the command gives up.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    id: String,
    process: String,
    /// Skip this many bytes of stdout and stderr together
    #[arg(long, value_name = "BYTES", default_value = "0")]
    offset: u64,
    /// Print the output so far, and exit 0 if the process is still running
    #[arg(long)]
    no_follow: bool,
    /// Print the time and memory that the process used
    #[arg(long)]
    usage: bool,
}

struct Attachment {
    /// Its offset is that of the first byte that has not been printed.
    request: pb::AttachProcessRequest,
    stdout: OutputWriter<Stdout>,
    stderr: OutputWriter<Stderr>,
}

pub async fn run(executor: &mut Executor, args: Args) -> Result<ExitCode> {
    let mut attachment = Attachment {
        request: pb::AttachProcessRequest {
            session_id: args.id,
            process_id: args.process,
            offset: args.offset,
            follow: !args.no_follow,
        },
        stdout: OutputWriter::new(std::io::stdout()),
        stderr: OutputWriter::new(std::io::stderr()),
    };
    let process = attachment.print_all(executor).await?;
    match &process.result {
        _ if process.running => {
            let offset = attachment.request.offset;
            eprintln!("glovebox: the process is still running; go on with --offset {offset}");
            Ok(ExitCode::SUCCESS)
        }
        Some(result) => Ok(report_result(result, args.usage)),
        None => bail!("the process was lost: {}", process.failure),
    }
}

impl Attachment {
    async fn print_all(&mut self, executor: &mut Executor) -> Result<pb::ProcessInfo> {
        let mut responses = self.open(executor).await?;
        loop {
            match responses.message().await {
                Ok(Some(response)) => {
                    if let Some(process) = self.print(response)? {
                        return Ok(process);
                    }
                }
                Ok(None) => bail!("the executor ended the stream without a result"),
                Err(status) if is_interruption(&status) => {
                    responses = self.reopen(executor).await?
                }
                Err(status) => return Err(status.into()),
            }
        }
    }

    async fn open(
        &self,
        executor: &mut Executor,
    ) -> Result<Streaming<pb::AttachProcessResponse>, Status> {
        let response = executor.attach_process(self.request.clone()).await?;
        Ok(response.into_inner())
    }

    async fn reopen(
        &self,
        executor: &mut Executor,
    ) -> Result<Streaming<pb::AttachProcessResponse>, Status> {
        let (offset, start) = (self.request.offset, Instant::now());
        eprintln!("glovebox: the connection dropped; attaching again at offset {offset}");
        loop {
            tokio::time::sleep(RECONNECT_PAUSE).await;
            match self.open(executor).await {
                Err(status) if is_interruption(&status) && start.elapsed() < RECONNECT_TIMEOUT => {}
                outcome => return outcome,
            }
        }
    }

    /// Gives the process if `response` is the last one.
    fn print(&mut self, response: pb::AttachProcessResponse) -> Result<Option<pb::ProcessInfo>> {
        self.request.offset = response.next_offset;
        match response.event {
            Some(Event::Stdout(bytes)) => self.stdout.write(&bytes)?,
            Some(Event::Stderr(bytes)) => self.stderr.write(&bytes)?,
            Some(Event::DroppedBytes(count)) => {
                eprintln!("glovebox: {count} bytes of output are no longer kept")
            }
            Some(Event::Process(process)) => return Ok(Some(process)),
            None => {}
        }
        Ok(None)
    }
}

/// Whether the call failed on the way, so that the process may well be running. Attaching changes
/// nothing, and so is safe to repeat.
fn is_interruption(status: &Status) -> bool {
    match glovebox_client::reason(status).as_deref() {
        Some(reason) => matches!(reason, "UNREACHABLE" | "CLIENT_STALLED"),
        None => matches!(
            status.code(),
            Code::Unknown | Code::Unavailable | Code::Internal | Code::Cancelled
        ),
    }
}
