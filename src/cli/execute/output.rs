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
    fs::{AtFlags, Mode, OFlags, mkdirat, openat, unlinkat},
    io::Errno,
};

pub struct OutputDir {
    path: PathBuf,
    current: Option<File>,
    pub files_written: usize,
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
            let mut file = match self.current.take() {
                Some(file) => file,
                None => self.create(&RelativePath::new(&chunk.path)?, chunk.executable)?,
            };
            file.write_all(&chunk.data)?;
            self.files_written += usize::from(chunk.last);
            self.current = (!chunk.last).then_some(file);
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

    /// Follows no link that is already in the directory.
    fn create(&self, path: &RelativePath, executable: bool) -> Result<File> {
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
            allow(
                mkdirat(&directory, name, Mode::from_raw_mode(0o777)),
                Errno::EXIST,
            )?;
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            directory = openat(&directory, name, flags, Mode::empty())?;
        }
        allow(
            unlinkat(&directory, path.file_name(), AtFlags::empty()),
            Errno::NOENT,
        )?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(if executable { 0o777 } else { 0o666 });
        Ok(openat(&directory, path.file_name(), flags, mode)?.into())
    }
}

fn allow(outcome: rustix::io::Result<()>, harmless: Errno) -> rustix::io::Result<()> {
    outcome.or_else(|errno| {
        if errno == harmless {
            Ok(())
        } else {
            Err(errno)
        }
    })
}
