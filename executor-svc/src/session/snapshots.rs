//! Saved copies of sessions' files. Their bytes come from a sandbox, so they are only ever stored,
//! and handed to another sandbox of the same caller.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, SystemTime},
};

use glovebox_common::{
    identity::Caller,
    units::{ByteSize, TimeSpan},
};
use glovebox_supervisor::message::{Command, FileCommand};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Lease, SessionError, SnapshotSettings};
use crate::{
    language::Language,
    limits::Limits,
    sandbox::{FileReply, Sandbox, SandboxError},
    spool::{Extent, Spool},
};

const READ_BYTES: u64 = 1 << 20;

pub struct Snapshots {
    settings: SnapshotSettings,
    spool: Spool,
    by_id: Mutex<HashMap<String, Arc<Snapshot>>>,
    holdings: Holdings,
}

pub struct Snapshot {
    pub id: String,
    pub created: SystemTime,
    pub lifetime: Duration,
    pub labels: BTreeMap<String, String>,
    // These four are its session's.
    pub language: Arc<Language>,
    pub limits: Limits,
    pub cpu_time: Option<TimeSpan>,
    pub live: bool,
    expires: Instant,
    extent: Arc<Extent>,
    claim: Claim,
}

/// Each caller's snapshots and their bytes, including those that are still being made or read.
type Holdings = Arc<Mutex<HashMap<Caller, (usize, u64)>>>;

/// One snapshot's part of the holdings.
struct Claim {
    holdings: Holdings,
    caller: Caller,
    bytes: u64,
}

impl Snapshots {
    pub fn new(settings: &SnapshotSettings) -> Self {
        Self {
            settings: settings.clone(),
            spool: Spool::new(settings.directory.clone()),
            by_id: Mutex::default(),
            holdings: Holdings::default(),
        }
    }

    pub async fn save(
        &self,
        id: String,
        lease: &mut Lease,
        lifetime: Duration,
        labels: BTreeMap<String, String>,
    ) -> Result<Arc<Snapshot>, SessionError> {
        self.expire();
        let session = lease.session().clone();
        let mut claim = self.claim(&session.spec.caller)?;
        // The spool is sparse, so room that is not used costs nothing.
        let room = self.settings.size_per_caller.min(self.settings.size).0;
        let extent = self
            .spool
            .allocate(room)
            .map_err(SessionError::SnapshotDisk)?;
        let sandbox = lease.sandbox();
        sandbox.queue(&Command::Files(FileCommand::Export), &[]);
        loop {
            match sandbox.file_reply().await? {
                FileReply::Content(data) => {
                    let offset = claim.bytes;
                    self.grow(&mut claim, data.len() as u64)?;
                    extent
                        .write(offset, data)
                        .await
                        .map_err(SessionError::SnapshotDisk)?;
                }
                FileReply::Failed { path, error, .. } => {
                    return Err(SessionError::Unsaveable(
                        String::from_utf8_lossy(&path).into(),
                        error,
                    ));
                }
                FileReply::Done => break,
                FileReply::Described(..) => return Err(SandboxError::Unexpected.into()),
            }
        }
        let snapshot = Arc::new(Snapshot {
            id: id.clone(),
            created: SystemTime::now(),
            lifetime,
            labels,
            language: session.spec.language.clone(),
            limits: session.spec.limits,
            cpu_time: session.spec.cpu_time,
            live: session.spec.live,
            expires: Instant::now() + lifetime,
            extent,
            claim,
        });
        self.by_id.lock().insert(id, snapshot.clone());
        Ok(snapshot)
    }

    /// Another caller's snapshot is not found, so that its id cannot be probed for.
    pub fn find(&self, caller: &Caller, id: &str) -> Result<Arc<Snapshot>, SessionError> {
        let found = self.by_id.lock().get(id).cloned();
        found
            .filter(|it| it.is_open_to(caller))
            .ok_or(SessionError::NoSnapshot)
    }

    /// Oldest first.
    pub fn list(&self, caller: &Caller) -> Vec<Arc<Snapshot>> {
        let mut own: Vec<_> = self
            .by_id
            .lock()
            .values()
            .filter(|it| it.is_open_to(caller))
            .cloned()
            .collect();
        own.sort_by_key(|snapshot| snapshot.created);
        own
    }

    pub fn delete(&self, snapshot: &Snapshot) {
        self.by_id.lock().remove(&snapshot.id);
    }

    pub fn expire(&self) {
        self.by_id
            .lock()
            .retain(|_, it| it.expires > Instant::now());
    }

    fn claim(&self, caller: &Caller) -> Result<Claim, SessionError> {
        let mut holdings = self.holdings.lock();
        if holdings.get(caller).map_or(0, |(count, _)| *count) >= self.settings.per_caller {
            return Err(SessionError::TooManySnapshots(self.settings.per_caller));
        }
        holdings.entry(caller.clone()).or_default().0 += 1;
        Ok(Claim {
            holdings: self.holdings.clone(),
            caller: caller.clone(),
            bytes: 0,
        })
    }

    fn grow(&self, claim: &mut Claim, bytes: u64) -> Result<(), SessionError> {
        let mut holdings = self.holdings.lock();
        let all: u64 = holdings.values().map(|(_, bytes)| bytes).sum();
        let (_, own) = holdings.entry(claim.caller.clone()).or_default();
        if *own + bytes > self.settings.size_per_caller.0 {
            return Err(SessionError::SnapshotsTooLarge(
                self.settings.size_per_caller,
            ));
        }
        if all + bytes > self.settings.size.0 {
            return Err(SessionError::SnapshotsFull);
        }
        *own += bytes;
        claim.bytes += bytes;
        Ok(())
    }
}

impl Snapshot {
    pub fn size_bytes(&self) -> u64 {
        self.claim.bytes
    }

    /// Writes its files into a sandbox that has none.
    pub(super) async fn restore(&self, sandbox: &mut Sandbox) -> Result<(), SessionError> {
        let mut offset = 0;
        while offset < self.size_bytes() {
            let length = (self.size_bytes() - offset).min(READ_BYTES);
            let data = self.extent.read(offset, ByteSize(length).as_usize()).await;
            sandbox
                .send_parts(&Command::Import, &data.map_err(SessionError::SnapshotDisk)?)
                .await?;
            offset += length;
        }
        Ok(sandbox.sync().await?)
    }

    fn is_open_to(&self, caller: &Caller) -> bool {
        self.claim.caller == *caller && self.expires > Instant::now()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut holdings = self.holdings.lock();
        if let Some((count @ 2.., bytes)) = holdings.remove(&self.caller) {
            holdings.insert(self.caller.clone(), (count - 1, bytes - self.bytes));
        }
    }
}
