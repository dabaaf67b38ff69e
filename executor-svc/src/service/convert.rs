//! The executor's own types, as the contract's.

use std::time::Duration;

use glovebox_common::pb::{self, execute_batch_response, execute_response, judge_response};
use glovebox_supervisor::message::Usage;

use crate::{
    job::{Event, FileChunk, Outcome, RunResult, TestResult, TestStatus, TestSummary, Verdict},
    language::Language,
    limits::{LimitChoices, Limits},
    sandbox::Isolation,
};

pub fn execute_response(event: Event) -> pb::ExecuteResponse {
    use execute_response::Event as Wire;
    let event = match event {
        Event::Started { execution_id } => Some(Wire::Started(pb::Started { execution_id })),
        Event::CompileOutput(bytes) => Some(Wire::CompileOutput(bytes)),
        Event::Stdout(bytes) => Some(Wire::Stdout(bytes)),
        Event::Stderr(bytes) => Some(Wire::Stderr(bytes)),
        Event::Display(part) => Some(Wire::Display(pb::Display {
            media_type: part.media_type,
            data: part.data,
            last: part.last,
        })),
        Event::Test(test) => Some(Wire::TestResult(test_result(*test))),
        Event::File(chunk) => Some(Wire::FileChunk(file_chunk(chunk))),
        Event::Result(result) => Some(Wire::Result(run_result(*result))),
        Event::Omitted(_)
        | Event::FileFailure(_)
        | Event::Case(_)
        | Event::Group { .. }
        | Event::BatchResult(_)
        | Event::Wanted(_) => None,
    };
    pb::ExecuteResponse { event }
}

pub fn batch_response(event: Event) -> pb::ExecuteBatchResponse {
    use execute_batch_response::Event as Wire;
    let event = match event {
        Event::Started { execution_id } => Some(Wire::Started(pb::Started { execution_id })),
        Event::CompileOutput(bytes) => Some(Wire::CompileOutput(bytes)),
        Event::Case(case) => Some(Wire::CaseResult(pb::CaseResult {
            index: count(case.index),
            result: Some(run_result(case.result)),
            stdout: case.stdout,
            stderr: case.stderr,
            passed: case.grade.is_accepted(),
            output_truncated: case.output_truncated,
            feedback: case.feedback,
            verdict: verdict(case.grade.verdict).into(),
            score: case.grade.score,
            team_feedback: case.team_feedback,
            passes: case.passes,
            duplicate_of: case.duplicate_of.map(count),
        })),
        Event::Group { name, grade } => Some(Wire::GroupResult(pb::GroupResult {
            name,
            verdict: verdict(grade.verdict).into(),
            score: grade.score,
            feedback: grade.fault,
        })),
        Event::BatchResult(total) => Some(Wire::Result(pb::BatchResult {
            passed: count(total.passed),
            failed: count(total.failed),
            skipped: count(total.skipped),
            compile: total.compile.map(run_result),
            judge_errors: count(total.judge_errors),
            verdict: verdict(total.grade.verdict).into(),
            score: total.grade.score,
            feedback: total.grade.fault,
        })),
        _ => None,
    };
    pb::ExecuteBatchResponse { event }
}

pub fn judge_response(event: Event) -> pb::JudgeResponse {
    use judge_response::Event as Wire;
    let event = match event {
        Event::Wanted(id) => Wire::Wanted(pb::TestData {
            sha256: hex::encode(id.sha256),
            size_bytes: id.size,
        }),
        event => Wire::Response(batch_response(event)),
    };
    pb::JudgeResponse { event: Some(event) }
}

pub fn language(language: &Language, version: String, ceiling: &Limits) -> pb::Language {
    pb::Language {
        name: language.name.clone(),
        aliases: language.aliases.clone(),
        extensions: language.extensions.clone(),
        version,
        default_limits: language
            .run_limits(&LimitChoices::default(), ceiling)
            .ok()
            .as_ref()
            .map(limits),
        max_limits: Some(limits(ceiling)),
        test_frameworks: language.test_frameworks.keys().cloned().collect(),
    }
}

