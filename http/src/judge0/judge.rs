//! Decides a run's status, as Judge0 does: time first, then signals, the exit code and the output.

use super::{
    program::stream_limit,
    settings::Limit,
    status::Status,
    submission::{Data, Submission, Verdict},
};
use crate::run::{Ending, Finished, SIGKILL};

const SIGXFSZ: i32 = 25;

pub fn judge(submission: &Submission, mut run: Finished) -> Verdict {
    if submission.redirect_stderr_to_stdout {
        run.stdout.clone_from(&run.output);
        run.stderr.clear();
    }
    if let Some(limit) = stream_limit(submission)
        && (cut(&mut run.stdout, limit) | cut(&mut run.stderr, limit))
    {
        run.ending = Ending::OutputLimit;
        run.note = Some(format!(
            "the output is longer than max_file_size, which is {} KB",
            limit / 1024
        ));
    }
    let was_stopped = run.note.is_some();
    let run = run.with_note_printed();

    let cpu_limit = submission.limit(Limit::CpuTimeLimit);
    let is_late = cpu_limit > 0.0 && run.usage.cpu_time.as_secs_f64() > cpu_limit;
    let exited = |code| {
        (
            Status::NonZeroExit,
            Some(format!("Exited with error status {code}")),
            Some(code),
            None,
        )
    };
    let killed = |status, signal| {
        (
            status,
            Some(format!("Caught fatal signal {signal}")),
            None,
            Some(signal),
        )
    };
    let late = (
        Status::TimeLimitExceeded,
        Some("Time limit exceeded".into()),
        None,
        None,
    );
    let (status, message, exit_code, exit_signal) = match run.ending {
        Ending::CompileTimeLimit => {
            return not_compiled(b"Compilation time limit exceeded.".into());
        }
        Ending::CompileFailed(_) => return not_compiled(run.compile_output),
        Ending::TimeLimit => late,
        _ if is_late => late,
        Ending::OutputLimit => killed(Status::Sigxfsz, SIGXFSZ),
        // Judge0 has no status for memory, and its clients know this exit code.
        Ending::Signaled(SIGKILL) if was_stopped => exited(128 + SIGKILL),
        Ending::Signaled(signal @ 11) => killed(Status::Sigsegv, signal),
        Ending::Signaled(signal @ 8) => killed(Status::Sigfpe, signal),
        Ending::Signaled(signal @ 6) => killed(Status::Sigabrt, signal),
        Ending::Signaled(SIGXFSZ) => killed(Status::Sigxfsz, SIGXFSZ),
        Ending::Signaled(signal) => killed(Status::OtherSignal, signal),
        Ending::Exited(0) => match &submission.expected_output {
            Some(expected) if !lines(&expected.0).eq(lines(&run.stdout)) => {
                (Status::WrongAnswer, None, Some(0), None)
            }
            _ => (Status::Accepted, None, Some(0), None),
        },
        Ending::Exited(code) => exited(code),
    };
    Verdict {
        status,
        stdout: Data::unless_empty(run.stdout),
        stderr: Data::unless_empty(run.stderr),
        compile_output: Data::unless_empty(run.compile_output),
        message,
        exit_code,
        exit_signal,
        time: Some(run.usage.cpu_time.as_secs_f64()),
        wall_time: Some(run.usage.wall_time.as_secs_f64()),
        memory: Some(run.usage.memory_bytes / 1024),
    }
}

fn not_compiled(output: Vec<u8>) -> Verdict {
    Verdict {
        compile_output: Data::unless_empty(output),
        ..Verdict::bare(Status::CompilationError)
    }
}

/// Says whether `stream` was longer than `limit`. A character is not cut in two, or the submission
/// could be read only in base64.
fn cut(stream: &mut Vec<u8>, limit: u64) -> bool {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    let is_longer = stream.len() > limit;
    if is_longer {
        let starts_character = |index: &usize| stream[*index] & 0xC0 != 0x80;
        stream.truncate(
            (limit.saturating_sub(3)..=limit)
                .rev()
                .find(starts_character)
                .unwrap_or(limit),
        );
    }
    is_longer
}

/// Without the whitespace at the end of each line, and of the text.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.trim_ascii_end()
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii_end)
}
