//! Sets up a new cell's namespaces from inside, so that they hold what a new container's would.

use std::{
    ffi::{CStr, CString},
    fs, io,
    path::Path,
};

use glovebox_supervisor::{
    WRITABLE_DIRS,
    confinement::{MASKED_IN_PROC, READ_ONLY_IN_PROC, USER, tmpfs_options},
};
use rustix::{
    fs::StatVfsMountFlags,
    io::Errno,
    mount::{MountFlags, mount, mount_bind, mount_remount},
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::{
        CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities,
    },
};

use crate::system::bring_up_loopback;

/// The settings that Docker changes in a container's network namespace and that a program can notice.
const NETWORK_SETTINGS: [&str; 1] = ["/proc/sys/net/ipv4/ip_unprivileged_port_start"];
const MESSAGE_QUEUES: &str = "/dev/mqueue";
const NO_PROGRAMS: MountFlags = MountFlags::NOSUID.union(MountFlags::NOEXEC);
const ONLY_DATA: MountFlags = NO_PROGRAMS.union(MountFlags::NODEV);

/// What every cell of this container is given. It is found once, by looking at the container.
pub struct Layout {
    writable: Vec<(&'static str, CString)>,
    network_settings: Vec<(&'static str, String)>,
    read_only: Vec<&'static str>,
    masked_files: Vec<&'static str>,
    masked_directories: Vec<&'static str>,
    has_message_queues: bool,
    /// The flags of /dev, which a remount must keep.
    device_flags: MountFlags,
}

impl Layout {
    pub fn new(disk_bytes: u64) -> io::Result<Self> {
        let exists = |path: &&str| Path::new(path).exists();
        let (masked_directories, masked_files) = MASKED_IN_PROC
            .into_iter()
            .filter(exists)
            .partition(|path| Path::new(path).is_dir());
        let writable = WRITABLE_DIRS.into_iter().map(|(path, mode)| {
            let options = format!("{},mode={mode:o}", tmpfs_options(disk_bytes));
            Ok((path, CString::new(options)?))
        });
        let current = |path| Some((path, fs::read_to_string(path).ok()?));
        let found = rustix::fs::statvfs("/dev")?.f_flag;
        let mut device_flags = MountFlags::NOSUID;
        device_flags.set(
            MountFlags::NOEXEC,
            found.contains(StatVfsMountFlags::NOEXEC),
        );
        Ok(Self {
            writable: writable.collect::<io::Result<_>>()?,
            network_settings: NETWORK_SETTINGS.into_iter().filter_map(current).collect(),
            read_only: READ_ONLY_IN_PROC.into_iter().filter(exists).collect(),
            masked_files,
            masked_directories,
            has_message_queues: exists(&MESSAGE_QUEUES),
            device_flags,
        })
    }

    /// For the first process of new namespaces. It ends with no capability left.
    pub fn apply(&self) -> io::Result<()> {
        step("map its user", map_user())?;
        step("mount /proc", new_mount("proc", "/proc", ONLY_DATA, c""))?;
        step("bring up its loopback", bring_up_loopback())?;
        for (path, value) in &self.network_settings {
            step("set up its network", fs::write(path, value))?;
        }
        step("mount /dev", self.mount_devices())?;
        for (path, options) in &self.writable {
            let flags = MountFlags::NOSUID | MountFlags::NODEV;
            step("mount a tmpfs", new_mount("tmpfs", path, flags, options))?;
        }
        step("mask /proc", self.mask_proc())?;
        step("drop its capabilities", drop_capabilities())
    }

    fn mount_devices(&self) -> io::Result<()> {
        // Devices still work. Otherwise a run could set their times, which the next would see.
        make_read_only("/dev", self.device_flags)?;
        let options = c"newinstance,ptmxmode=0666,mode=0620";
        new_mount("devpts", "/dev/pts", NO_PROGRAMS, options)?;
        if self.has_message_queues {
            new_mount("mqueue", MESSAGE_QUEUES, ONLY_DATA, c"")?;
        }
        Ok(())
    }

    fn mask_proc(&self) -> io::Result<()> {
        for path in &self.read_only {
            mount_bind(*path, *path)?;
            make_read_only(path, ONLY_DATA)?;
        }
        for path in &self.masked_files {
            mount_bind("/dev/null", *path)?;
        }
        for path in &self.masked_directories {
            new_mount("tmpfs", path, MountFlags::RDONLY, c"")?;
        }
        Ok(())
    }
}

/// Names the step in its error.
pub fn step<T>(action: &str, outcome: io::Result<T>) -> io::Result<T> {
    outcome.map_err(|error| io::Error::other(format!("a cell cannot {action}: {error}")))
}

/// Makes the container's user and group the only ones of our new user namespace.
pub fn map_user() -> io::Result<()> {
    // Only then are these files ours. No caller's code is running.
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    let same = format!("{USER} {USER} 1");
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", &same)?;
    fs::write("/proc/self/gid_map", &same)
}

pub fn new_mount(kind: &str, path: &str, flags: MountFlags, options: &CStr) -> io::Result<()> {
    Ok(mount(kind, path, kind, flags, options)?)
}

pub fn make_read_only(path: &str, flags: MountFlags) -> io::Result<()> {
    Ok(mount_remount(
        path,
        flags | MountFlags::BIND | MountFlags::RDONLY,
        "",
    )?)
}

pub fn drop_capabilities() -> io::Result<()> {
    for number in 0..u64::BITS {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << number)) {
            // The kernel has no more.
            Err(Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    let none = CapabilitySet::empty();
    let sets = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    Ok(set_capabilities(None, sets)?)
}
