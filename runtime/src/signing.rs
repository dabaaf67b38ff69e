//! Ed25519 keys, which sign audit records and clearances and are never used for TLS.

use std::{fmt, path::Path};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use glovebox_common::tls::{TlsError, read_pem};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use serde::{Deserialize, Serialize};

/// What precedes the key's own bytes in an Ed25519 `SubjectPublicKeyInfo` (RFC 8410).
const PUBLIC_KEY_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// What a signature is for. It is signed too, so that one kind never passes for another.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    AuditRecord,
    Checkpoint,
    Clearance,
}

#[derive(Debug)]
pub struct SigningKey(Ed25519KeyPair);

/// A key's 32 bytes in URL-safe base64.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PublicKey(pub(crate) String);

impl SigningKey {
    /// Reads a PKCS #8 PEM file.
    pub fn load(path: &Path) -> Result<Self, TlsError> {
        let keys = read_pem::<PrivateKeyDer>(path)?;
        let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(keys[0].secret_der());
        pair.map(Self).map_err(|_| wrong_kind(path))
    }

    /// A random key that exists only in this process, so nobody else trusts it.
    pub fn ephemeral() -> std::io::Result<Self> {
        let seed = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new()).ok();
        let pair = seed.and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed.expose()).ok());
        pair.map(Self)
            .ok_or_else(|| std::io::Error::other("the system gives no random bytes"))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(BASE64.encode(self.0.public_key()))
    }

    /// The signature, in URL-safe base64.
    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> String {
        BASE64.encode(self.0.sign(&purpose.prefixed(message)))
    }
}

impl PublicKey {
    /// Reads every `PUBLIC KEY` section of a PEM file.
    pub fn load_all(path: &Path) -> Result<Vec<Self>, TlsError> {
        let read = |info: &SubjectPublicKeyInfoDer| match info.strip_prefix(PUBLIC_KEY_PREFIX) {
            Some(key) if key.len() == 32 => Ok(Self(BASE64.encode(key))),
            _ => Err(wrong_kind(path)),
        };
        read_pem(path)?.iter().map(read).collect()
    }

    #[must_use]
    pub fn signed(&self, purpose: Purpose, message: &[u8], signature: &str) -> bool {
        let (Ok(key), Ok(signature)) = (BASE64.decode(&self.0), BASE64.decode(signature)) else {
            return false;
        };
        let key = UnparsedPublicKey::new(&ED25519, key);
        key.verify(&purpose.prefixed(message), &signature).is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Purpose {
    fn prefixed(self, message: &[u8]) -> Vec<u8> {
        let prefix = match self {
            Self::AuditRecord => "glovebox audit record\n",
            Self::Checkpoint => "glovebox audit checkpoint\n",
            Self::Clearance => "glovebox clearance\n",
        };
        [prefix.as_bytes(), message].concat()
    }
}

fn wrong_kind(path: &Path) -> TlsError {
    TlsError::File {
        path: path.to_owned(),
        cause: "it is not an Ed25519 key; `glovebox certs signing-key` makes one".into(),
    }
}
