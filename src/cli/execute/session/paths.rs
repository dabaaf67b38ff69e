//! `glovebox session ls`, `stat`, `mkdir`, `mv` and `rm`.

use std::path::Path;

use anyhow::{Result, ensure};
use glovebox_client::pb::{self, FileKind};
use serde_json::{Value, json};

use super::{
    failures::Failures,
    listing::{FormatArg, Row, timestamp},
};
use crate::cli::execute::{connection::Executor, files::file_name};

/// The most that the executor takes in one of these calls.
const PATHS_PER_CALL: usize = 200;
/// A path has at most 1024 bytes, so nothing that can be named lies deeper.
pub const EVERY_LEVEL: u32 = 512;

#[derive(clap::Args)]
pub struct ListArgs {
    id: String,
    /// The directory [default: /work]
    path: Option<String>,
    /// List this many levels
    #[arg(long, value_name = "COUNT", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    depth: u32,
    /// List every level
    #[arg(short = 'R', long, conflicts_with = "depth")]
    recursive: bool,
    #[command(flatten)]
    format: FormatArg,
}

#[derive(clap::Args)]
pub struct StatArgs {
    id: String,
    #[arg(required = true)]
    paths: Vec<String>,
    /// Describe what a link leads to, and not the link
    #[arg(short = 'L', long)]
    follow_links: bool,
    #[command(flatten)]
    format: FormatArg,
}

#[derive(clap::Args)]
pub struct MakeArgs {
    id: String,
    #[arg(required = true)]
    paths: Vec<String>,
}

#[derive(clap::Args)]
pub struct MoveArgs {
    id: String,
    #[arg(required = true)]
    sources: Vec<String>,
    /// The new path or, if it ends with a slash, the directory to move into
    destination: String,
    /// Replace a file or an empty directory that is at the destination
    #[arg(long)]
    overwrite: bool,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    id: String,
    #[arg(required = true)]
    paths: Vec<String>,
    /// Delete a directory with all that it holds
    #[arg(short, long)]
    recursive: bool,
}

pub async fn list(executor: &mut Executor, args: ListArgs) -> Result<()> {
    let request = pb::ListFilesRequest {
        session_id: args.id,
        path: args.path.unwrap_or_default(),
        depth: if args.recursive {
            EVERY_LEVEL
        } else {
            args.depth
        },
    };
    let responses = executor.list_files(request).await?.into_inner();
    let mut failures = Failures::default();
    let pick = |response: pb::ListFilesResponse| {
        failures.add_all("list", &response.failures);
        response.files
    };
    args.format.print_stream(responses, pick).await?;
    failures.finish()
}

pub async fn stat(executor: &mut Executor, args: StatArgs) -> Result<()> {
    let found = describe(executor, &args.id, &args.paths, args.follow_links).await?;
    let mut failures = Failures::default();
    failures.add_all("stat", &found.failures);
    args.format.print(&found.files)?;
    failures.finish()
}

/// `StatFiles` for any number of paths.
pub async fn describe(
    executor: &mut Executor,
    id: &str,
    paths: &[String],
    follow_links: bool,
) -> Result<pb::StatFilesResponse> {
    let mut all = pb::StatFilesResponse::default();
    for paths in paths.chunks(PATHS_PER_CALL) {
        let request = pb::StatFilesRequest {
            session_id: id.into(),
            paths: paths.to_vec(),
            follow_links,
        };
        let response = executor.stat_files(request).await?.into_inner();
        all.files.extend(response.files);
        all.failures.extend(response.failures);
    }
    Ok(all)
}

pub async fn make(executor: &mut Executor, args: MakeArgs) -> Result<()> {
    in_batches("make", &args.paths, async |paths| {
        let request = pb::MakeDirectoriesRequest {
            session_id: args.id.clone(),
            paths,
        };
        Ok(executor
            .make_directories(request)
            .await?
            .into_inner()
            .failures)
    })
    .await
}

pub async fn rename(executor: &mut Executor, args: MoveArgs) -> Result<()> {
    let is_into = args.destination.ends_with('/');
    ensure!(
        is_into || args.sources.len() == 1,
        "to move several paths into a directory, end the destination with a slash"
    );
    let mut moves = Vec::new();
    for source in args.sources {
        let destination = match is_into {
            true => format!("{}{}", args.destination, file_name(Path::new(&source))?),
            false => args.destination.clone(),
        };
        moves.push(pb::FileMove {
            source,
            destination,
        });
    }
    in_batches("move", &moves, async |moves| {
        let request = pb::MoveFilesRequest {
            session_id: args.id.clone(),
            moves: moves.clone(),
            overwrite: args.overwrite,
        };
        let mut failures = executor.move_files(request).await?.into_inner().failures;
        for failure in &mut failures {
            if !moves.iter().any(|each| each.source == failure.path) {
                failure.path.insert_str(0, "to ");
            }
        }
        Ok(failures)
    })
    .await
}

pub async fn delete(executor: &mut Executor, args: DeleteArgs) -> Result<()> {
    in_batches("delete", &args.paths, async |paths| {
        let request = pb::DeleteFilesRequest {
            session_id: args.id.clone(),
            paths,
            recursive: args.recursive,
        };
        Ok(executor.delete_files(request).await?.into_inner().failures)
    })
    .await
}

/// Gives `call` as many of `items` at a time as it takes, and reports the failures.
async fn in_batches<T: Clone>(
    verb: &str,
    items: &[T],
    mut call: impl AsyncFnMut(Vec<T>) -> Result<Vec<pb::FileFailure>>,
) -> Result<()> {
    let mut failures = Failures::default();
    for batch in items.chunks(PATHS_PER_CALL) {
        failures.add_all(verb, &call(batch.to_vec()).await?);
    }
    failures.finish()
}

fn kind_name(file: &pb::FileInfo) -> &'static str {
    match file.kind() {
        FileKind::File => "file",
        FileKind::Directory => "directory",
        FileKind::Link => "link",
        FileKind::Other | FileKind::Unspecified => "other",
    }
}

impl Row for pb::FileInfo {
    const HEADINGS: &[&str] = &["KIND", "MODE", "BYTES", "MODIFIED", "PATH"];

    fn cells(&self) -> Vec<String> {
        vec![
            kind_name(self).into(),
            format!("{:04o}", self.mode),
            self.size_bytes.to_string(),
            timestamp(self.modify_time).unwrap_or_default(),
            match self.kind() {
                FileKind::Link => format!("{} -> {}", self.path, self.link_target),
                _ => self.path.clone(),
            },
        ]
    }

    fn json(&self) -> Value {
        json!({
            "path": self.path,
            "kind": kind_name(self),
            "mode": format!("{:04o}", self.mode),
            "size_bytes": self.size_bytes,
            "modify_time": timestamp(self.modify_time),
            "link_target": (self.kind() == FileKind::Link).then_some(&self.link_target),
        })
    }
}
