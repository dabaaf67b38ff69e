//! Opens a live session, or a plain one where the executor offers no other.

use anyhow::{Result, bail, ensure};
use glovebox_client::{Code, pb, reason};

use super::session::Kind;
use crate::cli::execute::connection::Executor;

/// With less memory, half of it could be less than a language's own default for the disk.
const DISK_FOLLOWS_FROM_BYTES: u64 = 512 << 20;
const NO_SNAPSHOTS: &str = "snapshot_id: the executor is too old to have snapshots";

pub async fn create(
    executor: &mut Executor,
    request: pb::CreateSessionRequest,
) -> Result<pb::CreateSessionResponse> {
    let live = pb::CreateSessionRequest {
        live: true,
        ..request.clone()
    };
    let created = match executor.create_session(live).await {
        Ok(response) => response.into_inner(),
        Err(status) if reason(&status).as_deref() == Some("LIVE_SESSION_DENIED") => {
            return create_plain(executor, request).await;
        }
        // Only an executor that ignores the snapshot can find fault with a language left unset.
        Err(status) if request.language.is_empty() && status.message().starts_with("language:") => {
            bail!(NO_SNAPSHOTS)
        }
        Err(status) => return Err(status.into()),
    };
    let will_do = request.snapshot_id.is_empty() && with_disk_for_memory(&request).is_none();
    if Kind::of(created.session.as_ref()) != Kind::Older || will_do {
        return Ok(created);
    }
    let session_id = created.session_id;
    // If this fails, the session expires.
    let _ = executor
        .delete_session(pb::DeleteSessionRequest { session_id })
        .await;
    ensure!(request.snapshot_id.is_empty(), NO_SNAPSHOTS);
    create_plain(executor, request).await
}

async fn create_plain(
    executor: &mut Executor,
    request: pb::CreateSessionRequest,
) -> Result<pb::CreateSessionResponse> {
    if let Some(larger) = with_disk_for_memory(&request) {
        match executor.create_session(larger).await {
            // That may be above the caller's ceiling, and the model did not ask for it.
            Err(status) if status.code() == Code::InvalidArgument => {}
            outcome => return Ok(outcome?.into_inner()),
        }
    }
    Ok(executor.create_session(request).await?.into_inner())
}

/// The request with half of its memory as disk, which is what the executor gives a live session.
fn with_disk_for_memory(request: &pb::CreateSessionRequest) -> Option<pb::CreateSessionRequest> {
    let limits = request.limits.filter(|it| it.disk_bytes.is_none())?;
    let memory = limits.memory_bytes?;
    let follows = memory >= DISK_FOLLOWS_FROM_BYTES && request.snapshot_id.is_empty();
    follows.then(|| pb::CreateSessionRequest {
        limits: Some(pb::Limits {
            disk_bytes: Some(memory / 2),
            ..limits
        }),
        ..request.clone()
    })
}
