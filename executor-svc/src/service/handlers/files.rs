//! The calls on a session's files.

use futures_util::{FutureExt, StreamExt, TryStreamExt};
use glovebox_common::pb;
use glovebox_runtime::status::invalid;
use glovebox_supervisor::message::FileCommand;
use prost::Message;
use serde_json::json;
use tonic::{Request, Response, Status, Streaming};

use super::{Handlers, Reply, Responses};
use crate::{
    job::{CollectLimits, Collection, Event},
    service::{
        audit,
        clearance::refuse_sessions,
        convert_session::{file_failure, read_response, sort_found},
        session_call::SessionCall,
        status::write_failure,
        stream::{self, deadline_of},
        validate::{self, Upload},
    },
    session::{IncomingFile, Lease},
};

/// With what is said of each, this many fit in one response.
const MAX_PATHS: usize = 200;
/// A listing is sent in parts of about this size.
const LISTING_PART_BYTES: usize = 64 << 10;

impl Handlers {
    pub(super) async fn receive_files(
        &self,
        request: Request<Streaming<pb::WriteFilesRequest>>,
    ) -> Reply<pb::WriteFilesResponse> {
        let validator = self.validator(&request)?;
        refuse_sessions(&validator.call)?;
        let (mut messages, mut stall_budget) = (request.into_inner(), self.stall_budget());
        let first = stall_budget.wait(messages.message()).await??;
        let first = first.ok_or_else(|| invalid("session_id", "the stream has no message"))?;
        let session = validator.find_session(&first.session_id)?;
        let most_failures = match first.report_failures {
            true => session.live().map(|_| MAX_PATHS)?,
            false => 0,
        };
        let mut lease = session.lease().await?;
        let SessionCall { recorder, stop, .. } =
            self.begin(&validator, Some(&session), json!({})).await?;
        let (mut upload, input, mut failures) =
            (Upload::new(&session), recorder.input(), Vec::new());
        let write = async {
            let (mut next, mut current) = (Some(first), None);
            while let Some(message) = next {
                if let Some(chunk) = message.chunk {
                    if let Some(path) = upload.accept(&chunk)? {
                        input.begin_file(&path);
                        current = Some(IncomingFile::begin(&mut lease, path, chunk.executable));
                    }
                    input.add(&chunk.data);
                    if let Some(file) = &mut current {
                        file.append(&mut lease, &chunk.data).await?;
                    }
                    let may_fail = failures.len() < most_failures;
                    if let Some(file) =
                        current.take_if(|it| chunk.last || (it.has_failed() && !may_fail))
                    {
                        match file.finish(&mut lease).await? {
                            Some(failure) if !may_fail => return Err(write_failure(failure)),
                            failure => failures.extend(failure.map(file_failure)),
                        }
                    }
                }
                next = stall_budget.wait(messages.message()).await??;
            }
            upload.finish()
        };
        let written = stop.enforce(write).await;
        recorder.finish(written.as_ref().map(|()| None));
        written?;
        lease.release();
        Ok(Response::new(pb::WriteFilesResponse { failures }))
    }

