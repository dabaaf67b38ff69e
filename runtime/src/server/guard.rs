//! A service's policy and audit trail, and what a handler sees of them.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use glovebox_common::identity::Caller;
use serde_json::Value;
use tonic::{Code, Status};

use crate::{
    audit::{self, Audit, Entry, Kind},
    config::ConfigError,
    policy::{self, Grant, Policy},
    reload::Watched,
    status,
};

/// A service's policy and audit trail. The default value restricts nobody and records nothing.
#[derive(Clone, Default)]
pub struct Guard {
    policy: Option<Arc<Watched<Policy>>>,
    pub(super) audit: Audit,
}

/// One authorised call.
#[derive(Clone)]
pub struct Call {
    pub caller: Caller,
    /// The caller's grant when the call arrived.
    pub grant: Arc<Grant>,
    pub audit: Audit,
    rpc: &'static str,
    /// Set once the trail has a record of this call, so that a later failure is not a refusal.
    recorded: Arc<AtomicBool>,
    subject: Arc<OnceLock<Value>>,
}

impl Guard {
    /// `service` names the writer in the audit trail.
    pub fn open(
        policy: &policy::Settings,
        audit: &audit::Settings,
        service: &'static str,
    ) -> Result<Self, ConfigError> {
        let audit = Audit::open(audit, service)?;
        if !audit.is_on() {
            tracing::warn!("audit.dir is not set: no audit trail is kept");
        }
        let Some(file) = policy.file.clone() else {
            tracing::warn!("policy.file is not set: every client that the CA vouches for may call");
            return Ok(Self {
                policy: None,
                audit,
            });
        };
        let trail = audit.clone();
        let policy = Watched::new("the policy", vec![file.clone()], move || {
            Policy::load(&file).inspect(|policy| trail.policy_loaded(&policy.digest))
        })?;
        Ok(Self {
            policy: Some(Arc::new(policy)),
            audit,
        })
    }

    /// Ends the audit trail. Call it last: whatever still runs is recorded as interrupted.
    pub async fn close(&self) {
        self.audit.close().await;
    }

    pub(super) fn grant(&self, caller: &Caller, rpc: &str) -> Result<Arc<Grant>, Status> {
        let Some(policy) = &self.policy else {
            return Ok(Grant::unrestricted());
        };
        let grant = policy.current().grant(caller).cloned().ok_or_else(|| {
            let message = format!("the policy has no entry for {caller}");
            status::refuse(Code::PermissionDenied, "CALLER_DENIED", message)
        })?;
        grant.check_rpc(rpc)?;
        Ok(grant)
    }
}

impl Call {
    /// The call that a handler is serving. Fails if the request bypassed authorisation.
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        request.extensions().get::<Self>().cloned().ok_or_else(|| {
            let message = "the request carries no identity";
            status::refuse(Code::Unauthenticated, "UNAUTHENTICATED", message)
        })
    }

    /// Sets what a `refused` record of this call says about the request. Pass only digests, because
    /// the request is not validated yet.
    pub fn concerns(&self, digests: Value) {
        self.subject.get_or_init(|| digests);
    }

    /// As [`Audit::begin`]. The work must not start unless this succeeds.
    pub async fn begin(&self, id: &str, details: Value) -> Result<Entry, Status> {
        let entry = self
            .audit
            .begin(&self.caller, id, self.with_rpc(details))
            .await?;
        self.recorded.store(true, Ordering::Relaxed);
        Ok(entry)
    }

    /// As [`Audit::record`].
    pub async fn record(&self, kind: Kind, id: &str, details: Value) -> Result<(), Status> {
        self.audit
            .record(kind, &self.caller, id, self.with_rpc(details))
            .await?;
        self.recorded.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn new(caller: Caller, grant: Arc<Grant>, audit: Audit, rpc: &'static str) -> Self {
        Self {
            caller,
            grant,
            audit,
            rpc,
            recorded: Arc::default(),
            subject: Arc::default(),
        }
    }

    /// Records `status` as a refusal, unless it is a success or the handler has already recorded
    /// the call.
    pub(super) fn ended_with(&self, status: &Status) {
        // Hanging up is the only way to end a health watch.
        let is_normal = status.code() == Code::Ok
            || (status.code() == Code::Cancelled && self.rpc == policy::OTHER_RPC);
        if !is_normal && !self.recorded.load(Ordering::Relaxed) {
            let subject = self.subject.get();
            self.audit.refused(&self.caller, self.rpc, status, subject);
        }
    }

    fn with_rpc(&self, mut details: Value) -> Value {
        details["rpc"] = self.rpc.into();
        details
    }
}
