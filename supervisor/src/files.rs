//! Lists and reads files. Every path is walked one name at a time, and no link is ever followed.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::{AsFd, OwnedFd},
    time::{Duration, SystemTime},
};

use glovebox_supervisor::{
    BUILD_DIR, WORK_DIR,
    frame::MAX_DATA_BYTES,
    message::{Entry, Event, Listing, Root},
};
use rustix::{
    fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, statat},
    io::Errno,
    path::Arg,
};

use crate::link::Link;

/// Deeper or longer paths are listed as left out.
pub const MAX_DEPTH: usize = 128;
const MAX_PATH_BYTES: usize = 4096;
/// File times can be as coarse as this.
const TIME_GRAIN: Duration = Duration::from_millis(10);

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

fn open_regular(root: Root, path: &str) -> Option<(File, u64)> {
    let (parent, name) = descend(root, path, |at, name| open_directory(at, name)).ok()?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(openat(parent, name, flags, Mode::empty()).ok()?);
    let metadata = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((file, metadata.len()))
}

/// Gives the directory that holds `path`, reached by `enter`, and the file's own name.
pub fn descend(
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

fn root_path(root: Root) -> &'static str {
    match root {
        Root::Work => WORK_DIR,
        Root::Build => BUILD_DIR,
    }
}
