//! What goes into a language's image. `images` builds it.

use std::collections::BTreeMap;

use glovebox_common::path::RelativePath;
use serde::Deserialize;

const BUILT_IN_FILES: [(&str, &str); 4] = [
    (
        "Compile.java",
        include_str!("../../data/images/Compile.java"),
    ),
    ("buffering.c", include_str!("../../data/images/buffering.c")),
    (
        "compile-typescript.js",
        include_str!("../../data/images/compile-typescript.js"),
    ),
    ("junit", include_str!("../../data/images/junit")),
];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Debian packages that the language needs.
    pub packages: Vec<String>,
    /// More of them: an operator adds to a built-in language here, without repeating its list.
    pub extra_packages: Vec<String>,
    pub pip: Vec<String>,
    /// Written to /opt/glovebox, by name.
    pub files: BTreeMap<String, String>,
    pub builtin_files: Vec<String>,
    /// Shell commands, run last, as root in /opt/glovebox.
    pub setup: Vec<String>,
}

impl Recipe {
    /// The name and content of each file that is written to /opt/glovebox.
    pub(crate) fn all_files(&self) -> impl Iterator<Item = (&String, &str)> {
        let built_in = self
            .builtin_files
            .iter()
            .filter_map(|name| Some((name, built_in_file(name)?)));
        let own = self
            .files
            .iter()
            .map(|(name, content)| (name, content.as_str()));
        built_in.chain(own)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let mut packages = self
            .packages
            .iter()
            .chain(&self.extra_packages)
            .chain(&self.pip);
        if let Some(name) =
            packages.find(|name| !name.starts_with(|c: char| c.is_ascii_alphanumeric()))
        {
            return Err(format!("`{name}` is not a package name"));
        }
        for name in self.files.keys() {
            RelativePath::new(name).map_err(|cause| format!("recipe.files: {cause}"))?;
        }
        match self
            .builtin_files
            .iter()
            .find(|name| built_in_file(name).is_none())
        {
            Some(name) => Err(format!("`{name}` is not a built-in file")),
            None => Ok(()),
        }
    }
}

fn built_in_file(name: &str) -> Option<&'static str> {
    BUILT_IN_FILES
        .iter()
        .find(|(own, _)| *own == name)
        .map(|(_, content)| *content)
}
