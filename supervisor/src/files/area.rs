//! The writable directories, and how a path is found in them.
//!
//! Programs change the files while a path is followed. So it is not the text of a path that decides
//! whether it lies inside, but the file system of the directory that was actually opened.

use std::os::fd::{AsFd, OwnedFd};

use glovebox_supervisor::{HOME_DIR, WRITABLE_DIRS, message};
use rustix::{
    fs::{CWD, Mode, OFlags, fstat, mkdirat, openat, readlinkat, stat},
    io::{Errno, Result},
};

use crate::meter::{self, Disk};

pub const OUTSIDE: Errno = Errno::from_raw_os_error(message::OUTSIDE);
/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const DIRECTORY: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

#[derive(Clone, Copy, Default)]
pub struct Area {
    /// Set in a live session, which has a home directory too: what all its files may take together.
    pub live_disk_bytes: Option<u64>,
}

/// A name in a writable directory. The name need not exist, and must be opened without following it.
pub struct Place {
    pub directory: OwnedFd,
    /// It is `.` for a writable directory itself.
    pub name: Vec<u8>,
}

/// How a path is followed.
#[derive(Clone, Copy, Default)]
pub struct Lookup {
    /// Whether its last name is followed too, if that is a link.
    pub follow: bool,
    pub make_parents: bool,
}

impl Area {
    pub fn directories(self) -> impl Iterator<Item = &'static str> {
        let home = self.live_disk_bytes.map(|_| HOME_DIR);
        WRITABLE_DIRS.into_iter().map(|(path, _)| path).chain(home)
    }

    pub fn disk(self) -> Disk {
        meter::disk_of(self.directories())
    }

    /// Fails if `bytes` more do not fit. Each directory's own size is the whole limit.
    pub fn check_room(self, bytes: usize) -> Result<()> {
        match self.live_disk_bytes {
            Some(limit) if self.disk().used_bytes + bytes as u64 > limit => Err(Errno::NOSPC),
            _ => Ok(()),
        }
    }

    pub fn locate(self, path: &str, lookup: Lookup) -> Result<Place> {
        let devices: Vec<_> = self
            .directories()
            .flat_map(stat)
            .map(|it| it.st_dev)
            .collect();
        let is_inside = |it: &OwnedFd| fstat(it).is_ok_and(|it| devices.contains(&it.st_dev));
        let (mut directory, mut path) = (enter(CWD, b"/")?, path.as_bytes().to_vec());
        for _ in 0..MAX_LINKS {
            if path.starts_with(b"/") {
                directory = enter(CWD, b"/")?;
            }
            let mut names = path.split(|byte| *byte == b'/').filter(|it| !it.is_empty());
            let name = names.next_back().unwrap_or(b".").to_vec();
            for parent in names {
                directory = match enter(&directory, parent) {
                    Err(_) if !is_inside(&directory) => Err(OUTSIDE),
                    Err(Errno::NOENT) if lookup.make_parents => make(&directory, parent),
                    entered => entered,
                }?;
            }
            let inside = is_inside(&directory);
            // A link on the outside may lead in, as /var/tmp does.
            if (lookup.follow || !inside)
                && let Ok(target) = readlinkat(&directory, &name[..], Vec::new())
            {
                path = target.into_bytes();
            } else if inside && name != b".." {
                return Ok(Place { directory, name });
            } else {
                let itself = enter(&directory, &name).ok().filter(is_inside);
                return Ok(Place {
                    directory: itself.ok_or(OUTSIDE)?,
                    name: b".".into(),
                });
            }
        }
        Err(Errno::LOOP)
    }
}

/// Follows a link, but gives no access to what it opens.
fn enter(at: impl AsFd, name: &[u8]) -> Result<OwnedFd> {
    openat(at, name, DIRECTORY, Mode::empty())
}

pub fn make(at: &OwnedFd, name: &[u8]) -> Result<OwnedFd> {
    match mkdirat(at, name, Mode::from_raw_mode(0o755)) {
        Ok(()) | Err(Errno::EXIST) => enter(at, name),
        Err(errno) => Err(errno),
    }
}
