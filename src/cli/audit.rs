//! `glovebox audit`: checks and reads audit trails.

use std::{
    collections::HashSet,
    fmt::Write as _,
    fs::File,
    io::{self, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use glovebox_common::{
    identity::CLIENT_PREFIX,
    text::{printable, printable_json},
    units::TimeSpan,
};
use glovebox_runtime::{
    audit::{
        Checkpoint, Record,
        read::{Line, Trail, timestamp},
        verify::{Evidence, Report, verify},
    },
    signing::PublicKey,
};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Verify every audit trail under DIR; if one fails, name its first bad record and exit with 1
    Verify(VerifyArgs),
    /// Print the records beneath DIR as JSON lines, oldest first, without checking them
    Show(ShowArgs),
}

#[derive(clap::Args)]
struct VerifyArgs {
    dir: PathBuf,
    /// A PEM file of the public keys that may have signed the records
    #[arg(long = "key", value_name = "FILE")]
    keys: Vec<PathBuf>,
    /// A copy of a service's log; the trail must match every checkpoint that the log contains
    #[arg(long, value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// Accept trails whose oldest files were removed
    #[arg(long)]
    pruned: bool,
}

#[derive(clap::Args)]
struct ShowArgs {
    dir: PathBuf,
    /// Only this caller's records: an identity, or the name given to `glovebox certs issue`
    #[arg(long)]
    caller: Option<String>,
    /// Only records from this time on: 2027-01-31T09:00:00Z, 2027-01-31 (UTC), or 2h for two hours
    /// ago
    #[arg(long, value_parser = parse_time)]
    since: Option<String>,
    /// Only records before this time
    #[arg(long, value_parser = parse_time)]
    until: Option<String>,
    /// Only the records of this execution, review or session
    #[arg(long, alias = "execution-id")]
    id: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.action {
        Action::Verify(args) => check(&args),
        Action::Show(args) => {
            show(&args).or_else(|error| match error.downcast_ref::<io::Error>() {
                // The reader, such as `head`, has had enough.
                Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
                _ => Err(error),
            })
        }
    }
}

fn check(args: &VerifyArgs) -> Result<ExitCode> {
    let mut evidence = Evidence {
        pruned: args.pruned,
        ..Evidence::default()
    };
    for path in &args.keys {
        evidence.keys.extend(PublicKey::load_all(path)?);
    }
    for path in &args.checkpoints {
        let found = File::open(path)
            .map(BufReader::new)
            .and_then(Checkpoint::find_all);
        let before = evidence.trusted_checkpoints().count();
        evidence
            .checkpoints
            .extend(found.with_context(|| format!("cannot read {}", path.display()))?);
        let any = evidence.trusted_checkpoints().count() > before;
        let signed = if args.keys.is_empty() {
            ""
        } else {
            " that one of the given keys signed"
        };
        ensure!(any, "{} holds no checkpoint{signed}", path.display());
    }

    let reports = verify(&args.dir, &evidence)?;
    ensure!(!reports.is_empty(), no_trail(&args.dir));
    let mut stdout = io::stdout().lock();
    for report in &reports {
        writeln!(stdout, "{}", printable(&summary(report)))?;
    }
    if reports.iter().any(|report| report.fault.is_some()) {
        return Ok(ExitCode::FAILURE);
    }
    if args.keys.is_empty() {
        writeln!(
            stdout,
            "Without --key, a trail that was signed anew with another key passes too."
        )?;
    }
    if reports.iter().any(|report| report.checkpoints_met == 0) {
        writeln!(
            stdout,
            "Without its --checkpoints, a trail that was cut short can pass too."
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn summary(report: &Report) -> String {
    if let Some(fault) = &report.fault {
        return format!("BAD {fault}");
    }
    let mut line = format!("ok  {}: {} records", report.dir.display(), report.records);
    if report.checkpoints_met > 0 {
        let _ = write!(line, ", {} of them at checkpoints", report.checkpoints_met);
    }
    line + match (report.torn, report.closed) {
        (true, _) => "; the last line is unfinished, as after a crash",
        (false, false) => "; not closed: the service is running or was killed",
        (false, true) => "",
    }
}

fn show(args: &ShowArgs) -> Result<ExitCode> {
    let trails = Trail::find_all(&args.dir)?;
    ensure!(!trails.is_empty(), no_trail(&args.dir));
    let mut sources: Vec<_> = trails
        .iter()
        .map(|trail| args.select(trail).peekable())
        .collect();
    let mut stdout = BufWriter::new(io::stdout().lock());
    let mut code = ExitCode::SUCCESS;
    loop {
        // A line that cannot be read has no time, and so comes first.
        let times = sources
            .iter_mut()
            .enumerate()
            .filter_map(|(index, source)| {
                Some((
                    source.peek()?.as_ref().ok().map(|(time, _)| time.clone()),
                    index,
                ))
            });
        let Some(next) = times.min().and_then(|(_, index)| sources[index].next()) else {
            stdout.flush()?;
            return Ok(code);
        };
        match next {
            Ok((_, line)) => writeln!(stdout, "{}", printable_line(&line))?,
            Err(problem) => {
                eprintln!("glovebox: {}", printable(&problem));
                code = ExitCode::FAILURE;
            }
        }
    }
}

impl ShowArgs {
    /// The lines that pass the filters, each with its time.
    fn select(&self, trail: &Trail) -> impl Iterator<Item = Result<(String, Line), String>> {
        // Only a call's first record names its session.
        let mut ids: HashSet<_> = self.id.iter().cloned().collect();
        trail
            .lines()
            .filter_map(move |line| match line.map(|line| (line.record(), line)) {
                Ok((Ok(record), line)) => {
                    if self.id.is_some() && record.session_id == self.id {
                        ids.extend(record.id.clone());
                    }
                    self.wants(&record, &ids).then_some(Ok((record.time, line)))
                }
                Ok((Err(_), line)) => line
                    .is_whole()
                    .then(|| Err(format!("{} is not a record", line.location()))),
                Err(error) => Some(Err(error.to_string())),
            })
    }

    fn wants(&self, record: &Record, ids: &HashSet<String>) -> bool {
        let caller = record.caller.as_deref();
        let names = [
            caller,
            caller.and_then(|caller| caller.strip_prefix(CLIENT_PREFIX)),
        ];
        (self.caller.is_none() || names.contains(&self.caller.as_deref()))
            && (self.id.is_none() || record.id.as_ref().is_some_and(|id| ids.contains(id)))
            && self
                .since
                .as_ref()
                .is_none_or(|since| record.time >= *since)
            && self.until.as_ref().is_none_or(|until| record.time < *until)
    }
}

/// The same JSON, with whatever a terminal would act on written as an escape.
fn printable_line(line: &Line) -> String {
    let json = String::from_utf8_lossy(&line.bytes);
    // Valid JSON has these controls only between its tokens.
    printable_json(json.trim_end().replace(|character| character < ' ', " "))
}

/// Gives the time as records write it.
fn parse_time(text: &str) -> Result<String, &'static str> {
    let mut completions = ["", "Z", ":00Z", "T00:00:00Z"].into_iter();
    let ago = || {
        let has_unit = text.ends_with(|last: char| last.is_ascii_alphabetic());
        let TimeSpan(span) = text.parse().ok().filter(|_| has_unit)?;
        OffsetDateTime::now_utc().checked_sub(span.try_into().ok()?)
    };
    completions
        .find_map(|end| OffsetDateTime::parse(&format!("{text}{end}"), &Rfc3339).ok())
        .or_else(ago)
        .and_then(|time| time.checked_to_offset(time::UtcOffset::UTC))
        .map(timestamp)
        .ok_or("expected a time such as 2027-01-31T09:00:00Z, 2027-01-31 or 2h")
}

fn no_trail(dir: &Path) -> String {
    format!("there is no audit trail in or beneath {}", dir.display())
}
