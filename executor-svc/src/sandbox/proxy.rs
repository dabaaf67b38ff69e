//! Named networks. Each sandbox on one gets a subnet of its own, and a Squid of its own as the only
//! other member, so sandboxes share nothing that one could reach another through or use up.

use std::{net::SocketAddrV4, sync::Arc, time::Duration};

use glovebox_common::{identity::Caller, path::RelativePath};
use glovebox_supervisor::message::{Command, Event, Launch, Mode, Root};
use ipnet::{IpNet, Ipv4Net};
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use super::{File, Sandbox, SandboxError, Shape};
use crate::{
    engine::{Attachment, Engine, Image, Network, SUBNET_PREFIX},
    error::Error,
    limits::Limits,
};

const PORT: u16 = 3128;
const READY_LINE: &str = "Accepting HTTP Socket connections";
const MAX_START_LOG_BYTES: usize = 64 << 10;
/// Loopback, private, link-local (cloud metadata), shared, reserved and multicast addresses, and
/// the IPv6 forms that wrap an IPv4 address.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 ::/128 ::1 64:ff9b::/32 2002::/16 fc00::/7 fe80::/9 ff00::/8";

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

/// How a sandbox reaches the outside.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub settings: Arc<NetworkSettings>,
    pub proxy_image: Arc<Image>,
}

/// Dropping it stops the proxy and removes the network.
pub(super) struct Proxy {
    pub address: SocketAddrV4,
    _squid: AbortOnDropHandle<()>,
    pub network: Network,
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

    /// The host is checked first, so that a name which is not listed is never even looked up.
    fn squid_configuration(&self, listen: SocketAddrV4) -> String {
        let mut lines = vec![format!("http_port {listen}")];
        lines.extend(
            self.ports
                .iter()
                .map(|port| format!("acl listed_port port {port}")),
        );
        lines.push("http_access deny manager\nhttp_access deny !listed_port".into());
        if !self.allow.iter().any(|host| host == "*") {
            lines.push(format!(
                "acl listed_host dstdomain -n {}",
                self.allow.join(" ")
            ));
            lines.push("http_access deny !listed_host".into());
        }
        for addresses in &self.allow_private {
            lines.push(format!("acl listed_private dst {}", addresses.trunc()));
        }
        let exception = if self.allow_private.is_empty() {
            ""
        } else {
            "!listed_private"
        };
        lines.push(format!(
            "acl not_public dst {NOT_PUBLIC}\nhttp_access deny not_public {exception}"
        ));
        lines.push(include_str!("../../data/squid.conf").into());
        lines.join("\n")
    }
}

impl Route {
    pub(super) async fn start(&self, engine: &Engine) -> Result<Proxy, Error> {
        let shape = Shape::new(self.proxy_image.clone(), &Limits::RUN, None);
        let mut network = engine.create_network(self.settings.addresses).await?;
        let mut squid =
            Sandbox::launch(engine, &shape, Attachment::Uplink(&self.settings.uplink)).await?;
        let address = SocketAddrV4::new(network.join(squid.container()).await?, PORT);

        let path = RelativePath::new("squid.conf").expect("the name is a relative path");
        let content = self.settings.squid_configuration(address).into();
        squid
            .put(
                Root::Work,
                &[File {
                    path,
                    content,
                    executable: false,
                }],
            )
            .await?;
        squid.sync().await?;
        let launch = Launch {
            argv: ["/usr/sbin/squid", "-N", "-d1", "-f", "/work/squid.conf"]
                .map(String::from)
                .into(),
            env: Vec::new(),
            mode: Mode::Alone,
            terminal: None,
            cpu_time: Duration::MAX,
            cpu_millicores: 1000,
            disk_bytes: shape.disk_bytes,
        };
        squid.queue(&Command::Start(launch), &[]);
        wait_until_listening(&mut squid).await?;
        // Its log is read and dropped, so that it never blocks.
        let drain = tokio::spawn(async move { while squid.receive().await.is_ok() {} });
        Ok(Proxy {
            address,
            _squid: AbortOnDropHandle::new(drain),
            network,
        })
    }
}

async fn wait_until_listening(squid: &mut Sandbox) -> Result<(), SandboxError> {
    let mut log = String::new();
    while !log.contains(READY_LINE) {
        let (event, data) = squid.reply().await?;
        log.push_str(&String::from_utf8_lossy(&data));
        if matches!(event, Event::Ended(_)) || log.len() > MAX_START_LOG_BYTES {
            tracing::error!(log, "a network's proxy did not start");
            return Err(SandboxError::Closed(
                "its network's proxy did not start".into(),
            ));
        }
    }
    Ok(())
}
