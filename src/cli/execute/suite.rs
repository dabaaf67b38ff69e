//! `glovebox suite`: runs a directory's unit tests, and shows the result of each.

mod framework;
mod print;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use glovebox_client::pb::{self, execute_response::Event};

use self::print::Finished;
use super::{
    connection::{Connection, Executor},
    files::{read_directory, read_named},
    options::{Format, IsolationArgs, LabelArgs, LimitArgs, pair, warn_of_fallback},
};
use crate::cli::{config::load_for_calls, images::ConfigArg};

#[derive(clap::Args)]
pub struct Args {
    /// A directory with the tests and the code that they test
    dir: PathBuf,
    /// Arguments for the framework
    #[arg(last = true)]
    args: Vec<String>,
    /// pytest, junit, go or jest [default: the one whose test files are in DIR]
    #[arg(long, value_name = "NAME")]
    framework: Option<String>,
    /// The language, such as python-data [default: the framework's]
    #[arg(short, long)]
    lang: Option<String>,
    /// A further file, put in the working directory under its own name. It replaces DIR's file of
    /// that name
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Set an environment variable
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// How the results are printed
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show each failure in full, with its stack trace
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    isolation: IsolationArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = load_for_calls(&args.config)?;
    let files = read_files(&args)?;
    let test_framework = match &args.framework {
        Some(name) => name.clone(),
        None => framework::detect(&files)?.into(),
    };
    ensure!(!test_framework.is_empty(), "--framework is empty");
    let language = match &args.lang {
        Some(name) => name.clone(),
        None => framework::language(&test_framework, &config.catalogue()?)?,
    };
    let request = pb::ExecuteRequest {
        program: Some(pb::Program {
            language: language.clone(),
            files,
            args: args.args.clone(),
            env: args.env.iter().cloned().collect(),
            ..Default::default()
        }),
        test_framework,
        limits: Some(args.limits.message()),
        isolation: args.isolation.message().into(),
        labels: args.labels.message(),
        ..Default::default()
    };
    let connection = Connection::open(config, &[language]).await?;
    connection
        .run_and_close(async |executor| run_suite(executor, request, &args).await)
        .await
}

fn read_files(args: &Args) -> Result<Vec<pb::SourceFile>> {
    let dir = &args.dir;
    ensure!(dir.is_dir(), "{} is not a directory", dir.display());
    let mut files = read_directory(dir)?;
    for path in &args.files {
        let file = read_named(path)?;
        files.retain(|other| other.path != file.path);
        files.push(file);
    }
    Ok(files)
}

async fn run_suite(
    executor: &mut Executor,
    request: pb::ExecuteRequest,
    args: &Args,
) -> Result<ExitCode> {
    let (asked, framework) = (request.isolation(), request.test_framework.clone());
    let mut responses = executor.execute(request).await?.into_inner();
    let (mut tests, mut stdout, mut stderr) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(response) = responses.message().await? {
        match response.event {
            Some(Event::Stdout(bytes)) => stdout.extend_from_slice(&bytes),
            Some(Event::Stderr(bytes)) => stderr.extend_from_slice(&bytes),
            Some(Event::TestResult(test)) => {
                if args.format == Format::Text {
                    let reason = match args.verbose && !test.details.is_empty() {
                        true => print::details(&test),
                        false => print::message(&test),
                    };
                    print::row(&test, &reason)?;
                }
                tests.push(test);
            }
            Some(Event::Result(result)) => {
                warn_of_fallback(asked, &result);
                let summary = result.test_summary.as_ref();
                let finished = Finished {
                    framework: &framework,
                    tests: &tests,
                    summary: summary.context("the executor is too old to report on tests")?,
                    result: &result,
                    stdout: &String::from_utf8_lossy(&stdout),
                    stderr: &String::from_utf8_lossy(&stderr),
                };
                match args.format {
                    Format::Text => print::total(&finished)?,
                    Format::Json => print::json(&finished)?,
                }
                return Ok(u8::from(!result.succeeded).into());
            }
            _ => {}
        }
    }
    bail!("the executor ended the stream without a result")
}
