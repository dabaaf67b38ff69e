//! TOML configuration with overrides from the environment.

use std::path::Path;

use glovebox_common::text;
use glovebox_toml::Lookalike;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// Why the configuration cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct ConfigError {
    /// The file, variable or key at fault.
    pub origin: String,
    pub cause: String,
}

impl ConfigError {
    pub fn new(origin: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self {
            origin: origin.to_string(),
            cause: cause.to_string().trim_end().to_owned(),
        }
    }
}

/// Loads `file`, if any, and lays the environment over it.
///
/// With the prefix `GLOVEBOX_EXECUTOR`, the variable `GLOVEBOX_EXECUTOR__SERVER__LISTEN` sets
/// `server.listen`. A value is read as TOML where it is that, and otherwise as a string. `T` should
/// deny unknown fields, so that a misspelt key or variable is an error.
pub fn load<T: DeserializeOwned>(file: Option<&Path>, prefix: &str) -> Result<T, ConfigError> {
    let text = file.map(read_text).transpose()?.unwrap_or_default();
    let origin = file.unwrap_or(Path::new(""));
    let mut table = parse(origin, &text)?;
    let variables = std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into(),
            value.to_string_lossy().into(),
        )
    });
    apply_overrides(&mut table, prefix, variables)?;
    from_table(table).map_err(|error| {
        let found = blame_lookalike::<T>(&text, &error.to_string());
        found.map_or(error, |found| ConfigError::new(origin.display(), found))
    })
}

/// Reads a TOML file, however an editor encoded it.
pub fn read_table(path: &Path) -> Result<Table, ConfigError> {
    parse(path, &read_text(path)?)
}

/// The one line in `file`, such as a secret, however an editor saved it.
pub fn read_line(file: &Path) -> Result<String, String> {
    match read_text(file).map_err(|error| error.to_string())?.trim() {
        line if line.is_empty() || line.contains(char::is_control) => {
            Err(format!("{}: expected one line", file.display()))
        }
        line => Ok(line.to_owned()),
    }
}

/// The character to blame, if one is, for `text` being refused as a `T` with `message`.
pub(crate) fn blame_lookalike<T: DeserializeOwned>(text: &str, message: &str) -> Option<Lookalike> {
    // A table has forgotten where its values were, and reading the text again finds out.
    let again = toml::from_str::<T>(text).err();
    let same = again.filter(|error| message.contains(error.message()));
    Lookalike::blame(
        text,
        message,
        same.and_then(|error| Some(error.span()?.start)),
    )
}

fn read_text(path: &Path) -> Result<String, ConfigError> {
    let fail = |cause: &dyn std::fmt::Display| ConfigError::new(path.display(), cause);
    let bytes = std::fs::read(path).map_err(|cause| fail(&cause))?;
    text::decode_settings(&bytes).map_err(|cause| fail(&cause))
}

fn parse(path: &Path, text: &str) -> Result<Table, ConfigError> {
    text.parse().map_err(|cause: toml::de::Error| {
        match Lookalike::blame(text, cause.message(), None) {
            Some(found) => ConfigError::new(path.display(), found),
            None => ConfigError::new(path.display(), cause),
        }
    })
}

/// Converts `table`, naming the key at fault.
pub fn from_table<T: DeserializeOwned>(table: Table) -> Result<T, ConfigError> {
    serde_path_to_error::deserialize(table).map_err(|error| {
        let key = format!("configuration key `{}`", error.path());
        ConfigError::new(key, error.inner().message())
    })
}

/// Lays `overrides` over `base`: tables merge, and any other value replaces.
pub fn merge(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(overrides)) => merge(inner, overrides),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn apply_overrides(
    table: &mut Table,
    prefix: &str,
    variables: impl Iterator<Item = (String, String)>,
) -> Result<(), ConfigError> {
    for (name, text) in variables {
        let Some(path) = name
            .strip_prefix(prefix)
            .and_then(|rest| rest.strip_prefix("__"))
        else {
            continue;
        };
        let mut value = text.parse::<Value>().unwrap_or(Value::String(text));
        for key in path.to_lowercase().rsplit("__") {
            if key.is_empty() {
                return Err(ConfigError::new(name, "the variable names no key"));
            }
            value = Value::Table(Table::from_iter([(key.to_owned(), value)]));
        }
        if let Value::Table(overrides) = value {
            merge(table, overrides);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::Settings;

    fn load_with(file: &str, name: &str, value: &str) -> Result<Settings, ConfigError> {
        let mut table = file.parse().unwrap();
        apply_overrides(&mut table, "X", [(name.into(), value.into())].into_iter())?;
        from_table(table)
    }

    #[test]
    fn the_environment_overrides_one_key_and_keeps_the_rest() {
        let settings = load_with("tls = { ca = 'a', key = 'k' }", "X__TLS__CA", "/b.pem").unwrap();
        assert_eq!(settings.tls.ca, Path::new("/b.pem"));
        assert_eq!(settings.tls.key, Path::new("k"));
        let settings = load_with("", "X__MAX_CONNECTIONS", "7").unwrap();
        assert_eq!(settings.max_connections.get(), 7);
    }

    #[test]
    fn an_unknown_key_is_an_error_wherever_it_comes_from() {
        for error in [
            load_with("[tls]\ncaa = 1", "Y", ""),
            load_with("", "X__TLS__CAA", "1"),
        ] {
            assert!(error.unwrap_err().to_string().contains("`tls.caa`"));
        }
    }
}
