//! `glovebox session get`.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use glovebox_client::pb::{self, FileKind};
use glovebox_common::{path::RelativePath, text::printable};

use super::{failures::Failures, paths};
use crate::cli::execute::{connection::Executor, files::file_name, output::OutputDir};

/// The most that `ReadFiles` takes.
const PATHS_PER_CALL: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    id: String,
    /// Globs relative to /work, or files and directories whose paths begin with / or ~/
    #[arg(required = true)]
    globs: Vec<String>,
    #[arg(short, long, value_name = "DIR", default_value = "glovebox-out")]
    output_dir: PathBuf,
}

/// A file's path in the session, and its path beneath the output directory.
type Wanted = (String, String);

struct Download<'a> {
    executor: &'a mut Executor,
    session_id: String,
    output: OutputDir,
    /// The paths beneath the output directory that this command has written.
    taken: HashSet<String>,
    /// Set while the rest of a file that could not be written is arriving.
    is_skipping: bool,
    failures: Failures,
}

pub async fn run(executor: &mut Executor, args: Args) -> Result<()> {
    let is_path = |text: &String| text.starts_with('/') || text == "~" || text.starts_with("~/");
    let (named, globs): (Vec<_>, Vec<_>) = args.globs.into_iter().partition(is_path);
    let mut download = Download {
        executor,
        session_id: args.id,
        output: OutputDir::new(&args.output_dir),
        taken: HashSet::new(),
        is_skipping: false,
        failures: Failures::default(),
    };
    for wanted in download.expand(&named).await?.chunks(PATHS_PER_CALL) {
        download.read(wanted, Vec::new()).await?;
    }
    if !globs.is_empty() {
        download.read(&[], globs.clone()).await?;
    }
    let names = globs
        .iter()
        .filter(|glob| !glob.contains(['*', '?', '[', '{', '\\']));
    for name in names.flat_map(|name| RelativePath::new(name)) {
        if !download.taken.contains(name.as_str()) {
            let name = printable(name.as_str());
            eprintln!("glovebox: {name} was not copied; if it is a directory, write {name}/");
        }
    }
    download.failures.finish()?;
    ensure!(download.output.files_written > 0, "no regular file matches");
    Ok(())
}

impl Download<'_> {
    /// The files that `named` stands for. Each keeps its own name, and so does a directory.
    async fn expand(&mut self, named: &[String]) -> Result<Vec<Wanted>> {
        let found = paths::describe(self.executor, &self.session_id, named, true).await?;
        self.failures.add_all("read", &found.failures);
        let mut wanted = Vec::new();
        for file in found.files {
            // A directory with no name of its own, such as `~`, has its files at the top.
            let name = file_name(Path::new(file.path.trim_start_matches('~'))).unwrap_or(".");
            match file.kind() {
                FileKind::Directory => wanted.extend(self.beneath(&file.path, name).await?),
                _ => wanted.push((file.path.clone(), name.to_owned())),
            }
        }
        let mut seen = HashSet::new();
        wanted.retain(|(path, _)| seen.insert(path.clone()));
        Ok(wanted)
    }

    async fn beneath(&mut self, directory: &str, name: &str) -> Result<Vec<Wanted>> {
        let request = pb::ListFilesRequest {
            session_id: self.session_id.clone(),
            path: directory.into(),
            depth: paths::EVERY_LEVEL,
        };
        let mut responses = self.executor.list_files(request).await?.into_inner();
        let mut wanted = Vec::new();
        while let Some(response) = responses.message().await? {
            self.failures.add_all("list", &response.failures);
            for file in response.files {
                let local = Path::new(name).join(Path::new(&file.path).strip_prefix(directory)?);
                let is_git = |path: &Path| path.ends_with(".git");
                match file.kind() {
                    _ if local.ancestors().skip(1).any(is_git) => {}
                    _ if is_git(&local) => leave_out(&file.path),
                    FileKind::Directory => {}
                    FileKind::File => wanted.push((file.path, local.to_string_lossy().into())),
                    _ => leave_out(&file.path),
                }
            }
        }
        Ok(wanted)
    }

    async fn read(&mut self, wanted: &[Wanted], globs: Vec<String>) -> Result<()> {
        let local_paths: HashMap<_, _> = wanted.iter().cloned().collect();
        let request = pb::ReadFilesRequest {
            session_id: self.session_id.clone(),
            globs,
            paths: wanted.iter().map(|(path, _)| path.clone()).collect(),
            max_file_bytes: None,
        };
        let mut responses = self.executor.read_files(request).await?.into_inner();
        while let Some(response) = responses.message().await? {
            if let Some(mut chunk) = response.chunk {
                if let Some(local) = local_paths.get(&chunk.path) {
                    chunk.path = local.trim_start_matches("./").into();
                }
                self.write(&chunk);
            }
            if let Some(failure) = response.failure {
                self.output.discard();
                self.is_skipping = false;
                self.failures.add_all("read", &[failure]);
            }
            response
                .omitted_paths
                .iter()
                .for_each(|path| leave_out(path));
        }
        Ok(())
    }

    /// `OutputDir` refuses a path that would lead out of it, whatever the executor has sent.
    fn write(&mut self, chunk: &pb::FileChunk) {
        if !self.is_skipping {
            let written = match self.taken.contains(&chunk.path) {
                true => Err(anyhow!(
                    "two files would both be {}",
                    printable(&chunk.path)
                )),
                false => self.output.write(chunk),
            };
            match written {
                Ok(()) => self.taken.extend(chunk.last.then(|| chunk.path.clone())),
                Err(error) => {
                    self.failures.add(&error);
                    self.is_skipping = true;
                }
            }
        }
        self.is_skipping &= !chunk.last;
    }
}

fn leave_out(path: &str) {
    eprintln!("glovebox: left out {}", printable(path));
}
