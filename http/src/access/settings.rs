//! A `[tokens.NAME]` table, and the files that hold its secrets.

use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
};

use glovebox_runtime::{config::read_line, policy::Rate};
use ring::digest::{SHA256, digest};
use serde::Deserialize;

const MIN_SECRET_BYTES: usize = 16;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Holds the token.
    pub file: Option<PathBuf>,
    /// Holds the value of Judge0's `X-Auth-User`, which allows listing and deleting.
    pub admin_file: Option<PathBuf>,
    pub rate: Option<Rate>,
    pub burst: Option<NonZeroU32>,
    pub concurrency: Option<NonZeroUsize>,
    /// The executor's names of the languages that it may use. Unset: all.
    pub languages: Option<Vec<String>>,
    /// The executor's network for a Judge0 submission with `enable_network`.
    pub network: Option<String>,
}

/// Secrets are compared by their digests, so the time that it takes says nothing about them.
#[derive(PartialEq, Eq, Hash)]
pub struct SecretDigest(Vec<u8>);

impl SecretDigest {
    pub fn of(secret: &[u8]) -> Self {
        Self(digest(&SHA256, secret).as_ref().into())
    }

    pub fn read(file: &Path) -> Result<Self, String> {
        let secret = read_line(file)?;
        if secret.len() < MIN_SECRET_BYTES || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "{}: expected at least {MIN_SECRET_BYTES} ASCII characters, with no space",
                file.display()
            ));
        }
        Ok(Self::of(secret.as_bytes()))
    }
}
