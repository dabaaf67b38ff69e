//! Who may do what. Whatever a policy file does not grant is denied.

mod grant;
mod quota;
mod rate;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use glovebox_common::{
    identity::Caller,
    text::{self, quote},
};
use serde::Deserialize;

use self::grant::ANY;
pub(crate) use self::grant::{OTHER_RPC, rpc_name};
pub use self::{
    grant::{Ceilings, DefaultIsolation, Grant},
    quota::{Permit, Quotas},
    rate::Rate,
};
use crate::{
    config::{self, ConfigError},
    digest::Digest,
};

const VERSION: u32 = 1;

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
    /// The digest of the policy file.
    #[serde(skip)]
    pub digest: Digest,
}

impl Policy {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|cause| ConfigError::new(path.display(), cause))?;
        Self::parse(&bytes).map_err(|cause| ConfigError::new(path.display(), cause))
    }

    /// The entry that names `caller`, or else the longest matching pattern. Entries are never
    /// combined.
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

#[cfg(test)]
mod tests {
    use super::{grant::RPCS, *};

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
            ("a.isolation = 'cells'", "a.isolation"),
            ("a = { isolation = 'cell', allow_cells = false }", "forbids"),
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
