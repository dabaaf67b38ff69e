//! Drives one program in a sandbox. The wall clock and the output cap are kept here, on the host,
//! so they hold whatever has become of the supervisor.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use glovebox_supervisor::message::{Activity, Command, Event, Launch, Report, Stream};
use tokio::time::{Instant, sleep_until};

use super::{
    Aborted, Input, JobError, Replies, Reply, RunResult,
    clock::WallClock,
    output::{Output, Sink},
    result::{Cutoff, MAX_REPLY_BYTES, Termination},
    suite::SuiteReport,
};
use crate::{
    limits::Limits,
    sandbox::{Sandbox, SandboxError},
};

/// How much of the end of stderr is searched for a runtime's out-of-memory message.
const STDERR_TAIL_BYTES: usize = 16 << 10;

pub struct Process<'a> {
    sandbox: &'a mut Sandbox,
    limits: &'a Limits,
    input: Input,
    replies: Option<&'a mut Replies>,
    suite: Option<&'a mut SuiteReport>,
    out_of_memory: Option<&'a str>,
    program: String,
    clock: WallClock,
    output_left: u64,
    replies_left: u64,
    stderr_tail: Vec<u8>,
    cutoff: Option<Cutoff>,
    snippet_exit_code: Option<u8>,
}

pub(super) enum Wakeup {
    Alarm,
    Control(Result<Option<Command>, Aborted>),
    Received(Result<(Event, Bytes), SandboxError>),
}

pub(super) enum Progress {
    None,
    Output(Vec<Output>),
    Activity(Activity),
    Ended(Box<RunResult>),
}

impl<'a> Process<'a> {
    /// The program starts when [`Self::run`] is first polled.
    pub fn new(sandbox: &'a mut Sandbox, launch: Launch, limits: &'a Limits, input: Input) -> Self {
        let program = launch.argv.first().cloned().unwrap_or_default();
        sandbox.queue(&Command::Start(launch), &[]);
        Self {
            sandbox,
            limits,
            input,
            replies: None,
            suite: None,
            out_of_memory: None,
            program,
            clock: WallClock::start(limits.wall_time),
            output_left: limits.output_bytes,
            replies_left: MAX_REPLY_BYTES,
            stderr_tail: Vec::new(),
            cutoff: None,
            snippet_exit_code: None,
        }
    }

    /// For an interpreter, whose run ends when it says so.
    pub fn with_replies(self, replies: &'a mut Replies) -> Self {
        Self {
            replies: Some(replies),
            ..self
        }
    }

    /// For a test suite, whose results become [`Output::Test`].
    pub(super) fn with_suite(self, suite: Option<&'a mut SuiteReport>) -> Self {
        Self { suite, ..self }
    }

    /// A failed run that printed `message` last is taken to have run out of memory.
    pub fn with_out_of_memory_message(self, message: Option<&'a str>) -> Self {
        Self {
            out_of_memory: message,
            ..self
        }
    }

    /// Hands the output to `sink`. Time spent in `sink` is not wall time.
    pub async fn run(mut self, sink: &mut impl Sink) -> Result<RunResult, JobError> {
        loop {
            let wakeup = self.wait().await;
            match self.handle(wakeup).await? {
                Progress::Output(outputs) => {
                    for output in outputs {
                        self.deliver(output, sink).await?;
                    }
                }
                Progress::Ended(result) => return Ok(*result),
                Progress::Activity(_) | Progress::None => {}
            }
        }
    }

    /// Waits for something to [handle](Self::handle). It is cancel-safe.
    pub(super) async fn wait(&mut self) -> Wakeup {
        self.input.feed(self.sandbox);
        tokio::select! {
            biased;
            () = sleep_until(self.clock.alarm()) => Wakeup::Alarm,
            command = self.input.next_control() => Wakeup::Control(command),
            received = self.sandbox.receive() => Wakeup::Received(received),
        }
    }

    pub(super) async fn handle(&mut self, wakeup: Wakeup) -> Result<Progress, JobError> {
        match wakeup {
            Wakeup::Alarm if self.cutoff.is_some() => {
                // The supervisor has not reported. If that is the engine's fault, the program is not
                // to blame.
                self.sandbox.check_engine().await?;
                return Ok(self.end(None));
            }
            Wakeup::Alarm if self.clock.may_ask() => self.sandbox.queue(&Command::AskTimes, &[]),
            Wakeup::Alarm => self.stop(Cutoff::WallTime),
            Wakeup::Control(command) => {
                if let Some(command) = command? {
                    self.sandbox.queue(&command, &[]);
                    // Sent now, so that a flood of them cannot pile up here.
                    self.sandbox.flush().await.ok();
                }
            }
            Wakeup::Received(Ok((event, bytes))) => return self.on_event(event, bytes),
            Wakeup::Received(Err(error @ SandboxError::Closed(_))) => {
                if !self.sandbox.died_of_memory().await? {
                    return Err(error.into());
                }
                self.cutoff.get_or_insert(Cutoff::Memory);
                return Ok(self.end(None));
            }
            Wakeup::Received(Err(error)) => return Err(error.into()),
        }
        Ok(Progress::None)
    }

