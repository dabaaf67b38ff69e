//! The directories of `data/`, with their settings and the files of their cases.

use std::collections::BTreeSet;

use crate::{
    error::{Error, Result},
    metadata::Metadata,
    tree::{Stored, Tree, join, stem_and_extension},
    yaml::Mapping,
};

const SETTINGS_FILES: [&str; 2] = ["test_group.yaml", "testdata.yaml"];
const KEYS: &str = "on_reject grading grader_flags accept_score reject_score range scoring max_score \
    score_aggregation require_pass static_validation_score static_validator_args args \
    input_validator_args input_validator_flags output_validator_args output_validator_flags \
    answer_validator_args input_visualizer_args output_visualizer_args full_feedback hint description";

pub struct Directory {
    /// The path from `data/`, such as `secret/small`.
    pub name: String,
    pub settings: Option<Mapping>,
    /// In the order of judging. Every directory among them has a case somewhere below it.
    pub members: Vec<Member>,
}

pub enum Member {
    Case(CaseFiles),
    Directory(Directory),
}

pub struct CaseFiles {
    /// The path from `data/`, without an extension.
    pub name: String,
    pub input: Stored,
    pub answer: Option<Stored>,
    /// What is in `NAME.files/`.
    pub files: Vec<(String, Stored)>,
    pub settings: Option<Mapping>,
}

pub struct Reader<'a> {
    pub tree: &'a Tree,
    pub metadata: &'a Metadata,
    pub warnings: &'a mut Vec<String>,
}

impl Reader<'_> {
    /// The empty name is `data/` itself.
    pub fn directory(&mut self, name: &str) -> Result<Directory> {
        let path = format!("data/{name}");
        let path = path.trim_end_matches('/');
        let names: BTreeSet<String> = self.tree.list(path)?.into_iter().collect();
        // Interactive problems are often made with no answers at all.
        let needs_answers =
            !self.metadata.has_dialogue() || names.iter().any(|it| it.ends_with(".ans"));
        let mut members = Vec::new();
        for entry in &names {
            let (stem, extension) = stem_and_extension(entry);
            let has = |extension: &str| names.contains(&format!("{stem}.{extension}"));
            let missing = |wanted: &str| {
                let cause = format!("it is missing, although {entry} is there");
                Err(Error::new(format!("{path}/{stem}.{wanted}"), cause))
            };
            match extension {
                "in" if needs_answers && !has("ans") => return missing("ans"),
                "in" => members.push(Member::Case(self.case(join(name, stem), has)?)),
                // These two stand for the input of a sample that is only shown.
                "ans" if !has("in") && !has("interaction") && !has("in.statement") => {
                    return missing("in");
                }
                "files" if has("in") => {}
                "ans" | "yaml" | "desc" | "hint" | "png" | "jpg" | "jpeg" | "svg" | "pdf" => {}
                _ if name.is_empty() && entry != "sample" && entry != "secret" => {}
                _ if self.is_directory(&join(path, entry), extension)? => {
                    let directory = self.directory(&join(name, entry))?;
                    if !directory.members.is_empty() {
                        members.push(Member::Directory(directory));
                    } else if !name.is_empty() {
                        let warning = format!("{path}/{entry}: it has no test case");
                        self.warnings.push(warning);
                    }
                }
                _ if ["in", "ans"].contains(&&*extension.to_lowercase()) => {
                    let cause = "a test case's extension must be in lower case";
                    return Err(Error::new(join(path, entry), cause));
                }
                _ => {}
            }
        }
        members.sort_by(|a, b| a.name().cmp(b.name()));
        let file = SETTINGS_FILES.iter().find(|file| names.contains(**file));
        let settings = file.map(|file| self.settings(&join(path, file)));
        Ok(Directory {
            name: name.into(),
            settings: settings.transpose()?,
            members,
        })
    }

    /// Generators and their scripts lie among the cases, and may be links to elsewhere.
    fn is_directory(&self, path: &str, extension: &str) -> Result<bool> {
        match self.tree.is_directory(path) {
            Err(_) if extension.starts_with(char::is_alphabetic) => Ok(false),
            found => found,
        }
    }

    fn case(&mut self, name: String, has: impl Fn(&str) -> bool) -> Result<CaseFiles> {
        let path = |extension: &str| format!("data/{name}.{extension}");
        let file = |extension| {
            let stored = self.tree.file(&path(extension))?;
            stored.ok_or_else(|| Error::new(path(extension), "it is not a file"))
        };
        Ok(CaseFiles {
            input: file("in")?,
            answer: has("ans").then(|| file("ans")).transpose()?,
            files: self.tree.walk(&path("files"))?,
            settings: has("yaml")
                .then(|| self.settings(&path("yaml")))
                .transpose()?,
            name,
        })
    }

    fn settings(&mut self, path: &str) -> Result<Mapping> {
        let text = self.tree.settings(path)?.unwrap_or_default();
        let text = self.metadata.constants.substitute(path, text.into())?;
        let settings = Mapping::parse(path, &String::from_utf8_lossy(&text))?;
        settings.warn_of_unknown_keys(KEYS, self.warnings);
        Ok(settings)
    }
}

impl Member {
    fn name(&self) -> &str {
        match self {
            Self::Case(case) => &case.name,
            Self::Directory(directory) => &directory.name,
        }
    }
}

impl Directory {
    pub fn directories(&self) -> impl Iterator<Item = &Self> {
        self.members.iter().filter_map(|member| match member {
            Member::Directory(directory) => Some(directory),
            Member::Case(_) => None,
        })
    }

    /// Whether its settings, or those of a directory below it, have one of `keys`.
    pub fn sets_any(&self, keys: &[&str]) -> bool {
        let sets = |settings: &Mapping| keys.iter().any(|key| settings.has(key));
        self.settings.as_ref().is_some_and(sets) || self.directories().any(|it| it.sets_any(keys))
    }
}
