//! `glovebox judge`: judges the submissions of an ICPC problem package against their labels.

mod calls;
mod inputs;
mod languages;
mod progress;
mod report;
mod runner;
mod schedule;
mod table;

use std::{io::Write, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use glovebox_common::{text::printable_json, units::TimeSpan};
use glovebox_package::{Options, Package};

use self::{calls::Caller, progress::Progress, report::Report, runner::Runner, schedule::Schedule};
use super::{
    connection::{Connection, Executor},
    options::{IsolationArgs, LabelArgs, pair},
};
use crate::cli::{config::load_for_calls, images::ConfigArg, messages::warn};

#[derive(clap::Args)]
pub struct Args {
    /// A problem package: a directory, or a zip of one
    package: PathBuf,
    /// Files or directories to judge [default: all of the package's own]
    #[arg(value_name = "SUBMISSION")]
    submissions: Vec<PathBuf>,
    /// How to print the results
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// CPU time for each case, such as 2 or 500ms [default: the package's, or else worked out]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    time_limit: Option<f64>,
    /// How many submissions to judge at once [default: the number of cores]
    #[arg(short, long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    /// Run the remaining cases of a submission that has failed
    #[arg(long)]
    all_cases: bool,
    /// First run the package's input validators on every input
    #[arg(long)]
    check_inputs: bool,
    /// The language for an extension, such as py=python; `none` leaves such submissions out
    #[arg(long = "language", value_name = "EXTENSION=LANGUAGE", value_parser = pair)]
    languages: Vec<(String, String)>,
    /// Follow links that leave the package, if they lead into this directory
    #[arg(long, value_name = "DIR")]
    allow_links_to: Vec<PathBuf>,
    /// The testlib.h for a validator that includes it and does not have it
    #[arg(long, value_name = "FILE")]
    testlib: Option<PathBuf>,
    /// The output validator to use, where the package has several
    #[arg(long, value_name = "NAME")]
    validator: Option<String>,
    #[command(flatten)]
    isolation: IsolationArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A table of submissions by group
    Text,
    Json,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = load_for_calls(&args.config)?;
    let options = Options {
        submissions: args.submissions.clone(),
        languages: languages::available(&config.catalogue()?, &args.languages).await?,
        time_limit: args.time_limit,
        allowed_links: args.allow_links_to.clone(),
        testlib: args.testlib.clone(),
        validator: args.validator.clone(),
        check_inputs: args.check_inputs,
    };
    let package = Package::read(&args.package, &options)?;
    package.warnings.iter().for_each(|warning| warn(warning));

    let connection = Connection::open(config, &package.languages()).await?;
    let report = connection
        .run_and_close(async |executor| judge(executor.clone(), &package, &args).await)
        .await?;

    let text = match args.format {
        Format::Text => table::render(&report),
        Format::Json => printable_json(serde_json::to_string_pretty(&report)?) + "\n",
    };
    std::io::stdout().write_all(text.as_bytes())?;
    if let Some(error) = &report.error {
        bail!("{error}");
    }
    let fits = report
        .submissions
        .iter()
        .all(|it| it.matches != Some(false));
    Ok(u8::from(!fits).into())
}

async fn judge(executor: Executor, package: &Package, args: &Args) -> Result<Report> {
    let caller = Caller::new(executor, args.isolation.message(), args.labels.message())?;
    inputs::check(&caller, package).await?;
    let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let progress = Progress::new(package);
    let runner = Runner::new(&caller, package, &progress, args.all_cases);
    let schedule = Schedule::new(&runner, package, &progress);
    let (limit, judged) = schedule.run(args.jobs.unwrap_or_else(cores)).await?;
    Ok(Report::new(package, limit, &judged))
}

/// A bare number is in seconds, as everywhere in a package.
fn seconds(text: &str) -> Result<f64, String> {
    let with_unit = || text.parse().map(|time: TimeSpan| time.0.as_secs_f64());
    match text.parse().or_else(|_| with_unit()) {
        Ok(seconds) if (0.001..=1e6).contains(&seconds) => Ok(seconds),
        Ok(_) => Err("it must be from 0.001 to 1000000 seconds".into()),
        Err(cause) => Err(cause.to_string()),
    }
}
