//! Tokens, and what the holder of each may do.

mod account;
mod settings;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use glovebox_common::text::quote;
use glovebox_runtime::config::ConfigError;
use tokio::time::Instant;

use self::settings::SecretDigest;
pub use self::{
    account::{Account, RequestMemory},
    settings::Settings,
};
use crate::limits::Limits;

/// The name of the account that requests without a token share.
const ANONYMOUS: &str = "anonymous";

/// Who sent a request. Every route finds this among the request's extensions.
#[derive(Clone)]
pub struct Caller {
    pub account: Arc<Account>,
    pub memory: Arc<RequestMemory>,
    pub arrived: Instant,
}

pub struct Accounts {
    by_token: HashMap<SecretDigest, Arc<Account>>,
    anonymous: Option<Arc<Account>>,
}

impl Accounts {
    pub fn new(
        tokens: &BTreeMap<String, Settings>,
        anonymous: Option<&Settings>,
        limits: &Limits,
    ) -> Result<Self, ConfigError> {
        if tokens.is_empty() && anonymous.is_none() {
            let cause =
                "add a table such as [tokens.grader], or [anonymous] for access without a token";
            return Err(ConfigError::new("tokens", cause));
        }
        let mut by_token = HashMap::new();
        for (name, settings) in tokens {
            let fail = |cause: &str| ConfigError::new(format!("tokens.{name}"), cause);
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            if !(1..=64).contains(&name.len()) || !name.bytes().all(plain) || name == ANONYMOUS {
                return Err(fail(
                    "a name is up to 64 letters, digits, `-`, `_` and `.`, and not `anonymous`",
                ));
            }
            let file = settings
                .file
                .as_ref()
                .ok_or_else(|| fail("`file` is missing"))?;
            let digest = SecretDigest::read(file).map_err(|cause| fail(&cause))?;
            let account = Account::new(name, settings, limits).map_err(|cause| fail(&cause))?;
            if let Some(other) = by_token.insert(digest, Arc::new(account)) {
                return Err(fail(&format!(
                    "it has the same token as tokens.{}",
                    other.name
                )));
            }
        }
        let open = |settings: &Settings| match settings.file {
            Some(_) => Err("it has no token, so it takes no `file`".into()),
            None => Account::new(ANONYMOUS, settings, limits).map(Arc::new),
        };
        let anonymous = anonymous.map(open).transpose();
        Ok(Self {
            by_token,
            anonymous: anonymous.map_err(|cause| ConfigError::new(ANONYMOUS, cause))?,
        })
    }

    /// A wrong token finds nothing, even if no token is needed.
    pub fn find(&self, token: Option<&[u8]>) -> Option<&Arc<Account>> {
        match token {
            Some(token) => self.by_token.get(&SecretDigest::of(token)),
            None => self.anonymous.as_ref(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Account>> {
        self.by_token.values().chain(&self.anonymous)
    }

    /// Refuses a name in a token's `languages` that is not among `known`, and so would grant nothing.
    pub fn check_languages(&self, known: &BTreeSet<&str>) -> Result<(), ConfigError> {
        for account in self.all() {
            let mut names = account.languages.iter().flatten();
            if let Some(name) = names.find(|name| !known.contains(name.as_str())) {
                let all = known.iter().copied().collect::<Vec<_>>().join(", ");
                let cause = format!("no API uses the language {}; they use {all}", quote(name));
                return Err(ConfigError::new(
                    format!("the languages of {}", account.name),
                    cause,
                ));
            }
        }
        Ok(())
    }
}
