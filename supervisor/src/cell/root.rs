//! Gives the container's supervisor a root directory of its own, from which each cell's is copied.
//!
//! It is a read-only tmpfs, with the image's top-level directories bound into it. Under
//! fuse-overlayfs the kernel asks the FUSE daemon about `/` whenever a user other than root looks up
//! an absolute path, and never remembers the answer. In a cell, no path passes through that `/`.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::Path,
};

use glovebox_supervisor::WORK_DIR;
use rustix::mount::{MountFlags, UnmountFlags, mount_bind_recursive, unmount};

use super::layout::{make_read_only, map_user, new_mount, step};
use crate::{guard, system};

/// Where the new root is put together. Its own `/work` is an empty directory.
const STAGE: &str = WORK_DIR;
const FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Moves us into a user and a mount namespace, in which we then have every capability.
pub fn enter() -> io::Result<()> {
    step("have namespaces", system::unshare_users_and_mounts())?;
    step("map its user", map_user())?;
    guard::hide_self()?;
    step("have a root directory", replace_root())
}

fn replace_root() -> io::Result<()> {
    new_mount("tmpfs", STAGE, FLAGS, c"mode=755")?;
    for entry in fs::read_dir("/")? {
        let entry = entry?;
        let (kind, original) = (entry.file_type()?, entry.path());
        let copy = Path::new(STAGE).join(entry.file_name());
        if kind.is_symlink() {
            symlink(fs::read_link(original)?, copy)?;
            continue;
        }
        if kind.is_dir() {
            fs::create_dir(&copy)?;
        } else {
            File::create(&copy)?;
        }
        if original != Path::new(STAGE) {
            mount_bind_recursive(original, copy)?;
        }
    }
    std::env::set_current_dir(STAGE)?;
    // This stacks the old root on the new one, from where it can be detached.
    rustix::process::pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")?;
    make_read_only("/", FLAGS)
}
