//! How a run ended, and which limit is to blame.

use std::time::Duration;

use glovebox_common::{
    text::quote,
    units::{ByteSize, TimeSpan},
};
use glovebox_supervisor::message::{Exit, Killed, Report, StopCause, Usage};

use super::{clock::longest_run, test_result::TestSummary};
use crate::{limits::Limits, sandbox::Isolation};

/// The limit on what a run writes to its descriptor 4: its plots and values, or its test report.
pub(super) const MAX_REPLY_BYTES: u64 = 64 << 20;
const SIGKILL: i32 = 9;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Exited,
    Signaled,
    CompileFailed,
    WallTimeLimit,
    CpuTimeLimit,
    MemoryLimit,
    OutputLimit,
    ProcessLimit,
    DiskLimit,
}

impl Outcome {
    /// As the audit trail and the metrics spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exited => "exited",
            Self::Signaled => "signaled",
            Self::CompileFailed => "compile_failed",
            Self::WallTimeLimit => "wall_time_limit",
            Self::CpuTimeLimit => "cpu_time_limit",
            Self::MemoryLimit => "memory_limit",
            Self::OutputLimit => "output_limit",
            Self::ProcessLimit => "process_limit",
            Self::DiskLimit => "disk_limit",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct RunResult {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub usage: Option<Usage>,
    pub compile_usage: Option<Usage>,
    pub message: String,
    pub state_lost: bool,
    pub omitted_paths: Vec<String>,
    pub isolation: Isolation,
    pub warm_start: bool,
    /// Set if the run was a test suite.
    pub tests: Option<TestSummary>,
    /// False if the supervisor did not report: the container is of no further use.
    pub sandbox_alive: bool,
    pub interpreter_alive: bool,
    pub new_interpreter: bool,
    pub killed: Killed,
    /// The program ended by itself and met no limit, so its container may be wiped and used again.
    pub sandbox_reusable: bool,
}

/// Why the executor, not the supervisor, ended a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cutoff {
    WallTime,
    Output,
    Displays,
    TestReport,
    /// The supervisor itself was killed for memory.
    Memory,
    /// The other side of its dialogue has ended, and has decided the verdict.
    Unheard,
}

/// All that is known about how a run ended.
pub(super) struct Termination<'a> {
    pub report: Option<Report>,
    pub cutoff: Option<Cutoff>,
    /// By the executor's clock, which stands still while the client is behind.
    pub wall_time: Duration,
    pub snippet_exit_code: Option<u8>,
    pub printed_out_of_memory: bool,
    pub program: &'a str,
    pub isolation: Isolation,
}

impl RunResult {
    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Exited
            && self.exit_code == Some(0)
            && self.tests.as_ref().is_none_or(TestSummary::is_pass)
    }

    /// For a program whose files did not fit, so that it never ran.
    pub(super) fn did_not_fit(limits: &Limits, isolation: Isolation) -> Self {
        let message = format!(
            "the program's files do not fit in the disk limit of {}",
            ByteSize(limits.disk_bytes)
        );
        Self {
            outcome: Outcome::DiskLimit,
            message,
            isolation,
            ..Self::default()
        }
    }

    /// For a program that could never start.
    pub(super) fn cannot_start(cause: String, isolation: Isolation) -> Self {
        Self {
            outcome: Outcome::CompileFailed,
            message: cause,
            isolation,
            ..Self::default()
        }
    }

    pub fn add_note(&mut self, note: &str) {
        self.message = if self.message.is_empty() {
            note.into()
        } else {
            format!("{}; {note}", self.message)
        };
    }

    /// The same result, as the result of a compiler that failed.
    pub(super) fn into_compile_failure(self) -> Self {
        Self {
            outcome: Outcome::CompileFailed,
            message: match self.exit_code {
                Some(code) if self.message.is_empty() => {
                    format!("the compiler exited with code {code}")
                }
                _ => format!("compiling failed: {}", self.message),
            },
            usage: None,
            compile_usage: self.usage,
            ..self
        }
    }
}

