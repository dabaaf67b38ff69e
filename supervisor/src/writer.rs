//! Writes the files that the executor sends. A file that is being replaced stays as it is until
//! the new one is complete.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
};

use glovebox_supervisor::{
    BUILD_DIR, TEMP_DIR,
    message::{Root, WriteFailure},
};
use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, unlinkat},
    io::Errno,
};

use crate::{
    files::{descend, open_directory},
    wipe,
};

/// Keeps the first failure until [`Self::finish`] returns it.
#[derive(Default)]
pub struct Writer {
    current: Option<Unfinished>,
    failure: Option<WriteFailure>,
}

struct Unfinished {
    file: File,
    path: String,
    directory: OwnedFd,
    name: String,
    /// Its temporary name, if another file has its final name.
    draft: Option<String>,
}

impl Writer {
    pub fn create(&mut self, root: Root, path: String, executable: bool) {
        self.complete();
        if self.failure.is_none() {
            match Unfinished::create(root, &path, executable) {
                Ok(file) => self.current = Some(file),
                Err(errno) => self.fail(path, &errno.into()),
            }
        }
    }

    pub fn append(&mut self, data: &[u8]) {
        self.apply(|current| current.file.write_all(data));
    }

    /// Part of a file is worse than none, and may be what fills the disk.
    pub fn abandon(&mut self) {
        if let Some(current) = self.current.take() {
            let name = current.draft.unwrap_or(current.name);
            let _ = unlinkat(current.directory, name, AtFlags::empty());
        }
    }

    pub fn make_directories(&mut self, root: Root, path: String) {
        let made = descend(root, &path, make_directory)
            .and_then(|(parent, name)| make_directory(&parent, name));
        if let Err(errno) = made {
            self.fail(path, &errno.into());
        }
    }

    pub fn clear_build(&mut self) {
        let name = &BUILD_DIR[TEMP_DIR.len() + 1..];
        let cleared = open_directory(CWD, TEMP_DIR).and_then(|temp| {
            match wipe::remove(&temp, name.as_bytes(), 0) {
                Ok(()) | Err(Errno::NOENT) => make_directory(&temp, name),
                Err(errno) => Err(errno),
            }
        });
        if let Err(errno) = cleared {
            self.fail(BUILD_DIR.into(), &errno.into());
        }
    }

    pub fn finish(&mut self) -> Option<WriteFailure> {
        self.complete();
        self.failure.take()
    }

    fn complete(&mut self) {
        self.apply(|current| match &current.draft {
            Some(draft) => {
                let directory = &current.directory;
                Ok(renameat(directory, draft, directory, &current.name)?)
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
    fn create(root: Root, path: &str, executable: bool) -> rustix::io::Result<Self> {
        let (directory, name) = descend(root, path, make_directory)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(if executable { 0o755 } else { 0o644 });
        let (mut draft, mut attempt) = (None, 0u64);
        let file = loop {
            match openat(&directory, draft.as_deref().unwrap_or(name), flags, mode) {
                Err(Errno::EXIST) => draft = Some(format!(".glovebox-part-{attempt}")),
                opened => break opened?,
            }
            attempt += 1;
        };
        Ok(Self {
            file: file.into(),
            path: path.into(),
            name: name.into(),
            directory,
            draft,
        })
    }
}

fn make_directory(at: &OwnedFd, name: &str) -> rustix::io::Result<OwnedFd> {
    match mkdirat(at, name, Mode::from_raw_mode(0o755)) {
        Ok(()) | Err(Errno::EXIST) => open_directory(at, name),
        Err(errno) => Err(errno),
    }
}
