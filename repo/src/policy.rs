//! The configuration and custom rules under which code is judged.

use std::{collections::BTreeSet, path::Path};

use glovebox_common::pb::{BaselineEntry, SourceFile};
use glovebox_common::text::quote;
use glovebox_scan::settings::Settings;

use crate::{Error, Tree, baseline, tree::read_file};

pub const CONFIG_FILE: &str = "glovebox.toml";
const YAML: &[&str] = &["yml", "yaml"];

#[derive(Default)]
pub struct Policy {
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<SourceFile>,
    /// The entries of the baseline file.
    pub accepted: Vec<BaselineEntry>,
    /// What the configuration names, and is not there.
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
        let places = self.settings.rule_paths();
        let paths: BTreeSet<&str> = places.flat_map(|it| tree.rule_files(it)).collect();
        for path in paths {
            self.rules.push(tree.read(path)?);
        }
        let places = self.settings.rule_paths();
        (self.warnings).extend(places.filter_map(|it| tree.warn_of_unread_rules(it)));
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
            ..Self::default()
        })
    }
}

impl Tree {
    /// The rule files at `place`: that file, or the TOML files under it. Where there are none, its
    /// YAML files stand in, so that the reviewer can say whose rules those are.
    pub fn rule_files(&self, place: &str) -> Vec<&str> {
        let own = self.files_with(&["toml"], place);
        if own.is_empty() {
            self.files_with(YAML, place)
        } else {
            own
        }
    }

    /// Names the YAML files at `place` that are not among its rule files.
    pub fn warn_of_unread_rules(&self, place: &str) -> Option<String> {
        let read = self.rule_files(place);
        let mut unread = self.files_with(YAML, place);
        unread.retain(|it| !read.contains(it));
        Some(format!(
            "YAML files among the rules are not read: {}, such as {}. Rules are written in TOML; docs/semgrep.md shows how.",
            unread.len(),
            quote(unread.first()?)
        ))
    }

    fn files_with(&self, extensions: &[&str], place: &str) -> Vec<&str> {
        let inside = self.paths().filter(|it| Path::new(it).starts_with(place));
        let has_extension = |path: &str| {
            let own = Path::new(path).extension().unwrap_or_default();
            extensions.iter().any(|it| own.eq_ignore_ascii_case(it))
        };
        inside
            .filter(|it| *it == place || has_extension(it))
            .collect()
    }
}

fn invalid(origin: &str, cause: impl ToString) -> Error {
    Error::Config {
        origin: origin.to_owned(),
        cause: cause.to_string(),
    }
}
