//! The service or client that a certificate is issued to.

use anyhow::{Result, ensure};
use glovebox_common::{identity, text};

/// A validated name, which is safe in a file name and in a URI.
pub struct Holder(pub(super) String);

impl Holder {
    pub fn new(name: &str) -> Result<Self> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        ensure!(
            (1..=64).contains(&name.len()) && name.bytes().all(plain) && !name.starts_with('.'),
            "{} is not a usable name: take 1 to 64 letters, digits, `-`, `_` and `.`",
            text::quote(name)
        );
        ensure!(
            !["ca", "crl"].contains(&name),
            "the name `{name}` is the CA's own"
        );
        Ok(Self(name.to_owned()))
    }

    pub fn identity(&self) -> String {
        match self.0.as_str() {
            "executor" => identity::EXECUTOR.into(),
            "reviewer" => identity::REVIEWER.into(),
            name => format!("{}{name}", identity::CLIENT_PREFIX),
        }
    }

    pub(super) fn is_service(&self) -> bool {
        matches!(self.0.as_str(), "executor" | "reviewer")
    }
}
