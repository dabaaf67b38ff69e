//! The protocol between the executor and the supervisor, which is PID 1 of every sandbox.
//!
//! Internal: no stable API. Both ends are always built together, so the format has no version.

pub mod confinement;
pub mod frame;
pub mod message;

/// The program's working directory.
pub const WORK_DIR: &str = "/work";
pub const TEMP_DIR: &str = "/tmp";
pub const SHARED_MEMORY_DIR: &str = "/dev/shm";
/// The directories that a program may write to, each with its mode.
pub const WRITABLE_DIRS: [(&str, u32); 3] = [
    (WORK_DIR, 0o755),
    (TEMP_DIR, 0o1777),
    (SHARED_MEMORY_DIR, 0o1777),
];
/// The home directory of a live session, and a fourth writable directory there.
pub const HOME_DIR: &str = "/home/sandbox";
/// Where every container has the supervisor.
pub const SUPERVISOR_PATH: &str = "/.glovebox/supervisor";
/// Where compilers put their output. It lies in [`TEMP_DIR`].
pub const BUILD_DIR: &str = "/tmp/.build";

/// What takes the place of [`BUILD_DIR`] in a live session, where runs overlap. It is in no
/// snapshot, and has room even when the other directories are full.
pub fn build_dir_of(channel: message::ChannelId) -> String {
    format!("{SHARED_MEMORY_DIR}/.build-{channel}")
}
