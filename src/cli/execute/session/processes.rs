//! `glovebox session ps`, `signal` and `input`.

use std::{ffi::OsString, os::unix::ffi::OsStringExt};

use anyhow::{Context, Result};
use glovebox_client::pb::{self, Outcome};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::listing::{FormatArg, Row, timestamp};
use crate::cli::execute::connection::Executor;

/// A pipe gives no more at once, and a call takes much more.
const INPUT_CHUNK_BYTES: usize = 64 << 10;
/// Linux's numbers, whatever this machine's are.
const SIGNALS: [(&str, i32); 11] = [
    ("HUP", 1),
    ("INT", 2),
    ("QUIT", 3),
    ("ABRT", 6),
    ("KILL", 9),
    ("USR1", 10),
    ("USR2", 12),
    ("ALRM", 14),
    ("TERM", 15),
    ("CONT", 18),
    ("STOP", 19),
];

#[derive(clap::Args)]
pub struct ListArgs {
    id: String,
    #[command(flatten)]
    format: FormatArg,
}

#[derive(clap::Args)]
pub struct SignalArgs {
    id: String,
    process: String,
    /// A name such as INT or KILL, or a Linux signal number
    #[arg(default_value = "TERM", value_parser = signal_number)]
    signal: i32,
}

#[derive(clap::Args)]
pub struct InputArgs {
    id: String,
    process: String,
    /// Send this and a newline, and do not read stdin
    line: Option<OsString>,
    /// Close the process's stdin afterwards
    #[arg(long)]
    close: bool,
}

pub async fn list(executor: &mut Executor, args: ListArgs) -> Result<()> {
    let request = pb::ListProcessesRequest {
        session_id: args.id,
    };
    let response = executor.list_processes(request).await?.into_inner();
    Ok(args.format.print(&response.processes)?)
}

pub async fn signal(executor: &mut Executor, args: SignalArgs) -> Result<()> {
    let request = pb::SignalProcessRequest {
        session_id: args.id,
        process_id: args.process,
        signal: args.signal,
    };
    let response = executor.signal_process(request).await?.into_inner();
    if response.process.is_some_and(|process| !process.running) {
        eprintln!(
            "glovebox: the process had already ended; the signal went to any that it had left"
        );
    }
    Ok(())
}

pub async fn input(executor: &mut Executor, args: InputArgs) -> Result<()> {
    let mut send = async |stdin: Vec<u8>, close_stdin| {
        let request = pb::SendInputRequest {
            session_id: args.id.clone(),
            process_id: args.process.clone(),
            stdin: stdin.into(),
            close_stdin,
        };
        executor.send_input(request).await.map(drop)
    };
    if let Some(line) = args.line {
        let mut line = line.into_vec();
        line.push(b'\n');
        return Ok(send(line, args.close).await?);
    }
    let (mut stdin, mut has_sent) = (tokio::io::stdin(), false);
    loop {
        let mut chunk = Vec::with_capacity(INPUT_CHUNK_BYTES);
        let read = stdin.read_buf(&mut chunk).await;
        if read.context("cannot read stdin")? == 0 {
            break;
        }
        send(chunk, false).await?;
        has_sent = true;
    }
    // Even with nothing to send, a wrong id must be an error.
    if args.close || !has_sent {
        send(Vec::new(), args.close).await?;
    }
    Ok(())
}

pub fn signal_number(text: &str) -> Result<i32, String> {
    let upper = text.to_ascii_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let named = SIGNALS.iter().find(|(known, _)| *known == name);
    let number = named.map(|(_, number)| *number).or(text.parse().ok());
    let names = || SIGNALS.map(|(name, _)| name).join(", ");
    number.ok_or_else(|| format!("give a number, or one of {}", names()))
}

fn outcome_name(result: &pb::RunResult) -> String {
    let name = result.outcome().as_str_name();
    name.trim_start_matches("OUTCOME_").to_lowercase()
}

impl Row for pb::ProcessInfo {
    const HEADINGS: &[&str] = &["ID", "STATE", "STARTED", "OUTPUT", "COMMAND"];

    fn cells(&self) -> Vec<String> {
        let state = match &self.result {
            _ if self.running => "running".into(),
            None => "failed".into(),
            Some(result) => match result.outcome() {
                Outcome::Exited => format!("exited {}", result.exit_code()),
                Outcome::Signaled => format!("signal {}", result.signal()),
                _ => outcome_name(result).replace('_', " "),
            },
        };
        vec![
            self.process_id.clone(),
            state,
            timestamp(self.start_time).unwrap_or_default(),
            self.end_offset.to_string(),
            self.description.clone(),
        ]
    }

    fn json(&self) -> Value {
        let result = self.result.as_ref();
        json!({
            "process_id": self.process_id,
            "description": self.description,
            "start_time": timestamp(self.start_time),
            "running": self.running,
            "outcome": result.map(outcome_name),
            "exit_code": result.and_then(|result| result.exit_code),
            "signal": result.and_then(|result| result.signal),
            "message": result.map_or(&self.failure, |result| &result.message),
            "first_offset": self.first_offset,
            "end_offset": self.end_offset,
            "execution_id": self.execution_id,
        })
    }
}
