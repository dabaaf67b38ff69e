//! Finds the runtime for a request's language and version.

use std::time::Duration;

use glovebox_runtime::config::ConfigError;

use crate::{
    access::Account,
    languages::{Mapping, Mappings},
};

/// Piston's packages that are not named as one of their runtimes is.
const PACKAGES: [(&str, &str); 1] = [("node", "javascript")];

pub struct Runtimes {
    pub mappings: Mappings,
    pub default_timeout: Duration,
    pub max_timeout: Duration,
}

/// With its name.
pub type Runtime<'a> = (&'a str, &'a Mapping);

impl Runtimes {
    pub fn new(
        overrides: &toml::Table,
        default_timeout: Duration,
        max_timeout: Duration,
    ) -> Result<Self, ConfigError> {
        Ok(Self {
            mappings: Mappings::new(
                "piston.languages",
                include_str!("../../data/piston.toml"),
                overrides,
            )?,
            default_timeout,
            max_timeout,
        })
    }

    pub fn usable<'a>(&'a self, account: &Account) -> impl Iterator<Item = Runtime<'a>> {
        self.mappings
            .iter()
            .filter(|(_, mapping)| account.allows(&mapping.language))
    }

    pub fn find(&self, account: &Account, language: &str, version: &str) -> Option<Runtime<'_>> {
        self.usable(account).find(|(name, mapping)| {
            (*name == language || mapping.aliases.iter().any(|alias| alias == language))
                && serves(mapping, version)
        })
    }

    pub fn find_package(
        &self,
        account: &Account,
        package: &str,
        version: &str,
    ) -> Option<Runtime<'_>> {
        let runtime = PACKAGES.iter().find(|(name, _)| *name == package);
        self.find(
            account,
            runtime.map_or(package, |(_, language)| language),
            version,
        )
    }
}

/// Today's toolchain stands in for every older version of the same language.
fn serves(mapping: &Mapping, range: &str) -> bool {
    let newest = major(&mapping.version).unwrap_or(u64::MAX);
    range
        .split("||")
        .map(str::trim)
        .any(|range| match major(range) {
            Some(asked) if range.starts_with('>') => asked <= newest,
            Some(asked) if range.starts_with('<') => asked > mapping.oldest_major,
            Some(asked) => (mapping.oldest_major..=newest).contains(&asked),
            None => true,
        })
}

/// The first number in `version`.
fn major(version: &str) -> Option<u64> {
    let digits = version
        .split(|character: char| !character.is_ascii_digit())
        .find(|digits| !digits.is_empty())?;
    Some(digits.parse().unwrap_or(u64::MAX))
}
