//! `glovebox test`: runs a program on `*.in` files and judges it by the `*.out` beside them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use glovebox_client::pb::{self, Outcome, execute_batch_response::Event};
use glovebox_common::text::{self, printable};
use glovebox_runtime::server::StopSignals;

use super::{
    connection::{Connection, Executor},
    failure::reported_error,
    options::{IsolationArgs, LabelArgs, LimitArgs, warn_of_fallback},
    program::{ProgramArgs, Source, require_language},
    stream::{OutputWriter, seconds},
};
use crate::cli::{config::load_for_calls, images::ConfigArg};

#[derive(clap::Args)]
pub struct Args {
    /// A source file or a directory
    #[arg(value_name = "FILE")]
    source: PathBuf,
    /// A directory with NAME.in, and NAME.out or NAME.ans, for each case
    cases_dir: PathBuf,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
    /// How output is compared [default: lines, or tokens with --float-tolerance]
    #[arg(long, value_enum)]
    compare: Option<Compare>,
    /// Accept numbers within this absolute or relative error
    #[arg(long, value_name = "ERROR")]
    float_tolerance: Option<f64>,
    /// A program that checks each output instead; it gets the input, output and answer files
    #[arg(long, value_name = "FILE", conflicts_with_all = ["compare", "float_tolerance"])]
    checker: Option<PathBuf>,
    /// Skip the remaining cases after one fails
    #[arg(long)]
    stop_on_failure: bool,
    #[command(flatten)]
    isolation: IsolationArgs,
    /// Let batches with this key share a container, which is wiped between them
    #[arg(long, value_name = "KEY")]
    reuse_key: Option<String>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Compare {
    Lines,
    Tokens,
    Exact,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = load_for_calls(&args.config)?;
    let catalogue = config.catalogue()?;
    let program = args
        .program
        .read(Source::Path(&args.source), &args.args, &catalogue)
        .await?;
    let checker = match &args.checker {
        Some(path) => Some(
            ProgramArgs::default()
                .read(Source::Path(path), &[], &catalogue)
                .await?,
        ),
        None => None,
    };
    let programs = || checker.iter().chain([&program]);
    programs().try_for_each(require_language)?;
    let images: Vec<String> = programs().map(|program| program.language.clone()).collect();
    let (names, cases) = read_cases(&args)?;
    ensure_answers_stay_out(&args, &program)?;
    let comparison = match args
        .compare
        .or(args.float_tolerance.map(|_| Compare::Tokens))
    {
        None | Some(Compare::Lines) => pb::Comparison::Lines,
        Some(Compare::Tokens) => pb::Comparison::Tokens,
        Some(Compare::Exact) => pb::Comparison::Exact,
    };
    let request = pb::ExecuteBatchRequest {
        program: Some(program),
        cases,
        limits: Some(args.limits.message()),
        comparison: comparison.into(),
        float_tolerance: args.float_tolerance.unwrap_or(0.0),
        stop_on_failure: args.stop_on_failure,
        reuse_key: args.reuse_key.unwrap_or_default(),
        checker,
        isolation: args.isolation.message().into(),
        labels: args.labels.message(),
        ..Default::default()
    };
    let mut connection = Connection::open(config, &images).await?;
    let mut signals = StopSignals::listen()?;
    let outcome = tokio::select! {
        outcome = judge(&mut connection.executor, request, &names) => outcome,
        () = signals.next() => Err(anyhow::anyhow!("interrupted")),
    };
    connection.close().await;
    outcome
}

/// The cases' names and the cases, with `2` before `10`.
fn read_cases(args: &Args) -> Result<(Vec<String>, Vec<pb::Case>)> {
    let dir = &args.cases_dir;
    let mut pairs: BTreeMap<String, [Option<PathBuf>; 2]> = BTreeMap::new();
    for entry in std::fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
        let path = entry?.path();
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let side = match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            // macOS leaves `._1.in` in archives.
            _ if name.starts_with('.') => continue,
            Some("in") => 0,
            Some("out" | "ans") => 1,
            _ => continue,
        };
        if let Some(other) = pairs.entry(name).or_default()[side].replace(path.clone()) {
            bail!(
                "{} and {} are for the same case",
                other.display(),
                path.display()
            );
        }
    }
    ensure!(!pairs.is_empty(), "{} has no *.in file", dir.display());
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by_cached_key(|(name, _)| natural_order(name));

    let exact = args.compare == Some(Compare::Exact);
    let read = |path: &Path| {
        read_case_file(path, exact).with_context(|| format!("cannot read {}", path.display()))
    };
    let case = |(name, [input, answer]): (String, [Option<PathBuf>; 2])| {
        let input =
            input.with_context(|| format!("the case `{name}` has an answer but no {name}.in"))?;
        ensure!(
            answer.is_some() || args.checker.is_some(),
            "the case `{name}` has no {name}.out"
        );
        let expected_stdout = answer.as_deref().map(read).transpose()?;
        Ok((
            name,
            pb::Case {
                stdin: read(&input)?,
                expected_stdout,
                ..Default::default()
            },
        ))
    };
    pairs.into_iter().map(case).collect()
}

