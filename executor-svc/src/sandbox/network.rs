//! The settings of a named network: who may use it, and what it may reach.

use glovebox_common::identity::Caller;
use ipnet::{IpNet, Ipv4Net};
use serde::Deserialize;

use crate::engine::SUBNET_PREFIX;

/// A `[networks.NAME]` table.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    /// Who may ask for the network: identities, or `*` for all.
    pub callers: Vec<String>,
    /// Host names and addresses. `.example.com` includes subdomains, and `*` is any.
    pub allow: Vec<String>,
    /// Addresses that are not public, and that an allowed host may have nevertheless.
    pub allow_private: Vec<IpNet>,
    pub ports: Vec<u16>,
    /// The Docker network through which the proxy goes out.
    pub uplink: String,
    /// Where the sandboxes' subnets are taken from.
    pub addresses: Ipv4Net,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            callers: Vec::new(),
            allow: Vec::new(),
            allow_private: Vec::new(),
            ports: vec![80, 443],
            uplink: "bridge".into(),
            addresses: Ipv4Net::new_assert([10, 213, 0, 0].into(), 16),
        }
    }
}

impl NetworkSettings {
    pub fn check(&self) -> Result<(), String> {
        let is_host = |host: &str| {
            !host.is_empty()
                && !host.starts_with('-')
                && host
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"-._:".contains(&b))
        };
        if let Some(host) = self
            .allow
            .iter()
            .find(|host| *host != "*" && !is_host(host))
        {
            return Err(format!(
                "`{host}` in `allow` is not a host; for subdomains write `.example.com`"
            ));
        }
        if self.allow.is_empty() || self.ports.is_empty() {
            return Err("`allow` and `ports` must not be empty".into());
        }
        if self.addresses.prefix_len() > SUBNET_PREFIX {
            return Err(format!(
                "`addresses` must hold at least one /{SUBNET_PREFIX}"
            ));
        }
        if matches!(self.uplink.as_str(), "host" | "none") || self.uplink.contains(':') {
            return Err("`uplink` must name a Docker network with its own addresses".into());
        }
        Ok(())
    }

    pub fn admits(&self, caller: &Caller) -> bool {
        self.callers
            .iter()
            .any(|name| name == "*" || name == caller.as_str())
    }
}
