//! One `[hosts.NAME]` table, checked and made ready.

use std::{net::IpAddr, sync::Arc, time::Duration};

use glovebox_runtime::config::{ConfigError, read_line};
use reqwest::Url;

use super::{
    Host,
    api::Api,
    gitea::Gitea,
    github::{App, Credential, Github},
    gitlab::Gitlab,
    secret::WebhookSecret,
};
use crate::config::{self, Kind};

pub struct Site {
    pub host: Box<dyn Host>,
    repositories: Option<Vec<String>>,
}

impl Site {
    pub fn new(name: &str, settings: &config::Host) -> Result<Self, ConfigError> {
        let at = |key: &'static str| {
            move |cause: String| ConfigError::new(format!("hosts.{name}.{key}"), cause)
        };
        let url = checked_url(&settings.url, settings.allow_plain_http).map_err(at("url"))?;
        let api_url = match (&settings.api_url, settings.kind) {
            (Some(given), _) => {
                checked_url(given, settings.allow_plain_http).map_err(at("api_url"))?
            }
            (None, Kind::Github) if url == "https://github.com" => {
                "https://api.github.com".to_owned()
            }
            (None, Kind::Github) => format!("{url}/api/v3"),
            (None, Kind::Gitlab) => format!("{url}/api/v4"),
            (None, Kind::Gitea) => format!("{url}/api/v1"),
        };
        let write_interval = match (settings.write_interval, settings.kind) {
            (Some(interval), _) => interval.0,
            (None, Kind::Github | Kind::Gitlab) => Duration::from_secs(1),
            (None, Kind::Gitea) => Duration::ZERO,
        };
        let api = Api::new(url, api_url, settings.ca_file.as_deref(), write_interval);
        let api = Arc::new(api.map_err(at("ca_file"))?);
        let secret = WebhookSecret::read(&settings.webhook_secret_file)
            .map_err(at("webhook_secret_file"))?;
        let token = settings
            .token_file
            .as_deref()
            .map(read_line)
            .transpose()
            .map_err(at("token_file"))?;

        let host: Box<dyn Host> = match (settings.kind, token, &settings.app) {
            (Kind::Gitea, Some(token), None) => Box::new(Gitea { api, secret, token }),
            (Kind::Gitlab, Some(token), None) => Box::new(Gitlab { api, secret, token }),
            (Kind::Github, Some(token), None) => Box::new(Github {
                api,
                secret,
                credential: Credential::Token(token),
            }),
            (Kind::Github, None, Some(app)) => {
                let app = App::new(app.id, &app.key_file).map_err(at("app.key_file"))?;
                Box::new(Github {
                    api,
                    secret,
                    credential: Credential::App(Box::new(app)),
                })
            }
            _ => {
                return Err(at("token_file")(
                    "set this, or on GitHub `app` in its place".into(),
                ));
            }
        };
        Ok(Self {
            host,
            repositories: settings.repositories.clone(),
        })
    }

    /// Whether the operator's list, if there is one, has `owner/name` or `owner/*`.
    pub fn serves(&self, repository: &str) -> bool {
        let repository = repository.to_lowercase();
        let matches = |pattern: &String| match pattern.to_lowercase().strip_suffix("/*") {
            Some(owner) => repository.starts_with(&format!("{owner}/")),
            None => pattern.eq_ignore_ascii_case(&repository),
        };
        self.repositories
            .as_ref()
            .is_none_or(|patterns| patterns.iter().any(matches))
    }
}

/// `text` without a closing slash, if a token can safely be sent there.
fn checked_url(text: &str, allow_plain_http: bool) -> Result<String, String> {
    let url = Url::parse(text).map_err(|cause| format!("expected https://HOST: {cause}"))?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let has_extras = url.password().or(url.query()).or(url.fragment()).is_some();
    match url.scheme() {
        _ if has_extras || !url.username().is_empty() => {
            Err("expected no user, query or fragment".into())
        }
        "http" if !is_local && !allow_plain_http => {
            Err("this would send the token unencrypted; use https, or set allow_plain_http".into())
        }
        "http" | "https" => Ok(url.as_str().trim_end_matches('/').to_owned()),
        _ => Err("expected https://HOST".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_travels_unencrypted_only_on_this_machine_or_by_choice() {
        assert_eq!(
            checked_url("http://[::1]:3000/git/", false).unwrap(),
            "http://[::1]:3000/git"
        );
        assert!(checked_url("http://git.example.invalid", true).is_ok());
        for url in [
            "http://git.example.invalid",
            "ssh://localhost",
            "https://me@localhost",
            "localhost",
        ] {
            assert!(checked_url(url, false).is_err(), "{url}");
        }
    }
}
