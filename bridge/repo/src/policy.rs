//! The configuration and custom rules under which code is judged.

use std::path::Path;

use glovebox_common::pb::SourceFile;
use glovebox_scan::settings::Settings;

use crate::{Error, Tree, tree::read_file};

pub const CONFIG_FILE: &str = "glovebox.toml";

#[derive(Default)]
pub struct Policy {
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<SourceFile>,
}

impl Policy {
    /// The configuration that `tree` holds, or the default if it holds none.
    pub fn configured_by(tree: &Tree) -> Result<Self, Error> {
        match tree.left_out().get(CONFIG_FILE) {
            Some(reason) => Err(invalid(CONFIG_FILE, format!("this is {reason}"))),
            None if !tree.contains(CONFIG_FILE) => Ok(Self::default()),
            None => Self::parse(CONFIG_FILE, &tree.read(CONFIG_FILE)?.content),
        }
    }

    pub fn from_file(file: &Path) -> Result<Self, Error> {
        let (content, _) = read_file(file).map_err(Error::reading(file))?;
        Self::parse(&file.display().to_string(), &content)
    }

    /// The files and directories where the configuration says that rules are.
    pub fn rule_paths(&self) -> impl Iterator<Item = &str> {
        self.settings.rule_paths()
    }

    /// Adds the rule files that the configuration names in `tree`.
    pub fn take_rules(&mut self, tree: &Tree) -> Result<(), Error> {
        for path in tree.paths().filter(|path| self.settings.is_rule_file(path)) {
            self.rules.push(tree.read(path)?);
        }
        Ok(())
    }

    /// The places that the configuration names, and from which no rule file was taken.
    pub fn rule_paths_without_rules(&self) -> impl Iterator<Item = &str> {
        self.settings.named_rule_paths().filter(|place| {
            let is_inside = |rule: &SourceFile| Path::new(&rule.path).starts_with(place);
            !self.rules.iter().any(is_inside)
        })
    }

    fn parse(origin: &str, content: &[u8]) -> Result<Self, Error> {
        let settings = Settings::from_file(content).map_err(|cause| invalid(origin, cause))?;
        Ok(Self {
            settings,
            rules: Vec::new(),
        })
    }
}

fn invalid(origin: &str, cause: impl ToString) -> Error {
    Error::Config {
        origin: origin.to_owned(),
        cause: cause.to_string(),
    }
}