    pub(super) fn input(&mut self) -> &mut Input {
        &mut self.input
    }

    /// Takes `pause` off its wall time.
    pub(super) fn exclude(&mut self, pause: Duration) {
        self.clock.exclude(pause);
    }

    /// The answer comes as [`Progress::Activity`].
    pub(super) fn ask_activity(&mut self) {
        self.sandbox.queue(&Command::AskActivity, &[]);
    }

    fn on_event(&mut self, event: Event, bytes: Bytes) -> Result<Progress, JobError> {
        match event {
            Event::Times { run, waited } => {
                if self.cutoff.is_none() && !self.clock.extend(run, waited) {
                    self.stop(Cutoff::WallTime);
                }
            }
            Event::Taken(bytes) => self.input.note_taken(bytes),
            Event::Activity(activity) => return Ok(Progress::Activity(activity)),
            Event::Output(stream) => return Ok(Progress::Output(self.outputs(stream, bytes))),
            Event::Ended(report) => return Ok(self.end(Some(report))),
            _ => return Err(self.sandbox.distrust(SandboxError::Unexpected).into()),
        }
        Ok(Progress::None)
    }

    fn outputs(&mut self, stream: Stream, mut bytes: Bytes) -> Vec<Output> {
        let left = if stream == Stream::Replies {
            &mut self.replies_left
        } else {
            &mut self.output_left
        };
        let over = bytes.len() as u64 > *left;
        bytes.truncate(usize::try_from(*left).unwrap_or(usize::MAX));
        *left -= bytes.len() as u64;
        if over {
            self.stop(match stream {
                Stream::Replies if self.suite.is_some() => Cutoff::TestReport,
                Stream::Replies => Cutoff::Displays,
                Stream::Stdout | Stream::Stderr => Cutoff::Output,
            });
        }
        match stream {
            _ if bytes.is_empty() => Vec::new(),
            Stream::Stdout => vec![Output::Stdout(bytes)],
            Stream::Stderr => {
                if self.out_of_memory.is_some() {
                    self.stderr_tail.extend_from_slice(&bytes);
                    self.stderr_tail
                        .drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
                }
                vec![Output::Stderr(bytes)]
            }
            Stream::Replies if let Some(suite) = &mut self.suite => {
                let tests = suite.push(&bytes).into_iter();
                tests.map(|test| Output::Test(test.into())).collect()
            }
            Stream::Replies => {
                let replies = self.replies.as_mut().map(|replies| replies.push(&bytes));
                replies
                    .into_iter()
                    .flatten()
                    .filter_map(|reply| self.on_reply(reply))
                    .collect()
            }
        }
    }

    fn on_reply(&mut self, reply: Reply) -> Option<Output> {
        match reply {
            Reply::Display(display) => return Some(Output::Display(display)),
            Reply::Done { exit_code } if self.snippet_exit_code.is_none() => {
                self.snippet_exit_code = Some(exit_code);
                self.sandbox.queue(&Command::Finish, &[]);
            }
            Reply::Done { .. } => {}
        }
        None
    }

    /// While the client is behind, the clock stands still but signals and stdin still get through.
    async fn deliver(&mut self, output: Output, sink: &mut impl Sink) -> Result<(), JobError> {
        let paused = Instant::now();
        let mut delivery = pin!(sink.accept(output));
        loop {
            let forward = async {
                // A link that fails here fails again, with its cause, at the next `receive`.
                self.sandbox.flush().await.ok();
                self.input.next_control().await
            };
            let command = tokio::select! {
                biased;
                delivered = &mut delivery => break delivered?,
                command = forward => command?,
            };
            command.inspect(|command| self.sandbox.queue(command, &[]));
            self.input.feed(self.sandbox);
        }
        self.clock.exclude(paused.elapsed());
        Ok(())
    }

    pub(super) fn stop(&mut self, cause: Cutoff) {
        if self.cutoff.is_none() {
            self.cutoff = Some(cause);
            self.clock.allow_grace();
            self.sandbox.queue(&Command::Stop, &[]);
        }
    }

    fn end(&self, report: Option<Report>) -> Progress {
        let tail = String::from_utf8_lossy(&self.stderr_tail);
        let termination = Termination {
            report,
            cutoff: self.cutoff,
            wall_time: self.clock.elapsed(),
            snippet_exit_code: self.snippet_exit_code,
            printed_out_of_memory: self
                .out_of_memory
                .is_some_and(|message| tail.contains(message)),
            program: &self.program,
            isolation: self.sandbox.isolation(),
        };
        Progress::Ended(termination.into_result(self.limits).into())
    }
}
