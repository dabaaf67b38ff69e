//! The test data: its cases in the order of judging, and their groups.

mod comparison;
mod directory;
mod files;
mod groups;
mod inherited;

use std::sync::Arc;

use glovebox_client::{TestDataSet, pb};

pub use self::groups::Groups;
use self::{
    directory::{CaseFiles, Directory, Member, Reader},
    files::Files,
    inherited::Inherited,
};
use crate::{
    error::{Error, Result},
    metadata::Metadata,
    tree::Tree,
    yaml::Mapping,
};

const MAX_CASES: usize = 50_000;

pub struct Data {
    pub cases: Vec<Case>,
    pub groups: Groups,
    pub files: Arc<TestDataSet>,
}

pub struct Case {
    pub message: pb::Case,
    /// The settings that have the input validators' arguments, and their key.
    input_arguments: Option<(Mapping, &'static str)>,
}

/// Who takes the arguments for the output validator.
#[derive(Clone, Copy, PartialEq)]
pub enum Checking {
    DefaultValidator,
    CustomValidator,
}

struct Collector<'a> {
    metadata: &'a Metadata,
    groups: &'a Groups,
    checking: Checking,
    files: Files,
    cases: Vec<Case>,
}

impl Data {
    pub fn read(
        tree: &Tree,
        metadata: &Metadata,
        checking: Checking,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut reader = Reader {
            tree,
            metadata,
            warnings,
        };
        let root = reader.directory("")?;
        if !root.directories().any(|it| it.name == "secret") {
            let mut cause = String::from("it has no test case");
            if tree.file("generators/generators.yaml")?.is_some() {
                cause += "; `bt generate` makes those of generators/generators.yaml";
            }
            let error = Error::new("data/secret", cause);
            if root.members.is_empty() {
                return Err(error);
            }
            warnings.push(error.to_string());
        }
        let groups = Groups::read(&root, metadata)?;
        let mut collector = Collector {
            metadata,
            groups: &groups,
            checking,
            files: Files::default(),
            cases: Vec::new(),
        };
        collector.add_directory(&root, &Inherited::default(), "")?;
        let Collector { files, cases, .. } = collector;
        warnings.extend(files.marked.iter().map(|path| {
            format!("{path}: it begins with a byte-order mark, which programs will read as data")
        }));
        Ok(Self {
            cases,
            groups,
            files: Arc::new(files.set),
        })
    }
}

impl Collector<'_> {
    fn add_directory(
        &mut self,
        directory: &Directory,
        outer: &Inherited,
        group: &str,
    ) -> Result<()> {
        let settings = outer.with(directory.settings.as_ref());
        let group = match self.groups.find(&directory.name) {
            Some(_) => &directory.name,
            None => group,
        };
        directory
            .members
            .iter()
            .try_for_each(|member| match member {
                Member::Directory(inner) => self.add_directory(inner, &settings, group),
                Member::Case(case) => {
                    self.add_case(case, &settings.with(case.settings.as_ref()), group)
                }
            })
    }

    fn add_case(&mut self, case: &CaseFiles, settings: &Inherited, group: &str) -> Result<()> {
        let path = |rest: &str| format!("data/{}.{rest}", case.name);
        if self.cases.len() == MAX_CASES {
            let cause = format!("the package has more than {MAX_CASES} test cases");
            return Err(Error::new(path("in"), cause));
        }
        let mut message = pb::Case {
            name: case.name.clone(),
            group: group.into(),
            args: settings.get("args", Mapping::words)?.unwrap_or_default(),
            stdin_data: Some(self.files.add(&path("in"), &case.input)?),
            ..Default::default()
        };
        match &case.answer {
            Some(answer) => {
                message.expected_stdout_data = Some(self.files.add(&path("ans"), answer)?);
            }
            None => message.expected_stdout = Some(Default::default()),
        }
        for (name, stored) in &case.files {
            message.data_files.push(pb::TestDataFile {
                path: name.clone(),
                data: Some(self.files.add(&path(&format!("files/{name}")), stored)?),
                executable: stored.executable,
            });
        }
        self.add_validator_arguments(&mut message, settings)?;
        let input_arguments = settings.nearest(&["input_validator_args", "input_validator_flags"]);
        self.cases.push(Case {
            message,
            input_arguments: input_arguments.map(|(settings, key)| (settings.clone(), key)),
        });
        Ok(())
    }

    fn add_validator_arguments(&self, case: &mut pb::Case, settings: &Inherited) -> Result<()> {
        let mut arguments = self.metadata.validator_flags.clone();
        let nearest = settings.nearest(&["output_validator_args", "output_validator_flags"]);
        if let Some((settings, key)) = nearest {
            let words = if settings.has_mapping(key) {
                settings.mapping(key)?.words("flags")?
            } else {
                settings.words(key)?
            };
            arguments.extend(words.unwrap_or_default());
        }
        if self.checking == Checking::CustomValidator {
            case.checker_args = arguments;
            return Ok(());
        }
        let options = comparison::options(&arguments).map_err(|cause| match nearest {
            Some((settings, key))
                if comparison::options(&self.metadata.validator_flags).is_ok() =>
            {
                settings.invalid(key, cause)
            }
            _ => Error::new("problem.yaml", format!("`validator_flags` {cause}")),
        })?;
        case.comparison_options = Some(options);
        Ok(())
    }
}

impl Case {
    /// The arguments for the input validator with this name.
    pub fn input_arguments(&self, validator: &str) -> Result<Vec<String>> {
        let words = match &self.input_arguments {
            None => None,
            Some((settings, key)) if !settings.has_mapping(key) => settings.words(key)?,
            Some((settings, key)) => {
                let by_name = settings.mapping(key)?;
                match by_name.text("name")? {
                    Some(name) if name == validator => by_name.words("flags")?,
                    _ => by_name.words(validator)?,
                }
            }
        };
        Ok([words.unwrap_or_default(), self.message.args.clone()].concat())
    }
}
