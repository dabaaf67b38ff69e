//! The configuration, custom rules and baseline that apply to a review.

use std::{collections::BTreeSet, path::Path};

use glovebox_common::pb::{BaselineEntry, SourceFile};
use glovebox_common::text::quote;
use glovebox_project::{is_yaml, rule_files, settings::Settings};

use crate::{Error, Tree, baseline, tree::read_file};

pub const CONFIG_FILE: &str = "glovebox.toml";

#[derive(Default)]
pub struct Policy {
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<SourceFile>,
    /// The entries of the baseline file.
    pub accepted: Vec<BaselineEntry>,
    /// Warnings for the report, such as that the baseline file is missing.
    pub(crate) warnings: Vec<String>,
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
        let locations = self.settings.rule_paths();
        let paths: BTreeSet<&str> = locations.flat_map(|it| tree.rule_files(it)).collect();
        for path in paths {
            self.rules.push(tree.read(path)?);
        }
        let locations = self.settings.rule_paths();
        (self.warnings).extend(locations.filter_map(|it| tree.warn_of_unread_rules(it)));
        Ok(())
    }

    /// The baseline file that the configuration names, from the project's root.
    pub fn baseline_path(&self) -> Option<&str> {
        self.settings.baseline.as_deref()
    }

    /// Accepts the findings of the baseline file that the configuration names in `tree`.
    pub fn take_baseline(&mut self, tree: &Tree) -> Result<(), Error> {
        let path = self.settings.baseline.clone();
        path.map_or(Ok(()), |path| self.take_baseline_at(tree, &path))
    }

    /// A file that is missing accepts nothing. An error would block the change that adds it.
    pub fn take_baseline_at(&mut self, tree: &Tree, path: &str) -> Result<(), Error> {
        if tree.contains(path) {
            let entries = baseline::parse(&tree.read(path)?.content);
            self.accepted = entries.map_err(|cause| invalid(path, cause))?;
        } else {
            let path = quote(path);
            self.warnings.push(format!(
                "No finding is accepted, because the baseline file {path} is not in the base."
            ));
        }
        Ok(())
    }

    /// Accepts the findings of a baseline file on this machine.
    pub fn take_baseline_from(&mut self, file: &Path) -> Result<(), Error> {
        let (content, _) = read_file(file).map_err(Error::reading(file))?;
        let entries = baseline::parse(&content);
        self.accepted = entries.map_err(|cause| invalid(&file.display().to_string(), cause))?;
        Ok(())
    }

    /// The rule paths that the configuration names, and from which no rule file was taken.
    pub fn rule_paths_without_rules(&self) -> impl Iterator<Item = &str> {
        self.settings.named_rule_paths().filter(|location| {
            let is_inside = |rule: &SourceFile| Path::new(&rule.path).starts_with(location);
            !self.rules.iter().any(is_inside)
        })
    }

    fn parse(origin: &str, content: &[u8]) -> Result<Self, Error> {
        let settings = Settings::from_file(content).map_err(|cause| invalid(origin, cause))?;
        Ok(Self {
            settings,
            ..Self::default()
        })
    }
}

impl Tree {
    /// The rule files at `location`, which is a file or a directory.
    pub fn rule_files(&self, location: &str) -> Vec<&str> {
        rule_files(Path::new(location), self.paths())
    }

    /// Names the YAML files at `location` that are not among its rule files.
    pub fn warn_of_unread_rules(&self, location: &str) -> Option<String> {
        let read = self.rule_files(location);
        let is_unread = |path: &&str| {
            let file = Path::new(path);
            file.starts_with(location) && is_yaml(file) && !read.contains(path)
        };
        let unread: Vec<&str> = self.paths().filter(is_unread).collect();
        Some(format!(
            "YAML files among the rules are not read: {}, such as {}. Rules are written in TOML; docs/semgrep.md shows how.",
            unread.len(),
            quote(unread.first()?)
        ))
    }
}

fn invalid(origin: &str, cause: impl ToString) -> Error {
    Error::Config {
        origin: origin.to_owned(),
        cause: cause.to_string(),
    }
}
