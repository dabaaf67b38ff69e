//! Who may do what. Whatever a policy file does not grant is denied.

mod quota;

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use glovebox_common::{
    identity::Caller,
    text::{self, quote},
    units::{ByteSize, TimeSpan},
};
use serde::Deserialize;
use tonic::{Code, Status};

pub use self::quota::{Place, Quotas, Rate};
use crate::{
    config::{self, ConfigError},
    digest::Digest,
    status,
};

const VERSION: u32 = 1;
/// In a list, every name. At the end of a caller's name, any rest.
const ANY: &str = "*";
pub(crate) const OTHER_RPC: &str = "Other";
/// The RPCs of both services, since one file may serve both.
const RPCS: [&str; 11] = [
    "Execute",
    "Interact",
    "ExecuteBatch",
    "CreateSession",
    "WriteFiles",
    "ReadFiles",
    "DeleteSession",
    "ListLanguages",
    "Review",
    "ReviewStream",
    "ListRules",
];

/// The `[policy]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Loaded again when it changes. Unset: every caller has [`Grant::unrestricted`].
    pub file: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// Required, so that a file caught empty while it is being saved is an error.
    version: u32,
    #[serde(default)]
    callers: BTreeMap<String, Arc<Grant>>,
    /// Of the file's bytes.
    #[serde(skip)]
    pub digest: Digest,
}

/// What one caller may do.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    rpcs: Vec<String>,
    languages: Vec<String>,
    networks: Vec<String>,
    pub ceilings: Ceilings,
    /// Calls in progress, queued ones included.
    concurrency: Option<NonZeroU32>,
    rate: Option<Rate>,
    /// Calls that may come at once after a quiet spell. Unset: the rate's own count.
    burst: Option<NonZeroU32>,
    pub require_clearance: bool,
    /// Whether it stands in for a policy that is not there.
    #[serde(skip)]
    pub is_implicit: bool,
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

impl Policy {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|cause| ConfigError::new(path.display(), cause))?;
        Self::parse(&bytes).map_err(|cause| ConfigError::new(path.display(), cause))
    }

    /// The entry that names `caller`, or else the longest pattern that fits. Entries never add up.
    pub fn grant(&self, caller: &Caller) -> Option<&Arc<Grant>> {
        let fits = |pattern: &str| {
            let prefix = pattern.strip_suffix(ANY);
            prefix.is_some_and(|prefix| caller.as_str().starts_with(prefix))
        };
        self.callers.get(caller.as_str()).or_else(|| {
            let patterns = self.callers.iter().filter(|(name, _)| fits(name));
            Some(patterns.max_by_key(|(name, _)| name.len())?.1)
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let text = text::decode_settings(bytes)?;
        let mut policy = Self::from_text(&text).map_err(|error| {
            let found = config::blame_lookalike::<Self>(&text, &error.to_string());
            found.map_or(error, |found| found.to_string().into())
        })?;
        policy.digest = Digest::of(bytes);
        Ok(policy)
    }

    fn from_text(text: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let policy: Self = config::from_table(text.parse()?)?;
        if policy.version != VERSION {
            return Err(format!("`version` must be {VERSION}").into());
        }
        for (name, grant) in &policy.callers {
            let fail = |cause| format!("callers.{}: {cause}", quote(name));
            let fixed = name.strip_suffix(ANY).unwrap_or(name);
            if name.is_empty()
                || !fixed
                    .bytes()
                    .all(|byte| byte.is_ascii_graphic() && byte != b'*')
            {
                return Err(
                    fail("a caller is a URI or a DNS name, which may end in `*`".into()).into(),
                );
            }
            grant.check().map_err(fail)?;
        }
        Ok(policy)
    }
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
        demand(&self.rpcs, name, "RPC_DENIED", "call")
    }

    /// `name` is the language's own, not an alias.
    pub fn check_language(&self, name: &str) -> Result<(), Status> {
        demand(&self.languages, name, "LANGUAGE_DENIED", "use the language")
    }

    pub fn allows_language(&self, name: &str) -> bool {
        allows(&self.languages, name)
    }

    pub fn check_network(&self, name: &str) -> Result<(), Status> {
        demand(&self.networks, name, "NETWORK_DENIED", "use the network")
    }

    fn check(&self) -> Result<(), String> {
        let unknown = |name: &&String| *name != ANY && !RPCS.contains(&name.as_str());
        if let Some(name) = self.rpcs.iter().find(unknown) {
            return Err(format!(
                "{} is not one of the RPCs: {}",
                quote(name),
                RPCS.join(", ")
            ));
        }
        if self.burst.is_some() && self.rate.is_none() {
            return Err("`burst` needs a `rate`".into());
        }
        Ok(())
    }
}

