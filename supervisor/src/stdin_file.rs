//! The regular file that the next program gets as its stdin. It is in memory and outside the
//! writable directories, so it takes nothing from the disk limit.

use std::{
    fs::File,
    io,
    os::{fd::OwnedFd, unix::fs::FileExt},
};

use glovebox_supervisor::message::{Launch, Stdin};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

/// The file is made at its first use. A standby may have it before its content arrives.
#[derive(Default)]
pub struct StdinFile {
    file: Option<File>,
    length: u64,
}

impl StdinFile {
    /// The descriptor 0 of a process that `launch` starts, unless that is a pipe.
    pub fn for_process(&mut self, launch: &Launch) -> io::Result<Option<OwnedFd>> {
        match launch.stdin {
            Stdin::Pipe => Ok(None),
            Stdin::File => Ok(Some(self.open()?.try_clone()?.into())),
        }
    }

    /// This leaves the position, which the program shares, at the start.
    pub fn append(&mut self, data: &[u8]) -> io::Result<()> {
        let end = self.length;
        self.length += data.len() as u64;
        self.open()?.write_all_at(data, end)
    }

    /// Takes the file for a program that is about to start, and makes it read-only.
    pub fn finish(&mut self, launch: &Launch) -> io::Result<Option<OwnedFd>> {
        let file = std::mem::take(self).for_process(launch)?;
        if let Some(file) = &file {
            fcntl_add_seals(file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK)?;
        }
        Ok(file)
    }

    fn open(&mut self) -> io::Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => memfd_create("stdin", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into(),
        };
        Ok(self.file.insert(file))
    }
}
