//! Files in and out. Every path is walked one name at a time, and no link is ever followed.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsFd, OwnedFd},
    time::{Duration, SystemTime},
};

use glovebox_supervisor::{
    BUILD_DIR, TEMP_DIR, WORK_DIR,
    frame::MAX_DATA_BYTES,
    message::{Entry, Event, Listing, Root, WriteFailure},
};
use rustix::{
    fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, mkdirat, openat, statat, unlinkat},
    io::Errno,
    path::Arg,
};

use crate::{link::Link, wipe};

/// Deeper or longer paths are listed as left out.
pub const MAX_DEPTH: usize = 128;
const MAX_PATH_BYTES: usize = 4096;
/// File times can be as coarse as this.
const TIME_GRAIN: Duration = Duration::from_millis(10);

/// Writes files, and keeps the first failure until it is asked.
#[derive(Default)]
pub struct Writer {
    current: Option<(File, Root, String)>,
    failure: Option<WriteFailure>,
}

impl Writer {
    pub fn create(&mut self, root: Root, path: String, executable: bool) {
        self.current = None;
        if self.failure.is_none() {
            match create(root, &path, executable) {
                Ok(file) => self.current = Some((file, root, path)),
                Err(errno) => self.fail(path, &errno.into()),
            }
        }
    }

    pub fn append(&mut self, data: &[u8]) {
        if let Some((file, _, path)) = &mut self.current
            && let Err(error) = file.write_all(data)
        {
            let path = path.clone();
            self.fail(path, &error);
            self.abandon();
        }
    }

    /// Part of a file is worse than none, and may be what fills the disk.
    pub fn abandon(&mut self) {
        if let Some((_, root, path)) = self.current.take()
            && let Ok((parent, name)) = descend(root, &path, |at, name| open_directory(at, name))
        {
            let _ = unlinkat(parent, name, AtFlags::empty());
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
        self.current = None;
        self.failure.take()
    }

    fn fail(&mut self, path: String, error: &io::Error) {
        let errno = error.raw_os_error().unwrap_or(libc::EIO);
        self.failure.get_or_insert(WriteFailure { path, errno });
    }
}

pub fn list(root: Root, purpose: Listing, link: &mut Link) -> io::Result<()> {
    let mut newest = Duration::ZERO;
    let directory = open_directory(CWD, root_path(root));
    let complete = directory.is_ok();
    if let Ok(directory) = directory {
        walk(&directory, &[], 0, &mut |entry, path| {
            newest = newest.max(entry.version.1);
            link.send(&Event::Entry(entry), path)
        })?;
    }
    if purpose == Listing::Baseline {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        std::thread::sleep((newest + TIME_GRAIN).saturating_sub(now).min(TIME_GRAIN));
    }
    link.send(&Event::Done { complete }, &[])
}

pub fn read(root: Root, path: &str, link: &mut Link) -> io::Result<()> {
    let Some((file, size)) = open_regular(root, path) else {
        return link.send(&Event::Done { complete: false }, &[]);
    };
    let mut file = file.take(size);
    let mut buffer = vec![0; MAX_DATA_BYTES];
    loop {
        match file.read(&mut buffer) {
            Ok(count @ 1..) => link.send(&Event::Content, &buffer[..count])?,
            end => {
                return link.send(
                    &Event::Done {
                        complete: end.is_ok(),
                    },
                    &[],
                );
            }
        }
    }
}

pub fn open_directory(at: impl AsFd, name: impl Arg) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(at, name, flags, Mode::empty())
}

/// The names in `directory`, read one at a time.
pub fn names(directory: &OwnedFd) -> rustix::io::Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let entries = Dir::read_from(directory)?.map_while(Result::ok);
    Ok(entries
        .map(|entry| entry.file_name().to_bytes().to_vec())
        .filter(|n| n != b"." && n != b".."))
}

fn walk(
    directory: &OwnedFd,
    prefix: &[u8],
    depth: usize,
    visit: &mut dyn FnMut(Entry, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    for name in names(directory).into_iter().flatten() {
        let Ok(stat) = statat(directory, &name[..], AtFlags::SYMLINK_NOFOLLOW) else {
            continue;
        };
        let path = [prefix, &name].concat();
        let kind = FileType::from_raw_mode(stat.st_mode);
        if kind == FileType::Directory
            && depth < MAX_DEPTH
            && path.len() < MAX_PATH_BYTES
            && let Ok(inner) = open_directory(directory, &name[..])
        {
            walk(&inner, &[&path[..], b"/"].concat(), depth + 1, visit)?;
            continue;
        }
        let nanoseconds = u32::try_from(stat.st_ctime_nsec).unwrap_or(0);
        let entry = Entry {
            regular: kind == FileType::RegularFile,
            executable: stat.st_mode & 0o100 != 0,
            size: stat.st_size.unsigned_abs(),
            version: (
                stat.st_ino,
                Duration::new(stat.st_ctime.unsigned_abs(), nanoseconds),
            ),
        };
        visit(entry, &path)?;
    }
    Ok(())
}

fn create(root: Root, path: &str, executable: bool) -> rustix::io::Result<File> {
    let (parent, name) = descend(root, path, make_directory)?;
    // The name may be a link or a pipe that an earlier run of the session left.
    match unlinkat(&parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => {}
        Err(errno) => return Err(errno),
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mode = Mode::from_raw_mode(if executable { 0o755 } else { 0o644 });
    openat(&parent, name, flags, mode).map(File::from)
}

fn open_regular(root: Root, path: &str) -> Option<(File, u64)> {
    let (parent, name) = descend(root, path, |at, name| open_directory(at, name)).ok()?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(openat(parent, name, flags, Mode::empty()).ok()?);
    let metadata = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((file, metadata.len()))
}

/// Gives the directory that holds `path`, reached by `enter`, and the file's own name.
fn descend(
    root: Root,
    path: &str,
    enter: impl Fn(&OwnedFd, &str) -> rustix::io::Result<OwnedFd>,
) -> rustix::io::Result<(OwnedFd, &str)> {
    let mut directory = open_directory(CWD, root_path(root))?;
    let mut names = path.split('/');
    let file_name = names.next_back().ok_or(Errno::INVAL)?;
    for name in names {
        directory = enter(&directory, name)?;
    }
    Ok((directory, file_name))
}

fn make_directory(at: &OwnedFd, name: &str) -> rustix::io::Result<OwnedFd> {
    match mkdirat(at, name, Mode::from_raw_mode(0o755)) {
        Ok(()) | Err(Errno::EXIST) => open_directory(at, name),
        Err(errno) => Err(errno),
    }
}

fn root_path(root: Root) -> &'static str {
    match root {
        Root::Work => WORK_DIR,
        Root::Build => BUILD_DIR,
    }
}
