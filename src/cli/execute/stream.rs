//! Joins this process's stdin, stdout, stderr and signals to one run.

use std::{
    io::{IsTerminal, Read, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, bail};
use glovebox_client::pb::{self, Outcome, execute_response::Event, interact_request::Action};
use glovebox_common::text::printable;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};

use super::{
    connection::Executor,
    displays::Displays,
    options::warn_of_fallback,
    output::OutputDir,
    terminal::{self, EscapeFilter, RawMode},
};

const STDIN_CHUNK_BYTES: usize = 64 << 10;
const TIMED_OUT: u8 = 124;
const SIGINT: u8 = 2;
const SIGKILL: u8 = 9;
const SIGPIPE: u8 = 13;
const SIGTERM: u8 = 15;

#[derive(clap::Args)]
pub struct StreamArgs {
    /// Give the program a terminal, with full control of yours
    #[arg(short, long)]
    pub tty: bool,
    /// Return the files that match, such as 'out/**'
    #[arg(long, value_name = "GLOB")]
    pub collect: Vec<String>,
    /// Where collected files and plots are written
    #[arg(short, long, value_name = "DIR", default_value = "glovebox-out")]
    output_dir: PathBuf,
    /// Print the time and memory that the program used
    #[arg(long)]
    usage: bool,
    /// Only a session has displays, so `session run` has the flag for this.
    #[arg(skip)]
    pub all_displays: bool,
}

/// Runs `request`, and gives the exit code that stands for its result.
pub async fn run(
    executor: &mut Executor,
    request: pb::ExecuteRequest,
    args: &StreamArgs,
) -> Result<ExitCode> {
    let raw_mode = args.tty.then(RawMode::enter).transpose()?;
    // A run with a network never gets a cell.
    let asked = request.network.is_empty().then(|| request.isolation());
    let start = pb::InteractStart {
        request: Some(request),
        terminal: args.tty.then(terminal::size),
    };
    let (actions, queued) = mpsc::channel(4);
    let requests = tokio_stream::once(Action::Start(start)).chain(ReceiverStream::new(queued));
    forward_stdin(actions.clone());

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut resize = signal(SignalKind::window_change())?;
    let mut receiving = std::pin::pin!(async {
        let call = executor.interact(requests.map(|action| pb::InteractRequest {
            action: Some(action),
        }));
        show(call.await?.into_inner(), EventPrinter::new(args)).await
    });
    let mut interrupted = false;
    let result = loop {
        let action = tokio::select! {
            result = &mut receiving => break result,
            // The first Ctrl-C goes to the program. A second one ends the run.
            _ = interrupt.recv() => match std::mem::replace(&mut interrupted, true) {
                false => Action::Signal(SIGINT.into()),
                true => return Ok(killed_by(SIGINT)),
            },
            _ = terminate.recv() => return Ok(killed_by(SIGTERM)),
            _ = resize.recv(), if args.tty => Action::Resize(terminal::size()),
        };
        let actions = actions.clone();
        tokio::spawn(async move { actions.send(action).await });
    };
    drop(raw_mode);
    match result {
        Ok(result) => {
            warn_of_fallback(asked.unwrap_or_default(), &result);
            Ok(report_result(&result, args.usage))
        }
        Err(error) => end_quietly_on_broken_pipe(error),
    }
}

/// A reader that has seen enough, such as `head`, is not worth a message.
pub fn end_quietly_on_broken_pipe(error: anyhow::Error) -> Result<ExitCode> {
    match error.downcast_ref().map(std::io::Error::kind) {
        Some(std::io::ErrorKind::BrokenPipe) => Ok(killed_by(SIGPIPE)),
        _ => Err(error),
    }
}

fn forward_stdin(actions: mpsc::Sender<Action>) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; STDIN_CHUNK_BYTES];
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer) {
            if actions
                .blocking_send(Action::Stdin(buffer[..count].to_vec().into()))
                .is_err()
            {
                return;
            }
        }
        let _ = actions.blocking_send(Action::CloseStdin(true));
    });
}

