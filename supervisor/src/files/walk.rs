//! Goes through a tree one entry at a time, in the order of the names, and follows no link.

use std::{
    fs::File,
    os::fd::{AsRawFd, OwnedFd},
    rc::Rc,
};

use glovebox_supervisor::message::{FileInfo, FileKind, NOT_REGULAR};
use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, Stat, chmod, fstat, openat, readlinkat, statat},
    io::{Errno, Result},
};

use super::area::Place;
use crate::directory::{MAX_DEPTH, names, open_directory};

const MAX_PATH_BYTES: usize = 4096;

pub struct Walk {
    first: Option<Node>,
    levels: Vec<Level>,
    access: Access,
}

/// What is done about a file whose owner has taken away their own permissions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    AsPermitted,
    /// They are given back for as long as they are needed.
    Forced,
}

#[derive(Clone)]
pub struct Node {
    pub parent: Rc<OwnedFd>,
    pub name: Vec<u8>,
    /// Beneath the walk's first node, whose own is empty.
    pub path: Vec<u8>,
    pub stat: Stat,
}

pub enum Visit {
    /// A directory's entries follow only if [`Walk::descend`] is called.
    Enter(Node),
    Leave(Node),
}

struct Level {
    node: Node,
    directory: Rc<OwnedFd>,
    names: std::vec::IntoIter<Vec<u8>>,
    _unlocked: Option<Unlocked>,
}

/// Gives a file its mode back when it is dropped.
struct Unlocked(OwnedFd, Mode);

impl Walk {
    pub fn new(first: Node, access: Access) -> Self {
        Self {
            first: Some(first),
            levels: Vec::new(),
            access,
        }
    }

    /// How many directories it is inside.
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// On failure, gives the node back with the cause.
    pub fn descend(&mut self, node: Node) -> std::result::Result<(), (Box<Node>, Errno)> {
        let open = || {
            if self.depth() > MAX_DEPTH || node.path.len() >= MAX_PATH_BYTES {
                return Err(Errno::NAMETOOLONG);
            }
            let unlocked = node.unlock(self.access, Mode::RWXU)?;
            let directory = open_directory(&node.parent, &node.name[..])?;
            let mut names: Vec<_> = names(&directory)?.collect();
            names.sort_unstable();
            Ok((directory, names, unlocked))
        };
        match open() {
            Ok((directory, names, unlocked)) => self.levels.push(Level {
                node,
                directory: directory.into(),
                names: names.into_iter(),
                _unlocked: unlocked,
            }),
            Err(errno) => return Err((node.into(), errno)),
        }
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Visit;

    /// An entry that has gone since its directory was read is passed over.
    fn next(&mut self) -> Option<Visit> {
        if let Some(first) = self.first.take() {
            return Some(Visit::Enter(first));
        }
        let level = self.levels.last_mut()?;
        for name in &mut level.names {
            if let Ok(stat) = statat(&level.directory, &name[..], AtFlags::SYMLINK_NOFOLLOW) {
                let above = &level.node.path[..];
                let slash: &[u8] = if above.is_empty() { b"" } else { b"/" };
                return Some(Visit::Enter(Node {
                    parent: level.directory.clone(),
                    path: [above, slash, &name].concat(),
                    name,
                    stat,
                }));
            }
        }
        Some(Visit::Leave(self.levels.pop()?.node))
    }
}

impl Node {
    pub fn at(Place { directory, name }: Place) -> Result<Self> {
        Ok(Self {
            stat: statat(&directory, &name[..], AtFlags::SYMLINK_NOFOLLOW)?,
            parent: directory.into(),
            name,
            path: Vec::new(),
        })
    }

    pub fn kind(&self) -> FileKind {
        kind_of(&self.stat)
    }

    pub fn link_target(&self) -> Result<Vec<u8>> {
        Ok(readlinkat(&self.parent, &self.name[..], Vec::new())?.into_bytes())
    }

    pub fn info(&self) -> FileInfo {
        let target = (self.kind() == FileKind::Link).then(|| self.link_target().ok());
        FileInfo {
            kind: self.kind(),
            size: self.stat.st_size.unsigned_abs(),
            mode: self.stat.st_mode & 0o7777,
            modified: (
                self.stat.st_mtime,
                u32::try_from(self.stat.st_mtime_nsec).unwrap_or(0),
            ),
            link_target: String::from_utf8_lossy(&target.flatten().unwrap_or_default()).into(),
        }
    }

    /// Opens a regular file for reading. Its `stat` becomes that of the file that was opened.
    pub fn open(&mut self, access: Access) -> Result<File> {
        check_regular(&self.stat)?;
        let unlocked = self.unlock(access, Mode::RUSR)?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = openat(&self.parent, &self.name[..], flags, Mode::empty())?;
        drop(unlocked);
        self.stat = fstat(&file)?;
        check_regular(&self.stat).map(|()| file.into())
    }

    fn unlock(&self, access: Access, needed: Mode) -> Result<Option<Unlocked>> {
        let mode = Mode::from_raw_mode(self.stat.st_mode);
        if access == Access::AsPermitted || mode.contains(needed) {
            return Ok(None);
        }
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let unlocked = Unlocked(
            openat(&self.parent, &self.name[..], flags, Mode::empty())?,
            mode,
        );
        unlocked.set_mode(mode | needed).map(|()| Some(unlocked))
    }
}

impl Unlocked {
    /// By its descriptor, since its name may have become a link.
    fn set_mode(&self, mode: Mode) -> Result<()> {
        chmod(format!("/proc/self/fd/{}", self.0.as_raw_fd()), mode)
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        // It fails only if it could not be unlocked either.
        let _ = self.set_mode(self.1);
    }
}

pub fn check_regular(stat: &Stat) -> Result<()> {
    match kind_of(stat) {
        FileKind::File => Ok(()),
        FileKind::Directory => Err(Errno::ISDIR),
        FileKind::Link | FileKind::Other => Err(Errno::from_raw_os_error(NOT_REGULAR)),
    }
}

fn kind_of(stat: &Stat) -> FileKind {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => FileKind::File,
        FileType::Directory => FileKind::Directory,
        FileType::Symlink => FileKind::Link,
        _ => FileKind::Other,
    }
}
