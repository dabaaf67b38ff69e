//! Opens directories without following a link, and reads their names.

use std::os::fd::{AsFd, OwnedFd};

use rustix::{
    fs::{CWD, Dir, Mode, OFlags, mkdirat, openat},
    io::{Errno, Result},
    path::Arg,
};

/// No directory deeper than this is entered.
pub const MAX_DEPTH: usize = 128;

pub fn open_directory(at: impl AsFd, name: impl Arg) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(at, name, flags, Mode::empty())
}

/// Opens the directory, and makes it first if it is missing.
pub fn make_directory(at: &OwnedFd, name: &str) -> Result<OwnedFd> {
    match mkdirat(at, name, Mode::from_raw_mode(0o755)) {
        Ok(()) | Err(Errno::EXIST) => open_directory(at, name),
        Err(errno) => Err(errno),
    }
}

/// The names in `directory`, read one at a time.
pub fn names(directory: &OwnedFd) -> Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let entries = Dir::read_from(directory)?.map_while(Result::ok);
    Ok(entries
        .map(|entry| entry.file_name().to_bytes().to_vec())
        .filter(|n| n != b"." && n != b".."))
}

/// Gives the directory that holds `path`, reached from `root` by `enter`, and the file's own name.
pub fn descend<'a>(
    root: &str,
    path: &'a str,
    enter: impl Fn(&OwnedFd, &str) -> Result<OwnedFd>,
) -> Result<(OwnedFd, &'a str)> {
    let mut directory = open_directory(CWD, root)?;
    let mut names = path.split('/');
    let file_name = names.next_back().ok_or(Errno::INVAL)?;
    for name in names {
        directory = enter(&directory, name)?;
    }
    Ok((directory, file_name))
}
