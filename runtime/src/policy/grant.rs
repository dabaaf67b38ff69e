//! What the policy lets one caller do.

use std::{
    num::NonZeroU32,
    sync::{Arc, LazyLock},
};

use glovebox_common::{
    text::quote,
    units::{ByteSize, TimeSpan},
};
use serde::Deserialize;
use tonic::{Code, Status};

use super::rate::Rate;
use crate::status;

/// The wildcard. In a list it matches every name, and at the end of a caller's name any suffix.
pub(super) const ANY: &str = "*";

pub(crate) const OTHER_RPC: &str = "Other";

/// The RPCs of both services, since one file may serve both.
pub(super) const RPCS: [&str; 29] = [
    "Execute",
    "Interact",
    "ExecuteBatch",
    "Judge",
    "CreateSession",
    "WriteFiles",
    "ReadFiles",
    "DeleteSession",
    "ListLanguages",
    "GetSession",
    "ListSessions",
    "ExtendSession",
    "StatFiles",
    "ListFiles",
    "MakeDirectories",
    "MoveFiles",
    "DeleteFiles",
    "StartProcess",
    "ListProcesses",
    "AttachProcess",
    "SignalProcess",
    "SendInput",
    "ForwardPort",
    "CreateSnapshot",
    "ListSnapshots",
    "DeleteSnapshot",
    "Review",
    "ReviewStream",
    "ListRules",
];

/// What one caller may do.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    pub(super) rpcs: Vec<String>,
    languages: Vec<String>,
    networks: Vec<String>,
    pub ceilings: Ceilings,
    /// Calls in progress, queued ones included.
    pub(super) concurrency: Option<NonZeroU32>,
    pub(super) rate: Option<Rate>,
    /// The size of the rate limit's token bucket. Unset: the number of calls in `rate`.
    pub(super) burst: Option<NonZeroU32>,
    pub require_clearance: bool,
    /// What a run gets if its request does not choose.
    pub isolation: DefaultIsolation,
    /// Unset: it may use them.
    allow_cells: Option<bool>,
    /// Unset: it may create them, if it may call `CreateSession`.
    allow_live_sessions: Option<bool>,
    /// Whether this is the default grant of a service that has no policy file.
    #[serde(skip)]
    pub is_implicit: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DefaultIsolation {
    #[default]
    Container,
    Cell,
}

impl Grant {
    /// What everyone has when there is no policy file.
    pub fn unrestricted() -> Arc<Self> {
        static GRANT: LazyLock<Arc<Grant>> = LazyLock::new(|| {
            Arc::new(Grant {
                rpcs: vec![ANY.into()],
                languages: vec![ANY.into()],
                networks: vec![ANY.into()],
                is_implicit: true,
                ..Grant::default()
            })
        });
        GRANT.clone()
    }

    pub fn check_rpc(&self, name: &str) -> Result<(), Status> {
        require(&self.rpcs, name, "RPC_DENIED", "call")
    }

    /// `name` is the language's canonical name, not an alias.
    pub fn check_language(&self, name: &str) -> Result<(), Status> {
        require(&self.languages, name, "LANGUAGE_DENIED", "use the language")
    }

    pub fn allows_language(&self, name: &str) -> bool {
        allows(&self.languages, name)
    }

    pub fn check_network(&self, name: &str) -> Result<(), Status> {
        require(&self.networks, name, "NETWORK_DENIED", "use the network")
    }

    pub fn check_cells(&self) -> Result<(), Status> {
        if self.allow_cells != Some(false) {
            return Ok(());
        }
        let message = "the policy does not let this caller use cells";
        Err(status::refuse(
            Code::PermissionDenied,
            "ISOLATION_DENIED",
            message,
        ))
    }

    pub fn check_live_sessions(&self) -> Result<(), Status> {
        if self.allow_live_sessions != Some(false) {
            return Ok(());
        }
        let message = "the policy does not let this caller use live sessions";
        Err(status::refuse(
            Code::PermissionDenied,
            "LIVE_SESSION_DENIED",
            message,
        ))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let unknown = |name: &&String| *name != ANY && !RPCS.contains(&name.as_str());
        if let Some(name) = self.rpcs.iter().find(unknown) {
            return Err(format!(
                "{} is not one of the RPCs: {}",
                quote(name),
                RPCS.join(", ")
            ));
        }
        if self.isolation == DefaultIsolation::Cell && self.allow_cells == Some(false) {
            return Err("`isolation` is \"cell\", which `allow_cells` forbids".into());
        }
        if self.burst.is_some() && self.rate.is_none() {
            return Err("`burst` needs a `rate`".into());
        }
        Ok(())
    }
}

/// The most that a caller may ask for. They lower the executor's own ceilings and never raise them.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceilings {
    pub wall_time: Option<TimeSpan>,
    pub cpu_time: Option<TimeSpan>,
    pub memory: Option<ByteSize>,
    pub processes: Option<u32>,
    pub disk: Option<ByteSize>,
    pub output: Option<ByteSize>,
    pub cpu_millicores: Option<u32>,
}

/// The RPC that a request's path names. Every unknown path becomes [`OTHER_RPC`], so that text from
/// a caller never reaches the audit trail.
pub(crate) fn rpc_name(path: &str) -> &'static str {
    let asked = path.rsplit('/').next();
    RPCS.into_iter()
        .find(|name| Some(*name) == asked)
        .unwrap_or(OTHER_RPC)
}

fn allows(allowed: &[String], name: &str) -> bool {
    allowed.iter().any(|entry| entry == ANY || entry == name)
}

fn require(allowed: &[String], name: &str, reason: &str, action: &str) -> Result<(), Status> {
    if allows(allowed, name) {
        return Ok(());
    }
    let message = format!(
        "the policy does not let this caller {action} {}",
        quote(name)
    );
    Err(status::refuse(Code::PermissionDenied, reason, message))
}
