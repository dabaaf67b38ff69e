//! Writes the files that the executor sends. A file that is being replaced stays as it is until
//! the new one is complete.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
};

use glovebox_supervisor::message::WriteFailure;
use rustix::{
    fs::{
        Access, AtFlags, CWD, Mode, OFlags, accessat, fchmod, openat, renameat, statat, unlinkat,
    },
    io::Errno,
};

use super::{
    area::{Area, Lookup, Place},
    walk::check_regular,
};
use crate::{
    directory::{descend, make_directory, open_directory},
    wipe,
};

/// Keeps the first failure until [`Self::finish`] returns it.
pub struct Writer {
    area: Area,
    current: Option<Unfinished>,
    failure: Option<WriteFailure>,
}

struct Unfinished {
    file: File,
    path: String,
    directory: OwnedFd,
    name: Vec<u8>,
    /// Its temporary name, if another file has its final name.
    draft: Option<Vec<u8>>,
    /// Set if it must fit beside the files of all the writable directories. A run's own files need
    /// not, or a session that is over its limit could not run the command that cleans up.
    area: Option<Area>,
}

impl Writer {
    pub fn new(area: Area) -> Self {
        Self {
            area,
            current: None,
            failure: None,
        }
    }

    /// Begins a file beneath `root`, in place of whatever has its name.
    pub fn create(&mut self, root: &str, path: String, executable: bool) {
        self.begin(path, |path| {
            let (directory, name) = descend(root, path, make_directory)?;
            let name = name.into();
            Unfinished::create(Place { directory, name }, path, usual_mode(executable))
        });
    }

    /// Begins a file by its absolute path, with the checks and the effect of a program's own write.
    pub fn replace(&mut self, path: String, executable: bool) {
        let area = self.area;
        self.begin(path, |path| {
            let lookup = Lookup {
                follow: true,
                make_parents: true,
            };
            let place = area.locate(path, lookup)?;
            let (directory, name) = (&place.directory, &place.name[..]);
            let area = Some(area);
            let Ok(old) = statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) else {
                let new = Unfinished::create(place, path, usual_mode(executable))?;
                return Ok(Unfinished { area, ..new });
            };
            check_regular(&old)?;
            accessat(directory, name, Access::WRITE_OK, AtFlags::empty())?;
            // Those who may read it may run it, unless its owner has already chosen who may.
            let is_new = executable && old.st_mode & 0o100 == 0;
            let added = if is_new {
                (old.st_mode & 0o444) >> 2
            } else {
                0
            };
            let mode = Mode::from_raw_mode(old.st_mode | added);
            let new = Unfinished::create(place, path, mode)?;
            fchmod(&new.file, mode).map(|()| Unfinished { area, ..new })
        });
    }

    pub fn append(&mut self, data: &[u8]) {
        self.apply(|current| {
            current
                .area
                .map_or(Ok(()), |it| it.check_room(data.len()))?;
            current.file.write_all(data)
        });
    }

    /// Part of a file is worse than none, and may be what fills the disk.
    pub fn abandon(&mut self) {
        if let Some(current) = self.current.take() {
            let name = current.draft.unwrap_or(current.name);
            let _ = unlinkat(current.directory, &name[..], AtFlags::empty());
        }
    }

    pub fn make_directories(&mut self, root: &str, path: String) {
        self.attempt(&path, || {
            let (parent, name) = descend(root, &path, make_directory)?;
            make_directory(&parent, name).map(drop)
        });
    }

    /// Leaves an empty directory at `path`, which is directly in a writable one.
    pub fn clear(&mut self, path: &str) {
        self.attempt(path, || {
            let (above, name) = remove_directory(path)?;
            make_directory(&above, name).map(drop)
        });
    }

    /// Makes `change` to `path`, unless something has failed already.
    pub fn attempt(&mut self, path: &str, change: impl FnOnce() -> rustix::io::Result<()>) {
        if self.failure.is_none()
            && let Err(errno) = change()
        {
            self.fail(path.into(), &errno.into());
        }
    }

    pub fn finish(&mut self) -> Option<WriteFailure> {
        self.complete();
        self.failure.take()
    }

    fn begin(&mut self, path: String, open: impl FnOnce(&str) -> rustix::io::Result<Unfinished>) {
        self.complete();
        let mut opened = None;
        self.attempt(&path, || open(&path).map(|file| opened = Some(file)));
        self.current = opened;
    }

    fn complete(&mut self) {
        self.apply(|current| match &current.draft {
            Some(draft) => {
                let directory = &current.directory;
                Ok(renameat(
                    directory,
                    &draft[..],
                    directory,
                    &current.name[..],
                )?)
            }
            None => Ok(()),
        });
        self.current = None;
    }

    fn apply(&mut self, step: impl FnOnce(&mut Unfinished) -> io::Result<()>) {
        if let Some(current) = &mut self.current
            && let Err(error) = step(current)
        {
            let path = current.path.clone();
            self.fail(path, &error);
            self.abandon();
        }
    }

    fn fail(&mut self, path: String, error: &io::Error) {
        let errno = error.raw_os_error().unwrap_or(libc::EIO);
        self.failure.get_or_insert(WriteFailure { path, errno });
    }
}

impl Unfinished {
    /// Never opens what is there: it may be a link or a pipe that an earlier run left.
    fn create(
        Place { directory, name }: Place,
        path: &str,
        mode: Mode,
    ) -> rustix::io::Result<Self> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let (mut draft, mut attempt) = (None::<Vec<u8>>, 0u64);
        let file = loop {
            match openat(&directory, draft.as_deref().unwrap_or(&name), flags, mode) {
                Err(Errno::EXIST) => draft = Some(format!(".glovebox-part-{attempt}").into()),
                opened => break opened?,
            }
            attempt += 1;
        };
        Ok(Self {
            file: file.into(),
            path: path.into(),
            name,
            directory,
            draft,
            area: None,
        })
    }
}

/// Removes what is at `path`, if anything. Gives the directory above it, and its name.
pub fn remove_directory(path: &str) -> rustix::io::Result<(OwnedFd, &str)> {
    let (above, name) = path.rsplit_once('/').ok_or(Errno::INVAL)?;
    let above = open_directory(CWD, above)?;
    match wipe::remove(&above, name.as_bytes(), 0) {
        Ok(()) | Err(Errno::NOENT) => Ok((above, name)),
        Err(errno) => Err(errno),
    }
}

fn usual_mode(executable: bool) -> Mode {
    Mode::from_raw_mode(if executable { 0o755 } else { 0o644 })
}