/// Decodes a file that has a byte-order mark, unless the comparison is exact. The executor passes
/// stdin on unchanged, so the program would otherwise read the mark as data.
fn read_case_file(path: &Path, exact: bool) -> Result<bytes::Bytes> {
    let bytes = std::fs::read(path)?;
    match text::decode(&bytes) {
        Ok(text) if text::has_byte_order_mark(&bytes) && !exact => Ok(text.into_owned().into()),
        _ => Ok(bytes.into()),
    }
}

fn ensure_answers_stay_out(args: &Args, program: &pb::Program) -> Result<()> {
    let Ok(root) = args.source.canonicalize() else {
        return Ok(());
    };
    let cases = args.cases_dir.canonicalize()?;
    let is_case = |file: &pb::SourceFile| {
        root.join(&file.path).parent() == Some(&cases)
            && Path::new(&file.path).extension().is_some_and(|kind| {
                ["in", "out", "ans"]
                    .iter()
                    .any(|known| kind.eq_ignore_ascii_case(known))
            })
    };
    ensure!(
        !(root.is_dir() && program.files.iter().any(is_case)),
        "the cases are inside the program's directory, so it could read the answers; move them out"
    );
    Ok(())
}

fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        (
            if run[0].is_ascii_digit() {
                run.len()
            } else {
                0
            },
            run.to_vec(),
        )
    })
    .collect()
}

async fn judge(
    executor: &mut Executor,
    request: pb::ExecuteBatchRequest,
    names: &[String],
) -> Result<ExitCode> {
    let width = names
        .iter()
        .map(|name| printable(name).chars().count())
        .max()
        .unwrap_or(0)
        .max("CASE".len());
    let asked = request.isolation();
    let mut responses = executor.execute_batch(request).await?.into_inner();
    let mut compiler = OutputWriter::new(std::io::stderr());
    while let Some(response) = responses.message().await? {
        match response.event {
            Some(Event::CompileOutput(bytes)) => compiler.write(&bytes)?,
            Some(Event::CaseResult(case)) => {
                if case.index == 0 {
                    case.result
                        .iter()
                        .for_each(|it| warn_of_fallback(asked, it));
                    println!(
                        "{:width$}  {:14}  {:>8}  {:>10}",
                        "CASE", "VERDICT", "TIME", "MEMORY"
                    );
                }
                let name = printable(
                    names
                        .get(case.index as usize)
                        .context("the executor named a case that was not sent")?,
                );
                let (verdict, detail) = verdict(&case);
                let usage = case
                    .result
                    .and_then(|result| result.usage)
                    .unwrap_or_default();
                let (time, memory) = (seconds(usage.wall_time), usage.peak_memory_bytes >> 10);
                let row = format!(
                    "{name:width$}  {verdict:14}  {time:6.3} s  {memory:6} KiB  {}",
                    printable(&detail)
                );
                println!("{}", row.trim_end());
            }
            Some(Event::Result(total)) => {
                if let Some(compile) = total.compile.filter(|compile| !compile.succeeded) {
                    println!("compile error: {}", printable(&compile.message));
                }
                println!(
                    "{} of {} cases passed; {} failed, {} skipped",
                    total.passed,
                    names.len(),
                    total.failed,
                    total.skipped
                );
                return Ok(u8::from(total.passed as usize != names.len()).into());
            }
            Some(Event::Started(_) | Event::GroupResult(_)) | None => {}
        }
    }
    bail!("the executor ended the stream without a result")
}

fn verdict(case: &pb::CaseResult) -> (&'static str, String) {
    let result = case.result.clone().unwrap_or_default();
    let verdict = match result.outcome() {
        _ if case.passed => return ("passed", case.feedback.clone()),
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