/// The RPC that a request's path asks for. Anything else has one name, so no path is ever recorded.
pub(crate) fn rpc_name(path: &str) -> &'static str {
    let asked = path.rsplit('/').next();
    RPCS.into_iter()
        .find(|name| Some(*name) == asked)
        .unwrap_or(OTHER_RPC)
}

fn allows(allowed: &[String], name: &str) -> bool {
    allowed.iter().any(|entry| entry == ANY || entry == name)
}

fn demand(allowed: &[String], name: &str, reason: &str, action: &str) -> Result<(), Status> {
    if allows(allowed, name) {
        return Ok(());
    }
    let message = format!(
        "the policy does not let this caller {action} {}",
        quote(name)
    );
    Err(status::refuse(Code::PermissionDenied, reason, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_entry_alone_decides() {
        let policy = "version = 1
            callers.'spiffe://a/*'.rpcs = ['*']
            callers.'spiffe://a/team/*'.rpcs = ['Review']
            callers.'spiffe://a/team/x' = {}";
        let policy = Policy::parse(policy.as_bytes()).unwrap();
        let may = |name, rpc| Some(policy.grant(&Caller::named(name))?.check_rpc(rpc).is_ok());
        assert_eq!(may("spiffe://a/other", "Execute"), Some(true));
        assert_eq!(may("spiffe://a/team/xy", "Review"), Some(true));
        assert_eq!(may("spiffe://a/team/xy", "Execute"), Some(false));
        assert_eq!(may("spiffe://a/team/x", "Review"), Some(false));
        assert_eq!(may("spiffe://ab/team/x", "Review"), None);
    }

    #[test]
    fn a_mistake_is_an_error_that_names_it() {
        for (entry, fault) in [
            ("a.rpcs = ['execute']", "\"execute\" is not one of the RPCs"),
            ("a.require_clearence = true", "require_clearence"),
            ("a.ceilings.memory = 'lots'", "a.ceilings.memory"),
            ("a.concurrency = 0", "a.concurrency"),
            ("a.rate = '0/s'", "a.rate"),
            ("a.rate = '5/0s'", "a.rate"),
            ("a.burst = 3", "needs a `rate`"),
            ("'*.example.org' = {}", "may end in `*`"),
        ] {
            let text = format!("version = 1\n[callers]\n{entry}");
            let error = Policy::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
        for text in ["", "version = 2"] {
            assert!(
                Policy::parse(text.as_bytes())
                    .unwrap_err()
                    .to_string()
                    .contains("version")
            );
        }
    }

    #[test]
    fn every_rpc_of_the_contract_can_be_granted() {
        use prost::Message;
        let contract =
            prost_types::FileDescriptorSet::decode(glovebox_common::pb::DESCRIPTORS).unwrap();
        let services = contract.file.iter().flat_map(|file| &file.service);
        let mut names: Vec<_> = services
            .flat_map(|it| &it.method)
            .map(|it| it.name())
            .collect();
        assert!(names.contains(&"Execute") && names.contains(&"Review"));
        names.retain(|name| !RPCS.contains(name));
        assert_eq!(names, [""; 0]);
    }
}
