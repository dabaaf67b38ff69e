//! The programs that the package judges with: its validators and its grader.

use std::path::Path;

use glovebox_client::pb;

use crate::{
    error::{Error, Result},
    metadata::{Kind, Metadata, Version},
    program::{
        Builder, Hints, Program, Role, Runnable, included_headers, is_script, may_be_source,
    },
    tree::{join, split, stem_and_extension},
};

const TESTLIB: &str = "testlib.h";

pub struct Validator {
    /// Where it is in the package.
    pub path: String,
    pub program: Runnable,
}

pub struct InputValidator {
    pub validator: Validator,
    pub(crate) name: String,
}

pub struct Finder<'a> {
    pub builder: &'a Builder<'a>,
    /// The user's `testlib.h`.
    pub testlib: Option<&'a Path>,
}

impl Finder<'_> {
    /// The custom output validator, if the package has one. `wanted` chooses among several.
    pub fn output_validator(
        &self,
        metadata: &Metadata,
        wanted: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Validator>> {
        let is_needed = metadata.is(Kind::CustomValidator) || metadata.has_dialogue();
        let is_legacy = metadata.version == Version::Legacy;
        let mut paths = self.programs_in("output_validator")?;
        if paths.len() > 1 {
            // This directory is one program, whatever it holds.
            paths = vec!["output_validator".into()];
        }
        let is_implied = !is_legacy || !paths.is_empty();
        if paths.is_empty() {
            paths = self.programs_in("output_validators")?;
        }
        if !is_needed && (metadata.is(Kind::DefaultValidator) || !is_implied) {
            warnings.extend(paths.iter().map(|path| {
                format!("{path}: it is not used, as problem.yaml lacks `validation: custom`")
            }));
            return Ok(None);
        }
        if let Some(wanted) = wanted {
            paths.retain(|path| split(path).1 == wanted || stem_and_extension(path).0 == wanted);
            if paths.is_empty() {
                let cause = format!("it has no validator {wanted}, which --validator names");
                return Err(Error::new("output_validators", cause));
            }
        }
        match paths.as_slice() {
            [] if is_needed => Err(Error::new(
                if is_legacy {
                    "output_validators"
                } else {
                    "output_validator"
                },
                "there is no program here, although problem.yaml calls for a validator",
            )),
            [] => Ok(None),
            [path] => self.read(path).map(Some),
            _ => Err(Error::new(
                "output_validators",
                format!(
                    "it has several validators ({}), and one is supported; choose it with --validator",
                    paths
                        .iter()
                        .map(|it| split(it).1)
                        .collect::<Vec<_>>()
                        .join(", ")
                ),
            )),
        }
    }

    pub fn grader(&self) -> Result<Validator> {
        match self.programs_in("graders")?.as_slice() {
            [path] => self.read(path),
            _ => Err(Error::new(
                "graders",
                "it must hold one program, as a testdata.yaml has `grading: custom`",
            )),
        }
    }

    /// The input validators that can be run. Each of the others gets a warning.
    pub fn input_validators(&self, warnings: &mut Vec<String>) -> Result<Vec<InputValidator>> {
        let mut validators = Vec::new();
        for directory in ["input_validators", "input_format_validators"] {
            for name in self.builder.tree.list(directory)? {
                let path = join(directory, &name);
                match self.build(&path)? {
                    Some(Program::Runnable(program)) => validators.push(InputValidator {
                        name: stem_and_extension(&name).0.into(),
                        validator: Validator { path, program },
                    }),
                    Some(Program::Absent(language)) => {
                        warnings.push(format!("{path}: it was not run, as {language} is absent"));
                    }
                    None => {}
                }
            }
        }
        if validators.is_empty() {
            let cause = "it has no validator that can be run, so the inputs cannot be checked";
            return Err(Error::new("input_validators", cause));
        }
        Ok(validators)
    }

    /// The paths of the programs in `directory`. It is itself the program if it has a script, or one
    /// source that may need the files around it.
    fn programs_in(&self, directory: &str) -> Result<Vec<String>> {
        let tree = self.builder.tree;
        // The last two are languages for validating inputs, which BAPCtools once kept here too.
        let is_source = |path: &str| {
            is_script(split(path).1)
                || (may_be_source(path) && !path.ends_with(".ctd") && !path.ends_with(".viva"))
        };
        let (mut files, mut directories) = (Vec::new(), Vec::new());
        for name in tree.list(directory)? {
            let path = join(directory, &name);
            if tree.is_directory(&path)? {
                if tree.walk(&path)?.iter().any(|(name, _)| is_source(name)) {
                    directories.push(path);
                }
            } else if is_script(&name) {
                return Ok(vec![directory.into()]);
            } else if is_source(&name) {
                files.push(path);
            }
        }
        Ok(match (files.len(), directories.len()) {
            (1, 0) => vec![directory.into()],
            _ => [files, directories].concat(),
        })
    }

    fn read(&self, path: &str) -> Result<Validator> {
        match self.build(path)? {
            Some(Program::Runnable(program)) => Ok(Validator {
                path: path.into(),
                program,
            }),
            Some(Program::Absent(language)) => Err(Error::new(
                path,
                format!(
                    "it needs {language}, which the executor lacks; --language can name another"
                ),
            )),
            None => Err(Error::new(path, "it has no source file")),
        }
    }

    fn build(&self, path: &str) -> Result<Option<Program>> {
        let mut files = self.builder.sources.read(self.builder.tree, path)?;
        let includes_testlib = |file| included_headers(file).iter().any(|it| it == TESTLIB);
        if files.iter().any(includes_testlib)
            && !files.iter().any(|it| split(&it.path).1 == TESTLIB)
        {
            files.push(self.testlib(path)?);
        }
        self.builder
            .build(path, files, Role::Validator, &Hints::default())
    }

    fn testlib(&self, program: &str) -> Result<pb::SourceFile> {
        let Some(path) = self.testlib else {
            let cause =
                "it includes testlib.h, which it does not have; give --testlib with that file";
            return Err(Error::new(program, cause));
        };
        let at = |cause| Error::new(path.display(), cause);
        let path = if path.is_dir() {
            &path.join(TESTLIB)
        } else {
            path
        };
        Ok(pb::SourceFile {
            path: TESTLIB.into(),
            content: std::fs::read(path).map_err(at)?.into(),
            executable: false,
        })
    }
}
