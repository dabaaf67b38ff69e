//! The protocol between the executor and the supervisor, which is PID 1 of every sandbox.
//!
//! Internal: no stable API. Both ends are always built together, so the format has no version.

pub mod frame;
pub mod message;

/// The program's working directory.
pub const WORK_DIR: &str = "/work";
pub const TEMP_DIR: &str = "/tmp";
pub const SHARED_MEMORY_DIR: &str = "/dev/shm";
/// Where compilers put their output. It lies in [`TEMP_DIR`].
pub const BUILD_DIR: &str = "/tmp/.build";
