//! Judge0's language ids, on its main server and on "Extra CE".

use std::collections::BTreeMap;

use glovebox_runtime::config::ConfigError;
use serde::{Deserialize, Serialize};

use crate::languages::{Mapping, Mappings};

const KEY: &str = "judge0.languages";

/// The two servers give the same ids to different languages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edition {
    Main,
    Extra,
}

pub struct Languages {
    pub mappings: Mappings,
    /// Each id's name, and the name of its mapping.
    ids: BTreeMap<(Edition, u64), (String, String)>,
}

#[derive(Clone, Copy)]
pub struct Language<'a> {
    pub id: u64,
    pub name: &'a str,
    pub mapping: &'a Mapping,
}

impl Languages {
    pub fn new(overrides: &toml::Table) -> Result<Self, ConfigError> {
        let mappings = Mappings::new(KEY, include_str!("../../data/judge0.toml"), overrides)?
            .with_files_checked(KEY)?;
        let mut ids = BTreeMap::new();
        for (key, mapping) in mappings.iter() {
            let fail = |cause: String| ConfigError::new(format!("{KEY}.{key}"), cause);
            for (edition, names) in [
                (Edition::Main, &mapping.ids),
                (Edition::Extra, &mapping.extra_ids),
            ] {
                for (id, name) in names {
                    let id = id
                        .parse()
                        .map_err(|_| fail(format!("the id `{id}` is not a number")))?;
                    if let Some((_, other)) =
                        ids.insert((edition, id), (name.clone(), key.to_owned()))
                    {
                        return Err(fail(format!("{KEY}.{other} has the id {id} too")));
                    }
                }
            }
        }
        Ok(Self { mappings, ids })
    }

    pub fn find(&self, edition: Edition, id: u64) -> Option<Language<'_>> {
        let (name, key) = self.ids.get(&(edition, id))?;
        let mapping = self.mappings.get(key)?;
        Some(Language { id, name, mapping })
    }

    pub fn all(&self, edition: Edition) -> impl Iterator<Item = Language<'_>> {
        let own = self.ids.keys().filter(move |(other, _)| *other == edition);
        own.filter_map(|(edition, id)| self.find(*edition, *id))
    }
}

impl Edition {
    /// The official client chooses its table of ids by this, and fails on a version that it does not know.
    pub fn version(self) -> &'static str {
        match self {
            Self::Main => "1.13.1",
            Self::Extra => "1.13.1-extra",
        }
    }

    /// Whether Judge0 has retired the id.
    pub fn has_archived(self, id: u64) -> bool {
        self == Self::Main && (1..=42).contains(&id)
    }
}
