//! A tree of files as a sequence of records, and back. It is what a snapshot holds, and how a tree
//! moves to another file system. Only the executor's process keeps it, so it has no version.
//!
//! Modes, times of modification, links of both kinds and holes are kept. Pipes and sockets are not.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    os::{fd::OwnedFd, unix::fs::FileExt},
};

use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{FileInfo, FileKind},
};
use rustix::{
    fs::{self, AtFlags, Mode, OFlags, SeekFrom, Timespec, Timestamps},
    io::{Errno, Result, pread},
};
use serde::{Deserialize, Serialize};

use super::{
    task::Failure,
    walk::{Access, Node, Visit, Walk},
};
use crate::directory::open_directory;

/// Leaves room in a frame for the record itself.
const PART_BYTES: u64 = (MAX_DATA_BYTES - 4096) as u64;

/// Each comes with data.
#[derive(Serialize, Deserialize)]
pub enum Record {
    /// Data is its name. Its entries follow, up to an `End`.
    Directory,
    /// Data is its name. Its parts follow, up to an `End`.
    File {
        size: u64,
    },
    Part {
        offset: u64,
    },
    End(FileInfo),
    /// Data is its name.
    Link {
        target: Vec<u8>,
    },
    /// Data is its name. The original's path is beneath the tree's top.
    HardLink {
        original: Vec<u8>,
    },
}

pub struct Exporter {
    walk: Walk,
    /// The file whose parts are being read, and the offset of the next.
    current: Option<(Node, File, u64)>,
    /// The first path of each file that has several.
    originals: HashMap<u64, Vec<u8>>,
}

pub struct Importer {
    /// Where the tree's top is made, and then the directories that have not ended.
    directories: Vec<OwnedFd>,
    file: Option<File>,
}

impl Exporter {
    pub fn new(top: Node) -> Self {
        Self {
            walk: Walk::new(top, Access::Forced),
            current: None,
            originals: HashMap::new(),
        }
    }

    pub fn next(&mut self) -> std::result::Result<Option<(Record, Vec<u8>)>, Failure> {
        if let Some((node, file, offset)) = &mut self.current {
            let part = next_part(file, offset, node.stat.st_size.unsigned_abs());
            let part = part.map_err(|errno| Failure::at(&node.path, errno))?;
            let end = || {
                self.current
                    .take()
                    .map(|(node, ..)| (Record::End(node.info()), Vec::new()))
            };
            return Ok(part.or_else(end));
        }
        loop {
            let node = match self.walk.next() {
                None => return Ok(None),
                Some(Visit::Leave(node)) => {
                    return Ok(Some((Record::End(node.info()), Vec::new())));
                }
                Some(Visit::Enter(node)) => node,
            };
            let (name, path) = (node.name.clone(), node.path.clone());
            match self.begin(node) {
                Ok(Some(record)) => return Ok(Some((record, name))),
                // A program has deleted it meanwhile.
                Ok(None) | Err(Errno::NOENT) => {}
                Err(errno) => return Err(Failure::at(&path, errno)),
            }
        }
    }

    fn begin(&mut self, mut node: Node) -> Result<Option<Record>> {
        Ok(Some(match node.kind() {
            FileKind::Other => return Ok(None),
            FileKind::Link => Record::Link {
                target: node.link_target()?,
            },
            FileKind::Directory => {
                self.walk.descend(node).map_err(|(_, errno)| errno)?;
                Record::Directory
            }
            FileKind::File => {
                let file = node.open(Access::Forced)?;
                if node.stat.st_nlink > 1 {
                    match self.originals.entry(node.stat.st_ino) {
                        Entry::Vacant(first) => drop(first.insert(node.path.clone())),
                        Entry::Occupied(first) => {
                            let original = first.get().clone();
                            return Ok(Some(Record::HardLink { original }));
                        }
                    }
                }
                let size = node.stat.st_size.unsigned_abs();
                self.current = Some((node, file, 0));
                Record::File { size }
            }
        }))
    }
}

/// The next part that is no hole, from `offset` up to `size`.
fn next_part(file: &File, offset: &mut u64, size: u64) -> Result<Option<(Record, Vec<u8>)>> {
    let extent = fs::seek(file, SeekFrom::Data(*offset))
        .and_then(|start| Ok((start, fs::seek(file, SeekFrom::Hole(start))?)));
    let (start, end) = match extent {
        Err(Errno::NXIO) => return Ok(None),
        extent => extent?,
    };
    let length = end.min(size).saturating_sub(start).min(PART_BYTES);
    let mut data = vec![0; usize::try_from(length).unwrap_or(0)];
    let count = pread(file, &mut data[..], start)?;
    data.truncate(count);
    *offset = start + count as u64;
    Ok((count > 0).then_some((Record::Part { offset: start }, data)))
}

impl Importer {
    pub fn new(directory: OwnedFd) -> Self {
        Self {
            directories: vec![directory],
            file: None,
        }
    }

    /// Whether it is between trees.
    pub fn is_at_top(&self) -> bool {
        self.directories.len() == 1 && self.file.is_none()
    }

    /// A top that is named `.` is the directory that the importer was given.
    pub fn add(&mut self, record: Record, data: &[u8]) -> Result<()> {
        let directory = self.directories.last().ok_or(Errno::INVAL)?;
        match record {
            Record::Directory => {
                if data != b"." {
                    fs::mkdirat(directory, data, Mode::RWXU)?;
                }
                self.directories.push(open_directory(directory, data)?);
            }
            Record::File { size } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = fs::openat(directory, data, flags, Mode::RUSR | Mode::WUSR)?;
                fs::ftruncate(&file, size)?;
                self.file = Some(file.into());
            }
            Record::Part { offset } => {
                let written = self
                    .file
                    .as_ref()
                    .ok_or(Errno::INVAL)?
                    .write_all_at(data, offset);
                written.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
            }
            Record::End(info) => {
                let ended = self.file.take().map(OwnedFd::from);
                let ended = ended
                    .or_else(|| self.directories.pop())
                    .ok_or(Errno::INVAL)?;
                let time = Timespec {
                    tv_sec: info.modified.0,
                    tv_nsec: info.modified.1.into(),
                };
                let times = Timestamps {
                    last_access: time,
                    last_modification: time,
                };
                fs::futimens(&ended, &times)?;
                fs::fchmod(&ended, Mode::from_raw_mode(info.mode))?;
            }
            Record::Link { target } => fs::symlinkat(&target[..], directory, data)?,
            Record::HardLink { original } => {
                let top = self.directories.get(1).ok_or(Errno::INVAL)?;
                fs::linkat(top, &original[..], directory, data, AtFlags::empty())?;
            }
        }
        Ok(())
    }
}
