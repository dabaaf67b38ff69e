//! Sends a finished submission to its `callback_url`, if the operator has listed that host.

use std::time::Duration;

use glovebox_common::text::{error_chain, quote};
use glovebox_runtime::config::ConfigError;
use reqwest::{Client, Url, redirect};
use serde_json::Value;

pub const TRIES: u32 = 3;
pub const TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);

pub struct Callbacks {
    /// Absent if no host is listed.
    client: Option<Client>,
    /// Each host, with its port unless it is the scheme's default.
    hosts: Vec<(String, Option<u16>)>,
}

impl Callbacks {
    pub fn new(hosts: &[String]) -> Result<Self, ConfigError> {
        let fail = |cause: String| ConfigError::new("judge0.callback_hosts", cause);
        let parse = |text: &String| {
            // A scheme with no default port, so that `:80` is kept.
            let url = Url::parse(&format!("host://{text}")).ok()?;
            let host = Url::parse(&format!("http://{}", url.host_str()?))
                .ok()?
                .host_str()?
                .to_owned();
            (!text.contains(['/', '@', '?', '#', '*'])).then_some((host, url.port()))
        };
        let parse = |text| {
            parse(text).ok_or_else(|| fail(format!("{} is not HOST or HOST:PORT", quote(text))))
        };
        // A redirect or a proxy would reach a host that is not listed.
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .no_proxy()
            .timeout(TIMEOUT);
        let client = (!hosts.is_empty()).then(|| client.build()).transpose();
        Ok(Self {
            hosts: hosts.iter().map(parse).collect::<Result<_, _>>()?,
            client: client.map_err(|cause| fail(error_chain(&cause)))?,
        })
    }

    pub fn are_enabled(&self) -> bool {
        self.client.is_some()
    }

    pub fn check(&self, url: &str) -> Result<(&Client, Url), String> {
        let client = self
            .client
            .as_ref()
            .ok_or("setting callback is not allowed")?;
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("is not an http or https URL")?;
        let is_listed = |(host, port): &(String, Option<u16>)| {
            url.host_str() == Some(host)
                && (*port == url.port() || *port == url.port_or_known_default())
        };
        if !self.hosts.iter().any(is_listed) {
            return Err("setting callback is not allowed for this host and port".into());
        }
        Ok((client, url))
    }

    /// Only a failure to get any answer is tried again. The error leaves out the URL, which may
    /// hold a secret.
    pub async fn send(&self, url: &str, body: &Value) -> Result<(), String> {
        let (client, url) = self.check(url)?;
        let mut tries_left = TRIES;
        loop {
            tries_left -= 1;
            match client.put(url.clone()).json(body).send().await {
                Ok(answer) if answer.status().is_success() => return Ok(()),
                Ok(answer) => return Err(format!("the answer was {}", answer.status())),
                Err(cause) if tries_left == 0 => return Err(error_chain(&cause.without_url())),
                Err(_) => tokio::time::sleep(PAUSE).await,
            }
        }
    }
}
