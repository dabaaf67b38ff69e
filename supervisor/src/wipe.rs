//! Returns a sandbox to its initial state between runs. All processes are gone by then.
//!
//! Files are removed. Anything rarer that a run can leave is only looked for: if it is there the
//! wipe fails, the supervisor exits, and the next run gets a new container.

use std::{fs::File, io, os::fd::OwnedFd};

use glovebox_supervisor::WRITABLE_DIRS;
use rustix::{
    fs::{self, AtFlags, CWD, IFlags, Mode, Timespec, Timestamps, chmodat, unlinkat},
    io::Errno,
};

use crate::{
    directory::{MAX_DEPTH, names, open_directory},
    system::reread,
};

/// Files of /proc that show what a wipe cannot remove, and so must be unchanged after a run. Each has
/// the number of its first lines that are about this container alone.
const WATCHED_FILES: [(&str, usize); 5] = [
    ("/proc/sysvipc/shm", usize::MAX),
    ("/proc/sysvipc/sem", usize::MAX),
    ("/proc/sysvipc/msg", usize::MAX),
    // Any packet at all, since a closed connection lingers and holds its port.
    ("/proc/net/dev", usize::MAX),
    // Sockets that were sent over one another outlive their processes.
    ("/proc/net/sockstat", 1),
];

pub struct InitialState {
    directories: Vec<(OwnedFd, Mode, Attributes)>,
    message_queues: Option<OwnedFd>,
    watched_files: Vec<WatchedFile>,
}

/// What a directory's owner can set on it, besides its mode and times.
#[derive(PartialEq)]
struct Attributes {
    extended_names: Option<Vec<u8>>,
    flags: Option<IFlags>,
}

/// One of [`WATCHED_FILES`], with what it held before any run.
struct WatchedFile {
    path: &'static str,
    file: File,
    lines: usize,
    initial_text: Option<String>,
}

impl InitialState {
    pub fn record() -> io::Result<Self> {
        let mut directories = Vec::new();
        for (path, mode) in WRITABLE_DIRS {
            let directory = open_directory(CWD, path)?;
            // Some runtimes give a tmpfs the mode of the image's directory beneath it.
            let mode = Mode::from_raw_mode(mode);
            fs::fchmod(&directory, mode)?;
            let attributes = Attributes::of(&directory);
            directories.push((directory, mode, attributes));
        }
        let watched_files = WATCHED_FILES.into_iter().filter_map(|(path, lines)| {
            let mut watched = WatchedFile {
                path,
                file: File::open(path).ok()?,
                lines,
                initial_text: None,
            };
            watched.initial_text = watched.text();
            Some(watched)
        });
        let message_queues = open_directory(CWD, "/dev/mqueue").ok();
        Ok(Self {
            directories,
            message_queues,
            watched_files: watched_files.collect(),
        })
    }

    pub fn restore(&self) -> io::Result<()> {
        let left_behind =
            |what: &str| Err(io::Error::other(format!("cannot wipe: {what} changed")));
        let now = Timespec {
            tv_sec: 0,
            tv_nsec: fs::UTIME_NOW,
        };
        for (directory, mode, attributes) in &self.directories {
            fs::fchmod(directory, *mode)?;
            empty(directory, 0)?;
            fs::futimens(
                directory,
                &Timestamps {
                    last_access: now,
                    last_modification: now,
                },
            )?;
            if Attributes::of(directory) != *attributes {
                return left_behind("a directory's attributes");
            }
        }
        if let Some(queues) = &self.message_queues {
            empty(queues, 0)?;
        }
        match self
            .watched_files
            .iter()
            .find(|watched| watched.text() != watched.initial_text)
        {
            Some(watched) => left_behind(watched.path),
            None => Ok(()),
        }
    }
}

impl Attributes {
    fn of(directory: &OwnedFd) -> Self {
        // A longer list fails, which differs from the initial state too.
        let mut names = [0u8; 1024];
        let length = fs::flistxattr(directory, &mut names).ok();
        Self {
            extended_names: length.map(|length| names[..length].to_vec()),
            flags: fs::ioctl_getflags(directory).ok(),
        }
    }
}

impl WatchedFile {
    fn text(&self) -> Option<String> {
        Some(reread(&self.file)?.lines().take(self.lines).collect())
    }
}

/// Removes `name` and all beneath it, whatever their modes.
pub fn remove(directory: &OwnedFd, name: &[u8], depth: usize) -> rustix::io::Result<()> {
    match unlinkat(directory, name, AtFlags::empty()) {
        Err(Errno::ISDIR) if depth < MAX_DEPTH => {
            chmodat(directory, name, Mode::RWXU, AtFlags::empty())?;
            empty(&open_directory(directory, name)?, depth + 1)?;
            unlinkat(directory, name, AtFlags::REMOVEDIR)
        }
        outcome => outcome,
    }
}

fn empty(directory: &OwnedFd, depth: usize) -> rustix::io::Result<()> {
    // Removing entries can make a listing skip others, so repeat until a listing is empty.
    loop {
        let mut found = false;
        for name in names(directory)? {
            found = true;
            remove(directory, &name, depth)?;
        }
        if !found {
            return Ok(());
        }
    }
}
