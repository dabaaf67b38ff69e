//! What goes into a language's image. `images` builds it.

use std::{collections::BTreeMap, sync::LazyLock};

use glovebox_common::path::RelativePath;
use regex::Regex;
use serde::Deserialize;

macro_rules! built_in_files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../data/images/", $name)))),*]
    };
}

const BUILT_IN_FILES: &[(&str, &str)] = built_in_files![
    "Compile.java",
    "CompileKotlin.java",
    "buffering.c",
    "compile-typescript.js",
    "dotnet.sh",
    "gloveboxlive.pas",
    "go-test",
    "jest-transform.js",
    "jest.js",
    "junit",
    "kotlin-compiler",
    "kotlin-script",
    "live-haskell.c",
    "multi-file.sh",
    "old-headers.sh",
    "old-python.sh",
    "run-sqlite.sh",
    "versioned-paths.sh",
];

static CRATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([\w-]+)(?:\[([\w, /+.-]*)\])?(@[^\[\]]+)?$").expect("the pattern is valid")
});

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Another language, on whose image this one is built without inheriting its keys.
    pub base: Option<String>,
    /// Debian packages that the language needs.
    pub packages: Vec<String>,
    /// More of them: an operator adds to a built-in language here, without repeating its list.
    pub extra_packages: Vec<String>,
    pub pip: Vec<String>,
    /// Packages of conda-forge.
    pub conda: Vec<String>,
    /// What those depend on, but the image has from Debian.
    pub conda_without: Vec<String>,
    /// Each is `NAME[FEATURE,...]@VERSION`, where only the name is required.
    pub crates: Vec<String>,
    pub npm: Vec<String>,
    pub gems: Vec<String>,
    /// Written to /opt/glovebox, by name.
    pub files: BTreeMap<String, String>,
    pub builtin_files: Vec<String>,
    /// Shell commands, run last, as root in /opt/glovebox.
    pub setup: Vec<String>,
}

/// An entry of `crates`, in the two parts that `cargo add` takes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct CrateRequirement {
    /// `NAME` or `NAME@VERSION`.
    pub package: String,
    pub features: String,
}

impl CrateRequirement {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = CRATE.captures(text)?;
        let part = |index| parts.get(index).map_or("", |it| it.as_str());
        Some(Self {
            package: [part(1), part(3)].concat(),
            features: part(2).into(),
        })
    }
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
        let lists = [
            &self.packages,
            &self.extra_packages,
            &self.pip,
            &self.conda,
            &self.conda_without,
            &self.crates,
            &self.gems,
        ];
        let unscoped = self.npm.iter().map(|name| name.trim_start_matches('@'));
        let mut packages = lists
            .into_iter()
            .flatten()
            .map(String::as_str)
            .chain(unscoped);
        if let Some(name) =
            packages.find(|name| !name.starts_with(|c: char| c.is_ascii_alphanumeric()))
        {
            return Err(format!("`{name}` is not a package name"));
        }
        if let Some(name) = self
            .crates
            .iter()
            .find(|it| CrateRequirement::parse(it).is_none())
        {
            return Err(format!(
                "`{name}` does not have the form NAME[FEATURE,...]@VERSION"
            ));
        }
        // Each of these characters can name another channel.
        if let Some(name) = self.conda.iter().find(|it| it.contains([':', '/', '['])) {
            return Err(format!(
                "`{name}` is not the name and version of a conda-forge package"
            ));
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
