//! Tasks that list and read files.

use std::{
    fs::File,
    time::{Duration, SystemTime},
};

use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{Entry, Event, FileKind, Listing},
};
use rustix::io::Errno;

use super::{
    task::{Failure, Step, Task},
    walk::{Access, Node, Visit, Walk},
};

/// File times can be as coarse as this.
const TIME_GRAIN: Duration = Duration::from_millis(10);

/// An `Entry` for everything beneath `root` but the directories that can be entered.
pub fn entries(root: Node, purpose: Listing) -> Task {
    let (mut walk, mut newest) = (Walk::new(root, Access::AsPermitted), Duration::ZERO);
    Box::new(move |outbox| {
        let node = match walk.next() {
            Some(Visit::Enter(node)) if node.kind() == FileKind::Directory => {
                match walk.descend(node) {
                    Ok(()) => return Ok(Step::More),
                    Err((node, errno)) if node.path.is_empty() => return Err(errno.into()),
                    Err((node, _)) => *node,
                }
            }
            Some(Visit::Enter(node)) => node,
            Some(Visit::Leave(_)) => return Ok(Step::More),
            None => {
                if purpose == Listing::Baseline {
                    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                    std::thread::sleep((newest + TIME_GRAIN).saturating_sub(now).min(TIME_GRAIN));
                }
                return Ok(Step::Done);
            }
        };
        let nanoseconds = u32::try_from(node.stat.st_ctime_nsec).unwrap_or(0);
        let changed = Duration::new(node.stat.st_ctime.unsigned_abs(), nanoseconds);
        newest = newest.max(changed);
        let entry = Entry {
            regular: node.kind() == FileKind::File,
            executable: node.stat.st_mode & 0o100 != 0,
            size: node.stat.st_size.unsigned_abs(),
            version: (node.stat.st_ino, changed),
        };
        outbox.queue(&Event::Entry(entry), &node.path);
        Ok(Step::More)
    })
}

/// A `Described` for everything down to `depth` levels beneath `directory`.
pub fn list(directory: Node, depth: u32) -> Result<Task, Failure> {
    if directory.kind() != FileKind::Directory {
        return Err(Errno::NOTDIR.into());
    }
    let mut walk = Walk::new(directory, Access::AsPermitted);
    Ok(Box::new(move |outbox| {
        let Some(visit) = walk.next() else {
            return Ok(Step::Done);
        };
        if let Visit::Enter(node) = visit {
            if walk.depth() > 0 {
                outbox.queue(&Event::Described(node.info()), &node.path);
            }
            if node.kind() == FileKind::Directory
                && walk.depth() < depth as usize
                && let Err((node, errno)) = walk.descend(node)
            {
                Failure::at(&node.path, errno).report(outbox);
            }
        }
        Ok(Step::More)
    }))
}

/// The first `size` bytes of `file` as `Content`, or as many as it still has.
pub fn content(file: File, mut size: u64) -> Task {
    let mut buffer = vec![0; MAX_DATA_BYTES];
    Box::new(move |outbox| {
        let wanted = usize::try_from(size).map_or(buffer.len(), |size| size.min(buffer.len()));
        let count = rustix::io::read(&file, &mut buffer[..wanted])?;
        if count == 0 {
            return Ok(Step::Done);
        }
        size -= count as u64;
        outbox.queue(&Event::Content, &buffer[..count]);
        Ok(Step::More)
    })
}