    pub(super) async fn send_files(
        &self,
        request: Request<pb::ReadFilesRequest>,
    ) -> Reply<Responses<pb::ReadFilesResponse>> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        let pb::ReadFilesRequest {
            session_id,
            globs,
            paths,
            max_file_bytes,
        } = request.into_inner();
        if globs.is_empty() && paths.is_empty() {
            return Err(invalid(
                "globs",
                "at least one is needed; `**` matches every file",
            ));
        }
        let globs = validate::globs("globs", &globs)?;
        validate::paths("paths", &paths, self.executor.config.calls.files)?;
        let session = validator.find_session(&session_id)?;
        let mut lease = session.lease().await?;
        let details = if paths.is_empty() {
            json!({})
        } else {
            audit::of_paths(&paths)
        };
        let recorder = self
            .begin(&validator, Some(&session), details)
            .await?
            .recorder;
        // Only sparse files can add up to more than the disk.
        let bytes = session.spec.limits.disk_bytes;
        let events = stream::spawn(
            self.stop_conditions(deadline, Some(&session)),
            recorder,
            move |_, client| {
                async move {
                    for path in &paths {
                        lease
                            .send_file(path, max_file_bytes.unwrap_or(bytes).min(bytes), client)
                            .await?;
                    }
                    let collection = Collection::new(
                        &globs,
                        CollectLimits {
                            files: usize::MAX,
                            bytes,
                        },
                    );
                    let omitted = collection.send(lease.sandbox(), client).await?;
                    lease.release();
                    Ok((omitted.count > 0).then_some(Event::Omitted(omitted.paths)))
                }
                .boxed()
            },
        );
        Ok(Response::new(events.map_ok(read_response).boxed()))
    }

    pub(super) async fn describe_files(
        &self,
        request: Request<pb::StatFilesRequest>,
    ) -> Reply<pb::StatFilesResponse> {
        let pb::StatFilesRequest {
            session_id,
            paths,
            follow_links,
        } = request.get_ref();
        let (call, mut lease) = self
            .begin_on_files(&request, session_id, "paths", paths)
            .await?;
        call.read(async {
            let mut response = pb::StatFilesResponse::default();
            for path in paths {
                sort_found(
                    lease.stat(path, *follow_links).await?,
                    &mut response.files,
                    &mut response.failures,
                );
            }
            lease.release();
            Ok(response)
        })
        .await
    }

    pub(super) async fn describe_directory(
        &self,
        request: Request<pb::ListFilesRequest>,
    ) -> Reply<Responses<pb::ListFilesResponse>> {
        let pb::ListFilesRequest {
            session_id,
            path,
            depth,
        } = request.get_ref().clone();
        let (call, mut lease) = self
            .begin_on_files(&request, &session_id, "path", std::slice::from_ref(&path))
            .await?;
        call.stream(self.stall_budget(), |mut responder| async move {
            let (mut part, mut bytes) = (pb::ListFilesResponse::default(), 0);
            match lease.list(&path, depth.max(1)) {
                Err(failure) => part.failures.push(file_failure(failure)),
                Ok(mut listing) => {
                    while let Some(found) = listing.next().await? {
                        let mut entry = pb::ListFilesResponse::default();
                        sort_found(found, &mut entry.files, &mut entry.failures);
                        bytes += entry.encoded_len();
                        part.files.append(&mut entry.files);
                        part.failures.append(&mut entry.failures);
                        if bytes >= LISTING_PART_BYTES {
                            responder.send(std::mem::take(&mut part)).await?;
                            bytes = 0;
                        }
                    }
                }
            }
            lease.release();
            Ok(responder.send(part).await?)
        })
    }

    pub(super) async fn add_directories(
        &self,
        request: Request<pb::MakeDirectoriesRequest>,
    ) -> Reply<pb::MakeDirectoriesResponse> {
        let pb::MakeDirectoriesRequest { session_id, paths } = request.get_ref();
        let (call, lease) = self
            .begin_on_files(&request, session_id, "paths", paths)
            .await?;
        call.act(async {
            let failures = change_each(lease, paths, FileCommand::MakeDirectories).await?;
            Ok(pb::MakeDirectoriesResponse { failures })
        })
        .await
    }

    pub(super) async fn remove_files(
        &self,
        request: Request<pb::DeleteFilesRequest>,
    ) -> Reply<pb::DeleteFilesResponse> {
        let &pb::DeleteFilesRequest {
            ref session_id,
            ref paths,
            recursive,
        } = request.get_ref();
        let (call, lease) = self
            .begin_on_files(&request, session_id, "paths", paths)
            .await?;
        call.act(async {
            let failures =
                change_each(lease, paths, |path| FileCommand::Delete { path, recursive }).await?;
            Ok(pb::DeleteFilesResponse { failures })
        })
        .await
    }

    pub(super) async fn rename_files(
        &self,
        request: Request<pb::MoveFilesRequest>,
    ) -> Reply<pb::MoveFilesResponse> {
        let pb::MoveFilesRequest {
            session_id,
            moves,
            overwrite,
        } = request.get_ref();
        let sources = moves.iter().map(|it| &it.source);
        let destinations = moves.iter().map(|it| &it.destination);
        let (validator, session) = self.session_for(&request, session_id)?;
        validate::paths("moves", sources.clone(), MAX_PATHS)?;
        validate::paths("moves", destinations.clone(), MAX_PATHS)?;
        let mut lease = session.lease().await?;
        let call = self
            .begin(
                &validator,
                Some(&session),
                audit::of_paths(sources.chain(destinations)),
            )
            .await?;
        call.act(async {
            let mut failures = Vec::new();
            for pb::FileMove {
                source,
                destination,
            } in moves
            {
                failures.extend(
                    lease
                        .rename(source, destination, *overwrite)
                        .await?
                        .map(file_failure),
                );
            }
            lease.release();
            Ok(pb::MoveFilesResponse { failures })
        })
        .await
    }

    async fn begin_on_files<T>(
        &self,
        request: &Request<T>,
        session_id: &str,
        field: &str,
        paths: &[String],
    ) -> Result<(SessionCall, Lease), Status> {
        let (validator, session) = self.session_for(request, session_id)?;
        validate::paths(field, paths, MAX_PATHS)?;
        let lease = session.lease().await?;
        Ok((
            self.begin(&validator, Some(&session), audit::of_paths(paths))
                .await?,
            lease,
        ))
    }
}

async fn change_each(
    mut lease: Lease,
    paths: &[String],
    command: impl Fn(String) -> FileCommand,
) -> Result<Vec<pb::FileFailure>, Status> {
    let mut failures = Vec::new();
    for path in paths {
        failures.extend(lease.change(path, &command).await?.map(file_failure));
    }
    lease.release();
    Ok(failures)
}