/// Writing happens on a thread of its own, so that a pager which is not reading cannot hold up signals.
async fn show(
    mut responses: tonic::Streaming<pb::InteractResponse>,
    mut printer: EventPrinter,
) -> Result<pb::RunResult> {
    let (events, mut queued) = mpsc::channel(16);
    let (done, written) = oneshot::channel();
    std::thread::spawn(move || {
        done.send(
            std::iter::from_fn(|| queued.blocking_recv()).try_for_each(|event| printer.show(event)),
        )
    });
    let outcome = loop {
        match responses.message().await.map(|message| {
            message.map(|message| message.response.and_then(|response| response.event))
        }) {
            Ok(Some(Some(Event::Result(result)))) => break Ok(result),
            Ok(Some(Some(event))) => {
                if events.send(event).await.is_err() {
                    break Ok(pb::RunResult::default());
                }
            }
            Ok(Some(None)) => {}
            Ok(None) => bail!("the executor ended the stream without a result"),
            Err(status) => break Err(status),
        }
    };
    drop(events);
    written.await??;
    Ok(outcome?)
}

struct EventPrinter {
    stdout: OutputWriter<std::io::Stdout>,
    stderr: OutputWriter<std::io::Stderr>,
    files: OutputDir,
    displays: Displays,
}

/// Writes a program's output. On a terminal, without `--tty`, unsafe control sequences are shown
/// as text. Otherwise the bytes are unchanged.
pub struct OutputWriter<W: Write> {
    to: W,
    filter: Option<EscapeFilter>,
}

impl EventPrinter {
    fn new(args: &StreamArgs) -> Self {
        let (mut stdout, stderr) = (
            OutputWriter::new(std::io::stdout()),
            OutputWriter::new(std::io::stderr()),
        );
        stdout.filter.take_if(|_| args.tty);
        Self {
            stdout,
            stderr,
            files: OutputDir::new(&args.output_dir),
            displays: Displays::new(&args.output_dir, args.all_displays),
        }
    }

    fn show(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Stdout(bytes) => self.stdout.write(&bytes)?,
            Event::Stderr(bytes) | Event::CompileOutput(bytes) => self.stderr.write(&bytes)?,
            Event::FileChunk(chunk) => self.files.write(&chunk)?,
            Event::Display(part) => {
                if let Some(text) = self.displays.add(&part)? {
                    self.stdout.write(&text)?;
                }
            }
            Event::Started(_) | Event::TestResult(_) | Event::Result(_) => {}
        }
        Ok(())
    }
}

impl<W: Write + IsTerminal> OutputWriter<W> {
    pub fn new(to: W) -> Self {
        Self {
            filter: to.is_terminal().then(EscapeFilter::default),
            to,
        }
    }
}

impl<W: Write> OutputWriter<W> {
    pub fn write(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        match &mut self.filter {
            Some(filter) => self.to.write_all(&filter.apply(bytes))?,
            None => self.to.write_all(bytes)?,
        }
        self.to.flush()
    }
}

impl<W: Write> Drop for OutputWriter<W> {
    fn drop(&mut self) {
        if let Some(filter) = &mut self.filter {
            let _ = self.to.write_all(&filter.finish());
        }
    }
}

/// Prints what `result` has to say, and gives the exit code that stands for it.
pub fn report_result(result: &pb::RunResult, with_usage: bool) -> ExitCode {
    if !result.message.is_empty() {
        eprintln!("glovebox: {}", printable(&result.message));
    }
    for path in &result.omitted_paths {
        eprintln!("glovebox: left out {}", printable(path));
    }
    if let Some(usage) = result.usage.filter(|_| with_usage) {
        let (wall, cpu) = (seconds(usage.wall_time), seconds(usage.cpu_time));
        let waited = seconds(usage.cpu_wait_time);
        let (memory, read, written) = (
            usage.peak_memory_bytes >> 10,
            usage.read_bytes,
            usage.written_bytes,
        );
        eprintln!(
            "glovebox: {wall:.3} s, {cpu:.3} s of CPU, {memory} KiB of memory, {read} bytes read, {written} written, {waited:.3} s waiting for a processor"
        );
    }
    let low_byte = |number: Option<i32>| number.and_then(|number| u8::try_from(number).ok());
    match result.outcome() {
        Outcome::Exited => low_byte(result.exit_code).unwrap_or(1).into(),
        Outcome::CompileFailed => 1.into(),
        Outcome::WallTimeLimit | Outcome::CpuTimeLimit => TIMED_OUT.into(),
        Outcome::Signaled => killed_by(low_byte(result.signal).unwrap_or(SIGKILL)),
        _ => killed_by(SIGKILL),
    }
}

pub fn seconds(time: Option<prost_types::Duration>) -> f64 {
    time.and_then(|time| Duration::try_from(time).ok())
        .unwrap_or_default()
        .as_secs_f64()
}

fn killed_by(signal: u8) -> ExitCode {
    signal.saturating_add(128).into()
}
