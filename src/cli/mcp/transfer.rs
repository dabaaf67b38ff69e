//! Moves whole files into and out of a session of any kind.

use anyhow::{Context, Result, bail, ensure};
use glovebox_client::pb;
use glovebox_common::{
    text::{printable, quote},
    units::ByteSize,
};

use super::{
    sessions::{Kind, Session},
    text_file::Edited,
};

const CHUNK_BYTES: usize = 512 << 10;

/// Says how many files it wrote. If any is not written, the error says which.
pub async fn write(session: &Session, files: &[pb::SourceFile]) -> Result<String> {
    let _lock = session.lock_files().await;
    send(session, files).await?;
    Ok(match files.len() {
        1 => "wrote 1 file".into(),
        count => format!("wrote {count} files"),
    })
}

/// Replaces a file of at most `limit` with what `change` makes of it, and returns its summary.
pub async fn rewrite(
    session: &Session,
    path: &str,
    limit: ByteSize,
    change: impl FnOnce(&pb::SourceFile) -> Result<Edited> + Send + 'static,
) -> Result<String> {
    let _lock = session.lock_files().await;
    let file = read(session, path, limit).await?;
    let original = file.clone();
    let edited = tokio::task::spawn_blocking(move || change(&original)).await?;
    let edited = edited.with_context(|| format!("{} was not changed", quote(path)))?;
    let file = pb::SourceFile {
        content: edited.content.into(),
        // A live session keeps the file's permissions, which asking for this would add to.
        executable: file.executable && session.kind().await? != Kind::Live,
        ..file
    };
    send(session, &[file]).await?;
    Ok(edited.summary)
}

async fn send(session: &Session, files: &[pb::SourceFile]) -> Result<()> {
    let live = session.kind().await? == Kind::Live;
    let mut requests = Vec::new();
    for file in files {
        let path = if live {
            &file.path
        } else {
            in_work(&file.path)?
        };
        let mut rest = file.content.clone();
        loop {
            let data = rest.split_to(rest.len().min(CHUNK_BYTES));
            requests.push(pb::WriteFilesRequest {
                session_id: session.id.clone(),
                report_failures: live,
                chunk: Some(pb::FileChunk {
                    path: path.into(),
                    data,
                    last: rest.is_empty(),
                    executable: file.executable,
                }),
            });
            if rest.is_empty() {
                break;
            }
        }
    }
    let written = session.call(|mut executor| {
        let requests = tokio_stream::iter(requests.clone());
        async move { executor.write_files(requests).await }
    });
    check(&written.await?.get_ref().failures, files.len(), "written")
}

/// One file, of at most `limit`.
pub async fn read(session: &Session, path: &str, limit: ByteSize) -> Result<pb::SourceFile> {
    let mut request = pb::ReadFilesRequest {
        session_id: session.id.clone(),
        max_file_bytes: Some(limit.0),
        ..Default::default()
    };
    match session.kind().await? {
        Kind::Older => request.globs.push(glob_for(in_work(path)?)),
        Kind::Live | Kind::Plain => request.paths.push(path.into()),
    }
    let request = &request;
    let received = session.call(|mut executor| async move {
        let mut parts = executor.read_files(request.clone()).await?.into_inner();
        let mut received = Received::default();
        // An older executor does not know of the limit.
        while received.content.len() <= limit.as_usize()
            && let Some(part) = parts.message().await?
        {
            received.failure = received.failure.or(part.failure);
            if let Some(chunk) = part.chunk {
                received.content.extend(chunk.data);
                received.executable = chunk.last.then_some(chunk.executable);
            }
        }
        Ok(received)
    });
    let received = received.await?;
    let too_large = |it: &pb::FileFailure| it.error() == pb::FileError::TooLarge;
    ensure!(
        received.content.len() <= limit.as_usize()
            && !received.failure.as_ref().is_some_and(too_large),
        "{}: it is larger than the {limit} that this tool takes; use a command, such as sed",
        quote(path)
    );
    if let Some(failure) = &received.failure {
        bail!(describe(failure));
    }
    let missing = || format!("{}: there is no such regular file", quote(path));
    Ok(pb::SourceFile {
        path: path.into(),
        executable: received.executable.with_context(missing)?,
        content: received.content.into(),
    })
}

#[derive(Default)]
struct Received {
    content: Vec<u8>,
    /// Set by the last chunk.
    executable: Option<bool>,
    failure: Option<pb::FileFailure>,
}

/// Fails if there are `failures` among `total` paths that were to be `done`, such as "deleted".
pub fn check(failures: &[pb::FileFailure], total: usize, done: &str) -> Result<()> {
    let mut lines = Vec::from_iter(failures.iter().map(describe));
    if total > 1 {
        let count = total.saturating_sub(failures.len());
        lines.insert(0, format!("{count} of {total} {done}; these were not:"));
    }
    ensure!(failures.is_empty(), lines.join("\n"));
    Ok(())
}

pub fn describe(failure: &pb::FileFailure) -> String {
    let name = failure.error().as_str_name();
    format!(
        "{}: {} ({})",
        quote(&failure.path),
        printable(&failure.message),
        name.trim_start_matches("FILE_ERROR_")
    )
}

/// The path relative to /work, which is all that a plain session is sure to take.
fn in_work(path: &str) -> Result<&str> {
    let relative = path.strip_prefix("/work/").unwrap_or(path);
    ensure!(
        !relative.starts_with('/') && !relative.starts_with("~/"),
        "{}: a path outside /work needs a live session, and this one is plain",
        quote(path)
    );
    Ok(relative.trim_start_matches("./"))
}

/// The glob that matches this path alone.
fn glob_for(path: &str) -> String {
    let escape = |character| match character {
        '?' | '*' | '[' | ']' | '{' | '}' => format!("[{character}]"),
        _ => character.to_string(),
    };
    path.chars().map(escape).collect()
}
