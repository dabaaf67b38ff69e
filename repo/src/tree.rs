//! A set of files, in a commit, in the index or on disk, whose content is read when it is needed.

use std::{
    collections::BTreeMap,
    fmt::Write,
    fs::File,
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use glovebox_common::pb::SourceFile;
use glovebox_project::secrets::{Section, display};
use glovebox_report::Sources;
use glovebox_source::MAX_FILE_BYTES;

use crate::{Error, Git, blobs::Blobs, git::MAX_FILES};

/// One byte more than the reviewer takes whole, which tells that a file is larger.
const READ_LIMIT: u64 = MAX_FILE_BYTES as u64 + 1;

pub(crate) const LINK: &str = "a symbolic link, which is not followed";
pub(crate) const SPARSE: &str = "outside the sparse checkout";
pub(crate) const SUBMODULE: &str = "a submodule";

#[derive(Default)]
pub struct Tree {
    files: BTreeMap<String, Content>,
    /// What is there but is not sent, each with the reason.
    left_out: BTreeMap<String, &'static str>,
    blobs: Option<Mutex<Blobs>>,
    /// The file that a report last quoted, so that a notebook is not decoded again for each cell.
    quoted: Mutex<(String, Vec<Section>)>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Content {
    Blob { id: String, executable: bool },
    Disk(PathBuf),
}

impl Tree {
    /// The files of a commit.
    pub fn of_commit(git: &Git, commit: &str) -> Result<Self, Error> {
        // Directories are listed too, so that the limit on output also stops endless empty ones.
        let listing = git.output(&["ls-tree", "-r", "-t", "-z", "--full-tree", commit])?;
        Self::of_objects(git, &listing, |fields| {
            Some((*fields.first()?, *fields.get(2)?))
        })
    }

    /// The files as they would be committed now. Of a conflict, our side is taken.
    pub fn of_index(git: &Git) -> Result<Self, Error> {
        Self::of_objects(git, &git.staged()?, |fields| match fields {
            [mode, id, "0" | "2"] => Some((mode, id)),
            _ => None,
        })
    }

    /// The files of the index that a sparse checkout has left off the disk.
    pub fn outside_sparse_checkout(git: &Git) -> Result<Self, Error> {
        if !git.is_sparse()? {
            return Ok(Self::default());
        }
        let listing = git.output(&["ls-files", "--stage", "-t", "-z"])?;
        Self::of_objects(git, &listing, |fields| match fields {
            ["S", mode, id, _] => Some((mode, id)),
            _ => None,
        })
    }

    fn of_objects(
        git: &Git,
        listing: &[u8],
        mode_and_id: for<'a> fn(&[&'a str]) -> Option<(&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        let mut tree = Self {
            blobs: Some(Mutex::new(Blobs::new(git))),
            ..Self::default()
        };
        for record in listing.split(|byte| *byte == 0) {
            let Some(tab) = record.iter().position(|byte| *byte == b'\t') else {
                continue;
            };
            let fields = String::from_utf8_lossy(&record[..tab]);
            let name = &record[tab + 1..];
            match mode_and_id(&fields.split(' ').collect::<Vec<_>>()) {
                Some(("040000", _)) | None => {}
                Some(("120000", _)) => tree.leave_out(name, LINK),
                Some(("160000", _)) => tree.leave_out(name, SUBMODULE),
                Some((mode, id)) => {
                    let (id, executable) = (id.to_owned(), mode == "100755");
                    tree.insert(name, Content::Blob { id, executable })?;
                }
            }
        }
        Ok(tree)
    }

    /// The path under which a file with this name is reviewed. Bytes that are not UTF-8 are
    /// written as in a URL.
    pub fn path_for(name: &[u8]) -> String {
        let mut path = String::with_capacity(name.len());
        for chunk in name.utf8_chunks() {
            path += chunk.valid();
            for byte in chunk.invalid() {
                let _ = write!(path, "%{byte:02X}");
            }
        }
        path
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Where `path` is, if this tree has it on disk.
    pub fn disk_path(&self, path: &str) -> Option<&Path> {
        match self.files.get(path)? {
            Content::Disk(file) => Some(file),
            Content::Blob { .. } => None,
        }
    }

    /// Forgets every path that is not `wanted`.
    pub fn narrow(&mut self, wanted: impl Fn(&str) -> bool) {
        self.files.retain(|path, _| wanted(path));
        self.left_out.retain(|path, _| wanted(path));
    }

    /// Of a file that is too large for the reviewer, only the start.
    pub fn read(&self, path: &str) -> Result<SourceFile, Error> {
        let (content, executable) = match self.files.get(path) {
            Some(Content::Disk(file)) => read_file(file).map_err(Error::reading(path))?,
            Some(Content::Blob { executable, .. }) => {
                let mut content = Vec::new();
                self.stream(path, |it| it.take(READ_LIMIT).read_to_end(&mut content))?;
                (content, *executable)
            }
            None => return Err(Error::reading(path)(io::ErrorKind::NotFound.into())),
        };
        Ok(SourceFile {
            path: path.to_owned(),
            content: content.into(),
            executable,
        })
    }

    /// Lets `read` take as much of a file as it wants.
    pub(crate) fn stream<T>(
        &self,
        path: &str,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Error> {
        match (self.files.get(path), &self.blobs) {
            (Some(Content::Disk(file)), _) => File::open(file)
                .and_then(|mut file| read(&mut file))
                .map_err(Error::reading(path)),
            (Some(Content::Blob { id, .. }), Some(blobs)) => blobs
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .stream(id, read),
            _ => Err(Error::reading(path)(io::ErrorKind::NotFound.into())),
        }
    }

    /// Whether both trees name the same blob for `path`, which saves reading it.
    pub(crate) fn shares_blob(&self, other: &Self, path: &str) -> bool {
        let both = self.files.get(path).zip(other.files.get(path));
        both.is_some_and(|(ours, theirs)| ours == theirs)
    }

    pub(crate) fn insert(&mut self, name: &[u8], content: Content) -> Result<(), Error> {
        if self.files.len() == MAX_FILES {
            return Err(Error::TooManyFiles(MAX_FILES));
        }
        let path = Self::path_for(name);
        match self.files.get(&path) {
            Some(other) if *other != content => Err(Error::DuplicatePath(path)),
            _ => {
                self.files.insert(path, content);
                Ok(())
            }
        }
    }

    pub(crate) fn leave_out(&mut self, name: &[u8], reason: &'static str) {
        self.left_out.insert(Self::path_for(name), reason);
    }

    pub(crate) fn left_out(&self) -> &BTreeMap<String, &'static str> {
        &self.left_out
    }

    pub(crate) fn exclude(&mut self, excluded: impl Fn(&str) -> bool) {
        let removed = self.files.extract_if(.., |path, _| excluded(path));
        self.left_out
            .extend(removed.map(|(path, _)| (path, "excluded by the configuration")));
    }
}

impl Sources for Tree {
    fn text(&self, path: &str, cell: Option<u32>) -> Option<String> {
        let mut quoted = self.quoted.lock().unwrap_or_else(PoisonError::into_inner);
        if quoted.0 != path {
            let whole = self
                .read(path)
                .ok()
                .filter(|it| it.content.len() <= MAX_FILE_BYTES);
            let sections = whole.and_then(|file| display(path, &file.content));
            *quoted = (path.to_owned(), sections.unwrap_or_default());
        }
        let section = quoted.1.iter().find(|section| section.cell == cell)?;
        Some(section.text.clone())
    }

    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.read(path).ok()?.content.into())
    }
}

/// The file's content, and whether it is executable.
pub(crate) fn read_file(path: &Path) -> io::Result<(Vec<u8>, bool)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let expected = metadata.len().min(READ_LIMIT);
    let mut content = Vec::with_capacity(usize::try_from(expected).unwrap_or(0));
    file.take(READ_LIMIT).read_to_end(&mut content)?;
    Ok((content, metadata.permissions().mode() & 0o100 != 0))
}
