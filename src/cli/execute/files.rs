//! Reads the files that are sent to the executor.

use std::{
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use glovebox_client::pb;
use glovebox_common::{text, units::ByteSize};

/// No executor's default allows more, and reading a wrong directory whole would take long.
const MAX_BYTES: ByteSize = ByteSize::mebibytes(1024);
const MAX_FILES: usize = 100_000;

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

pub fn read_directory(root: &Path) -> Result<Vec<pb::SourceFile>> {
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

pub fn read_named(path: &Path) -> Result<pb::SourceFile> {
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

pub fn read_limited(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES.0 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_BYTES.as_usize(),
        "it is larger than {MAX_BYTES}"
    );
    Ok(bytes)
}
