//! The audit trail: signed, hash-chained JSON lines. docs/audit.md describes the format.
//!
//! One thread owns the files. Calls hand it events, and all those that are waiting share one sync.

mod checkpoint;
mod counts;
mod log;
pub mod read;
mod record;
mod recovery;
mod settings;
mod sources;
#[cfg(test)]
mod tests;
pub mod verify;
mod writer;

use std::{
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Duration,
};

use glovebox_common::{identity::Caller, pb, units::TimeSpan};
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tonic::{Code, Status};
use tonic_types::StatusExt;

pub use self::{
    checkpoint::Checkpoint,
    record::{Kind, Record},
    settings::Settings,
};
use self::{
    counts::Counts,
    record::Event,
    writer::{Message, Writer},
};
use crate::{config::ConfigError, digest::Digest, signing::SigningKey, status};

/// A disk that takes longer than this over one sync is treated as broken.
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_CHECKPOINT_INTERVAL: Duration = Duration::from_millis(100);
/// Refusals that are only counted. A caller can trigger them at any rate, and each one is the same.
const COUNTED_REASONS: [&str; 2] = ["RATE_LIMITED", "CONCURRENCY_LIMITED"];

/// A handle on a service's trail. The default one records nothing.
#[derive(Clone, Default)]
pub struct Audit(Option<Arc<Shared>>);

struct Shared {
    messages: mpsc::Sender<Message>,
    counts: Arc<Counts>,
    writable: watch::Sender<bool>,
    /// Where programs are kept, if they are.
    sources: Option<PathBuf>,
}

/// A call whose `started` record is written. It gets exactly one `ended` record, however it ends.
#[must_use = "dropping it records a cancellation"]
pub struct Entry {
    audit: Audit,
    ended: Option<Event>,
}

impl Audit {
    /// Opens the trail in `settings.dir`, and records calls that a crash left unfinished as
    /// interrupted.
    pub fn open(settings: &Settings, service: &'static str) -> Result<Self, ConfigError> {
        let Some(dir) = &settings.dir else {
            if settings.key.is_some() || settings.retain_source {
                return Err(ConfigError::new(
                    "audit.dir",
                    "the other audit keys need it",
                ));
            }
            return Ok(Self::default());
        };
        let missing = "audit.dir needs it; `glovebox certs init` makes one under signing/";
        let key = settings
            .key
            .as_ref()
            .ok_or_else(|| ConfigError::new("audit.key", missing))?;
        let key = SigningKey::load(key).map_err(|cause| ConfigError::new("audit.key", cause))?;
        if settings.checkpoint_interval.0 < MIN_CHECKPOINT_INTERVAL {
            let cause = format!("it is below {}", TimeSpan(MIN_CHECKPOINT_INTERVAL));
            return Err(ConfigError::new("audit.checkpoint_interval", cause));
        }
        let fail = |cause| ConfigError::new(format!("audit.dir {}", dir.display()), cause);
        let log = log::Log::open(dir, key, service).map_err(fail)?;
        let (messages, inbox) = mpsc::channel();
        let shared = Shared {
            messages,
            counts: Arc::new(Counts::new(settings.refusals_per_interval)),
            writable: watch::Sender::new(true),
            sources: settings.retain_source.then(|| dir.join(sources::DIRECTORY)),
        };
        let writer = Writer::new(
            log,
            settings,
            shared.counts.clone(),
            shared.writable.clone(),
        );
        let thread = std::thread::Builder::new().name("audit".into());
        thread.spawn(move || writer.run(&inbox)).map_err(fail)?;
        Ok(Self(Some(Arc::new(shared))))
    }

