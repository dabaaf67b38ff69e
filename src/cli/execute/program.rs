//! Makes a `Program` from the flags that `run` and `test` share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glovebox_client::pb;
use glovebox_common::text;
use glovebox_executor::language::Catalogue;

use super::{
    detect::{by_shebang, detect},
    entry_point::find_entry,
    files::{read_directory, read_limited, read_named},
    options::pair,
};

#[derive(clap::Args, Default)]
pub struct ProgramArgs {
    /// The language, if the extension or the #! line does not give it
    #[arg(short, long)]
    pub lang: Option<String>,
    /// In a directory, the file to start from
    #[arg(long, value_name = "PATH")]
    entry: Option<String>,
    /// A further file, put in the working directory under its own name
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Set an environment variable
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// Add an argument for the compiler
    #[arg(long = "compile-arg", value_name = "ARG", allow_hyphen_values = true)]
    compile_args: Vec<String>,
    /// Give the compiler only the entry point, and not every source file
    #[arg(long)]
    compile_entry_only: bool,
    /// Report a syntax error, a missing main function or a binary source as a compile error
    #[arg(long, conflicts_with = "command")]
    strict_compile: bool,
    /// Take ARGS as the command to run, in place of the language's own steps
    #[arg(long)]
    command: bool,
}

/// Where the program comes from.
pub enum Source<'a> {
    /// A file, a directory, or `-` for stdin.
    Path(&'a Path),
    Code(&'a str),
    /// For a command that needs no files.
    Nothing,
}

impl ProgramArgs {
    /// The language is left empty if nothing shows it.
    pub async fn read(
        &self,
        source: Source<'_>,
        args: &[String],
        catalogue: &Catalogue,
    ) -> Result<pb::Program> {
        ensure!(
            !self.command || !args.is_empty(),
            "--command needs the command after `--`"
        );
        let mut program = pb::Program {
            entrypoint: self.entry.clone().unwrap_or_default(),
            env: self.env.iter().cloned().collect(),
            compile_args: self.compile_args.clone(),
            compile_entrypoint_only: self.compile_entry_only,
            strict_compile: self.strict_compile,
            ..Default::default()
        };
        *(if self.command {
            &mut program.command
        } else {
            &mut program.args
        }) = args.to_vec();
        match source {
            Source::Code(code) => program.code = code.into(),
            Source::Nothing => ensure!(
                self.command || self.entry.is_some(),
                "give a file, a directory, `-`, --code or --command"
            ),
            Source::Path(path) if path == "-" => {
                let bytes = read_limited(std::io::stdin()).context("cannot read stdin")?;
                program.code = text::decode(&bytes).context("stdin")?.into();
            }
            Source::Path(path) if path.is_dir() => {
                program.files = read_directory(path)?;
                if program.entrypoint.is_empty() {
                    let entry = find_entry(&program.files, self.lang.as_deref(), catalogue);
                    program.entrypoint = if self.command {
                        entry.unwrap_or_default()
                    } else {
                        entry?
                    };
                }
            }
            Source::Path(path) => program.files.push(read_named(path)?),
        }
        let entry = program
            .files
            .iter()
            .find(|file| program.entrypoint.is_empty() || file.path == program.entrypoint);
        program.language = match (&self.lang, entry) {
            (Some(language), _) => language.clone(),
            (None, Some(entry)) => detect(entry, catalogue).await?.unwrap_or_default(),
            (None, None) => by_shebang(program.code.as_bytes(), catalogue)
                .map(|language| language.name.clone())
                .unwrap_or_default(),
        };
        for path in &self.files {
            program.files.push(read_named(path)?);
        }
        Ok(program)
    }
}

pub fn require_language(program: &pb::Program) -> Result<()> {
    ensure!(
        !program.language.is_empty(),
        "cannot tell the language from an extension or a #! line; give --lang"
    );
    Ok(())
}
