//! The proxy of a named network. Each sandbox on such a network gets its own subnet, whose only
//! other member is its own Squid. So no sandbox can reach another, or exhaust a proxy that they share.

use std::{net::SocketAddrV4, time::Duration};

use glovebox_common::path::RelativePath;
use glovebox_supervisor::message::{Command, Event, Launch, Mode, Root, Stdin};
use tokio_util::task::AbortOnDropHandle;

use super::{File, NetworkSettings, Route, Sandbox, SandboxError, Shape};
use crate::{
    engine::{Attachment, Engine, Network},
    limits::Limits,
};

const PORT: u16 = 3128;
const READY_LINE: &str = "Accepting HTTP Socket connections";
const MAX_START_LOG_BYTES: usize = 64 << 10;
/// Loopback, private, link-local (cloud metadata), shared, reserved and multicast addresses, and
/// the IPv6 forms that wrap an IPv4 address.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 ::/128 ::1 64:ff9b::/32 2002::/16 fc00::/7 fe80::/9 ff00::/8";

/// Dropping it stops the proxy and removes the network.
pub(super) struct Proxy {
    pub address: SocketAddrV4,
    _squid: AbortOnDropHandle<()>,
    pub network: Network,
}

impl Proxy {
    pub async fn start(engine: &Engine, route: &Route) -> Result<Self, SandboxError> {
        let shape = Shape::new(route.proxy_image.clone(), &Limits::RUN, None);
        let mut network = engine.create_network(route.settings.addresses).await?;
        let mut squid =
            Sandbox::start_container(engine, &shape, Attachment::Uplink(&route.settings.uplink))
                .await?;
        let address = SocketAddrV4::new(network.join(&squid.container).await?, PORT);

        let path = RelativePath::new("squid.conf").expect("the name is a relative path");
        let content = squid_configuration(&route.settings, address).into();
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
            directory: None,
            mode: Mode::Alone,
            terminal: None,
            cpu_time: Duration::MAX,
            cpu_millicores: 1000,
            disk_bytes: shape.disk_bytes,
            stdin: Stdin::Pipe,
            stack_bytes: None,
            memory_bytes: None,
            suits_standby: false,
        };
        squid.queue(&Command::Start(launch), &[]);
        wait_until_listening(&mut squid).await?;
        // Its log is read and dropped, so that it never blocks.
        let drain = tokio::spawn(async move { while squid.receive().await.is_ok() {} });
        Ok(Self {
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

/// The host is checked first, so that a name which is not listed is never even looked up.
fn squid_configuration(settings: &NetworkSettings, listen: SocketAddrV4) -> String {
    let mut lines = vec![format!("http_port {listen}")];
    lines.extend(
        settings
            .ports
            .iter()
            .map(|port| format!("acl listed_port port {port}")),
    );
    lines.push("http_access deny manager\nhttp_access deny !listed_port".into());
    if !settings.allow.iter().any(|host| host == "*") {
        lines.push(format!(
            "acl listed_host dstdomain -n {}",
            settings.allow.join(" ")
        ));
        lines.push("http_access deny !listed_host".into());
    }
    for addresses in &settings.allow_private {
        lines.push(format!("acl listed_private dst {}", addresses.trunc()));
    }
    let exception = if settings.allow_private.is_empty() {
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