    /// Whether a trail is kept. If not, callers can skip computing digests for it.
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn retains_source(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|shared| shared.sources.is_some())
    }

    /// A channel that says whether records can be written.
    pub fn writable(&self) -> Option<watch::Receiver<bool>> {
        Some(self.0.as_ref()?.writable.subscribe())
    }

    /// Returns once a `started` record is on disk. If it fails, the work must not begin.
    pub async fn begin(&self, caller: &Caller, id: &str, details: Value) -> Result<Entry, Status> {
        self.check_writable()?;
        // Created before the wait, so that a call that is dropped meanwhile still gets an `ended`
        // record.
        let entry = Entry {
            audit: self.clone(),
            ended: Some(Event::new(Kind::Ended, json!({})).of(caller.as_str(), Some(id))),
        };
        let started = Event::new(Kind::Started, details).of(caller.as_str(), Some(id));
        match self.commit(started).await {
            Ok(()) => Ok(entry),
            Err(refusal) => {
                entry.end(Entry::failure(&refusal));
                Err(refusal)
            }
        }
    }

    /// Writes one record for a whole call, such as a review, and returns once it is on disk.
    pub async fn record(
        &self,
        kind: Kind,
        caller: &Caller,
        id: &str,
        details: Value,
    ) -> Result<(), Status> {
        self.check_writable()?;
        self.commit(Event::new(kind, details).of(caller.as_str(), Some(id)))
            .await
    }

    /// Keeps `program` on disk if source retention is on, and gives the name that it is kept under.
    pub async fn retain(&self, program: &pb::Program) -> Result<Option<Digest>, Status> {
        let Some(dir) = self.0.as_ref().and_then(|shared| shared.sources.clone()) else {
            return Ok(None);
        };
        let program = program.clone();
        let kept = tokio::task::spawn_blocking(move || sources::keep(&dir, &program)).await;
        kept.unwrap_or_else(|panic| Err(panic.into()))
            .map(Some)
            .map_err(|error| {
                tracing::error!(%error, "cannot retain a program's source");
                unavailable()
            })
    }

    /// Records a refused call. Frequent refusals are only counted, so that they cannot fill the
    /// disk.
    pub fn refused(&self, caller: &Caller, rpc: &str, refusal: &Status, subject: Option<&Value>) {
        let Some(shared) = &self.0 else { return };
        let reason = reason(refusal);
        let singly = !COUNTED_REASONS.contains(&reason.as_str())
            && *shared.writable.borrow()
            && shared.counts.may_record(caller);
        if singly {
            let mut details = describe(refusal);
            details["rpc"] = rpc.into();
            for (member, value) in subject.and_then(Value::as_object).into_iter().flatten() {
                details[member] = value.clone();
            }
            self.append(Event::new(Kind::Refused, details).of(caller.as_str(), None));
        } else {
            shared.counts.add(Some(caller), &reason);
        }
    }

    /// Counts something that has no caller, such as a failed handshake.
    pub fn count(&self, reason: &str) {
        if let Some(shared) = &self.0 {
            shared.counts.add(None, reason);
        }
    }

    /// Notes which policy is in force from now on.
    pub fn policy_loaded(&self, digest: &Digest) {
        self.append(Event::new(Kind::Policy, json!({ "policy_sha256": digest })));
    }

    /// Marks whatever is still running as interrupted, and ends the trail with a checkpoint.
    pub async fn close(&self) {
        let Some(shared) = &self.0 else { return };
        let (done, closed) = oneshot::channel();
        if shared.messages.send(Message::Close(done)).is_ok() {
            let _ = tokio::time::timeout(SYNC_TIMEOUT, closed).await;
        }
    }

    /// While the disk fails, nothing new is queued, so that the backlog stays bounded.
    pub fn check_writable(&self) -> Result<(), Status> {
        match &self.0 {
            Some(shared) if !*shared.writable.borrow() => Err(unavailable()),
            _ => Ok(()),
        }
    }

    async fn commit(&self, event: Event) -> Result<(), Status> {
        let Some(shared) = &self.0 else { return Ok(()) };
        let (done, synced) = oneshot::channel();
        let _ = shared.messages.send(Message::Commit(event, done));
        match tokio::time::timeout(SYNC_TIMEOUT, synced).await {
            Ok(outcome) => outcome.map_err(|_| unavailable()),
            Err(_) => {
                tracing::error!("the audit trail's disk does not answer; calls are refused");
                shared.writable.send_replace(false);
                Err(unavailable())
            }
        }
    }

    fn append(&self, event: Event) {
        if let Some(shared) = &self.0 {
            // After `close`, the end of this call is already recorded as an interruption.
            let _ = shared.messages.send(Message::Append(event));
        }
    }
}

impl Entry {
    /// Records the outcome. It does not wait for the disk.
    pub fn end(mut self, details: Value) {
        self.write(details);
    }

    /// The details of an `ended` record for a call that failed with `status`.
    pub fn failure(status: &Status) -> Value {
        let mut details = describe(status);
        details["outcome"] = if status.code() == Code::Cancelled {
            "cancelled"
        } else {
            "failed"
        }
        .into();
        details["code_started"] = (!status::never_started(status)).into();
        details
    }

    fn write(&mut self, details: Value) {
        if let Some(ended) = self.ended.take() {
            self.audit.append(ended.now_with(details));
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.write(json!({ "outcome": "cancelled" }));
    }
}

/// A status without its message, which may quote the caller's source or secrets.
fn describe(status: &Status) -> Value {
    let mut details = json!({ "status": format!("{:?}", status.code()), "reason": reason(status) });
    let violations = status
        .get_details_bad_request()
        .map(|it| it.field_violations);
    if let Some(violation) = violations.unwrap_or_default().first() {
        // A map's key, in brackets, is the caller's text too.
        details["field"] = violation.field.split('[').next().into();
    }
    details
}

fn reason(status: &Status) -> String {
    let plain = if status.code() == Code::Cancelled {
        "CANCELLED"
    } else {
        "OTHER"
    };
    status::reason(status).unwrap_or_else(|| plain.into())
}

fn unavailable() -> Status {
    let message = "the audit trail cannot be written, and nothing is done without a record";
    status::retry_after(
        Code::Unavailable,
        "AUDIT_UNAVAILABLE",
        message,
        writer::RETRY_INTERVAL,
    )
}
