//! A session and what it holds, as the contract's types.

use std::time::SystemTime;

use glovebox_common::pb::{self, attach_process_response};
use glovebox_supervisor::message::{FileInfo, FileKind, Stream};

use super::convert::{count, duration, file_chunk, limits, run_result};
use crate::{
    job::Event,
    sandbox::{FileError, FileFailure},
    session::{DetachedProcess, Found, Kept, Session, Snapshot},
};

/// Linux allows no longer one, but bytes that are not UTF-8 grow when they are replaced.
const MAX_LINK_TARGET_BYTES: usize = 4095;
/// The seconds that a `Timestamp` may have: the years 1 to 9999.
const SECONDS: (i64, i64) = (-62_135_596_800, 253_402_300_799);

pub fn session(session: &Session, executor_address: &str) -> pb::Session {
    let (spec, live) = (&session.spec, session.live().ok());
    let (idle_timeout, time_left) = session.idle_times();
    let processes = live.map(|live| live.processes.all()).unwrap_or_default();
    pb::Session {
        session_id: session.id.clone(),
        language: spec.language.name.clone(),
        live: spec.live,
        limits: Some(limits(&spec.limits)),
        network: spec.network_name.clone(),
        idle_timeout: duration(idle_timeout),
        create_time: Some(session.created.into()),
        expire_time: Some((SystemTime::now() + time_left).into()),
        executor_address: executor_address.into(),
        home_directory: session.home().into(),
        running_processes: count(processes.iter().filter(|it| it.is_running()).count()),
        background_millicores: live
            .map(|live| live.cpu_quota())
            .filter(|quota| *quota < spec.limits.cpu_millicores),
        snapshot_id: spec.snapshot_id.clone(),
        labels: spec.labels.clone(),
    }
}

pub fn snapshot(snapshot: &Snapshot, executor_address: &str) -> pb::Snapshot {
    pb::Snapshot {
        snapshot_id: snapshot.id.clone(),
        language: snapshot.language.name.clone(),
        live: snapshot.live,
        size_bytes: snapshot.size_bytes(),
        create_time: Some(snapshot.created.into()),
        expire_time: Some((snapshot.created + snapshot.lifetime).into()),
        executor_address: executor_address.into(),
        labels: snapshot.labels.clone(),
    }
}

pub fn process(process: &DetachedProcess) -> pb::ProcessInfo {
    let state = process.state.borrow();
    pb::ProcessInfo {
        process_id: process.id.clone(),
        description: process.description.clone(),
        start_time: Some(process.started.into()),
        running: state.ending.is_none(),
        result: state.ending.clone().and_then(Result::ok).map(run_result),
        failure: state
            .ending
            .clone()
            .and_then(Result::err)
            .unwrap_or_default(),
        first_offset: state.output.first_offset(),
        end_offset: state.output.end_offset(),
        execution_id: state.execution_id.clone(),
    }
}

/// What is kept at `offset`.
pub fn attach_response(offset: u64, kept: Kept) -> pb::AttachProcessResponse {
    use attach_process_response::Event as Wire;
    let (length, event) = match kept {
        Kept::Dropped(count) => (count, Wire::DroppedBytes(count)),
        Kept::Output(Stream::Stdout, bytes) => (bytes.len() as u64, Wire::Stdout(bytes)),
        Kept::Output(_, bytes) => (bytes.len() as u64, Wire::Stderr(bytes)),
    };
    pb::AttachProcessResponse {
        next_offset: offset + length,
        event: Some(event),
    }
}

pub fn read_response(event: Event) -> pb::ReadFilesResponse {
    let mut response = pb::ReadFilesResponse::default();
    match event {
        Event::File(chunk) => response.chunk = Some(file_chunk(chunk)),
        Event::FileFailure(failure) => response.failure = Some(file_failure(failure)),
        Event::Omitted(paths) => response.omitted_paths = paths,
        _ => {}
    }
    response
}

/// Adds `found` to the list that it belongs in.
pub fn sort_found(
    found: Found,
    files: &mut Vec<pb::FileInfo>,
    failures: &mut Vec<pb::FileFailure>,
) {
    match found {
        Ok((path, info)) => files.push(file_info(path, info)),
        Err(failure) => failures.push(file_failure(failure)),
    }
}

pub fn file_failure(FileFailure { path, error }: FileFailure) -> pb::FileFailure {
    let code = match error {
        FileError::NotFound => pb::FileError::NotFound,
        FileError::PermissionDenied => pb::FileError::PermissionDenied,
        FileError::IsDirectory => pb::FileError::IsDirectory,
        FileError::NotDirectory => pb::FileError::NotDirectory,
        FileError::AlreadyExists => pb::FileError::AlreadyExists,
        FileError::NotEmpty => pb::FileError::NotEmpty,
        FileError::Outside => pb::FileError::Outside,
        FileError::NotRegular => pb::FileError::NotRegular,
        FileError::InvalidPath(_) => pb::FileError::InvalidPath,
        FileError::DiskFull => pb::FileError::DiskFull,
        FileError::TooLarge(_) => pb::FileError::TooLarge,
        FileError::Other(_) => pb::FileError::Other,
    };
    pb::FileFailure {
        path,
        error: code.into(),
        message: error.to_string(),
    }
}

fn file_info(path: String, mut info: FileInfo) -> pb::FileInfo {
    let kind = match info.kind {
        FileKind::File => pb::FileKind::File,
        FileKind::Directory => pb::FileKind::Directory,
        FileKind::Link => pb::FileKind::Link,
        FileKind::Other => pb::FileKind::Other,
    };
    let length = info.link_target.floor_char_boundary(MAX_LINK_TARGET_BYTES);
    info.link_target.truncate(length);
    pb::FileInfo {
        path,
        kind: kind.into(),
        size_bytes: info.size,
        mode: info.mode,
        // A program can give a file any time.
        modify_time: Some(prost_types::Timestamp {
            seconds: info.modified.0.clamp(SECONDS.0, SECONDS.1),
            nanos: (info.modified.1 % 1_000_000_000).cast_signed(),
        }),
        link_target: info.link_target,
    }
}