impl Termination<'_> {
    pub fn into_result(self, limits: &Limits) -> RunResult {
        let exit = self
            .report
            .as_ref()
            .map_or(Exit::Signal(SIGKILL), |report| report.exit);
        let (exit_code, signal, message) = match exit {
            Exit::Code(code) => (Some(code), None, String::new()),
            Exit::Finished => (self.snippet_exit_code.map(i32::from), None, String::new()),
            Exit::Signal(signal) => (
                None,
                Some(signal),
                format!("killed by signal {signal}{}", signal_name(signal)),
            ),
            Exit::NotStarted(errno) => {
                let cause = std::io::Error::from_raw_os_error(errno);
                // The codes that a shell gives.
                let code = if cause.kind() == std::io::ErrorKind::NotFound {
                    127
                } else {
                    126
                };
                (
                    Some(code),
                    None,
                    format!("cannot start {}: {cause}", quote(self.program)),
                )
            }
        };
        let plain = if signal.is_some() {
            Outcome::Signaled
        } else {
            Outcome::Exited
        };
        let (outcome, message) = self
            .exceeded_limit(exit_code != Some(0), limits)
            .unwrap_or((plain, message));

        let report = self.report.as_ref();
        let mut usage = report.map(|report| report.usage).unwrap_or_default();
        usage.wall_time = report.map_or(self.wall_time, |_| usage.wall_time.min(self.wall_time));
        usage.cpu_wait_time = usage.cpu_wait_time.min(usage.wall_time);
        usage.wall_time -= usage.cpu_wait_time;
        let starved =
            self.wall_time >= longest_run(limits.wall_time) && usage.wall_time < limits.wall_time;
        if self.cutoff == Some(Cutoff::Memory) || report.is_some_and(|report| report.out_of_memory)
        {
            usage.peak_memory_bytes = usage.peak_memory_bytes.max(limits.memory_bytes);
        }
        if outcome == Outcome::WallTimeLimit {
            usage.wall_time = usage.wall_time.max(limits.wall_time);
        }
        let mut result = RunResult {
            outcome,
            exit_code,
            signal,
            usage: Some(usage),
            message,
            isolation: self.isolation,
            warm_start: report.is_some_and(|report| report.warm_start),
            sandbox_alive: report.is_some(),
            interpreter_alive: report.is_some_and(|report| report.interpreter_alive),
            new_interpreter: report.is_some_and(|report| report.new_interpreter),
            killed: report.map(|report| report.killed).unwrap_or_default(),
            sandbox_reusable: outcome == Outcome::Exited
                && report.is_some_and(|report| !report.denied_a_process && !report.disk_full),
            ..RunResult::default()
        };
        if self.cutoff == Some(Cutoff::Unheard) && signal == Some(SIGKILL) {
            result.add_note("it was stopped because the other side had ended");
        }
        if outcome == Outcome::WallTimeLimit && starved {
            let longest = TimeSpan(longest_run(limits.wall_time));
            result.add_note(&format!(
                "the machine is overloaded: the run spent most of {longest} waiting for a processor"
            ));
        }
        result
    }

    fn exceeded_limit(&self, failed: bool, limits: &Limits) -> Option<(Outcome, String)> {
        let seen = |flag: fn(&Report) -> bool| self.report.as_ref().is_some_and(flag);
        let stopped = self
            .report
            .as_ref()
            .map_or(Some(StopCause::Asked), |report| report.stopped);
        let over = |outcome, name: &str, value: &dyn std::fmt::Display| {
            Some((outcome, format!("the {name} limit of {value} was exceeded")))
        };
        let processes = format!(
            "it was denied a process or thread at the process limit of {}",
            limits.processes
        );

        if self.cutoff == Some(Cutoff::Output) {
            over(
                Outcome::OutputLimit,
                "output",
                &ByteSize(limits.output_bytes),
            )
        } else if self.cutoff == Some(Cutoff::Displays) {
            over(
                Outcome::OutputLimit,
                "display output",
                &ByteSize(MAX_REPLY_BYTES),
            )
        } else if self.cutoff == Some(Cutoff::TestReport) {
            over(
                Outcome::OutputLimit,
                "test report",
                &ByteSize(MAX_REPLY_BYTES),
            )
        } else if self.cutoff == Some(Cutoff::Memory)
            || seen(|report| report.out_of_memory)
            || (failed && self.printed_out_of_memory)
        {
            over(
                Outcome::MemoryLimit,
                "memory",
                &ByteSize(limits.memory_bytes),
            )
        } else if stopped == Some(StopCause::CpuTime) {
            over(
                Outcome::CpuTimeLimit,
                "CPU time",
                &TimeSpan(limits.cpu_time),
            )
        } else if self.cutoff == Some(Cutoff::WallTime) && stopped == Some(StopCause::Asked) {
            // A program that ended by itself before the stop reached it is not over its time.
            let (outcome, message) = over(
                Outcome::WallTimeLimit,
                "wall time",
                &TimeSpan(limits.wall_time),
            )?;
            let denied = seen(|report| report.denied_a_process);
            Some((
                outcome,
                if denied {
                    format!("{message}; {processes}")
                } else {
                    message
                },
            ))
        } else if stopped == Some(StopCause::Disk) || (failed && seen(|report| report.disk_full)) {
            over(Outcome::DiskLimit, "disk", &ByteSize(limits.disk_bytes))
        } else if failed && seen(|report| report.denied_a_process) {
            Some((
                Outcome::ProcessLimit,
                format!("the program failed after {processes}"),
            ))
        } else {
            None
        }
    }
}

fn signal_name(signal: i32) -> &'static str {
    match signal {
        1 => " (SIGHUP)",
        2 => " (SIGINT)",
        4 => " (SIGILL)",
        6 => " (SIGABRT)",
        7 => " (SIGBUS)",
        8 => " (SIGFPE)",
        9 => " (SIGKILL)",
        11 => " (SIGSEGV)",
        13 => " (SIGPIPE)",
        15 => " (SIGTERM)",
        _ => "",
    }
}
