//! A finished run, as Piston's stages.

use serde_json::{Value, json};

use super::signals;
use crate::run::{Ending, Finished, SIGKILL, Usage};

/// The keys `run` and, if the language has that stage, `compile`.
pub fn stages(finished: Finished, has_compile_stage: bool) -> Value {
    if !has_compile_stage {
        return json!({ "run": run(&finished.without_compile_stage()) });
    }
    let printed = &finished.compile_output;
    let compile = |ending, note| {
        stage(
            [b"", printed, printed],
            ending,
            note,
            finished.compile_usage,
        )
    };
    if finished.ending.is_compile_failure() {
        let compile = compile(finished.ending, finished.note.as_deref());
        return json!({ "compile": compile, "run": compile });
    }
    json!({ "compile": compile(Ending::Exited(0), None), "run": run(&finished) })
}

/// The exit code, or else the name of the signal.
pub fn code_and_signal(ending: Ending) -> (Option<i32>, Option<String>) {
    match ending {
        Ending::Exited(code) | Ending::CompileFailed(code) => (Some(code), None),
        Ending::Signaled(signal) => (None, Some(signals::name(signal))),
        Ending::TimeLimit | Ending::CompileTimeLimit | Ending::OutputLimit => {
            (None, Some(signals::name(SIGKILL)))
        }
    }
}

fn run(finished: &Finished) -> Value {
    let Finished {
        stdout,
        stderr,
        output,
        ending,
        note,
        usage,
        ..
    } = finished;
    stage([stdout, stderr, output], *ending, note.as_deref(), *usage)
}

fn stage(
    [stdout, stderr, output]: [&[u8]; 3],
    ending: Ending,
    note: Option<&str>,
    usage: Usage,
) -> Value {
    let (status, message) = match ending {
        Ending::Exited(0) => (None, None),
        Ending::Exited(code) | Ending::CompileFailed(code) => (
            Some("RE"),
            Some(note.map_or(format!("Exited with error status {code}"), String::from)),
        ),
        Ending::Signaled(signal) => (
            Some("SG"),
            Some(note.map_or(format!("Caught fatal signal {signal}"), String::from)),
        ),
        Ending::TimeLimit | Ending::CompileTimeLimit => {
            (Some("TO"), Some("Time limit exceeded".into()))
        }
        Ending::OutputLimit if stderr.len() > stdout.len() => {
            (Some("EL"), Some("stderr length exceeded".into()))
        }
        Ending::OutputLimit => (Some("OL"), Some("stdout length exceeded".into())),
    };
    let (code, signal) = code_and_signal(ending);
    json!({
        "stdout": String::from_utf8_lossy(stdout),
        "stderr": String::from_utf8_lossy(stderr),
        "output": String::from_utf8_lossy(output),
        "code": code,
        "signal": signal,
        "message": message,
        "status": status,
        "cpu_time": usage.cpu_time.as_millis(),
        "wall_time": usage.wall_time.as_millis(),
        "memory": usage.memory_bytes,
    })
}