pub fn limits(limits: &Limits) -> pb::Limits {
    pb::Limits {
        wall_time: duration(limits.wall_time),
        cpu_time: duration(limits.cpu_time),
        memory_bytes: Some(limits.memory_bytes),
        processes: Some(limits.processes),
        disk_bytes: Some(limits.disk_bytes),
        output_bytes: Some(limits.output_bytes),
        cpu_millicores: Some(limits.cpu_millicores),
        stack_bytes: limits.stack_bytes,
    }
}

pub fn run_result(result: RunResult) -> pb::RunResult {
    let outcome = match result.outcome {
        Outcome::Exited => pb::Outcome::Exited,
        Outcome::Signaled => pb::Outcome::Signaled,
        Outcome::CompileFailed => pb::Outcome::CompileFailed,
        Outcome::WallTimeLimit => pb::Outcome::WallTimeLimit,
        Outcome::CpuTimeLimit => pb::Outcome::CpuTimeLimit,
        Outcome::MemoryLimit => pb::Outcome::MemoryLimit,
        Outcome::OutputLimit => pb::Outcome::OutputLimit,
        Outcome::ProcessLimit => pb::Outcome::ProcessLimit,
        Outcome::DiskLimit => pb::Outcome::DiskLimit,
    };
    let isolation = match result.isolation {
        Isolation::Container => pb::Isolation::Container,
        Isolation::Cell => pb::Isolation::Cell,
    };
    pb::RunResult {
        isolation: isolation.into(),
        warm_start: result.warm_start,
        outcome: outcome.into(),
        succeeded: result.succeeded(),
        exit_code: result.exit_code,
        signal: result.signal,
        usage: result.usage.map(usage),
        compile_usage: result.compile_usage.map(usage),
        message: result.message,
        state_lost: result.state_lost,
        omitted_paths: result.omitted_paths,
        test_summary: result.tests.map(test_summary),
        other_processes_killed: result.killed.total(),
    }
}

fn test_result(test: TestResult) -> pb::TestResult {
    let status = match test.status {
        TestStatus::Passed => pb::TestStatus::Passed,
        TestStatus::Failed => pb::TestStatus::Failed,
        TestStatus::Error => pb::TestStatus::Error,
        TestStatus::Skipped => pb::TestStatus::Skipped,
    };
    pb::TestResult {
        suite: test.suite,
        name: test.name,
        status: status.into(),
        duration: duration(test.duration),
        message: test.message,
        details: test.details,
        unfinished: test.unfinished,
        truncated: test.truncated,
    }
}

fn test_summary(summary: TestSummary) -> pb::TestSummary {
    pb::TestSummary {
        passed: count(summary.passed),
        failed: count(summary.failed),
        errors: count(summary.errors),
        skipped: count(summary.skipped),
        complete: summary.incomplete.is_none(),
        message: summary.incomplete.unwrap_or_default(),
    }
}

fn verdict(verdict: Verdict) -> pb::Verdict {
    match verdict {
        Verdict::JudgeError => pb::Verdict::JudgeError,
        Verdict::CompileError => pb::Verdict::CompileError,
        Verdict::RuntimeError => pb::Verdict::RuntimeError,
        Verdict::MemoryLimit => pb::Verdict::MemoryLimit,
        Verdict::TimeLimit => pb::Verdict::TimeLimit,
        Verdict::OutputLimit => pb::Verdict::OutputLimit,
        Verdict::WrongAnswer => pb::Verdict::WrongAnswer,
        Verdict::Skipped => pb::Verdict::Skipped,
        Verdict::Accepted => pb::Verdict::Accepted,
    }
}

fn usage(usage: Usage) -> pb::Usage {
    pb::Usage {
        wall_time: duration(usage.wall_time),
        cpu_time: duration(usage.cpu_time),
        cpu_wait_time: duration(usage.cpu_wait_time),
        peak_memory_bytes: usage.peak_memory_bytes,
        read_bytes: usage.read_bytes,
        written_bytes: usage.written_bytes,
        disk_bytes: usage.disk_bytes,
    }
}

pub fn file_chunk(chunk: FileChunk) -> pb::FileChunk {
    pb::FileChunk {
        path: chunk.path,
        data: chunk.data,
        last: chunk.last,
        executable: chunk.executable,
    }
}

pub fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

pub fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
