//! Which sessions and snapshots this server has made, so that it can list them and clean up.
//!
//! Several agents may share a certificate. The executor's own lists would give each the ids of the
//! others' sessions, so they are not used.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use futures_util::future::join_all;
use glovebox_client::{Code, Status, pb};
use parking_lot::Mutex;

use super::{
    create::create,
    session::{Kind, Session},
};
use crate::cli::mcp::services::Services;

/// How long to wait at exit for a remote executor to delete what we made. It expires in any case.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Sessions {
    services: Arc<Services>,
    /// Every session that a tool has named, whoever opened it.
    by_id: Mutex<HashMap<String, Arc<Session>>>,
    /// Those that we opened, oldest first.
    opened: Mutex<Vec<Arc<Session>>>,
    snapshots: Mutex<Vec<pb::Snapshot>>,
}

impl Sessions {
    pub fn new(services: Arc<Services>) -> Self {
        Self {
            services,
            by_id: Mutex::default(),
            opened: Mutex::default(),
            snapshots: Mutex::default(),
        }
    }

    pub async fn open(&self, mut request: pb::CreateSessionRequest) -> Result<Arc<Session>> {
        request.network = self.services.network();
        let mut executor = match request.language.as_str() {
            // It is that of a snapshot, whose image has been used.
            "" => self.services.executor().await?,
            language => self.services.executor_for(language).await?,
        };
        let created = create(&mut executor, request).await?;
        let kind = Kind::of(created.session.as_ref());
        let session = Arc::new(Session::new(created.session_id, executor, Some(kind)));
        let id = session.id.clone();
        self.by_id.lock().insert(id, session.clone());
        self.opened.lock().push(session.clone());
        Ok(session)
    }

    /// Whether the session exists shows only when a call is made in it.
    pub async fn get(&self, id: &str) -> Result<Arc<Session>> {
        let executor = self.services.executor().await?;
        let new = || Arc::new(Session::new(id.into(), executor, None));
        let mut by_id = self.by_id.lock();
        Ok(by_id.entry(id.into()).or_insert_with(new).clone())
    }

    /// The sessions that we opened and that have not ended, with what the executor says of each.
    pub async fn list(&self) -> Result<Vec<(String, Option<pb::Session>)>> {
        let opened = self.opened.lock().clone();
        let mut listed = Vec::new();
        for session in opened {
            match session.describe().await {
                Err(status) if status.code() == Code::NotFound => self.forget(&session.id),
                description => listed.push((session.id.clone(), description?)),
            }
        }
        Ok(listed)
    }

    pub async fn delete(&self, session_id: &str) -> Result<()> {
        let request = pb::DeleteSessionRequest {
            session_id: session_id.into(),
        };
        let deleted = self
            .services
            .executor()
            .await?
            .delete_session(request)
            .await;
        if is_gone(&deleted) {
            self.forget(session_id);
        }
        Ok(deleted.map(drop)?)
    }

    pub async fn snapshot(&self, request: pb::CreateSnapshotRequest) -> Result<pb::Snapshot> {
        let request = &request;
        let session = self.get(&request.session_id).await?;
        let created = session
            .call(|mut executor| async move { executor.create_snapshot(request.clone()).await })
            .await?;
        let snapshot = created.into_inner().snapshot;
        let snapshot = snapshot.context("the executor named no snapshot")?;
        self.snapshots.lock().push(snapshot.clone());
        Ok(snapshot)
    }

    /// The snapshots that we made and that have not expired.
    pub fn snapshots(&self) -> Vec<pb::Snapshot> {
        let mut snapshots = self.snapshots.lock();
        snapshots.retain(|snapshot| {
            let end = snapshot.expire_time.map(SystemTime::try_from);
            !matches!(end, Some(Ok(end)) if end <= SystemTime::now())
        });
        snapshots.clone()
    }

    pub async fn delete_snapshot(&self, snapshot_id: &str) -> Result<()> {
        let request = pb::DeleteSnapshotRequest {
            snapshot_id: snapshot_id.into(),
        };
        let deleted = self
            .services
            .executor()
            .await?
            .delete_snapshot(request)
            .await;
        if is_gone(&deleted) {
            let mut snapshots = self.snapshots.lock();
            snapshots.retain(|snapshot| snapshot.snapshot_id != snapshot_id);
        }
        Ok(deleted.map(drop)?)
    }

    /// Deletes what we made on a remote executor. An embedded one does that as it shuts down.
    pub async fn close(&self) {
        if !self.services.executor_is_remote() {
            return;
        }
        let (sessions, snapshots) = (self.opened.lock().clone(), self.snapshots());
        let sessions = join_all(sessions.iter().map(|it| self.delete(&it.id)));
        let snapshots = snapshots.iter().map(|it| &it.snapshot_id);
        let snapshots = join_all(snapshots.map(|id| self.delete_snapshot(id)));
        let delete_all = async { tokio::join!(sessions, snapshots) };
        let _ = tokio::time::timeout(CLEANUP_TIMEOUT, delete_all).await;
    }

    /// This also closes its listeners, once no call is using it.
    fn forget(&self, id: &str) {
        self.by_id.lock().remove(id);
        self.opened.lock().retain(|session| session.id != id);
    }
}

fn is_gone<T>(deleted: &Result<T, Status>) -> bool {
    let failure = deleted.as_ref().err();
    failure.is_none_or(|status| status.code() == Code::NotFound)
}
