//! The `[clearance]` table of the reviewer's configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use glovebox_common::units::TimeSpan;
use glovebox_engine::Language;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Unset: no clearance is issued.
    pub key: Option<PathBuf>,
    pub lifetime: TimeSpan,
    /// The review's settings. It takes the keys of a project's `[review]` table.
    pub review: toml::Table,
    pub rule_files: Vec<PathBuf>,
    /// The allowed commands. One must equal a program's whole `command`.
    pub commands: Vec<Vec<String>>,
    /// The allowed compiler arguments. Each may end in `*`.
    pub compile_args: Vec<String>,
    /// The allowed variables: `NAME` for any value, or `NAME=value`.
    pub env: Vec<String>,
    /// For each language that the operator added to the executor, the language to analyse it as.
    pub languages: BTreeMap<String, Language>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            key: None,
            lifetime: TimeSpan::seconds(300),
            review: toml::Table::new(),
            rule_files: Vec::new(),
            commands: Vec::new(),
            compile_args: Vec::new(),
            env: Vec::new(),
            languages: BTreeMap::new(),
        }
    }
}
