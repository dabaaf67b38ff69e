//! Prints lists as tables or as JSON. Any text in them may come from a sandbox, and is escaped.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    net::SocketAddr,
    time::Duration,
};

use anyhow::Result;
use glovebox_client::{Service, Target};
use glovebox_common::text::{printable, printable_json};
use serde_json::Value;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};
use tonic::{Status, Streaming};

use crate::cli::{execute::options::Format, messages::warn};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct FormatArg {
    /// How the answer is printed
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}

/// An entry of a list.
pub trait Row {
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;

    fn json(&self) -> Value;
}

impl FormatArg {
    /// With no `rows`, a table is not printed at all.
    pub fn print<R: Row>(&self, rows: &[R]) -> io::Result<()> {
        match self.format {
            Format::Json => print_json(&rows.iter().map(R::json).collect()),
            Format::Text if rows.is_empty() => Ok(()),
            Format::Text => {
                let headings = R::HEADINGS.iter().map(ToString::to_string).collect();
                print_table([headings].into_iter().chain(rows.iter().map(R::cells)))
            }
        }
    }

    /// Prints the rows that `pick` finds in `responses`, and gives them. If the stream fails, the
    /// rows that came before are printed all the same.
    pub async fn print_stream<T, R: Row, Rows: IntoIterator<Item = R>>(
        &self,
        mut responses: Streaming<T>,
        mut pick: impl FnMut(T) -> Rows,
    ) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        let read = async {
            while let Some(response) = responses.message().await? {
                rows.extend(pick(response));
            }
            Ok::<_, Status>(())
        };
        let outcome = read.await;
        if outcome.is_ok() || !rows.is_empty() {
            self.print(&rows)?;
        }
        outcome?;
        Ok(rows)
    }
}

pub fn print_json(document: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_json(format!("{document:#}")))
}

pub fn print_table(rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let rows: Vec<Vec<String>> = rows
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let mut widths = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut out = io::BufWriter::new(io::stdout().lock());
    for row in &rows {
        // Empty cells at the end are left off, but a file name keeps its own trailing spaces.
        let last = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        for (cell, &width) in row[..last].iter().zip(&widths) {
            write!(out, "{cell:width$}  ")?;
        }
        writeln!(out, "{}", row[last])?;
    }
    out.flush()
}

/// A time in UTC to the second, as RFC 3339 writes it.
pub fn timestamp(time: Option<prost_types::Timestamp>) -> Option<String> {
    let time = OffsetDateTime::from_unix_timestamp(time?.seconds).ok()?;
    time.format(&Rfc3339).ok()
}

pub fn labels(labels: &BTreeMap<String, String>) -> String {
    let pairs: Vec<_> = labels.iter().map(|(k, v)| format!("{k}={v}")).collect();
    pairs.join(",")
}

pub fn yes_or_no(value: bool) -> String {
    if value { "yes" } else { "no" }.into()
}

/// Says how far a list of `what` reached, where that is in doubt. `holders` has the address that
/// each entry's executor gives as its own. If this command did not dial it, a balancer may be
/// between them, and hide other executors.
pub async fn explain_reach(what: &str, holders: BTreeSet<&str>) -> Result<()> {
    let target = Target::from_env(Service::Executor)?;
    let given = target.as_ref().map_or("", Target::address);
    if holders.is_empty() {
        eprintln!("glovebox: no {what} at {}", printable(given));
    }
    let mut dialled = BTreeSet::new();
    for address in given.split([',', ' ']) {
        dialled.extend(resolve(address).await);
    }
    for holder in holders.into_iter().filter(|holder| !holder.is_empty()) {
        if resolve(holder).await.is_disjoint(&dialled) {
            warn(&format!(
                "the executor {holder} answered at another address; behind a balancer, other executors' {what} are missing, so name each executor in GLOVEBOX_EXECUTOR"
            ));
            break;
        }
    }
    Ok(())
}

async fn resolve(address: &str) -> BTreeSet<SocketAddr> {
    let lookup = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host(address)).await;
    lookup.into_iter().flatten().flatten().collect()
}
