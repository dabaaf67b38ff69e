//! `glovebox session`: drives a sandbox that lasts between commands.

use std::{io::Read, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use glovebox_client::pb::{self, execute_request::Placement};
use glovebox_common::{text::printable, units::TimeSpan};
use glovebox_executor::Config;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{
    connection::{self, Executor},
    files::{file_name, is_executable, walk},
    options::{LabelArgs, LimitArgs, duration},
    output::OutputDir,
    run::RunArgs,
    stream,
};

const CHUNK_BYTES: u64 = 512 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Open a session, and print its id
    Create {
        #[arg(short, long, default_value = "python")]
        lang: String,
        /// End the session after this long without a call
        #[arg(long, value_name = "TIME")]
        idle_timeout: Option<TimeSpan>,
        /// Connect the sandbox to this network from the executor's configuration
        #[arg(long, value_name = "NAME")]
        network: Option<String>,
        #[command(flatten)]
        labels: LabelArgs,
        #[command(flatten)]
        limits: LimitArgs,
    },
    /// Run a snippet, a file or a command in a session; exit codes are those of `glovebox run`
    Run {
        id: String,
        #[command(flatten)]
        run: Box<RunArgs>,
    },
    /// Copy files and directories into a session; a directory keeps its name
    Put {
        id: String,
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Copy the files that match the globs out of a session
    Get {
        id: String,
        #[arg(required = true)]
        globs: Vec<String>,
        #[arg(short, long, value_name = "DIR", default_value = "glovebox-out")]
        output_dir: PathBuf,
    },
    /// End a session, and delete its files
    Delete { id: String },
}

impl Args {
    pub fn runs_a_program(&self) -> bool {
        matches!(self.action, Action::Run { .. })
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let advice = "a session needs an executor that outlasts the command: start `glovebox dev` and load its client.env";
    let mut executor = connection::remote()?.context(advice)?;
    match args.action {
        Action::Create {
            lang,
            idle_timeout,
            network,
            labels,
            limits,
        } => {
            let request = pb::CreateSessionRequest {
                language: lang,
                limits: Some(limits.message()),
                idle_timeout: duration(idle_timeout),
                network: network.unwrap_or_default(),
                labels: labels.message(),
                ..Default::default()
            };
            println!(
                "{}",
                printable(&executor.create_session(request).await?.get_ref().session_id)
            );
        }
        Action::Run { id, run } => {
            let request = run.request(&Config::default().catalogue()?).await?;
            let request = pb::ExecuteRequest {
                placement: Some(Placement::SessionId(id)),
                ..request
            };
            return stream::run(&mut executor, request, &run.stream).await;
        }
        Action::Put { id, paths } => put(&mut executor, id, &paths).await?,
        Action::Get {
            id,
            globs,
            output_dir,
        } => {
            let mut responses = executor
                .read_files(pb::ReadFilesRequest {
                    session_id: id,
                    globs,
                    ..Default::default()
                })
                .await?
                .into_inner();
            let mut files = OutputDir::new(&output_dir);
            while let Some(response) = responses.message().await? {
                response
                    .chunk
                    .iter()
                    .try_for_each(|chunk| files.write(chunk))?;
                response
                    .omitted_paths
                    .iter()
                    .for_each(|path| eprintln!("glovebox: left out {}", printable(path)));
            }
            ensure!(files.files_written > 0, "no regular file matches");
        }
        Action::Delete { id } => drop(
            executor
                .delete_session(pb::DeleteSessionRequest { session_id: id })
                .await?,
        ),
    }
    Ok(ExitCode::SUCCESS)
}

async fn put(executor: &mut Executor, session_id: String, paths: &[PathBuf]) -> Result<()> {
    let mut files = Vec::new();
    for path in paths {
        std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        if !path.is_dir() {
            files.push((path.clone(), file_name(path)?.to_owned()));
            continue;
        }
        // `.` has no name, and its files go to the top.
        let prefix = file_name(path).map_or(String::new(), |name| format!("{name}/"));
        files.extend(
            walk(path)?
                .into_iter()
                .map(|(path, name)| (path, format!("{prefix}{name}"))),
        );
    }
    ensure!(!files.is_empty(), "there is no file to copy");
    let (requests, queued) = mpsc::channel(4);
    let reader = tokio::task::spawn_blocking(move || {
        for (path, name) in files {
            let send = |chunk| {
                requests
                    .blocking_send(pb::WriteFilesRequest {
                        session_id: session_id.clone(),
                        chunk: Some(chunk),
                        ..Default::default()
                    })
                    .is_ok()
            };
            send_file(&path, &name, send)
                .with_context(|| format!("cannot read {}", path.display()))?;
        }
        anyhow::Ok(())
    });
    let written = executor.write_files(ReceiverStream::new(queued)).await;
    if written.is_ok() || reader.is_finished() {
        reader.await??;
    }
    Ok(written.map(drop)?)
}

/// Stops early if `send` says that the call has ended.
fn send_file(
    path: &std::path::Path,
    name: &str,
    send: impl Fn(pb::FileChunk) -> bool,
) -> std::io::Result<()> {
    let file = std::fs::File::open(path)?;
    let executable = is_executable(&file)?;
    loop {
        let mut data = Vec::new();
        let last = ((&file).take(CHUNK_BYTES).read_to_end(&mut data)? as u64) < CHUNK_BYTES;
        if !send(pb::FileChunk {
            path: name.into(),
            data: data.into(),
            last,
            executable,
        }) || last
        {
            return Ok(());
        }
    }
}
