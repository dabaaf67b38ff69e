//! Turns the files of a submission or a validator into a program for the executor.

mod languages;
mod python;
mod scripts;
mod sources;

use glovebox_client::pb;
use glovebox_common::text::quote;

pub use self::{
    languages::{Languages, Role, may_be_source},
    scripts::is_script,
    sources::{Sources, included_headers},
};
use crate::{
    error::{Error, Result},
    metadata::Version,
    tree::{Tree, join, stem_and_extension},
};

/// The names that make a file its program's entry point, best first.
const ENTRY_STEMS: [&str; 2] = ["__main__", "main"];
/// What is tried in turn when a source does not compile. Contests have used every standard, and
/// older compilers took code that this one refuses, such as code that leaves out a header.
const CPP_FALLBACKS: [&str; 2] = [
    "-std=gnu++23",
    "-std=gnu++14 -fpermissive -include cstdint -include limits -include stdexcept",
];
const C_FALLBACKS: [&str; 2] = ["-std=gnu17 -fpermissive", "-std=gnu23"];

pub enum Program {
    Runnable(Runnable),
    /// The executor lacks the language with this code or extension.
    Absent(String),
}

pub struct Runnable(Box<pb::Program>);

/// What the package says about a program, beyond its files.
#[derive(Default)]
pub struct Hints {
    pub language: Option<String>,
    pub entry: Option<String>,
}

pub struct Builder<'a> {
    pub tree: &'a Tree,
    pub sources: Sources<'a>,
    pub languages: &'a Languages,
    pub version: Version,
}

impl Builder<'_> {
    /// Gives `None` if there is no source among `files`. `path` names the program in errors.
    pub fn build(
        &self,
        path: &str,
        mut files: Vec<pb::SourceFile>,
        role: Role,
        hints: &Hints,
    ) -> Result<Option<Program>> {
        let is_source =
            |code: &str, file: &pb::SourceFile| self.languages.is_source(code, &file.path);
        let detected = self.languages.detect(&files, self.version);
        // A submission's directory may hold the `run` that somebody once compiled.
        let may_have_scripts = role == Role::Validator || detected.is_none();
        if may_have_scripts && files.iter().any(|file| is_script(&file.path)) {
            let program = scripts::program(files).map_err(|cause| Error::new(path, cause))?;
            return Ok(Some(match self.languages.find(scripts::LANGUAGE) {
                Some(_) => Program::Runnable(Runnable(program.into())),
                None => Program::Absent(scripts::LANGUAGE.into()),
            }));
        }
        let Some(code) = hints
            .language
            .clone()
            .or(detected)
            .filter(|_| !files.is_empty())
        else {
            return Ok(None);
        };
        let own = files
            .iter()
            .find(|file| is_source(&code, file) && has_main(file));
        let own = own.or_else(|| files.iter().find(|file| is_source(&code, file)));
        let own = own.unwrap_or(&files[0]).path.clone();
        if role == Role::Submission {
            let included = self.included_files(&code)?;
            files.retain(|file| !included.iter().any(|it| it.path == file.path));
            files.extend(included);
        }
        let sources = || files.iter().filter(|file| is_source(&code, file));
        let entrypoint = match &hints.entry {
            Some(entry) => {
                // Java and Kotlin name a class.
                let class = entry.rsplit('.').next().unwrap_or(entry);
                let stems = [entry, class, class.trim_end_matches("Kt")];
                let named = files.iter().find(|file| file.path == *entry);
                let named = named.or_else(|| stems.iter().find_map(|it| with_stem(sources(), it)));
                let cause = || format!("it has no file for its entry point {}", quote(entry));
                named.ok_or_else(|| Error::new(path, cause()))?.path.clone()
            }
            None => {
                let named = ENTRY_STEMS.iter().find_map(|it| with_stem(sources(), it));
                named.map_or(own, |file| file.path.clone())
            }
        };
        let Some(language) = self.languages.choose(&code, &entrypoint, role) else {
            return Ok(Some(Program::Absent(code)));
        };
        let is_online = role == Role::Submission && ["c", "cpp"].contains(&language);
        let program = pb::Program {
            language: language.into(),
            files,
            entrypoint,
            compile_args: Vec::from_iter(is_online.then(|| "-DONLINE_JUDGE".into())),
            strict_compile: true,
            ..Default::default()
        };
        Ok(Some(Program::Runnable(Runnable(program.into()))))
    }

    fn included_files(&self, code: &str) -> Result<Vec<pb::SourceFile>> {
        let general = if code.contains("python3") {
            "python3"
        } else {
            code
        };
        for name in [code, general, "default"] {
            let directory = join("include", name);
            if !name.contains(['.', '/']) && self.tree.is_directory(&directory)? {
                return self.sources.read(self.tree, &directory);
            }
        }
        Ok(Vec::new())
    }
}

impl Runnable {
    pub fn language(&self) -> &str {
        &self.0.language
    }

    /// The compiler's extra flags for another attempt, where the first attempt is number 0.
    pub fn fallback(&self, attempt: usize) -> Option<&'static str> {
        let fallbacks: &[&str] = match self.language() {
            "cpp" => &CPP_FALLBACKS,
            "c" => &C_FALLBACKS,
            _ => &[],
        };
        fallbacks.get(attempt.checked_sub(1)?).copied()
    }

    pub(crate) fn message(&self, attempt: usize) -> pb::Program {
        let mut program = (*self.0).clone();
        let flags = self.fallback(attempt).unwrap_or_default();
        program
            .compile_args
            .extend(flags.split_whitespace().map(String::from));
        program
    }
}

fn with_stem<'a>(
    files: impl Iterator<Item = &'a pb::SourceFile>,
    stem: &str,
) -> Option<&'a pb::SourceFile> {
    files
        .filter(|file| stem_and_extension(&file.path).0.eq_ignore_ascii_case(stem))
        .min_by_key(|file| file.path.matches('/').count())
}

fn has_main(file: &pb::SourceFile) -> bool {
    let text = String::from_utf8_lossy(&file.content);
    ["main(", "main (", "__main__"]
        .iter()
        .any(|it| text.contains(it))
        || text.lines().any(|line| line.starts_with("program "))
}
