//! Works out where a trail left off, however its service stopped.

use std::{fs, io, path::Path};

use super::{
    checkpoint::Checkpoint,
    read::{self, Trail},
    record::{Head, Kind, Running, VERSION},
};
use crate::digest::Digest;

#[derive(Default)]
pub(super) struct Recovered {
    pub trail: Option<String>,
    pub head: Head,
    pub running: Running,
    /// The length of the unfinished record that was cut off.
    pub torn_bytes: u64,
}

/// Reads only the last file, whose first record lists the calls that were running when it began.
pub(super) fn recover(dir: &Path) -> io::Result<Recovered> {
    let mut recovered = Recovered::default();
    for path in Trail::at(dir)?.files.iter().rev() {
        let whole_bytes = recovered.read(path)?;
        let file = fs::OpenOptions::new().write(true).open(path)?;
        recovered.torn_bytes += file.metadata()?.len() - whole_bytes;
        if whole_bytes > 0 {
            file.set_len(whole_bytes)?;
            file.sync_all()?;
            break;
        }
        fs::remove_file(path)?;
    }
    // If the checkpoint is ahead of the files, continue from the checkpoint. That leaves a gap in
    // the chain, so a restart never makes a truncated trail look complete.
    if let Some(checkpoint) = Checkpoint::latest(dir)?
        && checkpoint.head.sequence >= recovered.head.sequence
        && checkpoint.head != recovered.head
    {
        tracing::error!(
            "the audit trail does not reach its own last checkpoint; run `glovebox audit verify`"
        );
        recovered.head = checkpoint.head;
        recovered.trail = Some(checkpoint.trail);
    }
    Ok(recovered)
}

/// Updates `running` for one record.
pub(super) fn track(
    running: &mut Running,
    kind: Kind,
    id: Option<&String>,
    caller: Option<&String>,
) {
    match (kind, id, caller) {
        (Kind::Started, Some(id), Some(caller)) => drop(running.insert(id.clone(), caller.clone())),
        (Kind::Ended | Kind::Interrupted, Some(id), _) => drop(running.remove(id)),
        _ => {}
    }
}

impl Recovered {
    /// Returns the file's length up to its last complete line. A complete line that is not a record
    /// stays in the file, so that the verifier reports it.
    fn read(&mut self, path: &Path) -> io::Result<u64> {
        let (mut length, mut whole_bytes, mut last) = (0, 0, None);
        for line in read::lines(path) {
            let line = line?;
            length += line.bytes.len() as u64;
            if !line.is_whole() {
                continue;
            }
            whole_bytes = length;
            let Ok(record) = line.record() else {
                self.head.sequence += 1;
                last = Some(line);
                continue;
            };
            if record.version != VERSION {
                let message = format!(
                    "{} is in a later format than this release writes",
                    line.location()
                );
                return Err(io::Error::other(message));
            }
            self.head.sequence = record.sequence;
            self.trail = record.trail.or(self.trail.take());
            self.running.extend(record.running);
            track(
                &mut self.running,
                record.event,
                record.id.as_ref(),
                record.caller.as_ref(),
            );
            last = Some(line);
        }
        if let Some(line) = last {
            self.head.digest = Digest::of(&line.bytes);
        }
        Ok(whole_bytes)
    }
}
