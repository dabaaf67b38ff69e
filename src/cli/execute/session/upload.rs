//! `glovebox session put`.

use std::{fs::File, io::Read, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use glovebox_client::pb;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{failures::Failures, lifecycle};
use crate::cli::execute::{
    connection::Executor,
    files::{file_name, is_executable, walk},
};

const CHUNK_BYTES: u64 = 512 << 10;

#[derive(clap::Args)]
pub struct Args {
    id: String,
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The session's directory to copy into; only a live session takes an absolute one [default: /work]
    #[arg(long, value_name = "DIR", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
}

pub async fn run(executor: &mut Executor, args: Args) -> Result<()> {
    let files = gather(&args)?;
    // Only a live session can go on after a file that fails. If this call is refused, by an older
    // executor or by a policy, the upload may work all the same.
    let session = lifecycle::get(executor, &args.id).await;
    let template = pb::WriteFilesRequest {
        session_id: args.id,
        chunk: None,
        report_failures: session.is_ok_and(|session| session.live),
    };
    let (requests, queued) = mpsc::channel(4);
    let reader = tokio::task::spawn_blocking(move || {
        let send = |chunk| {
            let request = pb::WriteFilesRequest {
                chunk,
                ..template.clone()
            };
            requests.blocking_send(request).is_ok()
        };
        // The call needs a first message, even if no file can be opened.
        send(None);
        send_files(files, |chunk| send(Some(chunk)))
    });
    let written = executor.write_files(ReceiverStream::new(queued)).await;
    let mut failures = Failures::default();
    if written.is_ok() || reader.is_finished() {
        failures = reader.await??;
    }
    failures.add_all("write", &written?.into_inner().failures);
    failures.finish()
}

/// Each file to send, with its path in the session.
fn gather(args: &Args) -> Result<Vec<(PathBuf, String)>> {
    let as_prefix = |directory: &str| format!("{}/", directory.trim_end_matches('/'));
    let to = args.to.as_deref().map(as_prefix).unwrap_or_default();
    let mut files = Vec::new();
    for path in &args.paths {
        std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        if path.is_dir() {
            // `.` has no name, and its files go to the top.
            let prefix = file_name(path).map(as_prefix).unwrap_or_default();
            let beneath = walk(path)?.into_iter();
            files.extend(beneath.map(|(path, name)| (path, format!("{prefix}{name}"))));
        } else {
            files.push((path.clone(), file_name(path)?.to_owned()));
        }
    }
    ensure!(!files.is_empty(), "there is no file to copy");
    for (_, name) in &mut files {
        // A local file or directory that is named `~` is not the session's home.
        let is_like_home = to.is_empty() && name.starts_with('~');
        name.insert_str(0, if is_like_home { "./" } else { &to });
    }
    Ok(files)
}

/// Stops early if `send` says that the call has ended. A file that fails halfway is an error,
/// because only the end of the call can take it back.
fn send_files(
    files: Vec<(PathBuf, String)>,
    send: impl Fn(pb::FileChunk) -> bool,
) -> Result<Failures> {
    let mut failures = Failures::default();
    for (path, name) in files {
        let context = || format!("cannot read {}", path.display());
        match File::open(&path).with_context(context) {
            Ok(file) if send_file(&file, &name, &send).with_context(context)? => {}
            Ok(_) => break,
            Err(error) => failures.add(&error),
        }
    }
    Ok(failures)
}

/// Gives whether the call is still open.
fn send_file(
    file: &File,
    name: &str,
    send: impl Fn(pb::FileChunk) -> bool,
) -> std::io::Result<bool> {
    let executable = is_executable(file)?;
    loop {
        let mut data = Vec::new();
        let last = (file.take(CHUNK_BYTES).read_to_end(&mut data)? as u64) < CHUNK_BYTES;
        let is_open = send(pb::FileChunk {
            path: name.into(),
            data: data.into(),
            last,
            executable,
        });
        if last || !is_open {
            return Ok(is_open);
        }
    }
}
