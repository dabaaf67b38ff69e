//! Makes the request of `glovebox test`, and sends it with its test data.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use glovebox_client::{Judging, TestDataSet, pb};
use glovebox_executor::Limits;
use prost::Message;

use super::{
    case_file::CaseFile,
    cases::{self, FoundCase},
    judging::JudgingArgs,
    report::Report,
};
use crate::cli::{
    config::load_for_calls,
    execute::{
        connection::{Connection, Executor},
        options::{Format, IsolationArgs, LabelArgs, LimitArgs},
        program::{ProgramArgs, Source, require_language},
    },
    images::ConfigArg,
};

/// More than a case's content adds to a request, beyond its own bytes.
const FRAMING_BYTES: u64 = 16;

#[derive(clap::Args)]
pub struct Args {
    /// A source file or a directory
    #[arg(value_name = "FILE")]
    source: PathBuf,
    /// A directory with NAME.in, and NAME.out or NAME.ans, for each case; its subfolders are groups
    cases_dir: PathBuf,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
    /// How the results are printed
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Skip the remaining cases after one fails
    #[arg(long)]
    stop_on_failure: bool,
    /// Use the cases byte for byte, and do not convert their line ends or encoding
    #[arg(long)]
    raw_cases: bool,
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
    judging: JudgingArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = load_for_calls(&args.config)?;
    let catalogue = config.catalogue()?;
    let program = args
        .program
        .read(Source::Path(&args.source), &args.args, &catalogue)
        .await?;
    require_language(&program)?;
    let found = cases::find(&args.cases_dir)?;
    ensure_answers_stay_out(&args, &program)?;
    let request_limit = catalogue
        .find(&program.language)
        .and_then(|it| it.request_bytes);
    let request_limit = request_limit.unwrap_or(config.calls.request_bytes);
    let group = |name: &str| pb::Group {
        name: name.into(),
        ..Default::default()
    };
    let mut request = pb::ExecuteBatchRequest {
        program: Some(program),
        groups: cases::folders(&found).into_iter().map(group).collect(),
        limits: Some(args.limits.message()),
        stop_on_failure: args.stop_on_failure,
        reuse_key: args.reuse_key.clone().unwrap_or_default(),
        isolation: args.isolation.message().into(),
        labels: args.labels.message(),
        ..args.judging.request(&catalogue).await?
    };
    let data = add_cases(&mut request, &found, &args, request_limit.0)?;
    allow_long_answers(&mut request, config.calls.case_output.0);

    let programs = [&request.program, &request.checker, &request.interactor];
    let images: Vec<String> = programs
        .into_iter()
        .flatten()
        .map(|it| it.language.clone())
        .collect();
    let report = Report::new(args.format, &request);
    let connection = Connection::open(config, &images).await?;
    connection
        .run_and_close(async |executor| judge(executor, request, data, report).await)
        .await
}

/// The cases' content goes in the request if it fits in `request_limit`, since a policy may allow
/// `ExecuteBatch` alone. Otherwise it is returned as test data, for `Judge`.
fn add_cases(
    request: &mut pb::ExecuteBatchRequest,
    found: &[FoundCase],
    args: &Args,
    request_limit: u64,
) -> Result<Option<TestDataSet>> {
    let (mut data, mut files, mut content_bytes) = (TestDataSet::default(), Vec::new(), 0);
    let mut add = |path: &Path| {
        let mut read = || {
            ensure!(path.metadata()?.is_file(), "it is not a regular file");
            let file = match args.raw_cases || args.judging.is_exact() {
                true => CaseFile::raw(path),
                false => CaseFile::text(path)?,
            };
            files.push(file.clone());
            let named = data.add(move || file.open())?;
            content_bytes += named.size_bytes + FRAMING_BYTES;
            Ok(named)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    };
    for case in found {
        let name = &case.name;
        let has_judge = args.judging.has_judge();
        ensure!(
            case.answer.is_some() || has_judge,
            "the case `{name}` has no {name}.out"
        );
        request.cases.push(pb::Case {
            name: name.clone(),
            group: case.folder().into(),
            checker_args: args.judging.checker_args.clone(),
            stdin_data: Some(add(&case.input)?),
            expected_stdout_data: case.answer.as_deref().map(&mut add).transpose()?,
            ..Default::default()
        });
    }
    if request.encoded_len() as u64 + content_bytes > request_limit {
        return Ok(Some(data));
    }
    let mut files = files.iter();
    let mut next = |_| -> Result<Bytes> {
        let (file, mut bytes) = (files.next().context("a case has no file")?, Vec::new());
        let read = file
            .open()
            .and_then(|mut reader| reader.read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {}", file.path.display()))?;
        Ok(bytes.into())
    };
    for case in &mut request.cases {
        case.stdin = case
            .stdin_data
            .take()
            .map(&mut next)
            .transpose()?
            .unwrap_or_default();
        case.expected_stdout = case
            .expected_stdout_data
            .take()
            .map(&mut next)
            .transpose()?;
    }
    Ok(None)
}

/// Unless it was given, the output limit makes room for the longest answer, and if it can for twice that.
fn allow_long_answers(request: &mut pb::ExecuteBatchRequest, ceiling: u64) {
    let size = |case: &pb::Case| {
        let inline = case
            .expected_stdout
            .as_ref()
            .map(|answer| answer.len() as u64);
        inline.or(case
            .expected_stdout_data
            .as_ref()
            .map(|answer| answer.size_bytes))
    };
    let (longest, usual) = (
        request.cases.iter().filter_map(size).max().unwrap_or(0),
        Limits::RUN.output_bytes,
    );
    if longest >= usual {
        let limit = (2 * longest).min(ceiling).max(longest + usual);
        request
            .limits
            .get_or_insert_default()
            .output_bytes
            .get_or_insert(limit);
    }
}

fn ensure_answers_stay_out(args: &Args, program: &pb::Program) -> Result<()> {
    let Ok(root) = args.source.canonicalize() else {
        return Ok(());
    };
    let cases = args.cases_dir.canonicalize()?;
    let is_case = |file: &pb::SourceFile| {
        root.join(&file.path).starts_with(&cases) && cases::side_of(Path::new(&file.path)).is_some()
    };
    ensure!(
        !(root.is_dir() && program.files.iter().any(is_case)),
        "the cases are inside the program's directory, so it could read the answers; move them out"
    );
    Ok(())
}

async fn judge(
    executor: &mut Executor,
    request: pb::ExecuteBatchRequest,
    data: Option<TestDataSet>,
    mut report: Report,
) -> Result<ExitCode> {
    if let Some(data) = data {
        let mut responses = Judging::start(executor, request, Arc::new(data)).await?;
        loop {
            if let Some(code) = report.add(responses.message().await?)? {
                return Ok(code);
            }
        }
    }
    let mut responses = executor.execute_batch(request).await?.into_inner();
    loop {
        if let Some(code) = report.add(responses.message().await?)? {
            return Ok(code);
        }
    }
}
