//! Prints a batch's results: a table as they come, or JSON at the end.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, Result, bail};
use glovebox_client::pb::{self, execute_batch_response::Event};
use glovebox_common::text::printable;
use serde_json::{Value, json};

use super::verdict;
use crate::cli::execute::{
    options::{Format, warn_of_fallback},
    stream::{OutputWriter, seconds},
};

pub struct Report {
    format: Format,
    /// Those of the cases.
    names: Vec<String>,
    /// Of the table's first column.
    width: usize,
    /// Whether the checker's convention has scores.
    has_scores: bool,
    asked: pb::Isolation,
    compiler: OutputWriter<std::io::Stderr>,
    cases: Vec<Value>,
    groups: Vec<Value>,
}

impl Report {
    pub fn new(format: Format, request: &pb::ExecuteBatchRequest) -> Self {
        let names: Vec<String> = request.cases.iter().map(|case| case.name.clone()).collect();
        let widths = names.iter().map(|name| printable(name).chars().count());
        Self {
            format,
            width: widths.fold("CASE".len(), usize::max),
            names,
            has_scores: request.checker_convention() != pb::CheckerConvention::Unspecified,
            asked: request.isolation(),
            compiler: OutputWriter::new(std::io::stderr()),
            cases: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// Gives the exit code once the batch has ended.
    pub fn add(&mut self, response: Option<pb::ExecuteBatchResponse>) -> Result<Option<ExitCode>> {
        match response
            .context("the executor ended the stream without a result")?
            .event
        {
            Some(Event::CompileOutput(bytes)) => self.compiler.write(&bytes)?,
            Some(Event::CaseResult(case)) => self.add_case(&case)?,
            Some(Event::GroupResult(group)) => self.add_group(&group)?,
            Some(Event::Result(total)) => return self.finish(&total).map(Some),
            Some(Event::Started(_)) | None => {}
        }
        Ok(None)
    }

    fn add_case(&mut self, case: &pb::CaseResult) -> Result<()> {
        let name = self.names.get(case.index as usize);
        let name = name.context("the executor named a case that was not sent")?;
        let result = case.result.clone().unwrap_or_default();
        if self.cases.is_empty() {
            warn_of_fallback(self.asked, &result);
            let heading = format!("{:>8}  {:>8}  {:>10}", "CPU", "WALL", "MEMORY");
            self.row("CASE", "VERDICT", &heading, &"SCORE", "")?;
        }
        let (verdict, detail) = verdict::of_case(case);
        let usage = result.usage.unwrap_or_default();
        let (cpu, wall) = (seconds(usage.cpu_time), seconds(usage.wall_time));
        let figures = format!(
            "{cpu:6.3} s  {wall:6.3} s  {:6} KiB",
            usage.peak_memory_bytes >> 10
        );
        self.row(name, verdict, &figures, &case.score, &detail)?;
        self.cases.push(json!({
            "name": name,
            "verdict": verdict.replace(' ', "_"),
            "passed": case.passed,
            "score": case.score,
            "message": detail,
            "cpu_seconds": cpu,
            "wall_seconds": wall,
            "peak_memory_bytes": usage.peak_memory_bytes,
            "exit_code": result.exit_code,
            "signal": result.signal,
        }));
        Ok(())
    }

    fn add_group(&mut self, group: &pb::GroupResult) -> Result<()> {
        let verdict = verdict::name(group.verdict());
        self.row(&format!("{}/", group.name), verdict, "", &group.score, "")?;
        let verdict = verdict.replace(' ', "_");
        self.groups
            .push(json!({ "name": group.name, "verdict": verdict, "score": group.score }));
        Ok(())
    }

    fn row(
        &self,
        name: &str,
        verdict: &str,
        figures: &str,
        score: &dyn std::fmt::Display,
        detail: &str,
    ) -> Result<()> {
        if self.format == Format::Text {
            let (name, width) = (printable(name), self.width);
            let score = if self.has_scores {
                format!("{score:>7}  ")
            } else {
                String::new()
            };
            let row = format!(
                "{name:width$}  {verdict:14}  {figures:30}  {score}{}",
                printable(detail)
            );
            writeln!(std::io::stdout(), "{}", row.trim_end())?;
        }
        Ok(())
    }

    fn finish(&self, total: &pb::BatchResult) -> Result<ExitCode> {
        let pb::BatchResult {
            passed,
            failed,
            skipped,
            judge_errors,
            score,
            ..
        } = *total;
        let compile_error = total.compile.as_ref().filter(|compile| !compile.succeeded);
        let (count, mut out) = (self.names.len(), std::io::stdout());
        if self.format == Format::Json {
            let report = json!({
                "verdict": verdict::name(total.verdict()).replace(' ', "_"),
                "score": score,
                "passed": passed,
                "failed": failed,
                "skipped": skipped,
                "judge_errors": judge_errors,
                "compile_error": compile_error.map(|compile| &compile.message),
                "cases": self.cases,
                "groups": self.groups,
            });
            writeln!(out, "{report:#}")?;
        } else {
            if let Some(compile) = compile_error {
                writeln!(out, "compile error: {}", printable(&compile.message))?;
            }
            let score = if self.has_scores {
                format!("; score {score}")
            } else {
                String::new()
            };
            writeln!(
                out,
                "{passed} of {count} cases passed; {failed} failed, {skipped} skipped{score}"
            )?;
        }
        if judge_errors > 0 {
            bail!(
                "{judge_errors} of the cases could not be judged; {}",
                total.feedback
            );
        }
        Ok(u8::from(passed as usize != count).into())
    }
}
