//! The files of a package, whether it is a folder or a zip. Paths are relative and slash-separated.
//!
//! A link is followed only when its file is needed, so a statement may link to wherever it likes.

mod archive;
mod folder;
mod node;

use std::{
    cell::Cell,
    io,
    path::{Path, PathBuf},
};

use glovebox_common::{text::decode_settings, units::ByteSize};

pub use self::node::{Node, Stored};
use self::{archive::Archive, folder::Folder};
use crate::error::{Error, Result};

/// A directory is a package if it has one of these.
pub const MARKERS: [&str; 2] = ["problem.yaml", "domjudge-problem.ini"];
/// A directory counts again each time that it is listed, so links cannot multiply the work.
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 32;
const MAX_SETTINGS_SIZE: ByteSize = ByteSize::mebibytes(4);

pub struct Tree {
    store: Store,
    listed: Cell<usize>,
}

enum Store {
    Folder(Folder),
    Archive(Archive),
}

impl Tree {
    /// In a folder, links may also lead to the `allowed` paths.
    pub fn open(path: &Path, allowed: &[PathBuf]) -> Result<Self> {
        let at = |path: &Path, cause: io::Error| Error::new(path.display(), cause);
        let store = if path.is_file() {
            Archive::open(path, &MARKERS, MAX_ENTRIES).map(Store::Archive)
        } else {
            let canonical = |path: &PathBuf| path.canonicalize().map_err(|cause| at(path, cause));
            let allowed = allowed.iter().map(canonical).collect::<Result<_>>()?;
            Folder::open(path, allowed).map(Store::Folder)
        };
        Ok(Self {
            store: store.map_err(|cause| at(path, cause))?,
            listed: Cell::new(0),
        })
    }

    pub fn find(&self, path: &str) -> Result<Option<Node>> {
        let found = match &self.store {
            Store::Folder(folder) => folder.find(path),
            Store::Archive(archive) => archive.find(path),
        };
        found.map_err(|cause| Error::new(path, cause))
    }

    pub fn file(&self, path: &str) -> Result<Option<Stored>> {
        Ok(match self.find(path)? {
            Some(Node::File(stored)) => Some(stored),
            _ => None,
        })
    }

    pub fn is_directory(&self, path: &str) -> Result<bool> {
        Ok(matches!(self.find(path)?, Some(Node::Directory)))
    }

    /// The names in `directory` that the format does not ignore, in order. If there is no such
    /// directory, there are none.
    pub fn list(&self, directory: &str) -> Result<Vec<String>> {
        let error = |cause: String| Error::new(directory, cause);
        if !self.is_directory(directory)? {
            return Ok(Vec::new());
        }
        if directory.matches('/').count() >= MAX_DEPTH {
            return Err(error(format!(
                "it is more than {MAX_DEPTH} directories deep; does a link lead in a circle?"
            )));
        }
        let names = match &self.store {
            Store::Folder(folder) => folder.list(directory),
            Store::Archive(archive) => archive.list(directory),
        };
        let mut names = names.map_err(|cause| error(cause.to_string()))?;
        self.listed.set(self.listed.get() + names.len());
        if self.listed.get() > MAX_ENTRIES {
            return Err(error(format!(
                "the package has more than {MAX_ENTRIES} files"
            )));
        }
        names.retain(|name| {
            !name.starts_with(['.', '-']) && name != "__MACOSX" && name != "__pycache__"
        });
        names.sort();
        Ok(names)
    }

    /// Every file in `directory` and below it, by its path from there.
    pub fn walk(&self, directory: &str) -> Result<Vec<(String, Stored)>> {
        let mut files = Vec::new();
        for name in self.list(directory)? {
            let path = join(directory, &name);
            match self.file(&path)? {
                Some(stored) => files.push((name, stored)),
                None => {
                    let below = self.walk(&path)?.into_iter();
                    files.extend(below.map(|(rest, stored)| (join(&name, &rest), stored)));
                }
            }
        }
        Ok(files)
    }

    /// The text of a file of settings, if there is one.
    pub fn settings(&self, path: &str) -> Result<Option<String>> {
        let Some(stored) = self.file(path)? else {
            return Ok(None);
        };
        if stored.size > MAX_SETTINGS_SIZE.0 {
            let cause = format!("it is larger than {MAX_SETTINGS_SIZE}");
            return Err(Error::new(path, cause));
        }
        let bytes = stored.read().map_err(|cause| Error::new(path, cause))?;
        let text = decode_settings(&bytes).map_err(|cause| Error::new(path, cause))?;
        Ok(Some(text))
    }
}

pub fn join(directory: &str, name: &str) -> String {
    match directory {
        "" => name.into(),
        _ => format!("{directory}/{name}"),
    }
}

/// The directory and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The stem and the extension of a path's last name.
pub fn stem_and_extension(path: &str) -> (&str, &str) {
    let name = split(path).1;
    name.rsplit_once('.').unwrap_or((name, ""))
}
