//! Signing in as a GitHub App.

use std::{path::Path, sync::Arc, time::SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use glovebox_common::tls::read_pem;
use reqwest::Method;
use ring::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use rustls::pki_types::PrivateKeyDer;
use serde::Deserialize;
use serde_json::json;

use crate::{
    error::Error,
    hosts::{
        Account,
        api::{Api, Session},
    },
};

pub struct App {
    pub(super) id: u64,
    key: RsaKeyPair,
}

impl App {
    pub fn new(id: u64, key_file: &Path) -> Result<Self, String> {
        let key = match read_pem(key_file)
            .map_err(|cause| cause.to_string())?
            .swap_remove(0)
        {
            PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
            other => RsaKeyPair::from_pkcs8(other.secret_der()),
        };
        Ok(Self {
            id,
            key: key.map_err(|cause| format!("expected the App's RSA key: {cause}"))?,
        })
    }

    /// A one-hour session that is limited to `repository` and to the permissions that a job needs.
    pub(super) async fn sign_in(
        &self,
        api: &Arc<Api>,
        repository: &str,
    ) -> Result<(Session, Account), Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
            app_slug: String,
        }
        #[derive(Deserialize)]
        struct Grant {
            token: String,
        }

        let app = api.with(&self.json_web_token()?);
        let installation: Installation = app
            .get(&format!("/repos/{repository}/installation"))
            .await?;
        let wanted = json!({
            "repositories": [repository.rsplit('/').next()],
            "permissions": {"checks": "write", "contents": "read", "pull_requests": "write"},
        });
        let path = format!("/app/installations/{}/access_tokens", installation.id);
        let grant: Grant = app.send(Method::POST, &path, &wanted).await?;
        Ok((
            api.with(&grant.token),
            Account {
                login: format!("{}[bot]", installation.app_slug),
            },
        ))
    }

    /// Dated a minute back and valid for less than the ten allowed, in case the clocks differ.
    fn json_web_token(&self) -> Result<String, Error> {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iss": self.id.to_string(), "iat": now.saturating_sub(60), "exp": now + 8 * 60}),
        ];
        let signed = parts
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                signed.as_bytes(),
                &mut signature,
            )
            .map_err(|_| Error::Unexpected("the App's key cannot sign".into()))?;
        Ok(format!(
            "{signed}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(signature)
        ))
    }
}
