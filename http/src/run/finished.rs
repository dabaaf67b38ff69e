//! Everything that a run gave.

use std::{collections::BTreeMap, time::Duration};

use glovebox_client::pb::{self, Outcome, execute_response::Event};

pub const SIGKILL: i32 = 9;

#[derive(Default)]
pub struct Finished {
    pub compile_output: Vec<u8>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Both streams, in the order in which they arrived.
    pub output: Vec<u8>,
    pub files: BTreeMap<String, Vec<u8>>,
    /// Files that were asked for and exist, but cannot be returned.
    pub omitted_paths: Vec<String>,
    pub ending: Ending,
    /// The executor's words for a limit or failure that the three APIs have no status for.
    pub note: Option<String>,
    pub usage: Usage,
    pub compile_usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signaled(i32),
    /// With the compiler's exit code.
    CompileFailed(i32),
    CompileTimeLimit,
    TimeLimit,
    OutputLimit,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub memory_bytes: u64,
}

impl Finished {
    /// For a source file that is not text.
    pub(super) fn unreadable(message: &str) -> Self {
        let cause = message.split_once(": ").map_or(message, |(_, cause)| cause);
        Self {
            compile_output: format!("{cause}\n").into(),
            ending: Ending::CompileFailed(1),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, event: Event) {
        match event {
            Event::CompileOutput(bytes) => self.compile_output.extend_from_slice(&bytes),
            Event::Stdout(bytes) => {
                self.stdout.extend_from_slice(&bytes);
                self.output.extend_from_slice(&bytes);
            }
            Event::Stderr(bytes) => {
                self.stderr.extend_from_slice(&bytes);
                self.output.extend_from_slice(&bytes);
            }
            Event::FileChunk(chunk) => self
                .files
                .entry(chunk.path)
                .or_default()
                .extend_from_slice(&chunk.data),
            Event::Started(_) | Event::Display(_) | Event::TestResult(_) | Event::Result(_) => {}
        }
    }

    /// For a run that was still going at its job's `stop_after`.
    pub(super) fn stopped_after(mut self, wall_time: Duration) -> Self {
        self.usage.wall_time = wall_time;
        self.ending = Ending::TimeLimit;
        self.note = Some(format!(
            "stopped after {:.1} s, which includes compiling and waiting for a core",
            wall_time.as_secs_f64()
        ));
        self
    }

    pub fn end(self, result: pb::RunResult) -> Self {
        let (outcome, code) = (result.outcome(), result.exit_code);
        let ending = match outcome {
            Outcome::CompileFailed if code.is_none() && result.message.contains("time limit") => {
                Ending::CompileTimeLimit
            }
            Outcome::CompileFailed => {
                Ending::CompileFailed(code.filter(|code| *code != 0).unwrap_or(1))
            }
            Outcome::WallTimeLimit | Outcome::CpuTimeLimit => Ending::TimeLimit,
            Outcome::OutputLimit => Ending::OutputLimit,
            Outcome::Exited => Ending::Exited(code.unwrap_or(1)),
            // A run that reached a limit has failed, even if its first process then exited with zero.
            _ => match code.filter(|code| *code != 0) {
                Some(code) => Ending::Exited(code),
                None => Ending::Signaled(result.signal.unwrap_or(SIGKILL)),
            },
        };
        let is_plain = match ending {
            Ending::TimeLimit | Ending::CompileTimeLimit => true,
            Ending::CompileFailed(_) => result.message.starts_with("the compiler exited"),
            _ => outcome == Outcome::Signaled || (result.succeeded || result.message.is_empty()),
        };
        Self {
            ending,
            note: (!is_plain).then_some(result.message),
            usage: result.usage.into(),
            compile_usage: result.compile_usage.into(),
            omitted_paths: result.omitted_paths,
            ..self
        }
    }

    /// For a language whose API reports no compile stage: the compiler counts as part of the run.
    pub fn without_compile_stage(mut self) -> Self {
        let printed = std::mem::take(&mut self.compile_output);
        self.stderr.splice(..0, printed.iter().copied());
        self.output.splice(..0, printed);
        self.ending = match self.ending {
            Ending::CompileFailed(code) => Ending::Exited(code),
            Ending::CompileTimeLimit => Ending::TimeLimit,
            other => other,
        };
        self
    }

    /// Moves the note to the end of stderr, or of the compiler's output, where a shell would say it.
    pub fn with_note_printed(mut self) -> Self {
        if let Some(note) = self.note.take() {
            let streams = if self.ending.is_compile_failure() {
                vec![&mut self.compile_output]
            } else {
                vec![&mut self.stderr, &mut self.output]
            };
            for stream in streams {
                if stream.last().is_some_and(|last| *last != b'\n') {
                    stream.push(b'\n');
                }
                stream.extend(format!("glovebox: {note}\n").bytes());
            }
        }
        self
    }
}

impl Ending {
    pub fn is_compile_failure(self) -> bool {
        matches!(self, Self::CompileFailed(_) | Self::CompileTimeLimit)
    }
}

impl Default for Ending {
    fn default() -> Self {
        Self::Exited(0)
    }
}

impl From<Option<pb::Usage>> for Usage {
    fn from(usage: Option<pb::Usage>) -> Self {
        let usage = usage.unwrap_or_default();
        let time = |time: Option<prost_types::Duration>| {
            time.and_then(|time| time.try_into().ok())
                .unwrap_or_default()
        };
        Self {
            wall_time: time(usage.wall_time),
            cpu_time: time(usage.cpu_time),
            memory_bytes: usage.peak_memory_bytes,
        }
    }
}
