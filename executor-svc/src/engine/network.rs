//! A Docker network for one sandbox and its proxy, with no address of the host on it.

use std::net::Ipv4Addr;

use bollard::models::{
    EndpointIpamConfig, EndpointSettings, Ipam, IpamConfig, NetworkConnectRequest,
    NetworkCreateRequest, NetworkDisconnectRequest,
};
use ipnet::Ipv4Net;

use super::{Container, Engine, EngineError};
use crate::random;

/// The smallest subnet with room for the engine's gateway, the proxy and the sandbox.
pub const SUBNET_PREFIX: u8 = 29;
/// Subnets are drawn at random, since executors that share an engine do not talk to each other.
const ATTEMPTS: usize = 20;

/// Dropping it removes the network.
pub struct Network {
    engine: Engine,
    name: String,
    subnet: Ipv4Net,
    proxy: Option<String>,
}

impl Engine {
    pub(crate) async fn create_network(&self, addresses: Ipv4Net) -> Result<Network, EngineError> {
        let mut network = Network {
            engine: self.clone(),
            name: self.claim_name(),
            subnet: addresses,
            proxy: None,
        };
        let mut attempts_left = ATTEMPTS;
        loop {
            attempts_left -= 1;
            let [a, b, c, d, ..] = random::bytes();
            let address = addresses.network() | (Ipv4Addr::new(a, b, c, d) & addresses.hostmask());
            network.subnet = Ipv4Net::new_assert(address, SUBNET_PREFIX).trunc();
            let ipam = IpamConfig {
                subnet: Some(network.subnet.to_string()),
                ..Default::default()
            };
            let request = NetworkCreateRequest {
                name: network.name.clone(),
                driver: Some("bridge".into()),
                internal: Some(true),
                enable_ipv6: Some(false),
                ipam: Some(Ipam {
                    config: Some(vec![ipam]),
                    ..Default::default()
                }),
                options: Some(
                    [(
                        "com.docker.network.bridge.inhibit_ipv4".into(),
                        "true".into(),
                    )]
                    .into(),
                ),
                labels: self.labels(),
                ..Default::default()
            };
            match self.call(self.docker().create_network(request)).await {
                Err(EngineError::Rejected { message, .. })
                    if message.contains("overlap") && attempts_left > 0 => {}
                created => return created.map(|_| network),
            }
        }
    }

    pub(super) async fn remove_network(&self, name: &str) {
        match self.call(self.docker().remove_network(name)).await {
            Err(error) if !error.is_not_found() => {
                tracing::warn!(name, %error, "cannot remove a network")
            }
            _ => {}
        }
    }
}

impl Network {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Joins `proxy` to the network, and gives its address there.
    pub async fn join(&mut self, proxy: &Container) -> Result<Ipv4Addr, EngineError> {
        let address = Ipv4Addr::from_bits(self.subnet.broadcast().to_bits() - 1);
        let fixed = EndpointIpamConfig {
            ipv4_address: Some(address.to_string()),
            ..Default::default()
        };
        let request = NetworkConnectRequest {
            container: proxy.name.clone(),
            endpoint_config: Some(EndpointSettings {
                ipam_config: Some(fixed),
                ..Default::default()
            }),
        };
        self.proxy = Some(proxy.name.clone());
        self.engine
            .call(self.engine.docker().connect_network(&self.name, request))
            .await?;
        Ok(address)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let (engine, name, proxy) = (
            self.engine.clone(),
            std::mem::take(&mut self.name),
            self.proxy.take(),
        );
        self.engine.tasks().spawn(async move {
            if let Some(container) = proxy {
                // It fails if the proxy has already gone, which is as good.
                let request = NetworkDisconnectRequest {
                    container,
                    force: Some(true),
                };
                let _ = engine
                    .call(engine.docker().disconnect_network(&name, request))
                    .await;
            }
            engine.remove_network(&name).await;
            engine.disown(&name);
        });
    }
}
