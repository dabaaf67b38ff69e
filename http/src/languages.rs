//! How an API's names for languages reach the executor's. The built-in tables are in `data/`.

use std::collections::BTreeMap;

use glovebox_common::path::RelativePath;
use glovebox_runtime::config::{self, ConfigError};
use serde::Deserialize;
use toml::Table;

/// One of an API's languages.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    pub disabled: bool,
    /// The executor's name for it.
    pub language: String,
    /// What the source is saved as. Piston's requests name their own files.
    pub file: String,
    /// Whether the API reports a compile stage. If not, a compiler's output goes to stderr.
    pub compiled: bool,
    pub compile_args: Vec<String>,
    /// Whether the compiler is given the source file alone, and not others that were sent.
    pub entry_only: bool,
    /// Replaces the language's compile and run steps. `{entry}` is the source file.
    pub command: Vec<String>,

    /// Judge0: the name under each of its ids, on the main server and on "Extra CE".
    pub ids: BTreeMap<String, String>,
    pub extra_ids: BTreeMap<String, String>,
    /// Judge0: a submission's `compiler_options` are for another compiler than ours.
    pub ignores_options: bool,
    /// Judge0: it takes an archive and no source, and `file` is the script in it.
    pub multi_file: bool,

    /// Piston.
    pub aliases: Vec<String>,
    pub version: String,
    /// Piston: versions before this major one are another language, as Python 2 is.
    pub oldest_major: u64,
    /// Piston: added to the name of a text file that has none.
    pub extension: Option<String>,

    /// SandboxFusion: put before code that does not begin with it.
    pub opening_tag: Option<String>,
}

/// An API's languages, by its own name for each.
pub struct Mappings(BTreeMap<String, Mapping>);

impl Mappings {
    /// `overrides` is the operator's table called `key`, which is laid over `built_in`.
    pub fn new(key: &str, built_in: &str, overrides: &Table) -> Result<Self, ConfigError> {
        let mut tables: Table = built_in.parse().expect("the built-in table is valid");
        config::merge(&mut tables, overrides.clone());
        let mut all: BTreeMap<String, Mapping> =
            config::from_table(tables).map_err(|cause| ConfigError::new(key, cause))?;
        all.retain(|_, mapping| !mapping.disabled);
        match all.iter().find(|(_, mapping)| mapping.language.is_empty()) {
            Some((name, _)) => Err(ConfigError::new(
                format!("{key}.{name}"),
                "`language` is missing",
            )),
            None => Ok(Self(all)),
        }
    }

    /// For an API that saves the source under `file`.
    pub fn with_files_checked(self, key: &str) -> Result<Self, ConfigError> {
        for (name, mapping) in self.iter() {
            RelativePath::new(&mapping.file)
                .map_err(|cause| ConfigError::new(format!("{key}.{name}.file"), cause))?;
        }
        Ok(self)
    }

    pub fn get(&self, name: &str) -> Option<&Mapping> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Mapping)> {
        self.0
            .iter()
            .map(|(name, mapping)| (name.as_str(), mapping))
    }

    /// The executor's languages that these use.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|mapping| mapping.language.as_str())
    }
}
