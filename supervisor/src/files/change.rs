//! Tasks that delete and move files.

use std::os::fd::OwnedFd;

use glovebox_supervisor::message::{FileKind, NOT_REGULAR};
use rustix::{
    fs::{self, AtFlags, RenameFlags, renameat_with, statat, unlinkat},
    io::Errno,
};

use super::{
    archive::{Exporter, Importer},
    area::{Area, Place},
    task::{self, Failure, Step, Task},
    walk::{Access, Node, Visit, Walk},
};
use crate::wipe;

/// A copy that is on its way to another file system. Dropping it removes what is left of it.
struct Draft {
    directory: OwnedFd,
    name: Vec<u8>,
}

pub fn delete(node: Node, recursive: bool) -> Result<Task, Failure> {
    check_removable(&node)?;
    if recursive {
        return Ok(delete_tree(node, Access::AsPermitted));
    }
    unlink(&node)?;
    Ok(task::done())
}

pub fn rename(
    source: Node,
    destination: Place,
    overwrite: bool,
    area: Area,
) -> Result<Task, Failure> {
    check_removable(&source)?;
    if destination.name == b"." {
        return Err(Failure::at_destination(Errno::EXIST));
    }
    let flags = if overwrite {
        RenameFlags::empty()
    } else {
        RenameFlags::NOREPLACE
    };
    let Place { directory, name } = &destination;
    match renameat_with(
        &source.parent,
        &source.name[..],
        directory,
        &name[..],
        flags,
    ) {
        Ok(()) => Ok(task::done()),
        Err(Errno::XDEV) => move_by_copy(source, destination, flags, area),
        Err(errno @ (Errno::NOENT | Errno::ACCESS)) => Err(errno.into()),
        Err(errno) => Err(Failure::at_destination(errno)),
    }
}

/// The source is deleted only when its copy is whole and in place, so both must fit.
fn move_by_copy(
    source: Node,
    destination: Place,
    flags: RenameFlags,
    area: Area,
) -> Result<Task, Failure> {
    let Place { directory, name } = destination;
    if !flags.is_empty() && statat(&directory, &name[..], AtFlags::SYMLINK_NOFOLLOW).is_ok() {
        return Err(Failure::at_destination(Errno::EXIST));
    }
    if source.kind() == FileKind::Other {
        return Err(Errno::from_raw_os_error(NOT_REGULAR).into());
    }
    fs::accessat(&source.parent, ".", fs::Access::WRITE_OK, AtFlags::empty())?;
    let mut importer = Importer::new(rustix::io::fcntl_dupfd_cloexec(&directory, 0)?);
    let draft = Draft {
        directory,
        name: format!(
            ".glovebox-move-{}-{}",
            source.stat.st_dev, source.stat.st_ino
        )
        .into(),
    };
    let mut exporter = Exporter::new(source.clone());
    let mut deletion: Option<Task> = None;
    Ok(Box::new(move |outbox| {
        if let Some(deletion) = &mut deletion {
            return deletion(outbox);
        }
        let copied = match exporter.next()? {
            Some((record, _)) if importer.is_at_top() => importer.add(record, &draft.name),
            Some((record, data)) => area
                .check_room(data.len())
                .and_then(|()| importer.add(record, &data)),
            None => {
                deletion = Some(delete_tree(source.clone(), Access::Forced));
                let directory = &draft.directory;
                renameat_with(directory, &draft.name[..], directory, &name[..], flags)
            }
        };
        copied.map_err(Failure::at_destination)?;
        Ok(Step::More)
    }))
}

fn delete_tree(top: Node, access: Access) -> Task {
    let mut walk = Walk::new(top, access);
    Box::new(move |_| {
        let failure = match walk.next() {
            None => return Ok(Step::Done),
            Some(Visit::Enter(node)) if node.kind() == FileKind::Directory => {
                walk.descend(node).err()
            }
            Some(Visit::Enter(node) | Visit::Leave(node)) => {
                unlink(&node).err().map(|errno| (node.into(), errno))
            }
        };
        match failure {
            None | Some((_, Errno::NOENT)) => Ok(Step::More),
            Some((node, errno)) => Err(Failure::at(&node.path, errno)),
        }
    })
}

fn unlink(node: &Node) -> rustix::io::Result<()> {
    let flags = match node.kind() {
        FileKind::Directory => AtFlags::REMOVEDIR,
        _ => AtFlags::empty(),
    };
    unlinkat(&node.parent, &node.name[..], flags)
}

/// A writable directory itself must stay.
fn check_removable(node: &Node) -> rustix::io::Result<()> {
    if node.name == b"." {
        Err(Errno::PERM)
    } else {
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a move that succeeded, nothing has this name.
        let _ = wipe::remove(&self.directory, &self.name, 0);
    }
}
