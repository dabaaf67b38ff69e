//! Which files on disk belong to a project.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::mpsc,
};

use crate::{
    Error, Git, Tree,
    tree::{Content, LINK, SPARSE, SUBMODULE},
};

/// How to list a directory.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    /// Take files that `.gitignore` names, too. Those that git tracks are taken in any case.
    pub ignored: bool,
    /// Go into submodules and other nested repositories.
    pub nested_repositories: bool,
}

impl Tree {
    /// The files in and under `targets`, by their paths from `root`. All are canonical paths, and
    /// a target is taken even if it is ignored.
    pub fn on_disk(root: &Path, targets: &[PathBuf], listing: Listing) -> Result<Self, Error> {
        let pending = targets.to_vec();
        let mut lister = Lister {
            root,
            listing,
            tree: Self::default(),
            pending,
        };
        while let Some(target) = lister.pending.pop() {
            if !target.is_dir() {
                lister.add(&target)?;
            } else if let Some(git) = Git::owning(&target)? {
                lister.list_with_git(&git, &target)?;
            } else {
                lister.walk(&target)?;
            }
        }
        Ok(lister.tree)
    }
}

impl Git {
    /// The repository that `directory` is part of. An ignored directory is part of none.
    pub fn owning(directory: &Path) -> Result<Option<Self>, Error> {
        let Some(git) = Self::enclosing(directory) else {
            return Ok(None);
        };
        let inside = directory.strip_prefix(git.directory()).unwrap_or(directory);
        let ignored = inside != Path::new("") && git.ignores(inside)?;
        Ok((!ignored).then_some(git))
    }
}

struct Lister<'a> {
    root: &'a Path,
    listing: Listing,
    tree: Tree,
    pending: Vec<PathBuf>,
}

impl Lister<'_> {
    fn list_with_git(&mut self, git: &Git, directory: &Path) -> Result<(), Error> {
        let mut arguments = vec!["ls-files", "-z", "-t", "--cached", "--others"];
        arguments.extend((!self.listing.ignored).then_some("--exclude-standard"));
        let names = git.output(&arguments)?;
        let mut checked_parent = PathBuf::new();
        let records = names.split(|byte| *byte == 0);
        for (status, name) in records.filter_map(|it| it.split_at_checked("H ".len())) {
            let path = git.directory().join(OsStr::from_bytes(name));
            let Some(parent) = path.parent().filter(|it| it.starts_with(directory)) else {
                continue;
            };
            if status == b"S " && fs::symlink_metadata(&path).is_err() {
                self.tree.leave_out(self.name_of(&path), SPARSE);
                continue;
            }
            // The index may name a file in a directory that is now a link to somewhere else.
            if parent != checked_parent {
                if parent.canonicalize().ok().as_deref() != Some(parent) {
                    continue;
                }
                parent.clone_into(&mut checked_parent);
            }
            self.add(&path)?;
        }
        Ok(())
    }

    fn walk(&mut self, directory: &Path) -> Result<(), Error> {
        let (found_repository, repositories) = mpsc::channel();
        let walker = ignore::WalkBuilder::new(directory)
            .standard_filters(false)
            .git_ignore(!self.listing.ignored)
            .require_git(false)
            .filter_entry(move |entry| {
                let is_directory = entry.file_type().is_some_and(|kind| kind.is_dir());
                if is_directory && Git::rooted_at(entry.path()).is_some() {
                    let _ = found_repository.send(entry.path().to_owned());
                    return false;
                }
                true
            })
            .build();
        for entry in walker {
            let entry =
                entry.map_err(|cause| Error::reading(directory)(io::Error::other(cause)))?;
            match entry.file_type() {
                Some(kind) if kind.is_dir() => {}
                Some(kind) => self.add_as(entry.path(), kind)?,
                None => self.add(entry.path())?,
            }
        }
        repositories.try_iter().try_for_each(|path| self.add(&path))
    }

    fn add(&mut self, path: &Path) -> Result<(), Error> {
        match fs::symlink_metadata(path) {
            // Tracked, and deleted since.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            other => self.add_as(path, other.map_err(Error::reading(path))?.file_type()),
        }
    }

    fn name_of<'p>(&self, path: &'p Path) -> &'p [u8] {
        path.strip_prefix(self.root)
            .unwrap_or(path)
            .as_os_str()
            .as_bytes()
    }

    fn add_as(&mut self, path: &Path, kind: fs::FileType) -> Result<(), Error> {
        let name = self.name_of(path);
        if kind.is_file() {
            self.tree.insert(name, Content::Disk(path.to_owned()))?;
        } else if kind.is_symlink() {
            self.tree.leave_out(name, LINK);
        } else if !kind.is_dir() {
            self.tree.leave_out(name, "not a regular file");
        } else if self.listing.nested_repositories && Git::rooted_at(path).is_some() {
            self.pending.push(path.components().collect());
        } else {
            self.tree.leave_out(name, SUBMODULE);
        }
        Ok(())
    }
}
