//! What confines a program in a container and in a cell alike. The engine sets it up for a
//! container, and the supervisor for a cell.

/// `nobody`, whom nearly every image knows.
pub const USER: u32 = 65534;

/// The parts of /proc that Docker makes read-only.
pub const READ_ONLY_IN_PROC: [&str; 5] = [
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
];

/// The parts of /proc that Docker hides, in any of its versions.
pub const MASKED_IN_PROC: [&str; 10] = [
    "/proc/acpi",
    "/proc/asound",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/proc/timer_stats",
];

/// The system calls that a container may make beyond the allow-list, if it holds cells. It may also
/// give `clone` the [`NAMESPACE_FLAGS`]. A second filter takes all of this away again in each cell.
pub const CALLS_FOR_CELLS: [(&str, libc::c_long); 5] = [
    ("mount", libc::SYS_mount),
    ("pivot_root", libc::SYS_pivot_root),
    ("setns", libc::SYS_setns),
    ("umount2", libc::SYS_umount2),
    ("unshare", libc::SYS_unshare),
];

/// The flags of `clone` that each make a namespace.
pub const NAMESPACE_FLAGS: [libc::c_int; 7] = [
    libc::CLONE_NEWCGROUP,
    libc::CLONE_NEWIPC,
    libc::CLONE_NEWNET,
    libc::CLONE_NEWNS,
    libc::CLONE_NEWPID,
    libc::CLONE_NEWUSER,
    libc::CLONE_NEWUTS,
];

/// The options of a writable directory's tmpfs.
pub fn tmpfs_options(disk_bytes: u64) -> String {
    // An empty file costs kernel memory and no blocks, so files are counted too.
    let inodes = (disk_bytes / 4096).max(4096);
    format!("size={disk_bytes},nr_inodes={inodes},uid={USER},gid={USER}")
}
