//! A `Program`: its files, its entry point and its command line.

use std::sync::Arc;

use glovebox_common::{
    path::{PathSet, RelativePath},
    pb,
    text::quote,
};
use glovebox_runtime::status::invalid;
use tonic::Status;

use super::{Validator, fields};
use crate::{
    job::{Program, Site},
    language::Language,
    sandbox::File,
    session::Session,
};

impl Validator<'_> {
    /// In a session, the entry point may be a file that is already there.
    pub(super) fn program(
        &self,
        field: &str,
        message: pb::Program,
        language: Arc<Language>,
        session: Option<&Session>,
    ) -> Result<Program, Status> {
        let at = |name: &str| format!("{field}.{name}");
        self.call.grant.check_language(&language.name)?;
        let in_session = session.is_some();
        let arguments = match session.is_some_and(|session| session.spec.live) {
            true => fields::long_arguments,
            false => fields::arguments,
        };
        arguments(&at("args"), &message.args)?;
        arguments(&at("command"), &message.command)?;
        fields::arguments(&at("compile_args"), &message.compile_args)?;
        fields::environment(&at("env"), &message.env)?;
        if message.command.first().is_some_and(String::is_empty) {
            return Err(invalid(at("command[0]"), "it is empty"));
        }
        let compiles = language.is_compiled() && message.command.is_empty();
        if !compiles && !message.compile_args.is_empty() {
            return Err(invalid(
                at("compile_args"),
                "nothing is compiled: the language is interpreted, or `command` is set",
            ));
        }

        if message.strict_compile && (in_session || !message.command.is_empty()) {
            return Err(invalid(
                at("strict_compile"),
                "it is not for a `command` or a session",
            ));
        }

        let (mut paths, mut files) = (PathSet::default(), Vec::new());
        let has_snippet = !message.code.is_empty();
        if has_snippet {
            let path =
                RelativePath::new(&language.snippet).map_err(|cause| invalid(at("code"), cause))?;
            paths
                .insert(&path)
                .map_err(|cause| invalid(at("code"), cause))?;
            files.push(File {
                path,
                content: language.clean_text(&message.code),
                executable: true,
            });
        }
        files.extend(self.files(&at("files"), message.files, &mut paths)?);

        let mut entry = match message.entrypoint.as_str() {
            "" if message.command.is_empty() => {
                let first = files.first().ok_or_else(|| {
                    invalid(
                        at("code"),
                        "there is nothing to run: give `code`, `files` or a `command`",
                    )
                })?;
                Some(first.path.clone())
            }
            "" => None,
            path => {
                let path =
                    RelativePath::new(path).map_err(|cause| invalid(at("entrypoint"), cause))?;
                if !paths.contains(&path) && !in_session {
                    return Err(invalid(
                        at("entrypoint"),
                        format!("{} is not among the files", quote(path.as_str())),
                    ));
                }
                Some(path)
            }
        };
        let mut defect = None;
        for (index, file) in files.iter_mut().skip(usize::from(has_snippet)).enumerate() {
            let is_entry = Some(&file.path) == entry.as_ref();
            if is_entry || language.is_source(&file.path) {
                match language.clean_file(file.content.clone()) {
                    Ok(clean) => file.content = clean,
                    Err(cause)
                        if is_entry
                            || (language.is_compiled() && language.compiles(&file.path)) =>
                    {
                        let cause = format!("{}: {cause}", quote(file.path.as_str()));
                        if !message.strict_compile {
                            return Err(invalid(format!("{field}.files[{index}].content"), cause));
                        }
                        defect.get_or_insert(cause);
                    }
                    // It may never be loaded. If it is, the runtime says what is wrong.
                    Err(_) => {}
                }
            }
            if compiles
                && let Some(path) = language.name_for_compiler(&file.path, is_entry)
                && paths.insert(&path).is_ok()
            {
                if is_entry {
                    entry = Some(path.clone());
                }
                file.path = path;
            }
        }
        let pb::Program {
            args,
            env,
            command,
            compile_args,
            compile_entrypoint_only,
            strict_compile,
            ..
        } = message;
        Ok(Program {
            language,
            files,
            has_snippet,
            entry,
            args,
            env,
            command,
            compile_args,
            compile_entry_only: compile_entrypoint_only,
            strict: strict_compile,
            defect,
            site: Site::default(),
        })
    }

    /// The paths of its files, to check others against.
    pub(super) fn paths_of(program: &Program) -> Result<PathSet, Status> {
        let mut paths = PathSet::default();
        for file in &program.files {
            paths
                .insert(&file.path)
                .map_err(|cause| invalid("program.files", cause))?;
        }
        Ok(paths)
    }

    /// Checks files, which must be able to exist beside those in `paths`, and adds them to it.
    pub(super) fn files(
        &self,
        field: &str,
        files: Vec<pb::SourceFile>,
        paths: &mut PathSet,
    ) -> Result<Vec<File>, Status> {
        self.check_file_count(field, files.len())?;
        let check = |(index, file): (usize, pb::SourceFile)| {
            let path =
                RelativePath::new(&file.path).and_then(|path| paths.insert(&path).map(|()| path));
            let path = path.map_err(|cause| invalid(format!("{field}[{index}].path"), cause))?;
            Ok(File {
                path,
                content: file.content,
                executable: file.executable,
            })
        };
        files.into_iter().enumerate().map(check).collect()
    }

    pub(super) fn check_file_count(&self, field: &str, count: usize) -> Result<(), Status> {
        let limit = self.executor.config.calls.files;
        if count > limit {
            return Err(invalid(
                field,
                format!("there are {count} files, above the limit of {limit}"),
            ));
        }
        Ok(())
    }
}
