//! Reads a file, a directory or stdin into a `Program`, and works out its language.

use std::{
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use glovebox_client::pb;
use glovebox_common::{text, units::ByteSize};
use glovebox_executor::language::{Catalogue, Language};

use super::{connection, options::pair};

/// No executor's default allows more, and reading a wrong directory whole would take long.
const MAX_BYTES: ByteSize = ByteSize::mebibytes(1024);
const MAX_FILES: usize = 100_000;
/// The names that make a file its directory's entry point, best first.
const ENTRY_STEMS: [&str; 4] = ["main", "__main__", "index", "app"];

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

/// Every file beneath `root` that git would not ignore, each with its path from there. Links are left
/// out, so that a stranger's project cannot make us send a file from elsewhere.
pub fn walk(root: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut walker = ignore::WalkBuilder::new(root);
    walker
        .hidden(false)
        .parents(false)
        .require_git(false)
        .git_global(false)
        .sort_by_file_name(Ord::cmp);
    let mut files = Vec::new();
    for entry in walker
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
    {
        let entry = entry?;
        let relative = entry.path().strip_prefix(root)?;
        match (entry.file_type(), relative.to_str()) {
            (Some(kind), _) if kind.is_dir() => {}
            _ if entry.depth() == 0 => {}
            (Some(kind), Some(name)) if kind.is_file() => {
                files.push((entry.path().to_owned(), name.to_owned()))
            }
            _ => eprintln!(
                "glovebox: left out {}: not a regular file with a UTF-8 name",
                text::printable(&entry.path().to_string_lossy())
            ),
        }
        ensure!(
            files.len() <= MAX_FILES,
            "{} has more than {MAX_FILES} files",
            root.display()
        );
    }
    Ok(files)
}

pub fn file_name(path: &Path) -> Result<&str> {
    path.file_name()
        .and_then(|name| name.to_str())
        .with_context(|| format!("{} has no UTF-8 file name", path.display()))
}

pub fn is_executable(file: &std::fs::File) -> std::io::Result<bool> {
    Ok(file.metadata()?.permissions().mode() & 0o100 != 0)
}

fn read_directory(root: &Path) -> Result<Vec<pb::SourceFile>> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for (path, name) in walk(root)? {
        let file = read_file(&path, name)?;
        bytes += file.content.len();
        ensure!(
            bytes <= MAX_BYTES.as_usize(),
            "{} holds more than {MAX_BYTES}",
            root.display()
        );
        files.push(file);
    }
    Ok(files)
}

fn read_named(path: &Path) -> Result<pb::SourceFile> {
    read_file(path, file_name(path)?.into())
}

fn read_file(path: &Path, name: String) -> Result<pb::SourceFile> {
    let read = || {
        let file = std::fs::File::open(path)?;
        anyhow::Ok(pb::SourceFile {
            path: name,
            executable: is_executable(&file)?,
            content: read_limited(file)?.into(),
        })
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn read_limited(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES.0 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_BYTES.as_usize(),
        "it is larger than {MAX_BYTES}"
    );
    Ok(bytes)
}

fn find_entry(
    files: &[pb::SourceFile],
    wanted: Option<&str>,
    catalogue: &Catalogue,
) -> Result<String> {
    let wanted = wanted.and_then(|name| catalogue.find(name));
    let language_of = |file: &pb::SourceFile| match wanted {
        Some(language) => has_extension(&file.path, &language.extensions).then_some(&**language),
        None => by_extension(&file.path, catalogue),
    };
    let sources: Vec<_> = files
        .iter()
        .filter_map(|file| Some((&file.path, language_of(file)?)))
        .collect();
    let rank = |path: &str| {
        let stem = Path::new(path).file_stem()?.to_str()?;
        Some((
            path.matches('/').count(),
            ENTRY_STEMS
                .iter()
                .position(|known| known.eq_ignore_ascii_case(stem))?,
        ))
    };
    let best = sources.iter().filter_map(|(path, _)| rank(path)).min();
    let named: Vec<_> = sources
        .iter()
        .filter(|(path, _)| best.is_some() && rank(path) == best)
        .collect();
    match (named.as_slice(), sources.as_slice()) {
        ([(path, _)], _) | ([], [(path, _)]) => Ok((*path).clone()),
        // A compiler that is given every source finds the main function by itself.
        ([], [(path, language), rest @ ..])
            if language.compiles_all_sources()
                && rest.iter().all(|(_, other)| other.name == language.name) =>
        {
            Ok((*path).clone())
        }
        (_, []) => bail!(
            "the directory has no source file that is known by its extension; give --lang and --entry"
        ),
        _ => bail!("cannot tell which file to start from; give --entry"),
    }
}

async fn detect(file: &pb::SourceFile, catalogue: &Catalogue) -> Result<Option<String>> {
    if let Some(language) =
        by_extension(&file.path, catalogue).or_else(|| by_shebang(&file.content, catalogue))
    {
        return Ok(Some(language.name.clone()));
    }
    // A server may have languages of its own.
    let Some(mut executor) = connection::remote()? else {
        return Ok(None);
    };
    let languages = executor
        .list_languages(pb::ListLanguagesRequest {})
        .await?
        .into_inner()
        .languages;
    Ok(languages
        .into_iter()
        .find(|language| has_extension(&file.path, &language.extensions))
        .map(|language| language.name))
}

fn by_extension<'a>(path: &str, catalogue: &'a Catalogue) -> Option<&'a Language> {
    let claimants = catalogue
        .all()
        .filter(|language| has_extension(path, &language.extensions));
    claimants
        .min_by_key(|language| language.extends.is_some())
        .map(|language| &**language)
}

/// Reads `#!/usr/bin/env -S python3.13 -u` as `python`.
fn by_shebang<'a>(content: &[u8], catalogue: &'a Catalogue) -> Option<&'a Language> {
    let decoded = text::decode(content).unwrap_or_else(|_| String::from_utf8_lossy(content));
    let line = decoded.strip_prefix("#!")?.split(['\r', '\n']).next()?;
    let mut programs = line
        .split_whitespace()
        .filter_map(|word| word.rsplit('/').next());
    let program =
        programs.find(|word| *word != "env" && !word.starts_with('-') && !word.contains('='))?;
    let names = [
        program,
        program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
    ];
    let claimant = catalogue.all().find(|language| {
        language
            .shebangs
            .iter()
            .any(|name| names.contains(&name.as_str()))
    });
    claimant.map(|language| &**language)
}

fn has_extension(path: &str, extensions: &[String]) -> bool {
    Path::new(path).extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|known| own.eq_ignore_ascii_case(known))
    })
}
