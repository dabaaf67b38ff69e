//! Returns the files that match a caller's globs: regular ones only, and never through a link.

use std::{
    collections::HashSet,
    ffi::OsStr,
    hash::{BuildHasher, RandomState},
    os::unix::ffi::OsStrExt,
};

use bytes::Bytes;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use glovebox_common::path::RelativePath;
use glovebox_supervisor::message::{Entry, Listing, Root};

use super::{Client, Event, FileChunk, JobError, RunResult};
use crate::sandbox::{Part, Sandbox, SandboxError};

const MAX_GLOBS: usize = 100;
/// The list of what was left out must fit in one message.
const MAX_OMITTED_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Default)]
pub struct Globs(GlobSet);

/// The most that one call returns.
#[derive(Clone, Copy)]
pub struct CollectLimits {
    pub files: usize,
    pub bytes: u64,
}

pub struct Collection<'a> {
    globs: &'a Globs,
    files_left: usize,
    bytes_left: u64,
    /// Files as they were before the run, hashed with `hasher`.
    unchanged: HashSet<u64>,
    hasher: RandomState,
}

#[derive(Default)]
pub struct Omitted {
    pub paths: Vec<String>,
    /// May be more than `paths` holds.
    pub count: usize,
    bytes: usize,
}

impl Globs {
    /// The error has the index of the glob at fault, and the cause.
    pub fn new(patterns: &[String]) -> Result<Self, (usize, String)> {
        if patterns.len() > MAX_GLOBS {
            return Err((MAX_GLOBS, format!("there may be at most {MAX_GLOBS} globs")));
        }
        let mut set = GlobSetBuilder::new();
        for (index, pattern) in patterns.iter().enumerate() {
            let pattern = if pattern.len() > 1 && pattern.ends_with('/') {
                &format!("{pattern}**")
            } else {
                pattern
            };
            let path = RelativePath::new(pattern).map_err(|cause| (index, cause.to_string()))?;
            let glob = GlobBuilder::new(path.as_str())
                .literal_separator(true)
                .build();
            set.add(glob.map_err(|error| (index, format!("not a glob: {}", error.kind())))?);
        }
        set.build()
            .map(Self)
            .map_err(|error| (0, error.kind().to_string()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn matches(&self, path: &[u8]) -> bool {
        self.0.is_match(OsStr::from_bytes(path))
    }
}

impl<'a> Collection<'a> {
    pub fn new(globs: &'a Globs, limits: CollectLimits) -> Self {
        Self {
            globs,
            files_left: limits.files,
            bytes_left: limits.bytes,
            unchanged: HashSet::new(),
            hasher: RandomState::new(),
        }
    }

    /// Notes the files as they are now, so that only those which change are sent.
    pub async fn take_baseline(&mut self, sandbox: &mut Sandbox) -> Result<(), SandboxError> {
        if !self.globs.is_empty() {
            let note = |path: &[u8], entry: Entry| {
                self.unchanged
                    .insert(self.hasher.hash_one((path, entry.size, entry.version)));
            };
            sandbox.list(Root::Work, Listing::Baseline, note).await?;
        }
        Ok(())
    }

    /// Sends the files of a run that has ended, and notes in its result what was left out.
    pub async fn finish(
        self,
        sandbox: &mut Sandbox,
        client: &mut impl Client,
        result: &mut RunResult,
    ) -> Result<(), JobError> {
        if !result.sandbox_alive {
            if !self.globs.is_empty() {
                result
                    .add_note("no files were collected, because the sandbox went with the program");
            }
            return Ok(());
        }
        let omitted = self.send(sandbox, client).await?;
        if omitted.count > 0 {
            let causes = "not a readable regular file, a name that is not UTF-8, or past the limits on collected files";
            result.add_note(&format!(
                "{} matching path(s) left out: {causes}",
                omitted.count
            ));
        }
        result.omitted_paths = omitted.paths;
        Ok(())
    }

    pub async fn send(
        mut self,
        sandbox: &mut Sandbox,
        client: &mut impl Client,
    ) -> Result<Omitted, JobError> {
        let (mut chosen, mut omitted) = (Vec::new(), Omitted::default());
        if self.globs.is_empty() {
            return Ok(omitted);
        }
        let choose = |path: &[u8], entry: Entry| {
            let version = self.hasher.hash_one((path, entry.size, entry.version));
            if !self.globs.matches(path) || self.unchanged.contains(&version) {
                return;
            }
            match str::from_utf8(path)
                .ok()
                .and_then(|path| RelativePath::new(path).ok())
            {
                Some(path)
                    if entry.regular && self.files_left > 0 && entry.size <= self.bytes_left =>
                {
                    self.files_left -= 1;
                    self.bytes_left -= entry.size;
                    chosen.push((path, entry));
                }
                _ => omitted.add(&String::from_utf8_lossy(path)),
            }
        };
        if !sandbox.list(Root::Work, Listing::Plain, choose).await? {
            omitted.add(".");
        }
        chosen.sort_by(|a, b| a.0.cmp(&b.0));
        chosen.dedup_by(|a, b| a.0 == b.0);
        for (path, entry) in chosen {
            if !send_file(sandbox, client, &path, entry).await? {
                omitted.add(path.as_str());
            }
        }
        omitted.paths.sort();
        Ok(omitted)
    }
}

impl Omitted {
    fn add(&mut self, path: &str) {
        self.count += 1;
        self.bytes += path.len() + 4;
        if self.bytes <= MAX_OMITTED_BYTES {
            self.paths.push(path.into());
        }
    }
}

/// Says whether the file could be read.
async fn send_file(
    sandbox: &mut Sandbox,
    client: &mut impl Client,
    path: &RelativePath,
    entry: Entry,
) -> Result<bool, JobError> {
    let chunk = |data, last| {
        Event::File(FileChunk {
            path: path.to_string(),
            data,
            last,
            executable: entry.executable,
        })
    };
    let mut reader = sandbox.read(Root::Work, path, entry.size);
    // One part is held back, since only the next shows whether it was the last.
    let mut held: Option<Bytes> = None;
    loop {
        match reader.next().await? {
            Part::Data(data) => {
                if let Some(earlier) = held.replace(data) {
                    client.send(chunk(earlier, false)).await?;
                }
            }
            Part::End => {
                client.send(chunk(held.unwrap_or_default(), true)).await?;
                return Ok(true);
            }
            Part::Failed if held.is_none() => return Ok(false),
            Part::Failed => return Err(SandboxError::Unexpected.into()),
        }
    }
}
