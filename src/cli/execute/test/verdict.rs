//! A case's verdict, and its cause, in words.

use glovebox_client::pb::{self, Outcome};
use glovebox_common::text;

use crate::cli::execute::failure::reported_error;

pub fn name(verdict: pb::Verdict) -> &'static str {
    match verdict {
        pb::Verdict::Accepted => "passed",
        pb::Verdict::WrongAnswer => "wrong answer",
        pb::Verdict::TimeLimit => "time limit",
        pb::Verdict::MemoryLimit => "memory limit",
        pb::Verdict::OutputLimit => "output limit",
        pb::Verdict::RuntimeError => "runtime error",
        pb::Verdict::CompileError => "compile error",
        pb::Verdict::JudgeError => "judge error",
        pb::Verdict::Skipped => "skipped",
        pb::Verdict::Unspecified => "unknown",
    }
}

pub fn of_case(case: &pb::CaseResult) -> (&'static str, String) {
    let result = case.result.clone().unwrap_or_default();
    let verdict = match result.outcome() {
        _ if case.passed => return ("passed", case.feedback.clone()),
        // An interactor's verdict may stand although the program failed.
        _ if matches!(
            case.verdict(),
            pb::Verdict::JudgeError | pb::Verdict::WrongAnswer
        ) =>
        {
            return (name(case.verdict()), case.feedback.clone());
        }
        _ if result.succeeded => return ("wrong answer", case.feedback.clone()),
        Outcome::Exited if result.message.is_empty() => {
            let ending = format!("exit code {}", result.exit_code());
            return ("runtime error", with_error(ending, case));
        }
        Outcome::Signaled => return ("runtime error", with_error(result.message, case)),
        Outcome::WallTimeLimit | Outcome::CpuTimeLimit => "time limit",
        Outcome::MemoryLimit => "memory limit",
        Outcome::OutputLimit => "output limit",
        Outcome::ProcessLimit => "process limit",
        Outcome::DiskLimit => "disk limit",
        _ => "runtime error",
    };
    (verdict, result.message)
}

/// How a case ended, followed by what its stderr says went wrong.
fn with_error(ending: String, case: &pb::CaseResult) -> String {
    let stderr = String::from_utf8_lossy(&case.stderr);
    let is_cut = case.output_truncated && case.stderr.len() >= case.stdout.len();
    match (reported_error(&stderr), stderr.trim_end().lines().last()) {
        (Some(error), _) => format!("{ending}: {}", text::quote(&error)),
        (None, _) if is_cut => {
            format!("{ending}; stderr was cut short, and `glovebox run` shows its end")
        }
        (None, Some(last)) => format!("{ending}: {}", text::quote(last)),
        (None, None) => ending,
    }
}
