//! Files into and out of a sandbox. They travel over the link: the host opens no path of a job's.

use bytes::Bytes;
use glovebox_common::{path::RelativePath, units::ByteSize};
use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Command, Entry, Event, Listing, Root},
};

use super::{Sandbox, SandboxError};

/// How much is queued before it is sent.
const FLUSH_BYTES: usize = 256 << 10;
pub const MAX_FETCHED_FILES: usize = 10_000;

#[derive(Debug, Clone)]
pub struct File {
    pub path: RelativePath,
    pub content: Bytes,
    pub executable: bool,
}

impl Sandbox {
    /// Sends files. Whether they were written is known at the next [`Self::sync`].
    pub async fn put(&mut self, root: Root, files: &[File]) -> Result<(), SandboxError> {
        for file in files {
            self.begin_file(root, file.path.as_str(), file.executable);
            self.append(&file.content).await?;
        }
        Ok(())
    }

    pub fn begin_file(&mut self, root: Root, path: &str, executable: bool) {
        self.queue(
            &Command::Create {
                root,
                path: path.to_string(),
                executable,
            },
            &[],
        );
    }

    pub fn make_directory(&mut self, root: Root, path: &str) {
        let path = path.into();
        self.queue(&Command::MakeDirectory { root, path }, &[]);
    }

    /// Adds to the file that was begun last.
    pub async fn append(&mut self, data: &[u8]) -> Result<(), SandboxError> {
        self.send_parts(&Command::Append, data).await
    }

    /// Adds to the file that is the next program's stdin.
    pub async fn append_stdin(&mut self, data: &[u8]) -> Result<(), SandboxError> {
        self.send_parts(&Command::AppendStdin, data).await
    }

    pub async fn send_parts(&mut self, command: &Command, data: &[u8]) -> Result<(), SandboxError> {
        for part in data.chunks(MAX_DATA_BYTES) {
            self.queue(command, part);
            if self.link.queued_bytes() >= FLUSH_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }

    /// Waits until all that was sent is done. After this the supervisor is known to be alive.
    pub async fn sync(&mut self) -> Result<(), SandboxError> {
        self.queue(&Command::Sync, &[]);
        match self.reply().await?.0 {
            Event::Synced(None) => Ok(()),
            Event::Synced(Some(failure)) => Err(SandboxError::Write {
                path: failure.path,
                cause: std::io::Error::from_raw_os_error(failure.errno),
            }),
            _ => Err(self.distrust(SandboxError::Unexpected)),
        }
    }

    /// Calls `visit` for everything beneath `root` but directories. Returns whether the listing is
    /// complete.
    pub async fn list(
        &mut self,
        root: Root,
        purpose: Listing,
        mut visit: impl FnMut(&[u8], Entry),
    ) -> Result<bool, SandboxError> {
        self.queue(&Command::List(root, purpose), &[]);
        for _ in 0..self.max_listed_entries() {
            match self.reply().await? {
                (Event::Entry(entry), path) => visit(&path, entry),
                (Event::Done { complete }, _) => return Ok(complete),
                _ => break,
            }
        }
        Err(self.distrust(SandboxError::Unexpected))
    }

    /// More than a file system of its has inodes for, so that only a false listing reaches it.
    pub fn max_listed_entries(&self) -> u64 {
        (self.shape.disk_bytes / 1024).max(16 << 10)
    }

    /// The files beneath `root` whose paths are `wanted`. Gives `None` if they are more than
    /// `max_bytes` or [`MAX_FETCHED_FILES`], or if one is not a readable regular file.
    pub async fn fetch(
        &mut self,
        root: Root,
        wanted: impl Fn(&[u8]) -> bool,
        max_bytes: u64,
    ) -> Result<Option<Vec<File>>, SandboxError> {
        let (mut listed, mut bytes, mut usable) = (Vec::new(), 0u64, true);
        let visit = |path: &[u8], entry: Entry| {
            if !wanted(path) {
                return;
            }
            bytes = bytes.saturating_add(entry.size);
            match str::from_utf8(path)
                .ok()
                .and_then(|path| RelativePath::new(path).ok())
            {
                Some(path) if entry.regular && listed.len() < MAX_FETCHED_FILES => {
                    listed.push((path, entry))
                }
                _ => usable = false,
            }
        };
        if !self.list(root, Listing::Plain, visit).await? || !usable || bytes > max_bytes {
            return Ok(None);
        }
        let mut files = Vec::new();
        for (path, entry) in listed {
            let mut content = Vec::with_capacity(ByteSize(entry.size).as_usize());
            let mut reader = self.read(root, &path, entry.size);
            loop {
                match reader.next().await? {
                    Part::Data(bytes) => content.extend_from_slice(&bytes),
                    Part::End => break,
                    Part::Failed => return Ok(None),
                }
            }
            files.push(File {
                path,
                content: content.into(),
                executable: entry.executable,
            });
        }
        Ok(Some(files))
    }

    /// Begins to read a regular file that was listed with `size` bytes.
    pub fn read(&mut self, root: Root, path: &RelativePath, size: u64) -> Reader<'_> {
        self.queue(
            &Command::Read {
                root,
                path: path.to_string(),
            },
            &[],
        );
        Reader {
            sandbox: self,
            bytes_left: size,
        }
    }
}

pub struct Reader<'a> {
    sandbox: &'a mut Sandbox,
    bytes_left: u64,
}

pub enum Part {
    Data(Bytes),
    End,
    /// The file cannot be read, or is no longer a regular one.
    Failed,
}

impl Reader<'_> {
    pub async fn next(&mut self) -> Result<Part, SandboxError> {
        match self.sandbox.reply().await? {
            (Event::Content, data) if !data.is_empty() => {
                let left = self.bytes_left.checked_sub(data.len() as u64);
                self.bytes_left =
                    left.ok_or_else(|| self.sandbox.distrust(SandboxError::Unexpected))?;
                Ok(Part::Data(data))
            }
            (Event::Done { complete: true }, _) => Ok(Part::End),
            (Event::Done { complete: false }, _) => Ok(Part::Failed),
            _ => Err(self.sandbox.distrust(SandboxError::Unexpected)),
        }
    }
}
