//! How a language's runtime is started before the program is known.

use serde::Deserialize;
use toml::Table;

use super::template;

/// Each key of a warm start, with the command that it stands in for.
const STANDS_IN_FOR: [(&str, &str); 2] = [("warm_start", "run"), ("compile_warm_start", "compile")];
/// Placeholders that have no value before there is a request.
const OF_A_REQUEST: [&str; 4] = ["{entry}", "{entry_dir}", "{sources}", "{compile_args}"];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WarmStart {
    /// Starts a standby. If it is empty, every run starts anew.
    pub command: Vec<String>,
    /// Whether the command becomes a fork server when it is given `--fork` and the `imports`.
    pub forks: bool,
    /// What a fork server imports before it forks.
    pub imports: Vec<String>,
}

impl WarmStart {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_module = |name: &str| {
            let is_part =
                |it: &str| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || c == '_');
            name.split('.').all(is_part)
        };
        if let Some(name) = self.imports.iter().find(|name| !is_module(name)) {
            return Err(format!("`{name}` in `imports` is not a module's name"));
        }
        if !self.imports.is_empty() && !self.forks {
            return Err("a warm start's `imports` need `forks`".into());
        }
        for word in &self.command {
            template::check(word)?;
            if needs_request(word) {
                return Err(format!("a warm start cannot use `{word}`"));
            }
        }
        Ok(())
    }
}

/// Whether `word` has a placeholder that only a request can fill.
pub fn needs_request(word: &str) -> bool {
    OF_A_REQUEST.iter().any(|name| word.contains(name))
}

/// For a language's `table` that `over` is about to be laid over. A standby fits one command in one
/// image, so it is not inherited along with a change to either.
pub fn drop_if_outdated(table: &mut Table, over: &Table) {
    for (key, command) in STANDS_IN_FOR {
        if (over.contains_key(command) || over.contains_key("image"))
            && let Some(warm_start) = table.get_mut(key).and_then(|it| it.as_table_mut())
        {
            warm_start.remove("command");
        }
    }
}
