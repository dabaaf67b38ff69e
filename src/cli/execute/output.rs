//! Writes files that came from a sandbox, beneath one directory and nowhere else.

use std::{
    fs::File,
    io::Write,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use glovebox_client::pb;
use glovebox_common::{path::RelativePath, text::quote};
use rustix::{
    fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, unlinkat},
    io::Errno,
};

pub struct OutputDir {
    path: PathBuf,
    current: Option<PartialFile>,
    pub files_written: usize,
}

/// A file that is still arriving. It has a temporary name until it is whole, so that a transfer
/// which fails leaves an older file of its name as it was.
struct PartialFile {
    file: File,
    directory: OwnedFd,
    temporary_name: String,
    name: String,
}

impl OutputDir {
    /// The directory is made when the first file comes.
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            current: None,
            files_written: 0,
        }
    }

    pub fn write(&mut self, chunk: &pb::FileChunk) -> Result<()> {
        let mut attempt = || {
            let mut partial = match self.current.take() {
                Some(partial) => partial,
                None => self.create(&RelativePath::new(&chunk.path)?, chunk.executable)?,
            };
            partial.file.write_all(&chunk.data)?;
            if chunk.last {
                let directory = &partial.directory;
                renameat(directory, &partial.temporary_name, directory, &partial.name)?;
                self.files_written += 1;
            } else {
                self.current = Some(partial);
            }
            anyhow::Ok(())
        };
        attempt().with_context(|| {
            format!(
                "cannot write {} beneath {}",
                quote(&chunk.path),
                self.path.display()
            )
        })
    }

    /// Throws away the file whose last chunk has not come.
    pub fn discard(&mut self) {
        self.current = None;
    }

    /// Follows no link that is already in the directory.
    fn create(&self, path: &RelativePath, executable: bool) -> Result<PartialFile> {
        // A program must not be able to plant a hook that git would run on this machine.
        anyhow::ensure!(
            !path
                .as_str()
                .split('/')
                .any(|name| name.eq_ignore_ascii_case(".git")),
            "it is inside .git"
        );
        std::fs::create_dir_all(&self.path)?;
        let mut directory = OwnedFd::from(File::open(&self.path)?);
        let mut names = path.as_str().split('/');
        names.next_back();
        for name in names {
            match mkdirat(&directory, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno.into()),
            }
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            directory = openat(&directory, name, flags, Mode::empty())?;
        }
        let temporary_name = format!(".glovebox-{}", uuid::Uuid::new_v4().simple());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(if executable { 0o777 } else { 0o666 });
        Ok(PartialFile {
            file: openat(&directory, &temporary_name, flags, mode)?.into(),
            directory,
            temporary_name,
            name: path.file_name().into(),
        })
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        let _ = unlinkat(&self.directory, &self.temporary_name, AtFlags::empty());
    }
}
