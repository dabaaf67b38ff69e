//! Writes, syncs and rotates a trail's files.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{
    checkpoint::{self, Checkpoint},
    read::file_name,
    record::{Event, Head, Kind, Running},
    recovery,
};
use crate::{digest::Digest, signing::SigningKey};

/// The `tracing` target of checkpoints.
const CHECKPOINT_TARGET: &str = "glovebox_checkpoint";

pub(super) struct Log {
    factory: FileFactory,
    file: File,
    written: Position,
    synced: Position,
    /// Every event since the last sync. They are kept until then, so a failure loses none.
    pending: Vec<Event>,
    running: Running,
}

/// What is needed to begin each of a trail's files.
struct FileFactory {
    dir: PathBuf,
    /// Locked, so that two services cannot write one trail.
    handle: File,
    trail: String,
    service: &'static str,
    key: SigningKey,
}

#[derive(Clone)]
struct Position {
    head: Head,
    bytes: u64,
}

impl Log {
    pub fn open(dir: &Path, key: SigningKey, service: &'static str) -> io::Result<Self> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o750)
            .create(dir)?;
        let handle = File::open(dir)?;
        handle.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => {
                io::Error::other("another service is writing to it; each needs its own")
            }
            fs::TryLockError::Error(cause) => cause,
        })?;
        let recovered = recovery::recover(dir)?;
        let trail = match recovered.trail {
            Some(trail) => trail,
            None => new_trail_id()?,
        };
        let factory = FileFactory {
            dir: dir.to_owned(),
            handle,
            trail,
            service,
            key,
        };
        let torn_bytes = Some(recovered.torn_bytes).filter(|bytes| *bytes > 0);
        let (file, position) =
            factory.begin_file(Kind::Opened, recovered.head, &recovered.running, torn_bytes)?;
        let mut log = Self {
            factory,
            file,
            written: position.clone(),
            synced: position,
            pending: Vec::new(),
            running: recovered.running,
        };
        log.interrupt_all();
        log.checkpoint(Kind::Checkpoint)?;
        Ok(log)
    }

    pub fn push(&mut self, event: Event) {
        recovery::track(
            &mut self.running,
            event.event,
            event.id.as_ref(),
            event.caller.as_ref(),
        );
        self.pending.push(event);
    }

    pub fn interrupt_all(&mut self) {
        for (id, caller) in self.running.clone() {
            self.push(Event::new(Kind::Interrupted, json!({})).of(&caller, Some(&id)));
        }
    }

    pub fn is_synced(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.written.bytes
    }

    /// The number of the last record that is on disk.
    pub fn sequence(&self) -> u64 {
        self.synced.head.sequence
    }

    /// Writes the pending events without a sync. They then survive a crash of this process, but not
    /// a power cut.
    pub fn write(&mut self) -> io::Result<()> {
        let already = self.written.head.sequence - self.synced.head.sequence;
        let (mut head, mut lines) = (self.written.head.clone(), Vec::new());
        for event in self
            .pending
            .iter()
            .skip(usize::try_from(already).unwrap_or(usize::MAX))
        {
            head.extend(event, &self.factory.key, &mut lines);
        }
        let outcome = self.file.write_all_at(&lines, self.written.bytes);
        self.written = Position {
            head,
            bytes: self.written.bytes + lines.len() as u64,
        };
        outcome.inspect_err(|_| self.roll_back())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.file.metadata()?.nlink() == 0 {
            tracing::error!("the audit trail's current file was deleted; a new one is begun");
            self.roll_back();
            self.rotate()?;
        }
        self.write()?;
        self.file.sync_data().inspect_err(|_| self.roll_back())?;
        self.synced = self.written.clone();
        self.pending.clear();
        Ok(())
    }

    /// Begins a new file. Nothing may have been written since the last sync.
    pub fn rotate(&mut self) -> io::Result<()> {
        let head = self.synced.head.clone();
        (self.file, self.synced) =
            self.factory
                .begin_file(Kind::Rotated, head, &self.running, None)?;
        self.written = self.synced.clone();
        Ok(())
    }

    /// Writes and syncs a record of `kind`, then logs a checkpoint for it.
    pub fn checkpoint(&mut self, kind: Kind) -> io::Result<()> {
        self.push(Event::new(kind, json!({})));
        self.sync()?;
        let checkpoint =
            Checkpoint::sign(&self.factory.trail, &self.synced.head, &self.factory.key);
        tracing::info!(target: CHECKPOINT_TARGET, %checkpoint, "audit checkpoint");
        let path = self.factory.dir.join(checkpoint::FILE);
        if let Err(error) = replace(&path, format!("{checkpoint}\n").as_bytes()) {
            tracing::warn!(%error, "cannot keep the latest checkpoint beside the audit trail");
        }
        Ok(())
    }

    /// After a failure the kernel may have dropped any unsynced data, so all of it is written
    /// again. Signatures are deterministic, so the same bytes go to the same offsets even if
    /// truncating fails.
    fn roll_back(&mut self) {
        let _ = self.file.set_len(self.synced.bytes);
        self.written = self.synced.clone();
    }
}

impl FileFactory {
    fn begin_file(
        &self,
        kind: Kind,
        mut head: Head,
        running: &Running,
        torn_bytes: Option<u64>,
    ) -> io::Result<(File, Position)> {
        let details = json!({
            "trail": self.trail,
            "service": self.service,
            "release": env!("CARGO_PKG_VERSION"),
            "public_key": self.key.public(),
            "running": running,
            "torn_bytes": torn_bytes,
        });
        let mut line = Vec::new();
        head.extend(&Event::new(kind, details), &self.key, &mut line);
        let path = self.dir.join(file_name(head.sequence));
        let file = create(&path, &line)?;
        self.handle
            .sync_all()
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok((
            file,
            Position {
                head,
                bytes: line.len() as u64,
            },
        ))
    }
}

/// Puts `contents` at `path` in one step. Only one writer may be doing so.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension("new");
    let _ = fs::remove_file(&temporary);
    create(&temporary, contents)?;
    fs::rename(temporary, path)
}

/// Makes a new file and syncs it, or leaves none.
pub(super) fn create(path: &Path, contents: &[u8]) -> io::Result<File> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o640)
        .open(path)?;
    let filled = file.write_all(contents).and_then(|()| file.sync_all());
    filled.inspect_err(|_| drop(fs::remove_file(path)))?;
    Ok(file)
}

fn new_trail_id() -> io::Result<String> {
    let random = SigningKey::ephemeral()?.public().to_string();
    Ok(Digest::of(random.as_bytes()).as_str()[..32].to_owned())
}
