//! Authenticates webhook deliveries with their secret.

use std::{path::Path, time::SystemTime};

use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_runtime::config::read_line;
use ring::hmac::{self, HMAC_SHA256, Key};

use super::header;

const MIN_SECRET_BYTES: usize = 16;
/// How old a signed GitLab delivery may be, in seconds.
const MAX_CLOCK_DIFFERENCE: u64 = 5 * 60;

pub struct WebhookSecret(String);

impl WebhookSecret {
    pub fn read(file: &Path) -> Result<Self, String> {
        match read_line(file)? {
            secret if secret.len() >= MIN_SECRET_BYTES => Ok(Self(secret)),
            _ => Err(format!(
                "the secret needs at least {MIN_SECRET_BYTES} characters"
            )),
        }
    }

    /// Whether `signature` is the HMAC of `body`, in hex.
    pub fn signed(&self, body: &[u8], signature: &str) -> bool {
        hex::decode(signature).is_ok_and(|tag| hmac::verify(&self.key(), body, &tag).is_ok())
    }

    /// Checks a GitLab delivery. A secret that starts with `whsec_` is a signing token, and is only
    /// used to verify signatures. GitLab sends any other secret as it is, in a header.
    pub fn accepts_from_gitlab(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        match self.0.strip_prefix("whsec_") {
            Some(key) => has_signature(key, headers, body).is_some(),
            None => headers
                .get("x-gitlab-token")
                .is_some_and(|token| self.is(token.as_bytes())),
        }
    }

    /// Compares the HMACs of the two, which reveals neither a prefix nor the length.
    fn is(&self, offered: &[u8]) -> bool {
        let key = self.key();
        hmac::verify(&key, offered, hmac::sign(&key, self.0.as_bytes()).as_ref()).is_ok()
    }

    fn key(&self) -> Key {
        Key::new(HMAC_SHA256, self.0.as_bytes())
    }
}

fn has_signature(key: &str, headers: &HeaderMap, body: &[u8]) -> Option<()> {
    let key = Key::new(HMAC_SHA256, &BASE64_STANDARD.decode(key).ok()?);
    let (id, time) = (
        header(headers, "webhook-id")?,
        header(headers, "webhook-timestamp")?,
    );
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    let is_fresh = now.abs_diff(time.parse().ok()?) <= MAX_CLOCK_DIFFERENCE;
    let signed = [format!("{id}.{time}.").as_bytes(), body].concat();
    // During a change of keys there are two signatures.
    let signatures = header(headers, "webhook-signature")?.split(' ').take(4);
    let mut tags = signatures.filter_map(|it| BASE64_STANDARD.decode(it.strip_prefix("v1,")?).ok());
    (is_fresh && tags.any(|tag| hmac::verify(&key, &signed, &tag).is_ok())).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second case of RFC 4231.
    #[test]
    fn only_the_whole_signature_of_the_exact_body_passes() {
        let signature = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
        let (secret, body) = (
            WebhookSecret("Jefe".into()),
            b"what do ya want for nothing?",
        );
        assert!(secret.signed(body, signature));
        assert!(!secret.signed(&body[1..], signature));
        for wrong in [
            "",
            &signature[..62],
            &format!("{signature}0"),
            &signature.replace('5', "é"),
        ] {
            assert!(!secret.signed(body, wrong), "{wrong}");
        }
    }
}
