//! Loads the executor's configuration for a command, and warns about keys that have no effect
//! there.

use std::{io::Write, path::Path};

use anyhow::{Context, Result};
use glovebox_client::{Service, Target};
use glovebox_executor::Config;
use glovebox_runtime::config::read_table;
use tempfile::NamedTempFile;

use super::{images::ConfigArg, messages::warn};

/// The keys that an embedded executor ignores.
const SERVER_KEYS: [&str; 12] = [
    "server",
    "telemetry",
    "policy",
    "audit",
    "clearance",
    "engine.instance",
    "pool.warm",
    "pool.warm_live_sessions",
    "pool.min_ready",
    "pool.max_ready",
    "calls.client_stall",
    "sessions.executor_address",
];

/// The file that `--config` names, in a form that can be read more than once.
pub struct ConfigFile<'a> {
    named: &'a Path,
    /// What came through a pipe, such as the shell's `<(...)`.
    copy: Option<NamedTempFile>,
}

/// The configuration for a command that calls an executor: the one in `GLOVEBOX_EXECUTOR`, or one
/// of its own.
pub fn load_for_calls(argument: &ConfigArg) -> Result<Config> {
    let file = ConfigFile::open(argument)?;
    let config = Config::load(file.as_ref().map(ConfigFile::path))?;
    warn_if_remote(argument);
    if let Some(file) = file.filter(|_| !is_remote()) {
        file.warn_of(
            &SERVER_KEYS,
            "only the server, glovebox-executor, uses that",
        )?;
    }
    Ok(config)
}

pub fn warn_if_remote(argument: &ConfigArg) {
    if let Some(path) = argument.path().filter(|_| is_remote()) {
        warn(&format!(
            "--config {}: this does not configure the executor that GLOVEBOX_EXECUTOR names; \
             unset that variable to run with this file",
            path.display()
        ));
    }
}

/// An invalid target counts as remote. The code that connects to it reports the error.
fn is_remote() -> bool {
    !matches!(Target::from_env(Service::Executor), Ok(None))
}

impl<'a> ConfigFile<'a> {
    pub fn open(argument: &'a ConfigArg) -> Result<Option<Self>> {
        let Some(named) = argument.path() else {
            return Ok(None);
        };
        let mut copy = None;
        if !named.is_file() {
            let content = std::fs::read(named).with_context(|| named.display().to_string())?;
            copy.insert(NamedTempFile::new()?).write_all(&content)?;
        }
        Ok(Some(Self { named, copy }))
    }

    pub fn path(&self) -> &Path {
        self.copy.as_ref().map_or(self.named, NamedTempFile::path)
    }

    /// Names those of the dotted `keys` that the file sets, which have no effect for `reason`.
    pub fn warn_of(&self, keys: &[&str], reason: &str) -> Result<()> {
        let table = toml::Value::Table(read_table(self.path())?);
        let is_set = |key: &&str| {
            key.split('.')
                .try_fold(&table, |value, name| value.get(name))
                .is_some()
        };
        let set: Vec<&str> = keys.iter().copied().filter(is_set).collect();
        if !set.is_empty() {
            let (path, set) = (self.named.display(), set.join("`, `"));
            warn(&format!(
                "--config {path}: ignoring `{set}`, because {reason}"
            ));
        }
        Ok(())
    }
}
